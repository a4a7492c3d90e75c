package shop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import paidhook.ErrorCode;
import paidhook.Headers;
import paidhook.PaidhookError;
import paidhook.Paidhook;
import paidhook.Verifier;
import paidhook.VerifyOptions;

/** Loading the library, and what could go wrong at its two boundaries. */
class NativeTest {
    private static final String DENY = "--illegal-native-access=deny";

    @TempDir Path folder;

    @Test
    void aPanicArrivesAsAnErrorAtBothBoundaries() throws Exception {
        Object verifier = internal("NativeVerifier").getConstructor(Map.class)
            .newInstance(Map.of("provider", "stripe", "secret", Stripe.SECRET));
        Object inbox = internal("NativeInbox").getConstructors()[0]
            .newInstance("sqlite:" + folder.resolve("paidhook.db"), Set.of(), Map.of("endpoints", Map.of()));
        byte[] body = Stripe.event("pi_1", "A-1");
        int unknownCheck = -1;
        Object head = internal("Head").getConstructor().newInstance();
        Object compact = internal("Compact").getField("Companion").get(null);
        List<Executable> panics = List.of(
            () -> invoke(compact, "read", invoke(verifier, "run", unknownCheck, head, body, VerifyOptions.NONE)),
            () -> internal("CallsKt").getMethod("call", String.class, String.class).invoke(null, "panic", "{}"),
            () -> invoke(inbox, "call", "panic", Map.of()));
        for (Executable panic : panics) {
            PaidhookError error = (PaidhookError) assertThrows(InvocationTargetException.class, panic).getCause();
            assertEquals(ErrorCode.INTERNAL, error.getCode());
            assertTrue(error.getMessage().contains("panicked"), error.getMessage());
        }
        // A body left pinned by the panic would hang this.
        System.gc();
        Object events = invoke(verifier, "verify", body, Headers.of(Stripe.headers(body)), VerifyOptions.NONE);
        assertEquals(1, ((List<?>) events).size());
        assertFalse(Paidhook.providers().isEmpty());
    }

    @Test
    void aMillionCallsLeaveMemoryFlat() throws Exception {
        // The heap is resident from the start, so growth is native. Malloc's least block on each call is 31 MiB.
        String output = run(java("growth", "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch"));
        assertTrue(Long.parseLong(output.strip().replace("result=", "")) < 8 * 1024, output);
    }

    @Test
    void closingAndCollectingAVerifierInUseIsSafe() throws Exception {
        assertEquals("result=300\n", run(java("race", "-Xcheck:jni")));
    }

    @Test
    void statelessCallsLoadNeitherJnaNorGeneratedCodeAndLeavesNoFile() throws Exception {
        String output = run(java("compare", "-verbose:class", "-Djava.io.tmpdir=" + folder));
        assertTrue(output.contains("result=same") && output.contains("paidhook.Verifier"));
        assertFalse(output.contains("com.sun.jna") || output.contains("paidhook.internal.generated"));
        try (Stream<Path> left = Files.list(folder)) {
            assertEquals(List.of(), left.toList());
        }
    }

    @Test
    void aNoexecTempFolderIsNamedAndAnExplicitPathMendsIt() throws Exception {
        Path temp = Files.createDirectory(folder.resolve("temp"));
        String refused = run(withNoexec(temp, java("verify", "-Djava.io.tmpdir=" + temp)));
        assertTrue(refused.contains("ConfigError") && refused.contains("noexec"), refused);
        assertTrue(refused.contains("-Dpaidhook.library="), refused);

        Path library = folder.resolve("copied.so");
        String resource = refused.replaceAll("(?s).*copy (\\S+) out of the jar.*", "/$1");
        Files.copy(Verifier.class.getResourceAsStream(resource), library);
        String named = "-Dpaidhook.library=" + library;
        String noJna = run(withNoexec(temp, java("inbox", named, "-Djna.tmpdir=" + temp)));
        assertTrue(noJna.contains("ConfigError") && noJna.contains("-Djna.tmpdir"), noJna);
        assertEquals("result=0\n",
            run(withNoexec(temp, java("inbox", named, "-Djava.io.tmpdir=" + temp, "-Djna.tmpdir=" + folder))));
    }

    @Test
    void aWrongExplicitPathIsNamed() throws Exception {
        String output = run(java("verify", "-Dpaidhook.library=" + folder.resolve("absent.so")));
        assertTrue(output.contains("ConfigError") && output.contains("absent.so"), output);
    }

