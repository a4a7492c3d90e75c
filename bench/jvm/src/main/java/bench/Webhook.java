package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A signed request with 30 headers. */
record Webhook(byte[] body, Map<String, String> headers) {
    static final String SECRET = "whsec_bench";
    static final String SIGNATURE = "stripe-signature";

    private static final List<String> OTHER_HEADERS = List.of(("host user-agent content-length accept accept-encoding "
        + "cache-control content-type connection via x-forwarded-for x-forwarded-proto x-forwarded-port "
        + "x-forwarded-host x-real-ip x-request-id x-request-start x-amzn-trace-id traceparent tracestate baggage "
        + "cf-ray cf-visitor cf-ipcountry cf-connecting-ip cdn-loop true-client-ip forwarded x-envoy-attempt-count "
        + "x-b3-sampled").split(" "));

    static byte[] read(String name) throws IOException {
        return readFile(name + ".json");
    }

    static byte[] readFile(String name) throws IOException {
        return Files.readAllBytes(Path.of(System.getenv("BENCH_BODIES"), name));
    }

    static Webhook of(byte[] body, String header, String signature) {
        Map<String, String> headers = new LinkedHashMap<>();
        OTHER_HEADERS.forEach(name -> headers.put(name, "a value of an ordinary length"));
        headers.put(header, signature);
        return new Webhook(body, headers);
    }

    static Webhook signed(byte[] body, String secret) {
        return of(body, SIGNATURE, new JdkVerifier(secret).sign(body));
    }

    String text() {
        return new String(body, UTF_8);
    }

    String signature() {
        return headers.get(SIGNATURE);
    }
}
