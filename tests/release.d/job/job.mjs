import { Inbox } from "paidhook";

const { INBOX, SECRET, BODY, SIGNATURE } = process.env;
const inbox = new Inbox(INBOX, { shop: { provider: "stripe", secret: SECRET } });
await inbox.expect("shop", "A-1", { amount: "49.99", currency: "USD" });
for (let sent = 0; sent < 2; sent++) {
  const reply = await inbox.receive("shop", BODY, { "Stripe-Signature": SIGNATURE });
  console.log(`${reply.status} ${reply.outcome}`);
}
await inbox.work({ onPaid: (job) => console.log(`ship ${job.reference}`), untilIdle: true });
console.log((await inbox.order("A-1")).status);
await inbox.close();
