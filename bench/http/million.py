"""Times commands and pages on SQLite with a million events, about a fifth of them paid orders."""

import json
import os
import subprocess
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from load import TOKEN, Server, load, new_serials, report, serve

EVENTS, SECONDS = (5000, 1) if os.environ.get("BENCH_QUICK") else (1_000_000, 4)
MOST_ROUNDS = 200
PAID = Path(os.environ["BENCH_BODIES"], "0.3KB.json").read_bytes()
OTHER = PAID.replace(b"payment_intent", b"customer")


def fill(server: Server, body: bytes, count: int) -> None:
    for _ in range(MOST_ROUNDS):
        count -= load(server.hook_url, body, SECONDS, new_serials(SECONDS))["requests"]
        if count <= 0:
            return
    raise SystemExit("the inbox fills too slowly")


def paidhook(*arguments: str) -> bytes:
    return subprocess.check_output(["paidhook", *arguments])


def measure(case: str, call: Callable[[], object]) -> None:
    slowest = max(timeit.repeat(call, number=1, repeat=5))
    report("inspect", case, "paidhook", slowest * 1e6)
    report("inspect", case, "limit: 200 ms", 200_000)


def main(server: Server) -> None:
    fill(server, PAID, EVENTS // 5)
    order = json.loads(paidhook("events", "--json"))[0]["event"]["payment"]["reference"]
    fill(server, OTHER, EVENTS * 4 // 5)

    for command in [["status"], ["order", order], ["events"], ["review"], ["dead"]]:
        measure(f"paidhook {command[0]}", partial(paidhook, *command))
    browser = build_opener(HTTPCookieProcessor, ProxyHandler({}))

    def fetch(path: str, form: bytes | None = None) -> None:
        if b"Sign out" not in browser.open(server.admin_url + path, form).read():
            raise SystemExit(f"{path} is not a page of the console")

    fetch("/sign-in", f"token={TOKEN}".encode())
    for path in ["/", "/orders?search=order-1", f"/order?reference={order}", "/reviews", "/dead"]:
        measure(f"console {path.split('?')[0]}", partial(fetch, path))


if __name__ == "__main__":
    with serve("sqlite:million.db") as server:
        main(server)
