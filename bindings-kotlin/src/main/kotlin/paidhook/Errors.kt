package paidhook

/**
 * The base of everything that paidhook throws. Its message names the cause and never holds a secret.
 *
 * @property retryable whether the same call may succeed later with nothing changed
 */
open class PaidhookError(
    message: String,
    val code: ErrorCode = ErrorCode.INTERNAL,
    @get:JvmName("isRetryable") val retryable: Boolean = false,
    cause: Throwable? = null,
) : RuntimeException(message, cause)

/** The request is not an authentic, readable webhook. */
class VerificationError(message: String, code: ErrorCode) : PaidhookError(message, code) {
    /** It has no stack trace. Anyone can cause one, and a server's stack costs many times the check. */
    override fun fillInStackTrace(): Throwable = this
}

/** An option, a secret, a profile or the installation is wrong. */
class ConfigError(message: String, cause: Throwable? = null) :
    PaidhookError(message, ErrorCode.INVALID_CONFIG, cause = cause)

/** The call is wrong, or contradicts what is stored. */
class UsageError(message: String, code: ErrorCode = ErrorCode.INVALID_ARGUMENT) : PaidhookError(message, code)

/** The database failed. */
class StoreError(message: String, code: ErrorCode, retryable: Boolean) : PaidhookError(message, code, retryable)

/** The provider's API failed, so the payment's state is unknown. */
class ProviderError(message: String, code: ErrorCode, retryable: Boolean) : PaidhookError(message, code, retryable)

/** What went wrong. `toString` gives the name that every language shares. */
enum class ErrorCode {
    MISSING_SIGNATURE,
    MALFORMED_SIGNATURE,
    SIGNATURE_MISMATCH,
    TIMESTAMP_OUTSIDE_TOLERANCE,
    BODY_TOO_LARGE,
    MALFORMED_BODY,
    INVALID_CONFIG,
    INVALID_ARGUMENT,
    NOT_FOUND,
    CONFLICT,
    LEASE_LOST,
    STORE_UNAVAILABLE,
    STORE_UNUSABLE,
    LOOKUP_FAILED,
    LOOKUP_DENIED,
    LOOKUP_THROTTLED,
    INTERNAL,
    ;

    override fun toString() = name.lowercase()
}
