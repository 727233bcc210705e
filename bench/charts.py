"""Draws the charts in docs/."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from comparisons import ALGORITHMS, GGML_FLASH, PEERS
from run import Record

COLOURS = {
    "softnorm": "#0b5cad",
    "ggml": "#12a5a5",
    GGML_FLASH: "#12a5a5",
    "oneDNN": "#d9730d",
    "PyTorch": "#b3261e",
    "ONNX Runtime": "#6a4c9c",
    "LiteRT": "#2e7d32",
    "memcpy": "#777777",
}
plt.switch_backend("Agg")
plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9})


def draw_headline(cases: list[Record], title: str, path: Path) -> None:
    figure, (time, error) = plt.subplots(1, 2, figsize=(10, 4.6), sharey=True, layout="constrained")
    bars = {}
    for row, case in enumerate(cases):
        names = [name for name in ("softnorm", *PEERS) if name in case["results"]]
        for nth, name in enumerate(names):
            result, place = case["results"][name], row + (nth - (len(names) - 1) / 2) * 0.14
            bars[name] = time.barh(place, result["ratio"], 0.13, color=COLOURS[name])
            error.barh(place, result["error"], 0.13, color=COLOURS[name])
    titles = [case["title"].replace("`", "").replace(", ", "\n", 1) for case in cases]
    time.set_yticks(range(len(cases)), titles)
    time.invert_yaxis()
    time.axvline(1, color="black", lw=0.5)
    time.set_xlabel("time over softnorm's (less is better)")
    error.set_xscale("log")
    error.set_xlim(left=0.5)
    error.set_xlabel("largest error in ULP, log scale (less is better)")
    figure.legend(bars.values(), bars, loc="outside lower center", ncols=len(bars), frameon=False)
    figure.suptitle(title)
    figure.savefig(path, dpi=90)


def draw_curves(axes: Any, cases: list[Record], names: list[str]) -> None:
    """Attention in operations a nanosecond against its keys, softmax in elements against its row."""
    is_attention = "operations" in cases[0]
    lengths = [case["shape"][3 if is_attention else 2] for case in cases]
    work = [case["operations"] / case["size"] if is_attention else 1 for case in cases]
    axes.set_prop_cycle(color=["#c2a000", "#e06c9f", "#7a5230", "#222222"])
    for name in (name for name in names if name in cases[0]["results"]):
        speeds = [
            each / case["results"][name]["ns"] for each, case in zip(work, cases, strict=True)
        ]
        style, width = (
            "--" if name in ("memcpy", GGML_FLASH) else "-",
            2.5 if name == "softnorm" else 1.2,
        )
        axes.plot(lengths, speeds, style, color=COLOURS.get(name), label=name, lw=width)
    axes.set_xscale("log", base=2)
    if is_attention:
        axes.set(
            xlabel="tokens", ylabel="GFLOP/s", ymargin=0.25
        )  # which leaves room for the legend
        axes.set_ylim(bottom=0)
    else:
        axes.set(xlabel="row length", ylabel="elements a nanosecond", yscale="log")
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, ncols=2, fontsize=8)


def draw_lengths(cases: list[Record], title: str, path: Path) -> None:
    panels = [
        ("attention: a causal prompt, 12 heads of 64", "prompt", PEERS),
        ("attention: decode, 32/8 heads of 128, f16 cache", "decode", (*PEERS, GGML_FLASH)),
        ("softmax beside the peers", "softmax", (*PEERS, "memcpy")),
        ("softmax beside its other algorithms", "softmax", (*ALGORITHMS, "memcpy")),
    ]
    figure, grid = plt.subplots(2, 2, figsize=(10, 7), sharey="row", layout="constrained")
    for axes, (heading, label, rivals) in zip(grid.flat, panels, strict=True):
        draw_curves(axes, [case for case in cases if case["label"] == label], ["softnorm", *rivals])
        axes.set_title(heading)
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
