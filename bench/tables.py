"""The tables and figures of one run, in Markdown."""

from collections.abc import Iterable
from statistics import median

from comparisons import PEERS, ROW_COUNTS
from run import Record, Run, records

HEADLINE = [
    "attention/32on8x1x4096x128/f16_cache",
    "attention/12on12x1024x1024x64/causal",
    "attention/12on12x32x32x64/causal",
    "softmax/32x4096",
    "rms_norm/128x768",
]
HEADINGS = {"plain": "Plain loop", "float": "softnorm in `float`"}


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def figure(value: float) -> str:
    """Two digits, since a third is within the noise."""
    return f"{value:.{2 if value < 0.995 else 1 if value < 9.95 else 0}f}"


def speed(ratio: float) -> str:
    return f"**{figure(ratio)}**" if ratio < 0.995 else figure(ratio)


def span(texts: list[str]) -> str:
    return " to ".join(dict.fromkeys([texts[0], texts[-1]]))


def duration(case: Record) -> str:
    ns = case["results"]["softnorm"]["ns"] * case["size"]
    unit, size = ("ms", 1e6) if ns >= 1e6 else ("µs", 1e3) if ns >= 1e3 else ("ns", 1)
    return f"{figure(ns / size)} {unit}"


def ulp(result: dict[str, float]) -> str:
    if "error" not in result:
        return ""
    error = result["error"]
    return f" ({error:.1f})" if error < 9.95 else f" ({round(float(f'{error:.2g}')):,})"


def beside_rivals(cases: list[Record], errors: bool = True) -> str:
    """A rival that runs none of the cases has no column."""
    rivals = [name for name in (*PEERS, *HEADINGS) if any(name in c["results"] for c in cases)]

    def row(case: Record) -> list[str]:
        results = case["results"]
        cells = {name: speed(result["ratio"]) for name, result in results.items()}
        cells["softnorm"] = duration(case)
        if errors:
            cells = {name: text + ulp(results[name]) for name, text in cells.items()}
        title = case["title"] + (f", `{case['type']}`" if case["type"] != "f32" else "")
        return [title, *(cells.get(name, "-") for name in ("softnorm", *rivals))]

    header = ["Call", "softnorm", *(HEADINGS.get(name, name) for name in rivals)]
    return table(header, map(row, cases))


def headline_cases(run: Run) -> list[Record]:
    by_name = {case["name"]: case for case in records(run, "peers")}
    return [by_name[name] for name in HEADLINE]


def norms(run: Run) -> str:
    ratios: dict[str, dict[int, list[float]]] = {}
    for case in records(run, "norms"):
        for name, result in list(case["results"].items())[1:]:
            by_rows = ratios.setdefault(f"`{case['kernel']}`, {name}", {})
            by_rows.setdefault(case["shape"][1], []).append(result["ratio"])
    rows = [
        [title, *(span([speed(ratio) for ratio in sorted(each)]) for each in by_rows.values())]
        for title, by_rows in ratios.items()
    ]
    return table(["Rows", *map(str, ROW_COUNTS)], rows)


def options(run: Run) -> str:
    times: dict[str, list[float]] = {}
    for case in records(run, "options"):
        _, other = case["results"].values()
        times.setdefault(case["label"], []).append(1 / other["ratio"])
    rows = [[label, span([figure(time) for time in sorted(each)])] for label, each in times.items()]
    return table(["Comparison", "Time"], rows)


def catalogue(run: Run) -> str:
    cases = [case["results"] for case in records(run, "catalogue")]
    times = [results["softnorm"]["ns"] for results in cases]
    ratios = sorted(results["plain"]["ratio"] for results in cases if "plain" in results)
    return (
        f"On 32 x 4096, {len(cases)} more calls take {figure(min(times))} to {figure(max(times))} ns an element. "
        f"The {len(ratios)} that have a plain loop are {span([speed(ratio) for ratio in ratios])} times as fast as it, "
        f"with a median of {figure(median(ratios))}."
    )


def setup(run: Run) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    lines = [
        f"- Measured on an {run['machine']}.",
        f"- Built with {' and '.join(run['tools'])}.",
        f"- Peers: {versions}.",
    ]
    if run["forced"]:
        lines.append(
            "- This backend was forced. Of the peers, only oneDNN and PyTorch were capped to match."
        )
    return "\n".join(lines)


def costs(run: Run) -> str:
    return (
        "Header-only, a file that calls `softmax` compiles in {softmax} seconds, and one that calls "
        "`attention` in {attention}. With dispatch, the latter takes {dispatch}."
    ).format(**run["costs"])


def blocks(run: Run) -> dict[str, str]:
    """By the names that mark them in the pages."""
    return {
        "machine": f"The table is from one thread of an {run['machine']}, in `float` unless marked.",
        "headline": beside_rivals(headline_cases(run)),
        "setup": setup(run),
        **{
            name: beside_rivals(records(run, name))
            for name in ("peers", "halves", "bytes", "training")
        },
        "calls": beside_rivals(records(run, "calls"), errors=False),
        "norms": norms(run),
        "options": options(run),
        "catalogue": catalogue(run),
        "costs": costs(run),
    }
