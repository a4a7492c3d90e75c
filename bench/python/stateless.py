"""Times `Verifier`, `compare` and the import."""

import base64
import hashlib
import hmac
import json
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import msgspec
import orjson
import paidhook
import standardwebhooks
import stripe
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from harness import (
    BODIES,
    FOLDER,
    KEY,
    KEYED,
    QUICK,
    SECRET,
    among_others,
    check_by_hand,
    race,
    stripe_headers,
)

ROUND_SECONDS = 0.002 if QUICK else 0.015
VERIFIER = paidhook.Verifier("stripe", SECRET)


# msgspec decodes only the fields that are declared, and skips the rest.
class Intent(msgspec.Struct):
    status: str
    amount: int


class Data(msgspec.Struct):
    object: Intent


class StripeEvent(msgspec.Struct):
    id: str
    data: Data


class Links(msgspec.Struct):
    payment: str


class BatchEvent(msgspec.Struct):
    id: str
    action: str
    links: Links


class Batch(msgspec.Struct):
    events: list[BatchEvent]


def race_calls(operation: str, input: str, calls: dict[str, Callable[[], object]]) -> None:
    def calibrated(call: Callable[[], object]) -> Callable[[], float]:
        timer = timeit.Timer(call, timer=time.process_time)
        count = max(1, int(ROUND_SECONDS / min(timer.repeat(3, 3)) * 3))
        return lambda: timer.timeit(count) / count

    race(operation, input, {name: calibrated(call) for name, call in calls.items()}, rounds=9)


def fields(event: Any) -> object:
    payment = event["data"]["object"]
    return event["id"], payment["status"], payment["amount"]


def signature_checks(body: bytes, headers: dict[str, str]) -> dict[str, Callable[[], object]]:
    return {
        "paidhook": lambda: VERIFIER.verify_signature(body, headers),
        "hmac": lambda: check_by_hand(body, headers),
        "stripe": lambda: stripe.WebhookSignature.verify_header(
            body.decode(), headers["stripe-signature"], SECRET, 300
        ),
    }


def verify(name: str, body: bytes) -> None:
    headers, decoder = stripe_headers(body), msgspec.json.Decoder(StripeEvent)
    standard, now = standardwebhooks.Webhook(SECRET), datetime.now(UTC)
    standard_headers = among_others(
        {
            "webhook-id": "msg_1",
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standard.sign("msg_1", now, body.decode()),
        }
    )

    def own() -> object:
        [event] = VERIFIER.verify(body, headers)
        payment = event.payment
        return payment and (event.id, payment.status, payment.amount)

    def typed() -> object:
        check_by_hand(body, headers)
        event = decoder.decode(body)
        return event.id, event.data.object.status, event.data.object.amount

    def by_hand(loads: Callable[[bytes], Any]) -> object:
        check_by_hand(body, headers)
        return fields(loads(body))

    calls: dict[str, Callable[[], object]] = {
        "paidhook": own,
        "hmac + json": partial(by_hand, json.loads),
        "hmac + orjson": partial(by_hand, orjson.loads),
        "hmac + msgspec": typed,
        "stripe": lambda: fields(
            stripe.Webhook.construct_event(body, headers["stripe-signature"], SECRET)
        ),
        "standardwebhooks": lambda: fields(standard.verify(body, standard_headers)),
    }
    limit = {"limit: SHA-256": lambda: hashlib.sha256(body).digest()}
    race_calls("verify", name, calls | limit)
    race_calls("verify_signature", name, signature_checks(body, headers) | limit)


def read_events(verifier: paidhook.Verifier, body: bytes, headers: dict[str, str]) -> object:
    events = verifier.verify(body, headers)
    return [(each.id, paid.status, paid.amount) for each in events if (paid := each.payment)]


