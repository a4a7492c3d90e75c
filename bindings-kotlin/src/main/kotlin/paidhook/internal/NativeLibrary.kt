package paidhook.internal

import paidhook.ConfigError
import java.io.IOException
import java.nio.file.Files
import java.nio.file.Path

/** Finds and loads the one native library that JNI and UniFFI share. */
internal object NativeLibrary {
    private const val PROPERTY = "paidhook.library"
    private const val REMEDY = "start Java with -D$PROPERTY=<the library's path>"

    /** The loaded file. A failure is not remembered, so every call reports its cause. */
    val path: String by lazy { System.getProperty(PROPERTY)?.let(::loadNamed) ?: loadPacked() }

    /** Java grants native access by module, and JNA is one of its own on the module path. */
    fun denied(cause: Throwable): ConfigError {
        val remedy = javaClass.module.name?.let { "--enable-native-access=$it,com.sun.jna" }
            ?: "--enable-native-access=ALL-UNNAMED, or put `Enable-Native-Access: ALL-UNNAMED` in your jar's manifest"
        return ConfigError("Java denies paidhook native access. Start Java with $remedy", cause)
    }

    private fun loadNamed(name: String): String =
        load(Path.of(name)) { "Check -D$PROPERTY, and that its folder is not mounted noexec" }

    private fun loadPacked(): String {
        val file = unpack()
        return load(file) {
            "If the temp folder is mounted noexec, set -Djava.io.tmpdir to another, " +
                "or copy ${resource()} out of the jar and $REMEDY"
        }
    }

    private inline fun load(file: Path, advice: () -> String): String {
        val path = file.toAbsolutePath().toString()
        try {
            System.load(path)
        } catch (error: UnsatisfiedLinkError) {
            throw ConfigError("paidhook cannot load its native library (${error.message}). ${advice()}", error)
        } catch (error: IllegalCallerException) {
            throw denied(error)
        }
        return path
    }

    private fun unpack(): Path {
        val resource = resource()
        val packed = javaClass.getResourceAsStream("/$resource")
            ?: throw ConfigError("this jar has no $resource. Build it for this platform, and $REMEDY")
        try {
            packed.use {
                // Only this user can write in a new temp folder, so nobody can swap the file.
                val folder = Files.createTempDirectory("paidhook")
                val file = folder.resolve(resource.substring(resource.lastIndexOf('/') + 1))
                folder.toFile().deleteOnExit()
                file.toFile().deleteOnExit()
                Files.copy(it, file)
                return file
            }
        } catch (error: IOException) {
            throw ConfigError("paidhook cannot unpack $resource ($error). Set -Djava.io.tmpdir, or $REMEDY", error)
        }
    }

    private fun resource(): String {
        val name = System.getProperty("os.name").lowercase()
        val system = when {
            name.startsWith("mac") -> "macos"
            name.startsWith("windows") -> "windows"
            else -> name
        }
        val processor = System.getProperty("os.arch").let { if (it == "amd64") "x86_64" else it }
        return "paidhook/native/$system-$processor/${System.mapLibraryName("paidhook_jvm")}"
    }
}
