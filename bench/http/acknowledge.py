"""`serve` over 64 connections: acknowledgements with their p99 and memory, refusals and `expect`.
Then it delivers the jobs that those acknowledgements made."""

import json
import subprocess
import time
import timeit
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from typing import Any

import harness
from load import CONNECTIONS, SECRET, Server, load, new_serials, report, serve, started
from shops import Database
from stores import STORES, new_database, statements

PEER = "Express + pg"
ROUNDS, SECONDS, MOST_JOBS = (1, 1, 500) if harness.QUICK else (3, 2, 10_000)
BODY = harness.BODIES["2KB"]
ORDER = {
    "endpoint": "shop",
    "reference": "order-" + "0" * 16,
    "payment_id": "pi_" + "0" * 16,
    "amount": "49.99",
    "currency": "USD",
}


def status(database: str) -> Any:
    command = ["paidhook", "status", "--json", "--database", database]
    return json.loads(subprocess.check_output(command))


def stored_in(database: str) -> int:
    return status(database)["endpoints"][0]["counts"]["stored"]


def open_orders(database: str) -> int:
    """wrk leaves up to a request for each connection under way, so this waits until they end."""
    counts = [status(database)["open_orders"]]
    while len(counts) < 2 or counts[-1] != counts[-2]:
        time.sleep(0.3)
        counts.append(status(database)["open_orders"])
    return counts[-1]


def micros_each(result: dict[str, int]) -> float:
    return result["duration"] / result["requests"]


def bare_inserts(store: str) -> float:
    database = Database(statements(store) | {"store": store, "urls": {"peer": new_database(store)}})
    inserts = [partial(database.insert_bare, harness.purchases(2048)) for _ in range(ROUNDS)]
    return min(timeit.timeit(insert, number=1) for insert in inserts) * 1e6 / 2048


class Subject:
    """A server, and the results of each load on it."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.results: dict[str, list[dict[str, int]]] = defaultdict(list)
        self.expected: list[str] = []

    def post(self, name: str, url: str, body: bytes, seconds: int, serials: list[str]) -> int:
        self.results[name].append(load(url, body, seconds, serials))
        return self.results[name][-1]["requests"]

    def expect(self) -> None:
        url, serials = f"{self.server.admin_url}/v1/expect", new_serials(1)
        count = self.post("expect", url, json.dumps(ORDER).encode(), 1, serials)
        # wrk uses up the first to try its script, and the last were cut off on their way.
        self.expected += serials[1 : count - CONNECTIONS]

    def receive_unexpected(self) -> None:
        self.post("no expect", self.server.hook_url, BODY, SECONDS, new_serials(SECONDS))

    def receive_expected(self, database: str) -> None:
        while len(self.expected) < 3 * max(it["requests"] for it in self.results["no expect"]):
            self.expect()
        before = open_orders(database)
        count = self.post("expected", self.server.hook_url, BODY, SECONDS, self.expected)
        del self.expected[: count + CONNECTIONS + 1]
        if (paid := before - open_orders(database)) < count:
            raise SystemExit(f"{count} webhooks were acknowledged, and paid only {paid} orders")

    def best(self, name: str) -> float:
        return min(map(micros_each, self.results[name]))


def acknowledge(servers: dict[str, Server], databases: dict[str, str]) -> None:
    """Express's insert needs no order, so one load on it stands beside both of paidhook's."""
    subjects = {name: Subject(server) for name, server in servers.items()}
    for _ in range(ROUNDS):
        # paidhook has its turns at this below, as it expects its orders.
        for _ in range(SECONDS):
            subjects[PEER].expect()
        for subject in subjects.values():
            subject.receive_unexpected()
        for store, url in databases.items():
            subjects[store].receive_expected(url)
    for store, url in databases.items():
        own, case = subjects[store], f"{store}, 64 connections"
        acknowledged = own.results["no expect"] + own.results["expected"]
        if stored_in(url) < sum(each["requests"] for each in acknowledged):
            raise SystemExit(f"{store} holds fewer events than it acknowledged")
        report("receive", case, "limit: bare inserts, 32 a commit", bare_inserts(store))
        for name, it, main in [("paidhook", own, "expected"), (PEER, subjects[PEER], "no expect")]:
            report("expect", case, name, it.best("expect"))
            report("receive", case, name, it.best(main))
            report("receive", f"{store}, no expect", name, it.best("no expect"))
            report("receive", f"{store}, p99", name, min(each["p99"] for each in it.results[main]))
            memory = it.server.peak_megabytes()
            harness.report("receive", f"{store}, peak memory", name, "HTTP", megabytes=memory)


def refuse(servers: dict[str, Server]) -> None:
    for subject, name in [("paidhook", "SQLite"), (PEER, PEER)]:
        result = load(servers[name].hook_url, BODY, 1, new_serials(3), forged=True)
        report("rejection", "2KB, 64 connections", subject, micros_each(result))


def deliver(store: str, database: str) -> None:
    with started("node", "shop.js", str(min(MOST_JOBS, stored_in(database)))) as (shop, url):
        config = f'deliver = {{ url = "{url}", secret = "{harness.SECRET}", concurrency = 32 }}'
        with serve(database, config):
            report("work", f"{store}, a backlog", "paidhook", float(shop.stdout.readline()))


def main() -> None:
    databases = {store: new_database(store) for store in STORES}
    with ExitStack() as stack:
        servers = {store: stack.enter_context(serve(url)) for store, url in databases.items()}
        express = started("node", "express.js", new_database("PostgreSQL"), SECRET)
        process, url = stack.enter_context(express)
        servers[PEER] = Server(process, url, url)
        acknowledge(servers, databases)
        refuse(servers)
    for store, url in databases.items():
        deliver(store, url)


if __name__ == "__main__":
    main()
