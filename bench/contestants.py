"""Enters the implementations of a case, and measures them."""

import importlib
from typing import Any

import peer_ggml
from attention_problem import Attention
from comparisons import GGML_FLASH, Case
from errors import attention_error, exact_attention, exact_result, worst_error
from ggml_graph import Ggml
from native import Library
from problems import Problem
from timing import Contestant, fastest, from_python, race

# Each is imported when a case first needs it, as PyTorch takes seconds.
MODULES = {"PyTorch": "peer_pytorch", "ONNX Runtime": "peer_onnxruntime", "LiteRT": "peer_litert"}
CHECKED_TABLES = ("peers", "calls", "halves", "bytes", "training")

Results = dict[str, dict[str, float]]


class Field:
    def __init__(self, library: Library, ggml: Ggml | None) -> None:
        self.library, self.ggml = library, ggml
        self.versions = {"ggml": ggml.version} if ggml else {}
        self.versions["oneDNN"] = library.onednn_version

    def enter(self, implementation: str, p: Problem | Attention) -> Contestant | None:
        """None if the implementation does not have the kernel for this type on this CPU."""
        if implementation in ("ggml", GGML_FLASH):
            if not self.ggml:
                return None
            forms = peer_ggml.forms(self.ggml, self.library, p)
            return next(forms) if implementation == GGML_FLASH else fastest(forms)
        if implementation not in MODULES:
            return self.library.enter(implementation, p)
        peer: Any = importlib.import_module(MODULES[implementation])
        self.versions |= peer.VERSIONS
        if isinstance(p, Attention):
            return from_python(peer.attention_forms(p), peer.attention_forms(p.tiny))
        call = peer.prepare(p)
        return from_python([call], [peer.prepare(p.tiny)]) if call else None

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


def errors_of(p: Problem | Attention, entries: dict[str, Contestant]) -> dict[str, float]:
    if isinstance(p, Attention):
        head = exact_attention(p)
        return {name: attention_error(p, entry.result(), head) for name, entry in entries.items()}
    # The peers that Python calls want weights of the input's type. The others take floats.
    exact = {kind: exact_result(p, kind) for kind in {"f32", p.type}}
    if exact["f32"] is None:
        return {}
    errors = {}
    for name, entry in entries.items():
        p.y.fill(0)  # so that nobody is credited with another's result
        errors[name] = worst_error(p, entry.result(), exact[p.type if name in MODULES else "f32"])
    return errors
