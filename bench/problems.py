"""One piece of work, and the arrays that every implementation does it on."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

TYPES = ["f32", "bf16", "f16", "f64", "u8"]  # in the order of problem.hpp's `storage`
MASKED = ("softmax/causal", "softmax/f16_mask", "softmax/bias")
PAGE = 4096
LOGIT_STEP, LOGIT_ZERO = 0.1, 128  # of a u8 input. A softmax's output has steps of 1 / 256
Q8_0 = np.dtype([("scale", np.float16), ("codes", np.int8, 32)])  # one block


def narrowed(values: np.ndarray, kind: str) -> np.ndarray:
    """NumPy has no bf16, so that is held as its bits."""
    if kind == "bf16":
        bits = values.view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)
    if kind == "u8":
        return np.clip(np.rint(values / LOGIT_STEP) + LOGIT_ZERO, 0, 255).astype(np.uint8)
    if kind == "q8_0":
        runs = values.reshape(*values.shape[:-1], -1, 32)
        blocks = np.empty(runs.shape[:-1], Q8_0)
        blocks["scale"] = scale = np.abs(runs).max(-1) / 127
        blocks["codes"] = np.rint(runs / scale[..., None])
        return blocks
    return values.astype(np.float16) if kind == "f16" else values


def widened(values: np.ndarray) -> np.ndarray:
    if values.dtype == Q8_0:
        runs = values["scale"].astype(np.float64)[..., None] * values["codes"]
        return runs.reshape(*values.shape[:-1], -1)
    if values.dtype == np.uint8:
        return (values.astype(np.float64) - LOGIT_ZERO) * np.float32(LOGIT_STEP)
    if values.dtype == np.uint16:
        values = (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float64)


def aligned(values: np.ndarray, place: int = 0) -> np.ndarray:
    """A dense copy that starts so many bytes into a page."""
    memory = np.empty(values.nbytes + PAGE, np.uint8)
    placed = memory[(place - memory.ctypes.data) % PAGE :][: values.nbytes].view(values.dtype)
    placed.reshape(values.shape)[...] = values
    return placed.reshape(values.shape)


def values_of(name: str, count: int) -> np.ndarray:
    if name in ("y", "copy", "other"):  # these are written before they are read
        return np.zeros(count, np.float32)
    values = np.random.default_rng(list(name.encode())).standard_normal(count, np.float32)
    if name == "underflow":  # most results are below the smallest normal float, or near it
        values = 8 * values - 95
        values[::64] = 0
    values *= {"normal": 3, "addend": 3, "flat": 0.01, "weight": 0.05}.get(name, 1)
    return values + 1 if name == "weight" else values


@cache
def pool(name: str, kind: str, count: int) -> np.ndarray:
    """Arrays start at different places in a page, as a model's do, and not all at its start."""
    names = ["normal", "y", "other", "weight", "bias", "copy"]
    place = 1088 * (names.index(name) if name in names else 0) % PAGE
    return aligned(narrowed(values_of(name, count), kind), place)


def first(count: int, name: str, kind: str = "f32") -> np.ndarray:
    """Pools come in two sizes, so that a run of small problems starts quickly."""
    return pool(name, kind, 2**22 if count <= 2**22 else 2**25 + 2**16)[:count]


@dataclass(frozen=True)
class Problem:
    kernel: str
    shape: tuple[int, int, int]  # groups, rows and columns
    type: str = "f32"
    data: str = "normal"
    misaligned: bool = False  # by one element
    fresh: bool = False  # the input is written anew before each call, off the clock
    in_place: bool = False  # which needs `fresh`

    @property
    def name(self) -> str:
        """As cases.cpp names it, so that one pattern serves scripts/race too."""
        sizes = self.shape[1:] if self.shape[0] == 1 else self.shape
        parts = [self.kernel, "x".join(map(str, sizes)), self.type, self.data]
        parts += [flag for flag in ("misaligned", "in_place") if getattr(self, flag)]
        return "/".join(part for part in parts if part not in ("f32", "normal"))

    @property
    def title(self) -> str:
        sizes = self.shape[1:] if self.shape[0] == 1 else self.shape
        powers = {2**k: f"2^{k}" for k in range(20, 26)}
        return f"`{self.kernel}` {' x '.join(powers.get(size, str(size)) for size in sizes)}"

    @property
    def tiny(self) -> "Problem":
        return replace(self, shape=(1, 1, 1))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    @property
    def result_shape(self) -> tuple[int, int, int]:
        groups, rows, cols = self.shape
        k = self.kernel.rpartition("/")[2]
        return groups, rows, min(int(k), cols) if k.isdigit() else cols

    def array(self, name: str, kind: str) -> np.ndarray:
        return first(self.size + self.misaligned, name, kind)[-self.size :].reshape(self.shape)

    @property
    def x(self) -> np.ndarray:
        return self.array(self.data, self.type)

    @property
    def y(self) -> np.ndarray:
        groups, rows, cols = self.result_shape
        whole = self.array("y", self.type)
        return whole.reshape(-1)[: groups * rows * cols].reshape(groups, rows, cols)

    def weights(self, name: str) -> np.ndarray:
        return first(max(self.shape[1:]), name)[: self.shape[2]]

    def mask(self) -> np.ndarray:
        """What a kernel of MASKED adds to x / 8, as floats."""
        _, rows, cols = self.shape
        row, col = np.ogrid[:rows, :cols]
        if self.kernel == "softmax/bias":
            return self.array("addend", "f32")
        live = col <= (row + cols - rows if self.kernel == "softmax/causal" else row % cols)
        return np.where(live, np.float32(0), np.float32(-np.inf))
