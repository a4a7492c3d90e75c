"""Runs a command once for each store: stores.py COMMAND...

The command gets one more argument, the path of a JSON file with what it needs:

    store           "SQLite" or "PostgreSQL"
    urls            new databases: `shop` and `swept` for paidhook, and `peer`
    setup           the statements that make the hand-written inbox's tables
    steps           its other statements by name, with `?` for each parameter
    api_url         a provider's API on loopback, which knows no order
    swept_endpoint  the options of an endpoint that asks that API about 100 orders at a time
"""

import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

STORES = ["SQLite", "PostgreSQL"]
BARE_ROWS = 32


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.wfile.write(b'HTTP/1.1 200 OK\r\ncontent-length: 12\r\n\r\n{"items":[]}')


def start_api() -> str:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Api)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def new_database(store: str) -> str:
    name = f"bench_{secrets.token_hex(8)}"
    if store == "SQLite":
        return f"sqlite:{os.environ['PAIDHOOK_SCRATCH']}/{name}.db"
    cluster = os.environ["PAIDHOOK_TEST_POSTGRES"]
    subprocess.check_call(["psql", "-q", cluster, "-c", f"CREATE DATABASE {name}"])
    # Drivers differ in whether they take the TLS that the server offers.
    return urlsplit(cluster)._replace(path=name, query="sslmode=disable").geturl()


def statements(store: str) -> dict[str, Any]:
    text = (Path(__file__).parent / "by-hand" / f"{store}.sql").read_text()
    _, *parts = re.split(r"-- step: (\w+)", text)
    steps = {name: sql.strip() for name, sql in zip(parts[::2], parts[1::2], strict=True)}
    steps["bare"] = "INSERT INTO bare VALUES " + ", ".join(["(?, ?)"] * BARE_ROWS)
    return {"setup": steps.pop("setup").split("\n\n"), "steps": steps}


def plan(store: str, api_url: str) -> dict[str, Any]:
    return statements(store) | {
        "store": store,
        "urls": {name: new_database(store) for name in ["shop", "swept", "peer"]},
        "api_url": api_url,
        "swept_endpoint": {
            "provider": "cnixpay",
            "secret": "unused",
            "api_key": "unused",
            "api_url": api_url,
            "lookups_per_minute": 10_000_000,
            "settings": {"auth_header": "X-Key", "list_style": "comma"},
        },
    }


if __name__ == "__main__":
    api_url = start_api()
    for store in STORES:
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(plan(store, api_url), file)
            file.flush()
            if status := subprocess.call([*sys.argv[1:], file.name]):
                sys.exit(status)