    @Test
    void nativeAccessIsWarnedOfOrDeniedUntilItIsEnabled() throws Exception {
        String temp = "-Djna.tmpdir=" + folder;
        String warned = run(withoutAccess("inbox", temp));
        assertTrue(warned.startsWith("WARNING") && warned.endsWith("result=0\n"), warned);

        String denied = run(withoutAccess("inbox", temp, DENY));
        assertTrue(denied.contains("ConfigError") && denied.contains("Enable-Native-Access: ALL-UNNAMED"), denied);
        assertEquals("result=0\n", run(withoutAccess("inbox", temp, DENY, advisedOption(denied))));
    }

    @Test
    void onTheModulePathTheErrorNamesBothModules() throws Exception {
        String jars = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
            .filter(jar -> jar.matches(".*/(paidhook|jna|nanojson|kotlin-stdlib)-[^/]*\\.jar"))
            .collect(Collectors.joining(File.pathSeparator));
        Function<String, List<String>> command = access -> withoutAccess(
            "inbox", "-Djna.tmpdir=" + folder, "--module-path", jars, "--add-modules=ALL-MODULE-PATH", DENY, access);
        String advised = "--enable-native-access=paidhook,com.sun.jna";
        for (String tooLittle : List.of("ALL-UNNAMED", "paidhook")) {
            assertEquals(advised, advisedOption(run(command.apply("--enable-native-access=" + tooLittle))));
        }
        assertEquals("result=0\n", run(command.apply(advised)));
    }

    private static String advisedOption(String output) {
        return output.replaceAll("(?s).*ConfigError.* Start Java with (\\S*\\w).*", "$1");
    }

    @Test
    void aThousandVirtualThreadsAndAWorkerShareOneCarrier() throws Exception {
        assertEquals("result=1000\n", run(java("virtual", "-Ddatabase=sqlite:" + folder.resolve("paidhook.db"),
            "-Djdk.virtualThreadScheduler.parallelism=1", "-Djdk.virtualThreadScheduler.maxPoolSize=1")));
    }

    @Test
    void noPublicMethodShowsAnInternalType() throws Exception {
        try (JarFile jar = new JarFile(Verifier.class.getProtectionDomain().getCodeSource().getLocation().getPath())) {
            List<String> names = jar.stream().map(JarEntry::getName)
                .filter(name -> name.matches("paidhook/(servlet/)?\\w+(\\$[A-Z]\\w+)?\\.class")).toList();
            assertTrue(names.contains("paidhook/Inbox.class"));
            for (String name : names) {
                for (Method method : Class.forName(name.replace(".class", "").replace('/', '.')).getMethods()) {
                    String signature = method.toGenericString();
                    assertFalse(!method.isSynthetic() && signature.matches(".*(\\.internal|kotlin\\.Unit).*"), signature);
                }
            }
        }
    }

    @Test
    void javaCannotCallAnInternalClass() throws Exception {
        assertEquals("", compile("paidhook.Paidhook.providers()"));
        assertTrue(compile("paidhook.internal.Jni.free(1L)").contains("cannot find symbol"));
        assertTrue(compile("paidhook.internal.NativeLibrary.INSTANCE.getPath()").contains("cannot find symbol"));
    }

    private String compile(String statement) throws Exception {
        Path source = Files.writeString(folder.resolve("Use.java"), "class Use { void use() { " + statement + "; } }");
        ByteArrayOutputStream errors = new ByteArrayOutputStream();
        ToolProvider.getSystemJavaCompiler()
            .run(null, null, errors, "-proc:none", "-cp", System.getProperty("java.class.path"), source.toString());
        return errors.toString(UTF_8);
    }

    private static Class<?> internal(String name) throws ClassNotFoundException {
        return Class.forName("paidhook.internal." + name);
    }

    private static Object invoke(Object target, String name, Object... arguments) throws Exception {
        return Stream.of(target.getClass().getMethods()).filter(method -> method.getName().equals(name))
            .findFirst().orElseThrow().invoke(target, arguments);
    }

    private static List<String> java(String probe, String... options) {
        List<String> command = withoutAccess(probe, options);
        command.add(1, "--enable-native-access=ALL-UNNAMED");
        return command;
    }

    private static List<String> withoutAccess(String probe, String... options) {
        List<String> command = new ArrayList<>(List.of(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(), "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC", "-cp", System.getProperty("java.class.path")));
        command.addAll(List.of(options));
        command.addAll(List.of(Probe.class.getName(), probe));
        return command;
    }

    /** The mount lives in a namespace of the command's own, so nothing else sees it. */
    private static List<String> withNoexec(Path mount, List<String> command) {
        Stream<String> wrapper = Stream.of("unshare", "--map-root-user", "--mount",
            "sh", "-c", "mount -t tmpfs -o noexec tmpfs \"$0\" && exec \"$@\"", mount.toString());
        return Stream.concat(wrapper, command.stream()).toList();
    }

    private static String run(List<String> command) throws Exception {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        process.waitFor();
        return output;
    }
}
