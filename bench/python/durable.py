"""Takes orders from checkout to fulfilment on one store. See bench/stores.py."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import QUICK, Purchase, purchases, report
from shops import ByHand, Own

CALLERS = 32
ROUNDS, COUNT = (2, 256) if QUICK else (3, 2048)


def in_turn(call: Callable[[Purchase], None], batch: list[Purchase]) -> None:
    for purchase in batch:
        call(purchase)


def in_threads(call: Callable[[Purchase], None], batch: list[Purchase]) -> None:
    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(in_turn, [call] * CALLERS, [batch[n::CALLERS] for n in range(CALLERS)]))


def in_tasks(call: Callable[[Purchase], Awaitable[None]], batch: list[Purchase]) -> None:
    async def caller(share: list[Purchase]) -> None:
        for purchase in share:
            await call(purchase)

    async def main() -> None:
        await asyncio.gather(*(caller(batch[n::CALLERS]) for n in range(CALLERS)))

    asyncio.run(main())


best: dict[tuple[str, str, str], float] = {}


def note(operation: str, input: str, subject: str, count: int, step: Callable[[], object]) -> None:
    """A step that counts what it did must have done everything."""
    started = time.perf_counter()
    assert step() in (None, count)
    micros, row = (time.perf_counter() - started) * 1e6 / count, (operation, input, subject)
    best[row] = min(micros, best.get(row, micros))


def one_round(subject: str, shop: Own | ByHand) -> None:
    batch, few, unpaid = purchases(COUNT), purchases(COUNT // 8), purchases(COUNT)
    note("expect", "32 callers", subject, COUNT, lambda: in_threads(shop.expect, batch))
    note("receive", "32 callers", subject, COUNT, lambda: in_threads(shop.receive, batch))
    note("work", "a backlog", subject, COUNT, lambda: shop.work(CALLERS))

    note("expect", "1 caller", subject, len(few), lambda: in_turn(shop.expect, few))
    note("receive", "1 caller", subject, len(few), lambda: in_turn(shop.receive, few))
    note("work", "1 at a time", subject, len(few), lambda: shop.work(1))

    half = purchases(COUNT // 2)
    in_threads(shop.expect, half)
    note("receive", "32 tasks", subject, len(half), lambda: in_tasks(shop.receive_async, half))
    assert shop.work(256) == len(half)

    in_threads(shop.leave_open, unpaid)
    note("sweep", "each due order", subject, COUNT, shop.sweep)


if __name__ == "__main__":
    plan = json.loads(Path(sys.argv[1]).read_text())
    own, by_hand = Own(plan), ByHand(plan)
    for _ in range(ROUNDS):
        one_round("paidhook", own)
        one_round(
            {"SQLite": "sqlite3", "PostgreSQL": "psycopg"}[plan["store"]] + " by hand", by_hand
        )
        insert = partial(by_hand.database.insert_bare, purchases(COUNT))
        note("receive", "32 callers", "limit: bare inserts, 32 a commit", COUNT, insert)
    for (operation, input, subject), micros in best.items():
        report(operation, f"{plan['store']}, {input}", subject, micros=micros)
