"""The tables of one run, in Markdown."""

from comparisons import PEERS, RUNTIMES
from runs import Record, Run, records, shape_text

HEADLINE = [
    ("softmax", [1, 1024, 64]),
    ("softmax", [1, 32, 4096]),
    ("softmax", [1, 1, 128256]),
    ("layer_norm", [1, 128, 768]),
    ("rms_norm", [1, 128, 768]),
]
COSTS = {
    "softmax": "Seconds to compile a file that calls `softmax`, header-only",
    "rms_norm": "The same for `rms_norm`",
    "xsimd": "Of which xsimd's headers",
    "dispatch": "The same file with dispatch",
    "library": "Seconds to build the dispatch library on 2 cores",
    "added": "Nanoseconds for `rms_norm` of 16 elements: dispatched, less header-only",
    "threads": "Speed of 2 threads against 1, `gumbel_softmax` 256 x 4096",
}


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def figure(value: float, loss: bool = False) -> str:
    text = f"{value:.2f}" if value < 10 else f"{value:.0f}"
    return f"**{text}**" if loss else text


def speed(ratio: float) -> str:
    return figure(ratio, round(ratio, 2) < 1)


def time(ratio: float) -> str:
    return figure(1 / ratio, round(1 / ratio, 2) > 1)


def ulp(result: dict[str, float]) -> str:
    if "error" not in result:
        return ""
    return f" ({result['error']:.{1 if result['error'] < 10 else 0}f})"


def cell(case: Record, rival: str, errors: bool = False) -> str:
    result = case["results"].get(rival)
    return speed(result["ratio"]) + (ulp(result) if errors else "") if result else "-"


def name_of(case: Record) -> str:
    return f"`{case['kernel']}` {shape_text(case['shape'])}"


def beside_peers(case: Record) -> list[str]:
    ours = case["results"]["softnorm"]
    return [f"{ours['ns']:.2f} ns{ulp(ours)}", *(cell(case, peer, True) for peer in PEERS)]


def peers(cases: list[Record]) -> str:
    rows = [[name_of(case), *beside_peers(case)] for case in cases]
    return table(["Kernel", "softnorm", *PEERS], rows)


def headline_cases(run: Run) -> list[Record]:
    return [case for case in records(run, "peers") if (case["kernel"], case["shape"]) in HEADLINE]


def norm_grid(run: Run, kernel: str) -> str:
    cells = {
        tuple(case["shape"][1:]): cell(case, "oneDNN")
        for case in records(run, "norms")
        if case["kernel"] == kernel
    }
    counts, widths = (sorted(set(sizes)) for sizes in zip(*cells, strict=True))
    rows = [[str(count), *(cells[count, width] for width in widths)] for count in counts]
    return table([f"`{kernel}`", *map(str, widths)], rows)


def calls(run: Run) -> str:
    rivals = [*PEERS, "plain"]
    cases = records(run, "calls")
    rivals = [name for name in rivals if any(name in case["results"] for case in cases)]
    rows = []
    for case in cases:
        groups, count, cols = case["shape"]
        ns = case["results"]["softnorm"]["ns"] * groups * count * cols
        took = f"{ns:.0f} ns" if ns < 1000 else f"{ns / 1000:.1f} µs"
        rows.append([case["label"], name_of(case), took, *(cell(case, name) for name in rivals)])
    return table(["Use", "Call", "softnorm", *rivals[:-1], "Plain loop"], rows)


def halves(run: Run) -> str:
    rows = [
        [name_of(case), f"`{case['type']}`", *beside_peers(case), cell(case, "float")]
        for case in records(run, "halves")
    ]
    return table(["Kernel", "Type", "softnorm", *PEERS, "softnorm in `float`"], rows)


def eight_bits(run: Run) -> str:
    def with_steps(text: str, result: dict[str, float] | None) -> str:
        return f"{text} ({result['error']:.2f})" if result else text

    rows = []
    for case in records(run, "bytes"):
        results = case["results"]
        ours = with_steps(f"{results['softnorm']['ns']:.2f} ns", results["softnorm"])
        theirs = (with_steps(cell(case, peer), results.get(peer)) for peer in RUNTIMES)
        rows.append([name_of(case), ours, *theirs])
    return table(["Kernel", "softnorm", *RUNTIMES], rows) if rows else "Not measured."


def training(run: Run) -> str:
    rows = [
        [name_of(case), f"{case['results']['softnorm']['ns']:.2f} ns", cell(case, "PyTorch")]
        for case in records(run, "training")
    ]
    return table(["Kernel", "softnorm", "PyTorch"], rows) if rows else "Not measured."


def options(run: Run) -> str:
    rows = []
    for case in records(run, "options"):
        (other,) = (result for name, result in case["results"].items() if name != "softnorm")
        rows.append([name_of(case), case["label"], time(other["ratio"])])
    return table(["Call", "Comparison", "Time"], rows)


def lengths(run: Run) -> str:
    cells = {}
    for case in records(run, "lengths"):
        results = case["results"]
        cells[case["shape"][2]] = speed(min(results[n]["ratio"] for n in PEERS if n in results))

    def part(powers: range) -> str:
        rows = [
            ["2^k", *(cells[2**k] for k in powers)],
            ["2^k + 1", *(cells.get(2**k + 1, "") for k in powers)],
        ]
        return table(["k", *map(str, powers)], rows)

    return f"{part(range(13))}\n\n{part(range(13, 26))}"


def catalogue(run: Run) -> str:
    rows = [
        [
            f"`{case['kernel']}`",
            f"{case['results']['softnorm']['ns']:.2f} ns",
            cell(case, "plain"),
            figure(1 / case["results"]["memcpy"]["ratio"]),
        ]
        for case in records(run, "catalogue")
    ]
    return table(["Kernel", "softnorm", "Plain loop", "Time in memcpys"], rows)


def costs(run: Run) -> str:
    rows = [[text, figure(run["costs"][key])] for key, text in COSTS.items() if key in run["costs"]]
    return table(["Cost", "Measured"], rows)
