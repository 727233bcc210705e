"""The implementations in libimplementations.so: softnorm, oneDNN, plain loops and memcpy."""

import ctypes
import weakref
from pathlib import Path

import numpy as np
from problems import TYPES, Problem
from timing import Contestant


class NativeProblem(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_long) for name in ("groups", "rows", "cols")),
        ("type", ctypes.c_ubyte),
        *((name, ctypes.c_void_p) for name in ("x", "y", "other", "weight", "bias")),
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

    def enter(self, implementation: str, p: Problem) -> Contestant | None:
        source, y, other = p.x, p.y, p.array("other", "f32")
        x = y if p.in_place else p.array("copy", p.type) if p.fresh else source
        np.copyto(other, p.array("addend", "f32"))  # some kernels write to it
        arrays = [x, y, other, p.weights("weight"), p.weights("bias")]
        problem = NativeProblem(*p.shape, TYPES.index(p.type), *(a.ctypes.data for a in arrays))
        handle = self.c.bench_prepare(
            implementation.encode(), p.kernel.encode(), ctypes.byref(problem)
        )
        if not handle:
            return None

        def seconds(calls: int) -> float:
            if not p.fresh:
                return float(self.c.bench_seconds(handle, calls))
            total = 0.0
            for _ in range(calls):
                np.copyto(x, source)
                total += self.c.bench_seconds(handle, 1)
            return total

        def result() -> np.ndarray:
            seconds(1)
            return y

        weakref.finalize(seconds, self.c.bench_release, handle)
        return Contestant(seconds, result)
