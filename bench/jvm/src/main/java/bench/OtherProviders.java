package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.security.KeyFactory;
import java.security.MessageDigest;
import java.security.Signature;
import java.security.SignatureException;
import java.security.spec.X509EncodedKeySpec;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Blackhole;
import paidhook.Options;
import paidhook.Verifier;
import tools.jackson.databind.ObjectReader;

/** A GoCardless batch and an Alipay form. */
@State(Scope.Thread)
public class OtherProviders {
    record Batch(List<BatchEvent> events) {}

    record BatchEvent(String id, String action, Links links) {}

    record Links(String payment) {}

    private static final String SIGNATURE = "webhook-signature";
    private static final ObjectReader JACKSON = Checks.MAPPER.readerFor(Batch.class);

    private final Verifier gocardless = new Verifier("gocardless", Webhook.SECRET);
    private final JdkVerifier jdk = new JdkVerifier(Webhook.SECRET);
    private Verifier alipay;
    private Signature rsa;
    private Webhook batch;
    private Webhook form;

    @Setup
    public void prepare() throws Exception {
        byte[] events = Webhook.readFile("gocardless-batch.body");
        batch = Webhook.of(events, SIGNATURE, HexFormat.of().formatHex(jdk.tag(events)));
        form = new Webhook(Webhook.readFile("alipay-form.body"), batch.headers());
        String pem = new String(Webhook.readFile("alipay.pem"), UTF_8);
        alipay = new Verifier("alipay", pem, Options.builder().account("2021000000000042").build());
        byte[] key = Base64.getMimeDecoder().decode(pem.replaceAll("-----.*-----", ""));
        rsa = Signature.getInstance("SHA256withRSA");
        rsa.initVerify(KeyFactory.getInstance("RSA").generatePublic(new X509EncodedKeySpec(key)));
    }

    @Benchmark
    public void batchPaidhook(Blackhole read) {
        Checks.readEvents(gocardless, batch, read);
    }

    @Benchmark
    public Object batchJackson() throws Exception {
        if (!MessageDigest.isEqual(jdk.tag(batch.body()), HexFormat.of().parseHex(batch.headers().get(SIGNATURE)))) {
            throw new SignatureException("refused");
        }
        return JACKSON.readValue(batch.body());
    }

    @Benchmark
    public void formPaidhook(Blackhole read) {
        Checks.readEvents(alipay, form, read);
    }

    @Benchmark
    public Object formJdk() throws Exception {
        Map<String, String> fields = new TreeMap<>();
        for (String pair : form.text().split("&")) {
            int equals = pair.indexOf('=');
            fields.put(pair.substring(0, equals), URLDecoder.decode(pair.substring(equals + 1), UTF_8));
        }
        byte[] signature = Base64.getDecoder().decode(fields.remove("sign"));
        fields.remove("sign_type");
        StringJoiner message = new StringJoiner("&");
        fields.forEach((name, value) -> message.add(name + "=" + value));
        rsa.update(message.toString().getBytes(UTF_8));
        if (!rsa.verify(signature)) {
            throw new SignatureException("refused");
        }
        return List.of(fields.get("notify_id"), fields.get("trade_status"), fields.get("total_amount"));
    }
}
