"""How far a result is from the same formula in float64."""

from collections.abc import Callable

import numpy as np
from problems import MASKED, Problem, narrowed, widened

CHECKED_ELEMENTS = 2**21  # of each group, in whole rows
FORMATS = {"f32": (23, -126), "bf16": (7, -126), "f16": (10, -14)}  # fraction bits, least exponent


def weights_of(z: np.ndarray, axis: int = -1) -> np.ndarray:
    return np.exp(z - z.max(axis, keepdims=True))


def softmax(z: np.ndarray, axis: int = -1) -> np.ndarray:
    weights = weights_of(z, axis)
    return weights / weights.sum(axis, keepdims=True)


def log_softmax(z: np.ndarray) -> np.ndarray:
    return z - z.max(-1, keepdims=True) - np.log(weights_of(z).sum(-1, keepdims=True))


def rms_norm(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def exact_result(p: Problem, weight_type: str) -> np.ndarray | None:
    """Of the first rows. None for a kernel that has no formula here."""
    rows = max(1, CHECKED_ELEMENTS // p.shape[2])
    x = widened(p.x[:, :rows])
    weight, bias = (widened(narrowed(p.weights(name), weight_type)) for name in ("weight", "bias"))

    def largest(values: np.ndarray) -> np.ndarray:
        return -np.sort(-values)[..., : p.result_shape[2]]

    formulas: dict[str, Callable[[], np.ndarray]] = {
        **dict.fromkeys(MASKED, lambda: softmax(x / 8 + p.mask()[..., :rows, :])),
        "softmax": lambda: softmax(x),
        "integer_softmax": lambda: softmax(x),
        "softmax/channels": lambda: softmax(widened(p.x), 1),
        "softmax/softcap": lambda: softmax(50 * np.tanh(x / 8 / 50)),
        "softmax_update": lambda: weights_of(x),
        "state.update": lambda: weights_of(x),
        "softmax_top_k/5": lambda: largest(softmax(x)),
        "softmax_top_k/50": lambda: largest(softmax(x)),
        "top_k_gate/8": lambda: softmax(largest(x)),
        "log_softmax": lambda: log_softmax(x),
        "sigmoid": lambda: 1 / (1 + np.exp(-x)),
        "dyt/bare": lambda: np.tanh(x),
        "layer_norm": lambda: rms_norm(x - x.mean(-1, keepdims=True)) * weight + bias,
        "rms_norm": lambda: rms_norm(x) * weight,
    }
    return formulas[p.kernel]() if p.kernel in formulas else None


def worst_error(p: Problem, got: np.ndarray, exact: np.ndarray) -> float:
    """In ULP of the exact result; where a bias can cancel that, of max(1, |result|)."""
    if p.type == "u8":  # in steps
        return float(np.abs(got[:, : exact.shape[1]] - np.minimum(256 * exact, 255)).max())
    bits, least_exponent = FORMATS[p.type]
    least = 1.0 if p.kernel == "layer_norm" else 2.0**least_exponent
    _, exponent = np.frexp(np.maximum(np.abs(exact), least))
    distance = np.abs(widened(got[:, : exact.shape[1]]) - exact)
    return float(np.ldexp(distance, bits + 1 - exponent).max())
