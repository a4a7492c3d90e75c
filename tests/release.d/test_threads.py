"""Runs every vector in each of eight threads at once, which share their verifiers."""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier, get_ident

import paidhook
import test_vectors
from test_vectors import VECTORS

THREADS = 8


def shared(build):
    built = {}
    return lambda **options: built.setdefault(repr(options), build(**options))


def one_file_for_each_thread(build):
    return lambda url, *rest, **options: build(f"{url}-{get_ident()}", *rest, **options)


def run_every_vector(together):
    passed = Counter()
    together.wait()
    for group, cases in VECTORS["cases"].items():
        for case in cases:
            test_vectors.run(getattr(test_vectors, f"check_{group}"), case)
            passed[group] += 1
    return passed


def test_eight_threads_pass_every_vector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paidhook, "Verifier", shared(paidhook.Verifier))
    monkeypatch.setattr(paidhook, "Inbox", one_file_for_each_thread(paidhook.Inbox))
    with ThreadPoolExecutor(THREADS) as pool:
        run = partial(run_every_vector, Barrier(THREADS))
        runs = [pool.submit(run) for _ in range(THREADS)]
    assert [run.result() for run in runs] == [Counter(VECTORS["counts"])] * THREADS
    # Python turns the GIL back on when it imports a module that needs it.
    assert not sys._is_gil_enabled()
