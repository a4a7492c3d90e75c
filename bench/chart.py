"""Draws ratios to the fastest peer, with a row for each input and a mark for each interface."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from report import INTERFACES, Case

# The Okabe-Ito colours and a shape each, so that neither alone has to tell interfaces apart.
COLOURS = [
    "#000000",
    "#0072B2",
    "#009E73",
    "#999999",
    "#D55E00",
    "#CC79A7",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
]
SHAPES = ["s", "o", "^", "v", "D", "P", "X", "h", "*"]
STYLE = {"font.size": 9, "svg.hashsalt": "paidhook", "svg.fonttype": "path"}


def draw(rows: dict[tuple[str, str], list[Case]], path: Path) -> None:
    """The chart has a white ground of its own, so it reads the same on light and dark pages."""
    matplotlib.rcParams.update(STYLE)
    figure = Figure(figsize=(9, 1.4 + 0.27 * len(rows)), layout="constrained", facecolor="white")
    axes = figure.subplots()
    for number, interface in enumerate(INTERFACES):
        shift = (number / (len(INTERFACES) - 1) - 0.5) * 0.5
        points = [
            (case.ratio, line + shift)
            for line, cases in enumerate(rows.values())
            for case in cases
            if case.interface == interface and case.ratio
        ]
        if points:
            look = {"color": COLOURS[number], "marker": SHAPES[number], "markersize": 5}
            axes.plot(*zip(*points, strict=True), linestyle="", label=interface, **look)

    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set(xlim=(low, high), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlabel("speed beside the fastest peer: paidhook loses in the red area")
    axes.set_yticks(range(len(rows)), [f"{operation}: {input}" for operation, input in rows])
    axes.minorticks_off()
    axes.tick_params(left=False, top=True, labeltop=True)

    axes.axvspan(low, 1, color="#fdeeee", zorder=0)
    axes.axvline(1, color="#444444", linewidth=1, zorder=1)
    axes.axvline(2, color="#444444", linewidth=1, zorder=1, linestyle="--")
    operations = [operation for operation, _ in rows]
    for line in range(1, len(rows)):
        is_new = operations[line] != operations[line - 1]
        axes.axhline(line - 0.5, color="#888888" if is_new else "#e2e2e2", linewidth=0.6, zorder=1)
    figure.legend(loc="outside upper center", ncols=len(INTERFACES), frameon=False, handletextpad=0)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
