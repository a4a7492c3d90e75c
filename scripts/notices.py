"""Prints the licence texts of the crates that are compiled into any binary package."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SHIPPED = ["paidhook", "paidhook-c", "paidhook-jvm", "paidhook-node", "paidhook-python"]
NOTICE_NAMES = ("licen", "copying", "copyright", "notice", "unlicense")
HEAD = """\
paidhook's binaries hold Rust's standard library (MIT OR Apache-2.0), SQLite (public domain) and
some of these crates. The source of each is on crates.io.
"""


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, encoding="utf-8")


def linked_crates() -> Iterator[dict[str, Any]]:
    roots = [f"--package={name}" for name in SHIPPED]
    tree = cargo("tree", *roots, "--target=all", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            yield crate


def texts(crate: dict[str, Any]) -> Iterator[str]:
    for path in sorted(Path(crate["manifest_path"]).parent.rglob("*")):
        if path.name.lower().startswith(NOTICE_NAMES) and path.is_file() and path.suffix != ".rs":
            yield path.read_text("utf-8", "replace").strip()


def main() -> None:
    lines, users = [HEAD], defaultdict(set)
    for crate in linked_crates():
        lines.append(f"{crate['name']} {crate['version']}: {crate['license']}")
        for text in texts(crate):
            users[text].add(crate["name"])
    for text, names in users.items():
        lines += ["", "=" * 80, ", ".join(sorted(names)), "=" * 80, "", text]
    sys.stdout.buffer.write("\n".join([*lines, ""]).encode())


if __name__ == "__main__":
    main()
