package paidhook

import paidhook.internal.NativeVerifier
import java.time.Instant

/**
 * Checks one provider account's webhooks. Build it once and share it between threads.
 *
 * A body is the bytes that arrived: `request.getInputStream()`, or `@RequestBody byte[]` in Spring. A body that was
 * parsed and written again no longer matches its signature. Text is taken as UTF-8.
 *
 * @constructor For secrets that rotate or are bytes, and for a custom profile.
 * @throws ConfigError if the provider, a secret or an option is wrong
 */
class Verifier(options: Options) : AutoCloseable {
    private val native = NativeVerifier(options.values)

    /** The profile's name. */
    @get:JvmName("provider")
    val provider: String get() = native.provider

    /** The most bytes in a body. */
    @get:JvmName("maxBody")
    val maxBody: Int get() = native.maxBody

    @JvmOverloads
    constructor(provider: String, secret: String?, options: Options = Options.NONE) :
        this(options.toBuilder().provider(provider).secret(secret).build())

    /**
     * Checks the request and returns its events.
     *
     * @throws VerificationError if it is not an authentic, readable webhook
     */
    @JvmOverloads
    fun verify(body: ByteArray, headers: Headers, options: VerifyOptions = VerifyOptions.NONE): List<Event> =
        native.verify(body, headers, options)

    @JvmOverloads
    fun verify(body: ByteArray, headers: Map<String, *>, options: VerifyOptions = VerifyOptions.NONE): List<Event> =
        verify(body, Headers.of(headers), options)

    @JvmOverloads
    fun verify(body: String, headers: Map<String, *>, options: VerifyOptions = VerifyOptions.NONE): List<Event> =
        verify(body.toByteArray(), headers, options)

    /**
     * Checks only that the provider sent the request. The body need not be JSON.
     *
     * @throws VerificationError if it did not
     */
    @JvmOverloads
    fun verifySignature(body: ByteArray, headers: Headers, options: VerifyOptions = VerifyOptions.NONE): Unit =
        native.verifySignature(body, headers, options)

    @JvmOverloads
    fun verifySignature(body: ByteArray, headers: Map<String, *>, options: VerifyOptions = VerifyOptions.NONE): Unit =
        verifySignature(body, Headers.of(headers), options)

    @JvmOverloads
    fun verifySignature(body: String, headers: Map<String, *>, options: VerifyOptions = VerifyOptions.NONE): Unit =
        verifySignature(body.toByteArray(), headers, options)

    /**
     * Says in words why a request fails. It never accepts one. Given a map of all the headers, it also notices
     * another provider's.
     */
    @JvmOverloads
    fun explain(body: ByteArray, headers: Headers, options: VerifyOptions = VerifyOptions.NONE): String =
        native.explain(body, headers, options)

    @JvmOverloads
    fun explain(body: ByteArray, headers: Map<String, *>, options: VerifyOptions = VerifyOptions.NONE): String =
        explain(body, Headers.of(headers), options)

    @JvmOverloads
    fun explain(body: String, headers: Map<String, *>, options: VerifyOptions = VerifyOptions.NONE): String =
        explain(body.toByteArray(), headers, options)

    /** Wipes the native copy of the secrets now, instead of at collection. Later calls throw [UsageError]. */
    override fun close() = native.close()

    override fun toString() = "Verifier($provider)"
}

/** The options of one check. */
class VerifyOptions private constructor(
    @get:JvmSynthetic internal val now: Instant?,
    @get:JvmSynthetic internal val query: String?,
) {
    class Builder internal constructor() {
        private var now: Instant? = null
        private var query: String? = null

        /** The time to check against, in place of the system's. */
        fun now(now: Instant) = apply { this.now = now }

        /** The query string, still encoded, for a provider that signs part of it. */
        fun query(query: String?) = apply { this.query = query }

        fun build() = VerifyOptions(now, query)
    }

    companion object {
        @JvmField val NONE = builder().build()

        @JvmStatic fun builder() = Builder()
    }
}
