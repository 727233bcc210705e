"""Times attention beside its peers and beside itself, in turn, and prints Markdown tables."""

import argparse
import ctypes
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import attention_peers
import numpy as np
import torch
from attention_cases import BESIDE_OURSELVES, BESIDE_PEERS, CAUSAL, STEPS, WEIGHTINGS, Attention
from compare import restart_with_settings
from timing import Contestant, PythonCall, race

Peer = Callable[[Attention], Iterator[PythonCall]]
DTYPES = {"f32": 1, "f16": 3, "bf16": 4}
SIZES = "heads key_heads queries keys d query_type cache_type is_causal threads page_size"
POINTERS = "q k v out table dout dq dk dv logsumexp"


class NativeProblem(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in (*SIZES.split(), "forward", "backward")),
        ("weighting", ctypes.c_char_p),
        *((name, ctypes.c_void_p) for name in POINTERS.split()),
    )


def ours(
    library: ctypes.CDLL, p: Attention, forward: bool = True, backward: bool = False
) -> Contestant:
    """Its result is that of the last pass: out or dq."""
    pages = torch.randperm(
        p.keys // (p.page_size or p.keys), generator=torch.Generator().manual_seed(1)
    )
    arrays = [*p.arrays, torch.empty_like(p.arrays[0]), pages]
    if backward or p.saves:
        arrays += [p.dout, *map(torch.empty_like, p.arrays)]
    if p.saves:
        arrays.append(torch.empty(p.heads, p.queries))
    shape = (p.heads, p.key_heads, p.queries, p.keys, p.d)
    settings = (
        DTYPES[p.query],
        DTYPES[p.cache],
        p.causal,
        p.threads,
        p.page_size,
        True,
        backward,
        p.weighting.encode(),
    )
    problem = NativeProblem(*shape, *settings, *(a.data_ptr() for a in arrays))

    def seconds(calls: int) -> float:
        return float(library.attention_seconds(ctypes.byref(problem), ctypes.c_int64(calls)))

    def result() -> Any:
        seconds(1)
        return arrays[6 if backward else 3].float().numpy()

    if not forward:
        seconds(1)  # the backward pass needs what the forward pass writes
        problem.forward = False
    return Contestant(seconds, result)


def fastest_form(peer: Peer, p: Attention) -> Contestant:
    """The same form on a tiny problem gives the cost of Python, which is not counted."""
    tiny = replace(p, queries=min(p.queries, 2), keys=2 if p.queries == p.keys else 3, d=8)
    forms = [
        Contestant(a.seconds, a.result, b.seconds) for a, b in zip(peer(p), peer(tiny), strict=True)
    ]
    return min(forms, key=lambda form: min(form.seconds(1) for _ in range(3)))


def error_of(p: Attention, got: Any, of_dq: bool = False) -> float:
    """The largest of the last head, over the root mean square of its exact result."""
    q, k, v = (a[0, -1].double().requires_grad_(of_dq) for a in p.arrays)
    z = q @ k.T / p.d**0.5
    exact = (z.masked_fill(~attention_peers.visible(p), -torch.inf) if p.causal else z).softmax(
        -1
    ) @ v
    if of_dq:
        (exact,) = torch.autograd.grad(exact, q, p.dout[0, -1].double())
    return float(np.abs(got[0, -1] - exact.numpy()).max() / exact.square().mean().sqrt())


def peer_cell(ratio: float, error: float) -> str:
    return f"{'**' * (ratio < 1)}{ratio:.2f}{'**' * (ratio < 1)} ({error:.0e})"


def judged(ratio: float, goal: float | None) -> str:
    return "" if goal is None else f"{goal:g}" + (", **missed**" if ratio < goal else "")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_training(library: ctypes.CDLL, pattern: str, turns: int | None) -> None:
    def backward_over_forward(p: Attention) -> str:
        entries = {"forward": ours(library, p), "backward": ours(library, p, False, True)}
        return f"{race(entries, 1, turns)['backward']['ratio']:.2f}"

    print_head("Problem", "softnorm", "Backward / forward", "PyTorch", "Goal")
    for case, goal in STEPS:
        if not re.search(pattern, f"Both passes: {case.name}"):
            continue
        p = replace(case)
        entries = {
            "softnorm": ours(library, p, backward=True),
            "PyTorch": fastest_form(attention_peers.pytorch_step, p),
        }
        errors = {name: error_of(p, entry.result(), True) for name, entry in entries.items()}
        times = race(entries, 1, turns)
        ratio = times["PyTorch"]["ratio"]
        own = f"{times['softnorm']['ns'] / 1e6:.3g} ms ({errors['softnorm']:.0e})"
        peer = peer_cell(ratio, errors["PyTorch"])
        print_row(p.name, own, backward_over_forward(p), peer, judged(ratio, goal))

    print_head("Weighting", "1,024 tokens", "32 tokens")
    for name in WEIGHTINGS:
        if re.search(pattern, f"Backward / forward: {name}"):
            cases = [replace(CAUSAL, weighting=name, queries=n, keys=n) for n in (1024, 32)]
            print_row(f"`{name}`", *map(backward_over_forward, cases))


def main() -> None:
    restart_with_settings()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the rows")
    parser.add_argument("--library", type=Path, required=True, help="built from attention.cpp")
    parser.add_argument("--ggml", type=Path, help="the folder of your libggml-cpu.so")
    parser.add_argument("--turns", type=int, help="exactly this many turns a case")
    arguments = parser.parse_args()
    library = ctypes.CDLL(str(arguments.library.resolve()))
    library.attention_seconds.restype = ctypes.c_double
    library.attention_backend.restype = ctypes.c_char_p
    peers: dict[str, Peer] = {
        "PyTorch": attention_peers.pytorch,
        "ONNX Runtime": attention_peers.onnx_runtime,
    }
    if arguments.ggml:
        peers["ggml"] = attention_peers.Ggml(arguments.ggml.resolve())
    print(library.attention_backend().decode(), attention_peers.VERSIONS)

    print_head("Problem", "softnorm", "GFLOP/s", *peers, "Goal")
    for case, goal in BESIDE_PEERS:
        if not re.search(arguments.pattern, case.name):
            continue
        p = replace(case)  # so that its arrays go when it does
        entries = {"softnorm": ours(library, p)} | {
            name: fastest_form(peer, p) for name, peer in peers.items()
        }
        errors = {name: error_of(p, entry.result()) for name, entry in entries.items()}
        times = race(entries, 1, arguments.turns)
        ns, ratios = times["softnorm"]["ns"], [times[name]["ratio"] for name in peers]
        cells = [peer_cell(times[name]["ratio"], errors[name]) for name in peers]
        own = f"{ns / 1e6:.3g} ms ({errors['softnorm']:.0e})"
        print_row(p.name, own, f"{p.operations / ns:.0f}", *cells, judged(min(ratios), goal))

    print_head("Change", "To this problem", "Speed", "Goal")
    for label, base, changed, goal in BESIDE_OURSELVES:
        if re.search(arguments.pattern, f"{label}: {base.name}"):
            entries = {
                "changed": ours(library, replace(changed)),
                "base": ours(library, replace(base)),
            }
            ratio = race(entries, 1, arguments.turns)["base"]["ratio"]
            print_row(label, base.name, f"{ratio:.2f}", judged(ratio, goal))

    print_training(library, arguments.pattern, arguments.turns)


if __name__ == "__main__":
    main()
