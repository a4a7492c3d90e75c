package paidhook.internal

/** The entries of `src/stateless.rs`. Rust trusts each length. [NativeLibrary] must be loaded first. */
internal object Jni {
    /** The least length of a `head`. A result that fits comes back in it. */
    const val HEAD_ROOM = 320

    @JvmStatic external fun call(text: ByteArray, nameLength: Int, length: Int): ByteArray

    @JvmStatic external fun open(options: ByteArray, length: Int): ByteArray

    @JvmStatic external fun check(
        slot: Long,
        kind: Int,
        head: ByteArray,
        headersLength: Int,
        headLength: Int,
        body: ByteArray,
        bodyLength: Int,
        now: Long,
    ): ByteArray?

    @JvmStatic external fun empty(slot: Long)

    @JvmStatic external fun free(slot: Long)
}
