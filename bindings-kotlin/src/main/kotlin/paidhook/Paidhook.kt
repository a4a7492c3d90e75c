package paidhook

import paidhook.internal.Shape
import paidhook.internal.base64Of
import paidhook.internal.call
import paidhook.internal.shapesOf
import paidhook.internal.textsOf
import java.time.Duration
import java.time.Instant

/** The calls that need neither a [Verifier] nor an [Inbox]. */
object Paidhook {
    /** The names of the built-in profiles. */
    @JvmStatic
    fun providers(): List<String> = textsOf(call("providers"))

    /** A built-in profile, as a start for a custom one. The map is yours to change. */
    @JvmStatic
    fun profile(name: String): MutableMap<String, Any?> =
        (call("profile", mapOf("name" to name)) as Map<*, *>).mapKeysTo(LinkedHashMap()) { it.key as String }

    /** Describes [incoming]. */
    @JvmStatic
    fun compare(stored: Payment, incoming: Payment): Comparison = paidhook.internal.compare(stored, incoming)

    /** Signs a body as its provider would, for your own tests. */
    @JvmStatic
    @JvmOverloads
    fun sign(provider: String, secret: String?, body: ByteArray, options: SignOptions = SignOptions.NONE): Signed =
        sign(Options.builder().provider(provider).secret(secret).build(), body, options)

    @JvmStatic
    @JvmOverloads
    fun sign(provider: String, secret: String?, body: String, options: SignOptions = SignOptions.NONE): Signed =
        sign(provider, secret, body.toByteArray(), options)

    @JvmStatic
    @JvmOverloads
    fun sign(account: Options, body: ByteArray, options: SignOptions = SignOptions.NONE): Signed =
        Shape(call("sign", options.values + withBody(account, body))).signed()

    /** The request that asks a provider about a payment, for your own HTTP client. */
    @JvmStatic
    @JvmOverloads
    fun lookupRequest(account: Options, target: LookupTarget, accessToken: String? = null): ApiRequest =
        lookupRequest(account, listOf(target), accessToken)

    /** The same for several payments, where the provider takes a batch. */
    @JvmStatic
    @JvmOverloads
    fun lookupRequest(account: Options, targets: List<LookupTarget>, accessToken: String? = null): ApiRequest {
        val asked = mapOf("options" to account.values, "targets" to targets.map(::keys), "access_token" to accessToken)
        return Shape(call("lookup_request", asked)).request()
    }

    /**
     * The payments in the reply to a [lookupRequest]; none if the provider knows of none.
     *
     * @throws ProviderError if the reply leaves the payment's state unknown
     */
    @JvmStatic
    @JvmOverloads
    fun readLookup(account: Options, status: Int, body: ByteArray, asked: LookupTarget? = null): List<Payment> {
        val reply = withBody(account, body) + mapOf("status" to status, "asked" to asked?.let(::keys))
        return shapesOf(call("read_lookup", reply)).map(Shape::payment)
    }

    /** The request that gets an access token, or null if this provider needs none. */
    @JvmStatic
    fun loginRequest(account: Options): ApiRequest? =
        call("login_request", mapOf("options" to account.values))?.let { Shape(it).request() }

    /** Reads the reply to a [loginRequest]. */
    @JvmStatic
    fun readLogin(account: Options, status: Int, body: ByteArray): Login =
        Shape(call("read_login", withBody(account, body) + ("status" to status))).login()

    private fun withBody(account: Options, body: ByteArray) =
        mapOf("options" to account.values, "body_base64" to base64Of(body))

    private fun keys(target: LookupTarget) = mapOf("payment_id" to target.paymentId, "reference" to target.reference)
}

/** The options of [Paidhook.sign]. */
class SignOptions private constructor(@get:JvmSynthetic internal val values: Map<String, Any?>) {
    class Builder internal constructor() {
        private var now: Instant? = null
        private var id: String? = null

        /** The time to sign, in place of the system's. */
        fun now(now: Instant) = apply { this.now = now }

        /** The value of a signed id header. By default it is made from the body. */
        fun id(id: String) = apply { this.id = id }

        fun build() = SignOptions(mapOf("now" to now?.epochSecond, "id" to id))
    }

    companion object {
        @JvmField val NONE = builder().build()

        @JvmStatic fun builder() = Builder()
    }
}

/** A request that [Verifier.verify] accepts. */
@JvmRecord
data class Signed(val headers: Map<String, String>, val body: ByteArray) {
    override fun equals(other: Any?) = other is Signed && headers == other.headers && body.contentEquals(other.body)

    override fun hashCode() = body.contentHashCode()

    /** Leaves out the headers' values, because some providers send the secret itself. */
    override fun toString() = "Signed(headers=${headers.keys}, ${body.size} bytes)"
}

/** Which payment a lookup asks about: the provider's id for it or its checkout, your reference, or both. */
@JvmRecord
data class LookupTarget(val paymentId: String? = null, val reference: String? = null) {
    companion object {
        @JvmStatic fun ofPaymentId(paymentId: String) = LookupTarget(paymentId = paymentId)

        @JvmStatic fun ofReference(reference: String) = LookupTarget(reference = reference)
    }
}

/** A request to send. It holds credentials, so follow no redirect with it. */
@JvmRecord
data class ApiRequest(val method: String, val url: String, val headers: Map<String, String>, val body: String?) {
    override fun toString() = "ApiRequest($method)"
}

/** What a login gave. Pass [accessToken] to [Paidhook.lookupRequest]. */
@JvmRecord
data class Login(val accessToken: String, val expiresIn: Duration?) {
    override fun toString() = "Login(expiresIn=$expiresIn)"
}
