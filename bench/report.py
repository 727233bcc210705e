"""Writes docs/performance.md and the charts, from the results in the folder that is named."""

import json
import subprocess
import sys
from pathlib import Path
from string import Template
from typing import Any

from charts import COLOURS, draw_headline, draw_lengths, draw_operators, shape_text

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
Run = dict[str, Any]

# Times oneDNN's speed, for float on AVX-512. Everywhere else the goal is 1.
AVX512_GOALS = {
    "softmax": {"4096 x 8": 5, "1024 x 64": 2.2, "384 x 197": 1.7, "32 x 4096": 1.6, "1 x 128256": 1.35, "8192 x 4096": 1.5, "1 x 2^25": 2.2},
    "layer_norm": {"512 x 128": 1.4, "128 x 768": 1.4, "1 x 4096": 3, "8192 x 4096": 1.25},
    "rms_norm": {"512 x 128": 1.1, "128 x 768": 1.4, "1 x 4096": 3, "8192 x 4096": 1.2},
    "dyt": {"16 x 4096": 1.7},
    "sigmoid": {"16 x 4096": 2},
}  # fmt: skip
INTERNAL_GOALS = {
    "causal": ("scale and a causal range, 12 x 512 x 512, against bare softmax", 0.75),
    "bias": ("scale and a dense bias, the same", 1.3),
    "fused": ("`add_rms_norm`, 128 x 768, against its two steps", 0.9),
    "top_p": ("`sample` with top-p 0.95, 128256 logits, against softmax", 3),
    "flat": ("`sparsemax` on a flat row of 128256, against softmax", 6),
    "unaligned": ("softmax 32 x 4096, unaligned against aligned", 2),
    "underflow": ("the same, with results that underflow", 2),
}
SELECTION_GOALS = {
    "softmax_top_k/5": 6,
    "softmax_top_k/50": 6,
    "gumbel_softmax": 15,
    "sparsemax": 25,
    "entmax/1.5": 25,
}


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def at_least(value: float, goal: float) -> list[str]:
    return [f"{value:.2f}", f"at least {goal:g}" + ("" if value >= goal else ": **missed**")]


def at_most(value: float, goal: float) -> list[str]:
    return [f"{value:.2f}", f"at most {goal:g}" + ("" if value <= goal else ": **missed**")]


def peers_table(run: Run) -> str:
    peers = list(COLOURS)[1:-1]
    rows = []
    for case in run["peers"]:
        results, shape = case["results"], shape_text(case["shape"])
        goals: dict[str, Any] = (
            AVX512_GOALS if run["backend"] == "avx512" and not case["bf16"] else {}
        )
        goal = goals.get(case["kernel"], {}).get(shape, 1)
        ours = results["softnorm"]
        row = [
            case["kernel"] + (" bf16" if case["bf16"] else ""),
            shape,
            f"{ours['ns']:.2f} ns ({ours['error']:.1f})",
        ]
        for peer in peers:
            result = results.get(peer)
            cell = f"{result['ratio']:.2f} ({result['error']:.1f})" if result else "-"
            if result and peer == "oneDNN" and goal > 1:
                cell += f", goal {goal}"
            row.append(
                f"**{cell}**"
                if result and result["ratio"] < (goal if peer == "oneDNN" else 1)
                else cell
            )
        rows.append(row)
    return table(["Kernel", "Shape", "softnorm", *peers], rows)


