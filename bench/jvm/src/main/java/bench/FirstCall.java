package bench;

import paidhook.Verifier;

/** Prints the microseconds that a fresh JVM takes to load a library and verify its first webhook. */
final class FirstCall {
    private FirstCall() {}

    public static void main(String[] arguments) throws Exception {
        Webhook webhook = Webhook.of(Webhook.read("2KB"), Webhook.SIGNATURE, arguments[1]);
        long start = System.nanoTime();
        if (arguments[0].equals("paidhook")) {
            new Verifier("stripe", Webhook.SECRET).verify(webhook.body(), webhook.headers());
        } else {
            com.stripe.net.Webhook.constructEvent(webhook.text(), webhook.signature(), Webhook.SECRET);
        }
        System.out.println((System.nanoTime() - start) / 1000);
    }
}
