"""One shop twice: on paidhook, and by hand with the same durability."""

import asyncio
import atexit
import json
import sqlite3
import threading
import time
from http.client import HTTPConnection
from itertools import batched
from typing import Any

import orjson
import paidhook
from harness import SECRET, Purchase, check_by_hand
from psycopg_pool import ConnectionPool
from stores import BARE_ROWS


class Own:
    def __init__(self, plan: dict[str, Any]) -> None:
        shop: paidhook.Endpoint = {"provider": "stripe", "secret": SECRET}
        self.inbox = paidhook.Inbox(plan["urls"]["shop"], {"shop": shop})
        # The clock stands still, so an order is due once.
        endpoints = {"shop": plan["swept_endpoint"]}
        self.swept = paidhook.Inbox(plan["urls"]["swept"], endpoints, test_clock=time.time())
        self.inbox.ready()

    def expect(self, purchase: Purchase) -> None:
        self.inbox.expect("shop", purchase.reference, amount="49.99", currency="USD")

    def receive(self, purchase: Purchase) -> None:
        assert self.inbox.receive("shop", purchase.body, purchase.headers).outcome == "stored"

    async def receive_async(self, purchase: Purchase) -> None:
        reply = await self.inbox.receive_async("shop", purchase.body, purchase.headers)
        assert reply.outcome == "stored"

    def work(self, at_once: int) -> int:
        return self.inbox.work(on_paid=id, until_idle=True, concurrency=at_once).done

    def leave_open(self, purchase: Purchase) -> None:
        self.swept.expect("shop", purchase.reference, amount="49.99", currency="USD")

    def sweep(self) -> int:
        return self.swept.reconcile().checked


class Database:
    """SQLite has one connection behind a lock, which beats several that wait on its own lock."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self.steps, url = plan["steps"], plan["urls"]["peer"]
        if plan["store"] == "SQLite":
            self.lock, path = threading.Lock(), url.removeprefix("sqlite:")
            self.sqlite = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self.query = self.query_sqlite
        else:
            self.steps = {name: sql.replace("?", "%s") for name, sql in self.steps.items()}
            self.pool = ConnectionPool(url, min_size=16, kwargs={"autocommit": True}, open=True)
            # Its threads cannot be joined once the interpreter is shutting down.
            atexit.register(self.pool.close)
            self.query = self.query_postgres
        for statement in plan["setup"]:
            self.query(statement, ())

    def query_sqlite(self, sql: str, values: tuple[Any, ...]) -> list[Any]:
        with self.lock:
            return self.sqlite.execute(sql, values).fetchall()

    def query_postgres(self, sql: str, values: tuple[Any, ...]) -> list[Any]:
        with self.pool.connection() as connection:
            cursor = connection.execute(sql, values, binary=True)
            return cursor.fetchall() if cursor.description else []

    def run(self, step: str, *values: Any) -> list[Any]:
        return self.query(self.steps[step], values)

    def insert_bare(self, batch: list[Purchase]) -> None:
        for rows in batched(batch, BARE_ROWS, strict=True):
            self.run("bare", *[*row[:2] for row in rows])


class ByHand:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.database = Database(plan)
        self.api = HTTPConnection(plan["api_url"].removeprefix("http://"))

    def expect(self, purchase: Purchase) -> None:
        self.database.run("expect", purchase.reference, 4999, "usd")

    leave_open = expect

    def receive(self, purchase: Purchase) -> None:
        check_by_hand(purchase.body, purchase.headers)
        event = orjson.loads(purchase.body)
        paid = event["data"]["object"]
        fields = paid["metadata"]["order_id"], paid["status"], paid["amount"], paid["currency"]
        self.database.run("receive", event["id"], *fields, purchase.body)

    async def receive_async(self, purchase: Purchase) -> None:
        await asyncio.to_thread(self.receive, purchase)

    def work(self, at_once: int) -> int:
        done = 0
        while jobs := self.database.run("claim", at_once):
            done += len([orjson.loads(body) for _, body in jobs])
            self.database.run("finish", json.dumps([number for number, _ in jobs]))
        return done

    def sweep(self) -> int:
        checked = 0
        while orders := self.database.run("sweep"):
            self.api.request("GET", "/orders?merchantOrderNo=" + ",".join(row[0] for row in orders))
            checked += len(orders) - len(json.load(self.api.getresponse())["items"])
        return checked
