"""The implementations in libimplementations.so: softnorm, oneDNN, plain loops and memcpy."""

import ctypes
import weakref
from collections.abc import Callable
from pathlib import Path

import numpy as np
from attention_problem import Attention
from problems import TYPES, Problem, aligned
from timing import Contestant

DTYPES = {"f32": 1, "f16": 3, "bf16": 4, "q8_0": -1}  # as attention.cpp takes them
SIZES = "heads key_heads queries keys d query_type cache_type is_causal threads page_size"
POINTERS = "q k v out table dout dq dk dv logsumexp"


class NativeProblem(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_long) for name in ("groups", "rows", "cols")),
        ("type", ctypes.c_ubyte),
        *((name, ctypes.c_void_p) for name in ("x", "y", "other", "weight", "bias")),
    )


class NativeAttention(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in (*SIZES.split(), "forward", "backward")),
        ("weighting", ctypes.c_char_p),
        *((name, ctypes.c_void_p) for name in POINTERS.split()),
    )


class Library:
    def __init__(self, path: Path) -> None:
        self.c = c = ctypes.CDLL(str(path.resolve()))
        c.bench_prepare.restype = ctypes.c_void_p
        c.bench_seconds.restype = ctypes.c_double
        c.bench_seconds.argtypes = [ctypes.c_void_p, ctypes.c_long]
        c.bench_release.argtypes = [ctypes.c_void_p]
        c.bench_backend.restype = c.bench_onednn_version.restype = ctypes.c_char_p
        self.backend: str = c.bench_backend().decode()
        self.onednn_version: str = c.bench_onednn_version().decode()

    def timer(self, runner: int, owned: object = None) -> Callable[[int], float]:
        """Times that many calls. The runner, and `owned` with it, live as long as the result."""

        def seconds(calls: int) -> float:
            return float(self.c.bench_seconds(runner, calls))

        weakref.finalize(seconds, lambda _: self.c.bench_release(runner), owned)
        return seconds

    def timer_of_call(
        self, function: object, first: object, second: object, owned: object
    ) -> Callable[[int], float]:
        """Times a C function of two pointers, with no Python between its calls."""
        self.c.bench_prepare_call.restype = ctypes.c_void_p
        return self.timer(self.c.bench_prepare_call(function, first, second), owned)

    def enter(self, implementation: str, p: Problem | Attention) -> Contestant | None:
        if isinstance(p, Attention):
            return self.enter_attention(p) if implementation == "softnorm" else None
        source, y, other = p.x, p.y, p.array("other", "f32")
        x = y if p.in_place else p.array("copy", p.type) if p.fresh else source
        np.copyto(other, p.array("addend", "f32"))  # some kernels write to it
        arrays = [x, y, other, p.weights("weight"), p.weights("bias")]
        problem = NativeProblem(*p.shape, TYPES.index(p.type), *(a.ctypes.data for a in arrays))
        runner = self.c.bench_prepare(
            implementation.encode(), p.kernel.encode(), ctypes.byref(problem)
        )
        if not runner:
            return None
        timer = self.timer(runner)

        def on_fresh_input(calls: int) -> float:
            total = 0.0
            for _ in range(calls):
                np.copyto(x, source)
                total += timer(1)
            return total

        return Contestant.writing(y, on_fresh_input if p.fresh else timer)

    def enter_attention(self, p: Attention) -> Contestant:
        """Its result is that of the last pass: out or dq."""
        if not hasattr(self.c, "bench_prepare_attention"):
            raise SystemExit("error: the benchmarks of attention need a compiler with OpenMP")
        self.c.bench_prepare_attention.restype = ctypes.c_void_p
        out = aligned(np.zeros_like(p.dout))
        pages = np.random.default_rng(1).permutation(p.keys // (p.page_size or p.keys))
        gradients = [aligned(np.zeros_like(each)) for each in p.arrays] if p.backward else []
        arrays = [*p.arrays, out, pages, p.dout, *gradients]
        if p.backward and p.saves:
            arrays.append(np.empty(p.heads * p.queries, np.float32))

        def timer(forward: bool) -> Callable[[int], float]:
            settings = DTYPES[p.type], DTYPES[p.cache], p.causal, p.threads, p.page_size
            work = forward, p.backward, p.weighting.encode()
            problem = NativeAttention(*p.shape, *settings, *work, *(a.ctypes.data for a in arrays))
            return self.timer(self.c.bench_prepare_attention(ctypes.byref(problem)), arrays)

        if not p.forward:
            timer(True)(1)  # the backward pass needs what the forward pass writes
        return Contestant.writing(gradients[0] if p.backward else out, timer(p.forward))