def goals_table(run: Run) -> str:
    rows = [
        [f"Time of {text}", *at_most(run["internal"][key], goal)]
        for key, (text, goal) in INTERNAL_GOALS.items()
    ]
    for case in run["peers"]:
        if case["shape"][1] * case["shape"][2] == 2**25 and case["kernel"] != "log_softmax":
            text = f"Time of `{case['kernel']}` {shape_text(case['shape'])}, against memcpy"
            goal = 1.4 if case["kernel"] == "softmax" else 1.1
            rows.append([text, *at_most(1 / case["results"]["memcpy"]["ratio"], goal)])
    longest = run["lengths"][str(2**25)]
    three_pass = min(longest[name]["ratio"] for name in ("three_pass", "three_pass_recompute"))
    for name in ("two_pass", "online"):
        text = f"Speed of `softmax_{name}` 1 x 2^25, against the better three-pass"
        rows.append([text, *at_least(three_pass / longest[name]["ratio"], 1)])
    lengths = run["lengths"] | run["odd_lengths"]
    ratio, cols = min((results["oneDNN"]["ratio"], cols) for cols, results in lengths.items())
    rows.append(
        [f"Speed of softmax at its worst length ({cols}), against oneDNN", *at_least(ratio, 1)]
    )
    for kernel, goal in SELECTION_GOALS.items():
        peer = "the entmax package" if goal == 25 else "PyTorch"
        text = f"Speed of `{kernel}`, 128256 logits, against {peer}"
        rows.append([text, *at_least(run["selection"][kernel]["PyTorch"]["ratio"], goal)])
    for kernel, results in run["group_norm"].items():
        rows.append(
            [
                f"Speed of `{kernel}` 2 x 320 x 1024, against oneDNN",
                *at_least(results["oneDNN"]["ratio"], 1),
            ]
        )
    return table(["Ratio", "Measured", "Goal"], rows)


def catalogue_table(run: Run) -> str:
    rows = []
    for kernel, results in run["catalogue"].items():
        speed, time = results["plain"]["ratio"], 1 / results["memcpy"]["ratio"]
        name = f"`{kernel}`" + ("" if speed >= 4 or time <= 1.3 else " **missed**")
        rows.append([name, f"{results['softnorm']['ns']:.2f}", f"{speed:.1f}", f"{time:.1f}"])
    return table(["Kernel", "ns", "Speed against a plain loop", "Time against memcpy"], rows)


def budgets_table(costs: dict[str, float]) -> str:
    rows = [
        [
            "Seconds to compile a file that calls `softmax`, header-only",
            *at_most(costs["softmax"], 4),
        ],
        ["The same for `rms_norm`", *at_most(costs["rms_norm"], 4)],
        ["Of which xsimd's headers", f"{costs['xsimd']:.2f}", ""],
        ["The same file with dispatch", *at_most(costs["dispatch"], 1)],
        ["Seconds to build the dispatch library on 2 cores", *at_most(costs["library"], 120)],
        [
            "Nanoseconds that dispatch adds to `rms_norm` of 16 elements",
            *at_most(costs["added"], 5),
        ],
        [
            "Speed of 2 threads against 1, `gumbel_softmax` 256 x 4096",
            *at_least(costs["threads"], 1.8),
        ],
    ]
    return table(["Cost", "Measured", "Budget"], rows)


def describe_cpu() -> str:
    fields = dict(
        line.split(":", 1) for line in subprocess.check_output(["lscpu"], text=True).splitlines()
    )
    name, family, model, cores = (
        fields[key].strip() for key in ("Model name", "CPU family", "Model", "CPU(s)")
    )
    return f"{name} (family {family}, model {model}), {cores} cores"


def main(folder: Path) -> None:
    runs = [json.loads(path.read_text()) for path in sorted(folder.glob("run-*.json"))]
    best = runs[0]
    title = f"One thread, float, {best['backend']}, {describe_cpu().split(' (')[0]}"
    draw_headline(best, title, DOCS / "headline.png")
    draw_lengths(best, f"softmax. {title}", DOCS / "lengths.png")
    draw_operators((folder / "variants.txt").read_text(), DOCS / "operators.png")

    def each_run(make: Any) -> str:
        return "\n\n".join(f"On `{run['backend']}`:\n\n{make(run)}" for run in runs)

    lacking = " This CPU has no AVX-512, so **the speed of that backend is not measured here**."
    page = Template((HERE / "performance.md.in").read_text()).substitute(
        cpu=describe_cpu(),
        lacking="" if best["backend"] == "avx512" else lacking,
        tools=", ".join((folder / "tools.txt").read_text().splitlines()),
        versions=", ".join(f"{name} {version}" for name, version in best["versions"].items()),
        peers=each_run(peers_table),
        goals=each_run(goals_table),
        catalogue=catalogue_table(best),
        budgets=budgets_table(json.loads((folder / "budgets.json").read_text())),
    )
    (DOCS / "performance.md").write_text(page)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
