package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import bench.Shop.Purchase;
import java.io.File;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import tools.jackson.databind.JsonNode;

/** Takes orders from checkout to fulfilment on one store. See bench/stores.py. */
public final class Durable {
    private interface Call {
        void on(Purchase purchase) throws Exception;
    }

    // The JIT needs more rounds than the other languages do.
    private static final int ROUNDS = Best.QUICK ? 2 : 5;
    private static final int COUNT = Best.QUICK ? 256 : 2048;

    private final ExecutorService threads = Executors.newFixedThreadPool(Shop.CALLERS);
    private final Best best = new Best();
    private final String store;

    private Durable(String store) {
        this.store = store;
    }

    public static void main(String[] arguments) throws Exception {
        JsonNode plan = Checks.MAPPER.readTree(new File(arguments[0]));
        Durable run = new Durable(plan.get("store").asString());
        try (OwnShop own = new OwnShop(plan); JdbcShop byHand = new JdbcShop(plan)) {
            for (int round = 0; round < ROUNDS; round++) {
                run.round("paidhook", own);
                run.round("JDBC by hand", byHand);
                List<Purchase> batch = purchases();
                run.note("receive", "32 callers", "limit: bare inserts, 32 a commit", () -> byHand.insertBare(batch));
            }
        } finally {
            run.threads.shutdown();
        }
        run.best.print();
    }

    private void round(String subject, Shop shop) throws Exception {
        List<Purchase> batch = purchases();
        note("expect", "32 callers", subject, () -> together(batch, shop::expect));
        note("receive", "32 callers", subject, () -> together(batch, shop::receive));
        note("work", "a backlog", subject, shop::work);
        together(purchases(), shop::leaveOpen);
        note("sweep", "each due order", subject, shop::sweep);
    }

    /** A step returns how many things it did. */
    private void note(String operation, String input, String subject, Callable<Long> step) throws Exception {
        long start = System.nanoTime();
        long done = step.call();
        best.note(operation, store + ", " + input, subject, (System.nanoTime() - start) / 1e3 / COUNT);
        if (done != COUNT) {
            throw new IllegalStateException(subject + " did " + done + " of " + COUNT + " in " + operation);
        }
    }

    private long together(List<Purchase> batch, Call call) throws Exception {
        List<Future<?>> calls = new ArrayList<>();
        for (Purchase purchase : batch) {
            calls.add(threads.submit(() -> {
                call.on(purchase);
                return null;
            }));
        }
        for (Future<?> each : calls) {
            each.get();
        }
        return calls.size();
    }

    /** Ids are random, as a provider's are. */
    private static List<Purchase> purchases() throws Exception {
        String template = new String(Webhook.read("2KB"), UTF_8);
        return ThreadLocalRandom.current().longs(COUNT).mapToObj(HexFormat.of()::toHexDigits).map(serial -> {
            byte[] body = template.replace("0".repeat(16), serial).getBytes(UTF_8);
            return new Purchase("order-" + serial, Webhook.signed(body, Webhook.SECRET));
        }).toList();
    }
}
