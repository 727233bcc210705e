"""Enters the implementations of a case, and measures them."""

import importlib
from typing import Any

from comparisons import Case
from errors import exact_result, worst_error
from native import Library
from problems import Problem
from timing import Contestant, from_python, race

# Each is imported when a case first needs it, as PyTorch takes seconds.
MODULES = {"PyTorch": "peer_pytorch", "ONNX Runtime": "peer_onnxruntime", "LiteRT": "peer_litert"}
CHECKED_TABLES = ("peers", "calls", "halves", "bytes")

Results = dict[str, dict[str, float]]


class Field:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.versions = {"oneDNN": library.onednn_version}

    def enter(self, implementation: str, p: Problem) -> Contestant | None:
        """None if the implementation does not have the kernel for this type on this CPU."""
        if implementation not in MODULES:
            return self.library.enter(implementation, p)
        peer: Any = importlib.import_module(MODULES[implementation])
        self.versions |= peer.VERSIONS
        return from_python(peer.prepare, p)

    def measure(self, case: Case, turns: int | None) -> Results:
        p, variants = case.problem, dict(case.variants)
        entries = {}
        for name in ("softnorm", *case.rivals):
            ours = name == "softnorm" or name in variants
            entry = self.enter("softnorm" if ours else name, variants.get(name, p))
            if entry:
                entries[name] = entry
            elif ours:
                raise SystemExit(f"error: the library has no kernel for {case.name}")
        results = race(entries, p.size, turns)
        if case.table in CHECKED_TABLES:
            checked = {name: entry for name, entry in entries.items() if name not in variants}
            if p.kernel.startswith("softmax_top_k"):
                checked.pop("plain", None)  # which leaves its values in the second input
            for name, error in errors_of(p, checked).items():
                results[name]["error"] = error
        return results


def errors_of(p: Problem, entries: dict[str, Contestant]) -> dict[str, float]:
    # The peers that Python calls want weights of the input's type. The others take floats.
    exact = {kind: exact_result(p, kind) for kind in {"f32", p.type}}
    if exact["f32"] is None:
        return {}
    errors = {}
    for name, entry in entries.items():
        p.y.fill(0)  # so that nobody is credited with another's result
        errors[name] = worst_error(p, entry.result(), exact[p.type if name in MODULES else "f32"])
    return errors
