"""Times softnorm and its rivals in turn, in one process, and prints the ratios beside the goals."""

import argparse
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import scoreboard
from attention_problem import Attention
from comparisons import Case, all_cases
from contestants import Field, Results
from ggml_graph import Ggml
from native import Library

LIBRARY = Path(__file__).resolve().parent.parent / "build/bench/bench/libimplementations.so"
SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    # The allocator keeps large blocks, so that a peer which allocates its output pays no page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    # NumPy's arrays would have huge pages, and those that a peer allocates would not.
    "NUMPY_MADVISE_HUGEPAGE": "0",
}
# For each value of SOFTNORM_BACKEND. ggml, ONNX Runtime and LiteRT have no such setting.
CAPS = {
    "avx2": {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"},
    "sse2": {"ONEDNN_MAX_CPU_ISA": "SSE41", "ATEN_CPU_CAPABILITY": "default"},
}


def restart_with_settings() -> None:
    """Some of them are read as a process starts."""
    wanted = {**os.environ, **SETTINGS, **CAPS.get(os.environ.get("SOFTNORM_BACKEND", ""), {})}
    if wanted != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], wanted)


def load_library(path: Path) -> Library:
    try:
        return Library(path)
    except (OSError, AttributeError) as error:
        raise SystemExit(f"error: --library needs a libimplementations.so ({error})") from error


def load_ggml(folder: str) -> Ggml:
    try:
        return Ggml(Path(folder))
    except (OSError, AttributeError) as error:
        wanted = "the folder of libggml-base.so and libggml-cpu.so, such as llama.cpp's build/bin"
        raise argparse.ArgumentTypeError(f"give {wanted} ({error})") from error


def with_rivals(case: Case, all_peers: bool, has_ggml: bool) -> Case:
    """ggml runs wherever it can if it was given, and no goal needs it if it was not."""
    goal = case.goal
    if not goal:
        return case
    rivals = tuple(name for name in case.rivals if all_peers or name in (*goal.rivals, "ggml"))
    judges = tuple(name for name in goal.rivals if has_ggml or name != "ggml")
    return replace(case, rivals=rivals, goal=replace(goal, rivals=judges))


def parse_arguments() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="a regular expression for the cases' names")
    add("--list", action="store_true", help="print the names, and time nothing")
    add("--goals", action="store_true", help="only the cases that have a goal")
    add("--all-peers", action="store_true", help="also the rivals that a case's goal does not name")
    add("--library", type=Path, default=LIBRARY, help="the libimplementations.so to time")
    add("--ggml", type=load_ggml, metavar="FOLDER", help="time your own build of ggml too")
    add("--turns", type=int, help="exactly this many turns a case")
    add("--json", type=Path, help="write the results there too")
    arguments = parser.parse_args()
    try:
        cases = [case for case in all_cases() if re.search(arguments.pattern, case.name)]
    except re.error as error:
        parser.error(f"the pattern is no regular expression: {error}")
    if arguments.goals:
        cases = [case for case in cases if case.goal]
    cases = [with_rivals(case, arguments.all_peers, bool(arguments.ggml)) for case in cases]
    if not cases:
        parser.error("no case has such a name; --list prints them")
    if arguments.turns is not None and arguments.turns < 1:
        parser.error("--turns must be at least 1")
    if not arguments.list and not arguments.library.is_file():
        parser.error(f"{arguments.library} does not exist; scripts/bench builds it")
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error("--json needs the name of a file, in a folder that exists")
    return arguments, cases


def record(case: Case, results: Results) -> dict[str, Any]:
    p = case.problem
    return {
        "table": case.table,
        **({"label": case.label} if case.label else {}),
        "kernel": p.kernel,
        "shape": p.shape,
        "type": p.type,
        "name": p.name,
        "title": p.title,
        "size": p.size,
        **({"operations": p.operations} if isinstance(p, Attention) else {}),
        "results": {
            name: {key: round(value, 4) for key, value in result.items()}
            for name, result in results.items()
        },
    }


def main() -> None:
    restart_with_settings()
    arguments, cases = parse_arguments()
    if arguments.list:
        print("\n".join(case.name for case in cases))
        return
    field = Field(load_library(arguments.library), arguments.ggml)
    print(f"{field.library.backend}: {scoreboard.LEGEND}")
    measured = []
    for case in cases:
        measured.append((case, field.measure(case, arguments.turns)))
        print(scoreboard.line(*measured[-1]), flush=True)
    print(scoreboard.summary(measured))
    if arguments.json:
        run = {
            "backend": field.library.backend,
            "forced": bool(os.environ.get("SOFTNORM_BACKEND")),
            "versions": field.versions,
            "cases": [record(*each) for each in measured],
        }
        arguments.json.write_text(json.dumps(run))


if __name__ == "__main__":
    main()
