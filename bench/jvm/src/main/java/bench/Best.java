package bench;

import java.util.LinkedHashMap;
import java.util.Map;

/** Keeps the best time of each row, and prints them as bench/run asks. */
final class Best {
    private record Row(String operation, String input, String subject) {}

    static final boolean QUICK = System.getenv("BENCH_QUICK") != null;

    private final Map<Row, Double> times = new LinkedHashMap<>();

    void note(String operation, String input, String subject, double micros) {
        times.merge(new Row(operation, input, subject), micros, Math::min);
    }

    void print() {
        times.forEach((row, micros) -> System.out.printf(
            "{\"operation\": \"%s\", \"interface\": \"JVM\", \"input\": \"%s\", \"subject\": \"%s\", \"micros\": %s}%n",
            row.operation(), row.input(), row.subject(), micros));
    }
}
