"""Starts servers on loopback, and loads them with distinct signed events through wrk."""

import hmac
import json
import secrets
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import harness

SECRET = "whsec_benchmark"
TOKEN = "the-admin-token-of-the-benchmark"
BLANK = b"0" * 16
CONNECTIONS = 64
MOST_A_SECOND = 80_000


@dataclass
class Server:
    process: subprocess.Popen[str]
    url: str
    admin_url: str = ""

    @property
    def hook_url(self) -> str:
        return f"{self.url}/hooks/shop"

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1000


@contextmanager
def started(*command: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A process, and the first line that it prints."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def serve(database: str, more_config: str = "") -> Iterator[Server]:
    """Each paid event makes an order and its job. Nothing runs the jobs unless configured to."""
    Path("paidhook.toml").write_text(f"""
        database = "{database}"
        endpoints.shop = {{ provider = "stripe", secret = "{SECRET}", require_order = false }}
        server.listen = "127.0.0.1:0"
        admin = {{ listen = "127.0.0.1:0", token = "{TOKEN}" }}
        {more_config}
    """)
    with started("paidhook", "serve") as (process, line):
        # It logs each delivery, and would wait on a full pipe.
        threading.Thread(target=process.stdout.read, daemon=True).start()
        yield Server(process, json.loads(line)["hooks"], json.loads(line)["admin"])


def new_serials(seconds: int) -> list[str]:
    """Random, as a provider's ids are, and more than a server can take in that time."""
    return [secrets.token_hex(8) for _ in range(MOST_A_SECOND * seconds)]


def load(
    url: str, body: bytes, seconds: int, serials: list[str], *, forged: bool = False
) -> dict[str, int]:
    """Posts the body with each serial in turn, until the time is up."""
    now = int(time.time())
    keyed = hmac.new(SECRET.encode(), b"%d." % now, "sha256")

    def line(serial: str) -> str:
        signer = keyed.copy()
        if not forged:
            signer.update(body.replace(BLANK, serial.encode()))
        return f"{serial} t={now},v1={signer.hexdigest()}\n"

    Path("body.json").write_bytes(body)
    Path("signatures.txt").write_text("".join(map(line, serials)))
    script = Path(__file__).with_name("post.lua")
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=10s", f"--script={script}"]
    options += ["--header", f"Authorization: Bearer {TOKEN}"]
    output = subprocess.check_output(["wrk", *options, url], text=True)
    result = json.loads(output.splitlines()[-1])
    if result["lost"] or result["refused"] != (result["requests"] if forged else 0):
        raise SystemExit(f"wrong answers: {output}")
    return result


def report(operation: str, case: str, subject: str, micros: float) -> None:
    harness.report(operation, case, subject, "HTTP", micros=micros)
