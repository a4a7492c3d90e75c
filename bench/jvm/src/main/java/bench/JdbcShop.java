package bench;

import com.zaxxer.hikari.HikariDataSource;
import java.io.InputStream;
import java.net.URI;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectReader;

final class JdbcShop implements Shop, AutoCloseable {
    record StripeEvent(String id, Data data) {}

    record Data(Intent object) {}

    record Intent(String status, long amount, String currency, Map<String, String> metadata) {}

    private record Row(String key, byte[] body) {}

    private static final ObjectReader JACKSON = Checks.MAPPER.readerFor(StripeEvent.class);

    private final ThreadLocal<JdkVerifier> verifiers = ThreadLocal.withInitial(() -> new JdkVerifier(Webhook.SECRET));
    private final HikariDataSource pool = new HikariDataSource();
    private final JsonNode plan;

    JdbcShop(JsonNode plan) throws SQLException {
        this.plan = plan;
        URI url = URI.create(plan.at("/urls/peer").asString());
        if (url.getScheme().equals("sqlite")) {
            // One connection beats several that wait on SQLite's lock.
            pool.setJdbcUrl("jdbc:" + url + "?synchronous=FULL&jdbc.get_generated_keys=false");
            pool.setMaximumPoolSize(1);
        } else {
            pool.setJdbcUrl("jdbc:postgresql://%s:%d%s?%s".formatted(url.getHost(), url.getPort(), url.getPath(), url.getQuery()));
            pool.setUsername(url.getUserInfo());
            pool.setMaximumPoolSize(16);
        }
        for (JsonNode statement : plan.get("setup")) {
            query(statement.asString());
        }
    }

    @Override
    public void expect(Purchase purchase) throws SQLException {
        run("expect", purchase.reference(), 4999, "usd");
    }

    @Override
    public void receive(Purchase purchase) throws Exception {
        byte[] body = purchase.webhook().body();
        verifiers.get().check(purchase.webhook());
        StripeEvent event = JACKSON.readValue(body);
        Intent paid = event.data().object();
        run("receive", event.id(), paid.metadata().get("order_id"), paid.status(), paid.amount(), paid.currency(), body);
    }

    @Override
    public long work() throws Exception {
        long done = 0;
        for (List<Row> jobs; !(jobs = run("claim", CALLERS)).isEmpty(); done += jobs.size()) {
            for (Row job : jobs) {
                JACKSON.readValue(job.body());
            }
            run("finish", "[" + keys(jobs) + "]");
        }
        return done;
    }

    @Override
    public void leaveOpen(Purchase purchase) throws SQLException {
        expect(purchase);
    }

    @Override
    public long sweep() throws Exception {
        long checked = 0;
        for (List<Row> orders; !(orders = run("sweep")).isEmpty(); checked += orders.size()) {
            URI lookup = URI.create(plan.get("api_url").asString() + "/orders?merchantOrderNo=" + keys(orders));
            try (InputStream reply = lookup.toURL().openStream()) {
                Checks.MAPPER.readTree(reply.readAllBytes());
            }
        }
        return checked;
    }

    long insertBare(List<Purchase> batch) throws SQLException {
        for (int start = 0; start < batch.size(); start += CALLERS) {
            Stream<Purchase> rows = batch.subList(start, start + CALLERS).stream();
            run("bare", rows.flatMap(row -> Stream.of(row.reference(), row.webhook().body())).toArray());
        }
        return batch.size();
    }

    @Override
    public void close() {
        pool.close();
    }

    private static String keys(List<Row> rows) {
        return String.join(",", rows.stream().map(Row::key).toList());
    }

    private List<Row> run(String step, Object... values) throws SQLException {
        return query(plan.get("steps").get(step).asString(), values);
    }

    private List<Row> query(String sql, Object... values) throws SQLException {
        try (Connection connection = pool.getConnection(); PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int index = 0; index < values.length; index++) {
                statement.setObject(index + 1, values[index]);
            }
            List<Row> rows = new ArrayList<>();
            if (statement.execute()) {
                ResultSet result = statement.getResultSet();
                boolean hasBody = result.getMetaData().getColumnCount() > 1;
                while (result.next()) {
                    rows.add(new Row(result.getString(1), hasBody ? result.getBytes(2) : null));
                }
            }
            return rows;
        }
    }
}
