"""Times a load and ten times that load. The limit is ten times what the smaller one cost.

Each measurement has a new process. Its memory is the peak above what it held before it opened its
input, so neither the interpreter nor the filling of a database counts.
"""

import multiprocessing
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import paidhook
from bodies import event
from durable import in_threads
from harness import QUICK, SECRET, purchases, report, stripe_headers
from shops import Own
from stores import STORES, plan, start_api

BODY_BYTES = 400_000
ORDERS = 200 if QUICK else 3000
type Cost = dict[str, float]


def megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1000


def cost(task: Callable[[], float]) -> Cost:
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    return {"micros": task() * 1e6, "megabytes": megabytes("VmHWM") - before}


def in_new_process(task: Callable[[], float]) -> Cost:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(cost, [task])


def verify(headers: dict[str, str]) -> float:
    body, verifier = Path("body.json").read_bytes(), paidhook.Verifier("stripe", SECRET)
    return min(timeit.repeat(lambda: verifier.verify(body, headers), number=1, repeat=30))


def drain(given: dict[str, Any], step: str, count: int) -> float:
    shop, started = Own(given), time.perf_counter()
    assert (shop.work(32) if step == "work" else shop.sweep()) == count
    return time.perf_counter() - started


def body_cost(size: int) -> Cost:
    body = event(size)
    Path("body.json").write_bytes(body)
    return in_new_process(partial(verify, stripe_headers(body)))


def inbox_cost(store: str, api_url: str, step: str, count: int) -> Cost:
    given = plan(store, api_url)
    shop, batch = Own(given), purchases(count)
    for call in [shop.expect, shop.receive] if step == "work" else [shop.leave_open]:
        in_threads(call, batch)
    shop.inbox.close()
    shop.swept.close()
    return in_new_process(partial(drain, given, step, count))


def grow(input: str, measure: Callable[[int], Cost], size: int) -> None:
    small, large = measure(size), measure(size * 10)
    for unit, name in [("micros", "time"), ("megabytes", "peak memory")]:
        report("growth", f"{input}, {name}", "paidhook", **{unit: large[unit]})
        report("growth", f"{input}, {name}", "limit: linear", **{unit: small[unit] * 10})


if __name__ == "__main__":
    grow("verify, 0.4 to 4 MB", body_cost, BODY_BYTES)
    api_url = start_api()
    for store in STORES:
        for step, things in [("work", "jobs"), ("sweep", "orders")]:
            input = f"{step}, {ORDERS} to {ORDERS * 10} {things}, {store}"
            grow(input, partial(inbox_cost, store, api_url, step), ORDERS)
