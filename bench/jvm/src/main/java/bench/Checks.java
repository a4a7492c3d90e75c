package bench;

import java.security.MessageDigest;
import java.security.SignatureException;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Blackhole;
import paidhook.Event;
import paidhook.Paidhook;
import paidhook.Payment;
import paidhook.VerificationError;
import paidhook.Verifier;
import tools.jackson.databind.ObjectMapper;
import tools.jackson.databind.ObjectReader;

/** The stateless operations. Each method is named for its operation and its subject. */
@State(Scope.Thread)
public class Checks {
    record StripeEvent(String id, Data data) {}

    record Data(Intent object) {}

    record Intent(String id, String status, long amount) {}

    // Binding only the wanted fields is Jackson's fast way: it skips the rest.
    static final ObjectMapper MAPPER = new ObjectMapper();
    private static final ObjectReader JACKSON = MAPPER.readerFor(StripeEvent.class);

    @Param("2KB")
    public String input;

    private final Verifier verifier = new Verifier("stripe", Webhook.SECRET);
    private final JdkVerifier jdk = new JdkVerifier(Webhook.SECRET);
    private MessageDigest sha256;
    private Webhook webhook;
    private Webhook forged;
    private Payment payment;

    @Setup
    public void prepare() throws Exception {
        sha256 = MessageDigest.getInstance("SHA-256");
        webhook = Webhook.signed(Webhook.read(input), Webhook.SECRET);
        forged = Webhook.signed(webhook.body(), "whsec_another");
        payment = verifier.verify(webhook.body(), webhook.headers()).getFirst().payment();
    }

    @Benchmark
    public void verifyPaidhook(Blackhole read) {
        readEvents(verifier, webhook, read);
    }

    static void readEvents(Verifier verifier, Webhook webhook, Blackhole read) {
        for (Event event : verifier.verify(webhook.body(), webhook.headers())) {
            read.consume(event.id());
            read.consume(event.payment().status());
            read.consume(event.payment().amount());
        }
    }

    @Benchmark
    public void verifyJackson(Blackhole read) throws Exception {
        jdk.check(webhook);
        StripeEvent event = JACKSON.readValue(webhook.body());
        read.consume(event.id());
        read.consume(event.data().object().status());
        read.consume(event.data().object().amount());
    }

    /** It stops short of binding the PaymentIntent, which only flatters it. */
    @Benchmark
    public String verifyStripe() throws Exception {
        return com.stripe.net.Webhook.constructEvent(webhook.text(), webhook.signature(), Webhook.SECRET).getId();
    }

    @Benchmark
    public void signaturePaidhook() {
        verifier.verifySignature(webhook.body(), webhook.headers());
    }

    @Benchmark
    public void signatureMac() throws Exception {
        jdk.check(webhook);
    }

    @Benchmark
    public byte[] signatureLimit() {
        return sha256.digest(webhook.body());
    }

    @Benchmark
    public Object rejectionPaidhook() {
        try {
            throw new IllegalStateException("accepted " + verifier.verify(forged.body(), forged.headers()));
        } catch (VerificationError refusal) {
            return refusal;
        }
    }

    @Benchmark
    public Object rejectionMac() {
        try {
            jdk.check(forged);
            throw new IllegalStateException("accepted");
        } catch (SignatureException refusal) {
            return refusal;
        }
    }

    @Benchmark
    public Object constructPaidhook() {
        return new Verifier("stripe", Webhook.SECRET);
    }

    @Benchmark
    public Object constructMac() {
        return new JdkVerifier(Webhook.SECRET);
    }

    @Benchmark
    public Object comparePaidhook() {
        return Paidhook.compare(payment, payment);
    }
}
