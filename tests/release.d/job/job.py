from os import environ

from paidhook import Inbox

with Inbox(
    environ["INBOX"], {"shop": {"provider": "stripe", "secret": environ["SECRET"]}}
) as inbox:
    inbox.expect("shop", "A-1", amount="49.99", currency="USD")
    for _ in range(2):
        reply = inbox.receive("shop", environ["BODY"], {"Stripe-Signature": environ["SIGNATURE"]})
        print(reply.status, reply.outcome)
    inbox.work(on_paid=lambda job: print("ship", job.reference), until_idle=True)
    print(inbox.order("A-1").status)
