"""The requests, the hand-written verifier and the timing that the Python benchmarks share."""

import hmac
import json
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

QUICK = os.environ.get("BENCH_QUICK") == "1"
SECRET = "whsec_" + "cGFpZGhvb2sgYmVuY2htYXJrIGtleSEh"
KEY = SECRET.encode()
FOLDER = Path(os.environ["BENCH_BODIES"])
BODIES = {path.stem: path.read_bytes() for path in FOLDER.glob("*.json")}

_USUAL = (
    "accept accept-encoding baggage cache-control cdn-loop cf-connecting-ip cf-ipcountry cf-ray "
    "cf-visitor connection content-length content-type forwarded host sentry-trace traceparent "
    "tracestate true-client-ip user-agent via x-amzn-trace-id x-correlation-id x-forwarded-for "
    "x-forwarded-host x-forwarded-port x-forwarded-proto x-real-ip x-request-id x-request-start"
)


def among_others(signed: dict[str, str]) -> dict[str, str]:
    """Thirty headers, with the signed ones last."""
    return dict.fromkeys(_USUAL.split()[: 30 - len(signed)], "a typical value") | signed


def stripe_headers(body: bytes, key: bytes = KEY) -> dict[str, str]:
    now = int(time.time())
    signature = hmac.digest(key, b"%d.%s" % (now, body), "sha256").hex()
    return among_others({"stripe-signature": f"t={now},v1={signature}"})


KEYED = hmac.new(KEY, digestmod="sha256")


def check_by_hand(body: bytes, headers: dict[str, str]) -> None:
    """Stripe's scheme at the standard library's best: one keyed state, and no copy of the body."""
    timestamp, signatures = "", []
    for entry in headers["stripe-signature"].split(","):
        name, _, value = entry.partition("=")
        if name == "t":
            timestamp = value
        elif name == "v1":
            signatures.append(value)
    mac = KEYED.copy()
    mac.update(timestamp.encode() + b".")
    mac.update(body)
    expected = mac.hexdigest()
    for signature in signatures:
        if hmac.compare_digest(expected, signature) and abs(time.time() - int(timestamp)) <= 300:
            return
    raise ValueError("the signature does not hold")


class Purchase(NamedTuple):
    reference: str
    body: bytes
    headers: dict[str, str]


def purchases(count: int) -> list[Purchase]:
    """Signed 2 KB events, with ids that are random as a provider's are."""
    made = []
    for serial in (secrets.token_hex(8) for _ in range(count)):
        body = BODIES["2KB"].replace(b"0" * 16, serial.encode())
        made.append(Purchase(f"order-{serial}", body, stripe_headers(body)))
    return made


def report(
    operation: str, input: str, subject: str, interface: str = "Python", **value: float
) -> None:
    row = {"operation": operation, "interface": interface, "input": input, "subject": subject}
    print(json.dumps(row | value), flush=True)


def race(operation: str, input: str, subjects: dict[str, Callable[[], float]], rounds: int) -> None:
    """Takes turns, and prints each subject's best. A subject returns seconds for one operation."""
    times = [{name: run() for name, run in subjects.items()} for _ in range(rounds)]
    for name in subjects:
        report(operation, input, name, micros=min(each[name] for each in times) * 1e6)
