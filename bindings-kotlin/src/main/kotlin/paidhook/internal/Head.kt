package paidhook.internal

import paidhook.Headers
import paidhook.UsageError
import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.util.Enumeration

internal class MapHeaders(val map: Map<String, *>) : Headers {
    override fun get(name: String): Any? = map.entries.firstOrNull { name.equals(it.key, ignoreCase = true) }?.value
}

/** Picks the headers that the core asked for. */
internal class NeededHeaders(names: List<String>) {
    /**
     * Bit `length % 64` at index `last character % 32` is set for each name, bare and behind `HTTP_`. That is cheap,
     * ignores letter case, and lets few others through. The core does the real matching.
     */
    private val shapes = LongArray(32).also {
        for (name in names) {
            val index = name[name.length - 1].code % 32
            it[index] = it[index] or (1L shl name.length) or (1L shl name.length + "HTTP_".length)
        }
    }

    private val keys = names.toTypedArray()
    private val spelled = Array(keys.size) { keys[it].toByteArray() }

    /** A map needs no search if it has every name in lower case, or ignores case. */
    fun pack(headers: Headers): Head {
        val map = (headers as? MapHeaders)?.map
        val head = Head()
        for (index in keys.indices) {
            val value = if (map == null) headers[keys[index]] else map[keys[index]] ?: return search(map)
            head.add(spelled[index], value)
        }
        return head
    }

    private fun search(map: Map<String, *>): Head {
        val head = Head()
        for ((name, value) in map) {
            if (mayBeNeeded(name)) head.add(name, value)
        }
        return head
    }

    private fun mayBeNeeded(name: String): Boolean =
        name.isNotEmpty() && (shapes[name[name.length - 1].code % 32] ushr name.length) and 1L == 1L
}

/** A request's headers as the bridge unpacks them, in the first [size] bytes of [array]. */
internal class Head {
    var array = ByteArray(Jni.HEAD_ROOM)
        private set
    var size = 0
        private set

    fun add(name: String, value: Any?) = add(name.toByteArray(), value)

    fun add(name: ByteArray, value: Any?) = if (value is String) pair(name, value.toByteArray()) else other(name, value)

    fun append(bytes: ByteArray) {
        reserve(bytes.size)
        bytes.copyInto(array, size)
        size += bytes.size
    }

    private fun other(name: ByteArray, value: Any?) {
        when (value) {
            null -> Unit
            is ByteArray -> pair(name, value)
            is CharSequence -> add(name, value.toString())
            is Iterable<*> -> value.forEach { add(name, it) }
            is Array<*> -> value.forEach { add(name, it) }
            is Enumeration<*> -> value.iterator().forEach { add(name, it) }
            else -> throw UsageError("a header's value is text or a list of texts, not a ${value.javaClass.name}")
        }
    }

    private fun pair(name: ByteArray, value: ByteArray) {
        field(name)
        field(value)
    }

    private fun field(bytes: ByteArray) {
        reserve(Int.SIZE_BYTES)
        ByteBuffer.wrap(array).order(ByteOrder.nativeOrder()).putInt(size, bytes.size)
        size += Int.SIZE_BYTES
        append(bytes)
    }

    private fun reserve(more: Int) {
        if (more > array.size - size) array = array.copyOf(maxOf(Math.addExact(size, more), 2 * array.size))
    }
}
