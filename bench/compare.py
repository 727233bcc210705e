"""Times softnorm and its peers in turn, in one process, and prints the results as JSON."""

import json
import statistics
import sys
from dataclasses import replace
from typing import Any

import torch
from contestants import Contestant, Problem, enter, native, versions

PEERS = ["oneDNN", "PyTorch", "ONNX Runtime", "XNNPACK"]
ALGORITHMS = ["three_pass", "three_pass_recompute", "two_pass", "online"]
VOCABULARY = (1, 1, 128256)

NORM_SHAPES = [(512, 128), (128, 768), (1, 4096), (32, 4096), (8192, 4096)]
SHAPES = {
    "softmax": [
        (4096, 8),
        (1024, 64),
        (384, 197),
        (32, 4096),
        (1, 128256),
        (8192, 4096),
        (1, 2**25),
    ],
    "layer_norm": NORM_SHAPES,
    "rms_norm": NORM_SHAPES,
    "dyt": [(16, 4096)],
    "sigmoid": [(16, 4096)],
    "log_softmax": [(4096, 8), (1024, 64), (32, 4096), (1, 128256), (8192, 4096)],
}
CATALOGUE = """
    sa_softmax sa_softmax_normalized stablemax power_softmax softplus_attention
    softplus_attention_reweight adaptive_temperature_softmax normalized_attention
    softmax_unified_max gumbel_activation sinkhorn inverted_softmax dynamic_inverted_softmax
    dual_inverted_softmax alibi kerple_log kerple_power hindsight_gumbel_noise arithmetic_sample
    derf l2_normalize partial_rms_norm crms_norm deep_norm l1_layer_norm ngpt_update
    weight_standardization selu affine group_norm instance_norm batch_norm evonorm_s0 evonorm_b0
"""

Result = dict[str, Any]


def race(entries: dict[str, Contestant | None], size: int, rounds: int = 15) -> Result:
    """Nanoseconds an element for each, and the median of its paired ratios to the first."""
    present = {name: entry for name, entry in entries.items() if entry}
    calls = max(1, 1_500_000 // (size + 300))
    times: dict[str, list[float]] = {name: [] for name in present}
    for _ in range(rounds if calls > 1 else rounds // 2):
        for name, entry in present.items():
            if size < 2**24 or not times[name]:
                entry.seconds(1)
            times[name].append(entry.seconds(calls) * 1e9 / calls / size)
    first = next(iter(times.values()))
    return {
        name: {
            "ns": statistics.median(each),
            "ratio": statistics.median(a / b for a, b in zip(each, first, strict=True)),
        }
        for name, each in times.items()
    }


def worst_error(implementation: str, p: Problem, got: torch.Tensor) -> float:
    """In ULP of the float64 result; where a bias can cancel it, of max(1, |result|)."""
    rows = p.shape[1] if p.kernel == "softmax/channels" else 256
    x = p.array(p.data)[:, :rows].double()
    weight, bias = p.weights("weight").double(), p.weights("bias").double()
    if p.bf16 and implementation == "PyTorch":
        weight, bias = weight.bfloat16().double(), bias.bfloat16().double()
    ours = implementation == "softnorm"
    exact = {
        "softmax": lambda: x.softmax(-1),
        "softmax/channels": lambda: x.softmax(1),
        "log_softmax": lambda: x.log_softmax(-1),
        "sigmoid": x.sigmoid,
        "dyt": lambda: (x / 2).tanh() * weight + bias if ours else x.tanh(),
        "layer_norm": lambda: torch.layer_norm(x, weight.shape, weight, bias, 1e-5),
        "rms_norm": lambda: torch.rms_norm(x, weight.shape, weight, 1e-5),
    }[p.kernel]()
    least = 1 if p.kernel in ("dyt", "layer_norm") else 2**-126
    ulp = exact.abs().clamp(min=least).log2().floor().exp2() * torch.finfo(got.dtype).eps
    return float(((got[:, :rows].double() - exact).abs() / ulp).max())


def against_peers(p: Problem) -> Result:
    entries = {name: enter(name, p) for name in ["softnorm", *PEERS, "memcpy"]}
    result = race(entries, p.size)
    for name, entry in entries.items():
        if entry and name != "memcpy":
            result[name]["error"] = worst_error(name, p, entry.result())
    return {"kernel": p.kernel, "shape": p.shape, "bf16": p.bf16, "results": result}


def against(p: Problem, *others: str) -> Result:
    return race({name: enter(name, p) for name in ["softnorm", *others]}, p.size)


def relative_time(p: Problem, base: Problem) -> float:
    pair = {"base": enter("softnorm", base), "other": enter("softnorm", p)}
    return float(race(pair, p.size, 31)["other"]["ratio"])


def by_length(cols: int, everyone: bool) -> Result:
    p = Problem("softmax", (1, max(1, 2**16 // cols), cols))
    entries = {
        name: enter(name, p)
        for name in ["softnorm", *(PEERS if everyone else ["oneDNN"]), "memcpy"]
    }
    if everyone:
        entries |= {
            name: enter("softnorm", replace(p, kernel=f"softmax_{name}")) for name in ALGORITHMS
        }
    return race(entries, p.size, 7)


def internal_ratios() -> dict[str, float]:
    attention = Problem("softmax", (12, 512, 512))
    logits = Problem("softmax", VOCABULARY)
    batch = Problem("softmax", (1, 32, 4096))
    fused = Problem("add_rms_norm", (1, 128, 768))
    return {
        "causal": relative_time(replace(attention, kernel="softmax/causal"), attention),
        "bias": relative_time(replace(attention, kernel="softmax/bias"), attention),
        "fused": relative_time(fused, replace(fused, kernel="add_rms_norm/two_steps")),
        "top_p": relative_time(replace(logits, kernel="sample_rows/top_p"), logits),
        "flat": relative_time(replace(logits, kernel="sparsemax", data="flat"), logits),
        "unaligned": relative_time(replace(batch, misalignment=1), batch),
        "underflow": relative_time(replace(batch, data="underflow"), batch),
    }


def measure_everything() -> Result:
    problems = [
        Problem(kernel, (1, *shape)) for kernel, shapes in SHAPES.items() for shape in shapes
    ]
    problems.append(Problem("softmax/channels", (8, 21, 128 * 128)))
    problems += [Problem(kernel, (1, 32, 4096), bf16=True) for kernel in SHAPES]
    selections = [
        "softmax_top_k/5",
        "softmax_top_k/50",
        "gumbel_softmax",
        "sparsemax",
        "entmax/1.5",
    ]
    return {
        "backend": native.bench_backend().decode(),
        "versions": versions(),
        "peers": [against_peers(p) for p in problems],
        "lengths": {2**k: by_length(2**k, True) for k in range(26)},
        "odd_lengths": {2**k + 1: by_length(2**k + 1, False) for k in range(1, 25)},
        "internal": internal_ratios(),
        "selection": {
            kernel: against(Problem(kernel, VOCABULARY), "PyTorch") for kernel in selections
        },
        "catalogue": {
            kernel: against(Problem(kernel, (1, 32, 4096)), "plain", "memcpy")
            for kernel in CATALOGUE.split()
        },
        "group_norm": {
            kernel: against(Problem(kernel, (2, 320, 1024)), "oneDNN")
            for kernel in ("group_norm", "group_norm/channels_last")
        },
    }


if __name__ == "__main__":
    json.dump(measure_everything(), sys.stdout)
