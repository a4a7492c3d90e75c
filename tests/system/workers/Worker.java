import com.grack.nanojson.JsonObject;
import com.grack.nanojson.JsonParser;
import paidhook.Handler;
import paidhook.Inbox;
import paidhook.Options;
import paidhook.WorkOptions;

/// Appends the reference of each paid job to a file, until standard input closes.
///
///     java --enable-native-access=ALL-UNNAMED -cp "dist/jvm-classpath/*" Worker.java URL ENDPOINTS_JSON_FILE OUTPUT_FILE
void main(String[] arguments) throws Exception {
    JsonObject given = JsonParser.object().from(Files.readString(Path.of(arguments[1])));
    Map<String, Options> endpoints = new HashMap<>();
    given.keySet().forEach(name -> endpoints.put(name, Options.of(given.getObject(name))));
    Handler note = job -> Files.writeString(
        Path.of(arguments[2]), job.reference() + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);

    try (Inbox inbox = new Inbox(arguments[0], endpoints)) {
        inbox.ready();
        try (var _ = inbox.startWorker(WorkOptions.builder().onPaid(note).build())) {
            IO.println("ready");
            System.in.transferTo(OutputStream.nullOutputStream());
        }
    }
}
