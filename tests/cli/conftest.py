import os
import subprocess
import uuid
from urllib.parse import urlsplit

import psycopg
import pytest
from program import Server, Shop, Stripe, free_port


@pytest.fixture
def shop():
    with Shop() as shop:
        yield shop
        shop.shutdown()


@pytest.fixture
def serve(tmp_path, shop):
    servers = []

    def serve(**options):
        servers.append(Server(tmp_path, shop.server_port, **options))
        return servers[-1]

    yield serve
    for server in servers:
        server.process.kill()
        server.process.wait()


@pytest.fixture
def start(tmp_path):
    """Starts a process that ends with the test."""
    processes = []

    def start(*command):
        processes.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def stripe(start):
    """Stripe's API. Its webhooks go nowhere."""
    nowhere = f"http://127.0.0.1:{free_port()}/"
    simulator = start("paidhook", "simulate", "stripe", "--to", nowhere, "--json")
    return Stripe(simulator.stdout.readline())


@pytest.fixture
def postgres():
    server, name = os.environ["PAIDHOOK_TEST_POSTGRES"], f"cli_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return urlsplit(server)._replace(path=name).geturl()


@pytest.fixture
def troubled(serve, shop):
    """An order that is fulfilled, one that is a dead letter, and one that is underpaid."""
    shop.handle = lambda job: 500 if job["reference"] == "A-dead" else 200
    server = serve(deliver="max_attempts = 1")
    server.sell("A-done", description="<script>document.title = 'ran'</script>")
    server.sell("A-dead")
    server.sell("A-short", cents=1000)
    server.await_status("A-done", "fulfilled")
    server.await_status("A-short", "review")
    server.await_dead_letter()
    shop.handle = lambda job: 200
    return server