def verify_batch() -> None:
    body, decoder = (FOLDER / "gocardless-batch.body").read_bytes(), msgspec.json.Decoder(Batch)
    headers = among_others({"webhook-signature": hmac.digest(KEY, body, "sha256").hex()})

    def checked() -> bytes:
        mac = KEYED.copy()
        mac.update(body)
        assert hmac.compare_digest(mac.hexdigest(), headers["webhook-signature"])
        return body

    def untyped(loads: Callable[[bytes], Any]) -> object:
        events = loads(checked())["events"]
        return [(each["id"], each["action"], each["links"]["payment"]) for each in events]

    calls: dict[str, Callable[[], object]] = {
        "paidhook": partial(read_events, paidhook.Verifier("gocardless", SECRET), body, headers),
        "hmac + json": partial(untyped, json.loads),
        "hmac + orjson": partial(untyped, orjson.loads),
        "hmac + msgspec": lambda: [
            (each.id, each.action, each.links.payment) for each in decoder.decode(checked()).events
        ],
    }
    race_calls("verify", "gocardless-batch", calls)


def verify_form() -> None:
    body, pem = (FOLDER / "alipay-form.body").read_bytes(), (FOLDER / "alipay.pem").read_text()
    key: Any = serialization.load_pem_public_key(pem.encode())

    def by_hand() -> object:
        form = dict(parse_qsl(body.decode()))
        signature, _ = base64.b64decode(form.pop("sign")), form.pop("sign_type")
        message = "&".join(map("=".join, sorted(form.items())))
        key.verify(signature, message.encode(), padding.PKCS1v15(), hashes.SHA256())
        return form["notify_id"], form["trade_status"], form["total_amount"]

    verifier = paidhook.Verifier("alipay", pem, account="2021000000000042")
    own = partial(read_events, verifier, body, among_others({"expect": "100-continue"}))
    race_calls("verify", "alipay-form", {"paidhook": own, "cryptography + parse_qsl": by_hand})


def refused(check: Callable[[], object]) -> None:
    try:
        check()
    except paidhook.VerificationError, ValueError, stripe.SignatureVerificationError:
        return
    raise AssertionError("a forgery passed")


FIRST_CALLS = {
    "paidhook": "import paidhook; paidhook.Verifier('stripe', secret).verify(body, headers)",
    "stripe": "import stripe; stripe.Webhook.construct_event(body, signature, secret)",
}


def first_call(statement: str) -> float:
    signature = stripe_headers(BODIES["2KB"])["stripe-signature"]
    program = f"""
from time import perf_counter
body, signature, secret = {BODIES["2KB"]!r}, {signature!r}, {SECRET!r}
headers, started = {{"stripe-signature": signature}}, perf_counter()
{statement}
print(perf_counter() - started)"""
    return float(subprocess.check_output([sys.executable, "-c", program]))


def main() -> None:
    for name in sorted(BODIES, key=lambda name: len(BODIES[name])):
        verify(name, BODIES[name])
    verify_batch()
    verify_form()

    body = BODIES["2KB"]
    headers = stripe_headers(body, b"another key")
    forged = signature_checks(body, headers) | {"paidhook": lambda: VERIFIER.verify(body, headers)}
    race_calls("rejection", "2KB", {name: partial(refused, call) for name, call in forged.items()})
    builders: dict[str, Callable[[], object]] = {
        "paidhook": lambda: paidhook.Verifier("stripe", SECRET),
        "hmac": lambda: hmac.new(KEY, digestmod="sha256"),
        "standardwebhooks": lambda: standardwebhooks.Webhook(SECRET),
    }
    race_calls("construct", "stripe", builders)
    pending, paid = (paidhook.Payment(id="p", status=status) for status in ("pending", "paid"))
    race_calls("compare", "two payments", {"paidhook": lambda: paidhook.compare(pending, paid)})
    timers: dict[str, Callable[[], float]] = {
        name: partial(first_call, statement) for name, statement in FIRST_CALLS.items()
    }
    race("import", "to the first verify", timers, rounds=1 if QUICK else 5)


if __name__ == "__main__":
    main()
