import paidhook.Inbox;
import paidhook.Options;
import paidhook.Reply;
import paidhook.WorkOptions;

void main() {
    Options shop = Options.builder().provider("stripe").secret(System.getenv("SECRET")).build();
    Map<String, String> headers = Map.of("Stripe-Signature", System.getenv("SIGNATURE"));
    try (Inbox inbox = new Inbox(System.getenv("INBOX"), Map.of("shop", shop))) {
        inbox.expect("shop", "A-1", new BigDecimal("49.99"), "USD");
        for (int sent = 0; sent < 2; sent++) {
            Reply reply = inbox.receive("shop", System.getenv("BODY").getBytes(), headers);
            IO.println(reply.status() + " " + reply.outcome().name().toLowerCase());
        }
        inbox.work(WorkOptions.builder()
            .onPaid(job -> IO.println("ship " + job.reference()))
            .untilIdle(true)
            .build());
        IO.println(inbox.order("A-1").status().name().toLowerCase());
    }
}
