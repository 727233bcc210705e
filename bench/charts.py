"""Draws the charts in docs/."""

from pathlib import Path

import matplotlib.pyplot as plt
from runs import Record, shape_text

COLOURS = {
    "softnorm": "#0b5cad",
    "oneDNN": "#d9730d",
    "PyTorch": "#b3261e",
    "ONNX Runtime": "#6a4c9c",
    "LiteRT": "#2e7d32",
    "memcpy": "#777777",
}
plt.switch_backend("Agg")
plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9})


def draw_headline(cases: list[Record], title: str, path: Path) -> None:
    figure, (speed, error) = plt.subplots(
        1, 2, figsize=(10, 3.8), sharey=True, layout="constrained"
    )
    for nth, (name, colour) in enumerate(list(COLOURS.items())[:-1]):
        shown = [
            (row, case["results"][name])
            for row, case in enumerate(cases)
            if name in case["results"]
        ]
        places = [row + (nth - 2) * 0.17 for row, _ in shown]
        speed.barh(
            places, [1 / result["ns"] for _, result in shown], 0.16, color=colour, label=name
        )
        error.barh(places, [result["error"] for _, result in shown], 0.16, color=colour)
    speed.set_yticks(
        range(len(cases)), [f"{case['kernel']}\n{shape_text(case['shape'])}" for case in cases]
    )
    speed.invert_yaxis()
    speed.set_xlabel("elements a nanosecond (more is better)")
    error.set_xscale("log")
    error.set_xlim(left=1)
    error.set_xlabel("largest error in ULP, log scale (less is better)")
    figure.legend(loc="outside right center", frameon=False)
    figure.suptitle(title)
    figure.savefig(path, dpi=90)


def draw_lengths(cases: list[Record], title: str, path: Path) -> None:
    lengths = {case["shape"][2]: case["results"] for case in cases if "memcpy" in case["results"]}
    algorithms = [name for name in lengths[1024] if name not in COLOURS]
    figure, both = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
    for axes, names in zip(both, [list(COLOURS), ["softnorm", *algorithms, "memcpy"]], strict=True):
        axes.set_prop_cycle(color=["#d9730d", "#b3261e", "#6a4c9c", "#2e7d32"])
        for name in (name for name in names if name in lengths[1024]):
            speeds = [1 / results[name]["ns"] for results in lengths.values()]
            style = "--" if name == "memcpy" else "-"
            width = 2.5 if name == "softnorm" else 1.2
            axes.plot(
                list(lengths),
                speeds,
                style,
                color=COLOURS.get(name),
                label=name,
                lw=width,
            )
        axes.set_xscale("log", base=2)
        axes.set_yscale("log")
        axes.set_xlabel("row length")
        axes.grid(alpha=0.25)
        axes.legend(loc="lower right", frameon=False)
    both[0].set_ylabel("elements a nanosecond")
    figure.suptitle(title)
    figure.savefig(path, dpi=90)


def draw_operators(table: str, path: Path) -> None:
    """`table` is the output of the variants example."""
    rows = [line.split() for line in table.splitlines()]
    figure, grid = plt.subplots(-(-len(rows) // 6), 6, figsize=(13.5, 9.5), layout="constrained")
    for axes in grid.flat[len(rows) :]:
        axes.remove()
    for axes, (name, *values) in zip(grid.flat, rows, strict=False):
        colour = COLOURS["oneDNN" if name == "x" else "softnorm"]
        axes.bar(range(len(values)), list(map(float, values)), color=colour)
        axes.axhline(0, color="black", lw=0.5)
        axes.set_title(name, fontsize=8)
        axes.set_xticks([])
    figure.savefig(path, dpi=80)
