package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Runs the subjects of layer 1 in turn, several times over in one JVM, and prints the best time of each. */
public final class Stateless {
    /** Each subject has the name of its benchmark method. */
    private record Race(String operation, List<String> inputs, Map<String, String> subjects) {}

    private static final List<String> EVENTS =
        List.of("0.3KB", "2KB", "3KB-real", "5KB-pretty", "10KB-escapes-last", "100KB", "1MiB");
    private static final List<Race> RACES = List.of(
        new Race("verify", EVENTS, Map.of("paidhook", "verifyPaidhook", "Mac + Jackson", "verifyJackson",
            "stripe-java", "verifyStripe", "limit: SHA-256", "signatureLimit")),
        new Race("verify", List.of("gocardless-batch"), Map.of("paidhook", "batchPaidhook", "Mac + Jackson", "batchJackson")),
        new Race("verify", List.of("alipay-form"), Map.of("paidhook", "formPaidhook", "Signature + URLDecoder", "formJdk")),
        new Race("verify_signature", EVENTS,
            Map.of("paidhook", "signaturePaidhook", "Mac", "signatureMac", "limit: SHA-256", "signatureLimit")),
        new Race("rejection", List.of("2KB"), Map.of("paidhook", "rejectionPaidhook", "Mac", "rejectionMac")),
        new Race("construct", List.of("stripe"), Map.of("paidhook", "constructPaidhook", "Mac", "constructMac")),
        new Race("compare", List.of("two payments"), Map.of("paidhook", "comparePaidhook")));

    private Stateless() {}

    public static void main(String[] arguments) throws Exception {
        Best best = new Best();
        // The optimising compiler must reach every subject before any is timed.
        for (String method : RACES.stream().flatMap(race -> race.subjects().values().stream()).distinct().toList()) {
            jmh(method, "2KB", Best.QUICK ? 25 : 200);
        }
        for (int round = 0; round < (Best.QUICK ? 1 : 3); round++) {
            for (Race race : RACES) {
                for (String input : race.inputs()) {
                    for (var subject : race.subjects().entrySet()) {
                        double micros = jmh(subject.getValue(), EVENTS.contains(input) ? input : "2KB", 25);
                        best.note(race.operation(), input, subject.getKey(), micros);
                    }
                }
            }
            for (String subject : List.of("paidhook", "stripe-java")) {
                best.note("import", "to the first verify", subject, firstCall(subject));
            }
        }
        best.print();
    }

    /** The best of four iterations of that many milliseconds. */
    private static double jmh(String method, String input, int milliseconds) throws Exception {
        var options = new OptionsBuilder().include("\\." + method + "$").param("input", input)
            .mode(Mode.AverageTime).timeUnit(TimeUnit.MICROSECONDS).forks(0).warmupIterations(0)
            .measurementIterations(4).measurementTime(TimeValue.milliseconds(milliseconds))
            .shouldFailOnError(true).verbosity(VerboseMode.SILENT).build();
        return new Runner(options).runSingle().getPrimaryResult().getStatistics().getMin();
    }

    private static double firstCall(String subject) throws Exception {
        String signature = Webhook.signed(Webhook.read("2KB"), Webhook.SECRET).signature();
        Process process = new ProcessBuilder(
            "java", "--enable-native-access=ALL-UNNAMED", "-cp", System.getProperty("java.class.path"),
            FirstCall.class.getName(), subject, signature)
            .redirectError(ProcessBuilder.Redirect.INHERIT).start();
        return Double.parseDouble(new String(process.getInputStream().readAllBytes(), UTF_8));
    }
}
