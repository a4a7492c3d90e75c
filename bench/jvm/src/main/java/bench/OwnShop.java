package bench;

import java.math.BigDecimal;
import java.time.Instant;
import java.util.Map;
import paidhook.Inbox;
import paidhook.InboxOptions;
import paidhook.Options;
import paidhook.WorkOptions;
import tools.jackson.core.type.TypeReference;
import tools.jackson.databind.JsonNode;

final class OwnShop implements Shop, AutoCloseable {
    private static final BigDecimal PRICE = new BigDecimal("49.99");

    private final Inbox inbox;
    private final Inbox swept;

    OwnShop(JsonNode plan) {
        Options stripe = Options.builder().provider("stripe").secret(Webhook.SECRET).build();
        inbox = new Inbox(plan.at("/urls/shop").asString(), Map.of("shop", stripe));
        JsonNode given = plan.get("swept_endpoint");
        Options other = Options.builder().provider(given.get("provider").asString())
            .secret(given.get("secret").asString())
            .apiKey(given.get("api_key").asString()).apiUrl(given.get("api_url").asString())
            .lookupsPerMinute(given.get("lookups_per_minute").asInt())
            .settings(Checks.MAPPER.convertValue(given.get("settings"), new TypeReference<Map<String, String>>() {}))
            .build();
        // The clock stands still, so an order is due once.
        InboxOptions stopped = InboxOptions.builder().testClock(Instant.now()).build();
        swept = new Inbox(plan.at("/urls/swept").asString(), Map.of("shop", other), stopped);
    }

    @Override
    public void expect(Purchase purchase) {
        inbox.expect("shop", purchase.reference(), PRICE, "USD");
    }

    @Override
    public void receive(Purchase purchase) {
        inbox.receive("shop", purchase.webhook().body(), purchase.webhook().headers());
    }

    @Override
    public long work() {
        return inbox.work(WorkOptions.builder().onPaid(_ -> {}).concurrency(CALLERS).untilIdle(true).build()).done();
    }

    @Override
    public void leaveOpen(Purchase purchase) {
        swept.expect("shop", purchase.reference(), PRICE, "USD");
    }

    @Override
    public long sweep() {
        return swept.reconcile().checked();
    }

    @Override
    public void close() {
        inbox.close();
        swept.close();
    }
}
