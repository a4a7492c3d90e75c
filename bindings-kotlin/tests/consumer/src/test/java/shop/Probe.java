package shop;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import paidhook.Comparison;
import paidhook.Inbox;
import paidhook.Paidhook;
import paidhook.Payment;
import paidhook.UsageError;
import paidhook.VerificationError;
import paidhook.Verifier;
import paidhook.WorkOptions;

/** What NativeTest runs in a JVM of its own. */
final class Probe {
    private static final byte[] BODY = Stripe.event("pi_1", "A-1");
    private static final Map<String, String> HEADERS = Stripe.headers(BODY);

    private Probe() {}

    public static void main(String[] arguments) throws Exception {
        System.out.println("result=" + switch (arguments[0]) {
            case "verify" -> verify(verifier()).status();
            case "compare" -> compare(verify(verifier()));
            case "inbox" -> openOrders();
            case "virtual" -> onVirtualThreads();
            case "race" -> race();
            case "growth" -> growth();
            default -> throw new IllegalArgumentException(arguments[0]);
        });
    }

    private static Verifier verifier() {
        return new Verifier(Stripe.options().tolerance(java.time.Duration.ofDays(1)).build());
    }

    private static Payment verify(Verifier verifier) {
        return verifier.verify(BODY, HEADERS).getFirst().payment();
    }

    private static Comparison compare(Payment payment) {
        return Paidhook.compare(payment, payment);
    }

    private static long openOrders() {
        try (Inbox inbox = new Inbox("sqlite:" + Path.of(System.getProperty("jna.tmpdir"), "probe.db"), Map.of())) {
            return inbox.status().openOrders();
        }
    }

    /** Pays a thousand orders at once, beside a worker, and counts those that are shipped. */
    private static long onVirtualThreads() throws Exception {
        int orders = 1000;
        CountDownLatch shipped = new CountDownLatch(orders);
        Inbox inbox = new Inbox(System.getProperty("database"), Map.of("shop", Stripe.options().build()));
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor(); inbox) {
            WorkOptions options = WorkOptions.builder().onPaid(_ -> shipped.countDown()).concurrency(32).build();
            threads.submit(() -> inbox.work(options));
            IntStream.range(0, orders).forEach(order -> threads.execute(() -> Stripe.pay(inbox, "A-" + order)));
            shipped.await(1, TimeUnit.MINUTES);
            return orders - shipped.getCount();
        }
    }

    /** Closes and collects verifiers while they are in use, and counts the calls that were refused. */
    private static int race() {
        int refused = 0;
        for (int round = 0; round < 300; round++) {
            Verifier shared = verifier();
            boolean collect = round % 10 == 0;
            CompletableFuture.runAsync(() -> {
                if (collect) {
                    System.gc();
                }
                shared.close();
            }, task -> new Thread(task).start());
            try {
                while (true) {
                    verify(shared);
                    verify(verifier());
                }
            } catch (UsageError _) {
                refused++;
            }
        }
        return refused;
    }

    /** KiB of resident memory that a million calls add, after a warm-up. */
    private static long growth() throws IOException {
        calls(200_000);
        long before = resident();
        calls(1_000_000);
        return resident() - before;
    }

    private static void calls(int count) {
        Verifier verifier = verifier();
        for (int call = 0; call < count; call++) {
            Payment payment = verify(verifier);
            if (call % 20 == 0) {
                compare(payment);
                try {
                    verifier().verifySignature(new byte[1], HEADERS);
                    throw new AssertionError("a forgery passed");
                } catch (VerificationError _) {
                    continue;
                }
            }
        }
    }

    private static long resident() throws IOException {
        String line = Files.readAllLines(Path.of("/proc/self/status")).stream()
            .filter(each -> each.startsWith("VmRSS:")).findFirst().orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", ""));
    }
}
