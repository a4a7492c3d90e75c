"""Rewrites the chart, and the marked parts of benchmarks.md: page.py DOCS_FOLDER RESULTS..."""

import re
import sys
from pathlib import Path

import report
import targets
from report import INTERFACES, Case, markdown, times

type Rows = dict[tuple[str, str], list[Case]]
CHARTED = ["verify", "expect", "receive", "work", "sweep"]
# The nearest that `serve` has to the libraries' 32 callers.
SAME_ROW = {", 64 connections": ", 32 callers", "2KB, 32 callers": "2KB"}


def shared_rows(cases: list[Case]) -> Rows:
    """The operations and inputs that were timed through several interfaces."""
    rows: Rows = {}
    for case in cases:
        input = case.input
        for given, shown in SAME_ROW.items():
            input = input.replace(given, shown)
        rows.setdefault((case.operation, input), []).append(case)
    return {row: found for row, found in rows.items() if len(found) > 1}


def matrix(rows: Rows) -> str:
    def cell(case: Case) -> str:
        cost = case.shown_cost.removesuffix(" µs").replace(" ", "&nbsp;")
        if case.ratio is None:
            return cost
        return cost + (
            f"<br>**{times(case.ratio)}**"
            if round(case.ratio, 2) < 1
            else f"<br>{times(case.ratio)}"
        )

    lines = []
    for (operation, input), cases in rows.items():
        cells = {case.interface: cell(case) for case in cases}
        lines.append([f"`{operation}`<br>{input}", *(cells.get(name, "") for name in INTERFACES)])
    return markdown(["", *INTERFACES], lines)


def slowest_providers(cases: list[Case]) -> str:
    found = [case for case in cases if case.part == "providers"]
    found.sort(key=lambda case: case.ratio or 0)
    losses = sum((case.ratio or 0) < 1 for case in found)
    summary = (
        f"paidhook is slower than the peer on {losses} of {len(found)} requests. The worst five:"
    )
    return f"{summary}\n\n{report.table(found[:5])}"


def rewrite(page: str, parts: dict[str, str]) -> str:
    for name, text in parts.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        found = re.search(f"{start}.*?{end}", page, re.DOTALL)
        if not found:
            raise ValueError(f"the page lacks {start} or {end}")
        page = f"{page[: found.start()]}{start}\n\n{text}\n\n{end}{page[found.end() :]}"
    return page


def main(docs: Path, cases: list[Case]) -> None:
    import chart  # Only the chart needs matplotlib.

    rows, page = shared_rows(cases), docs / "benchmarks.md"
    parts = {
        "targets": targets.table(cases),
        "matrix": matrix(rows),
        "providers": slowest_providers(cases),
        "everything": report.table(case for case in cases if case.part != "providers"),
    }
    page.write_text(rewrite(page.read_text(), parts))
    charted = {row: found for row, found in rows.items() if row[0] in CHARTED}
    chart.draw(charted, docs / "images" / "benchmarks.svg")


if __name__ == "__main__":
    main(Path(sys.argv[1]), report.load(sys.argv[2:]))
