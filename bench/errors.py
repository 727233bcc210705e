"""How far a result is from the same formula in float64."""

from collections.abc import Callable

import numpy as np
from attention_problem import Attention
from problems import MASKED, Problem, narrowed, widened

CHECKED_ELEMENTS = 2**21  # of each group, in whole rows
FORMATS = {"f32": (23, -126), "bf16": (7, -126), "f16": (10, -14)}  # fraction bits, least exponent
GRADIENTS = ("softmax_backward", "cross_entropy")


def weights_of(z: np.ndarray, axis: int = -1) -> np.ndarray:
    return np.exp(z - z.max(axis, keepdims=True))


def softmax(z: np.ndarray, axis: int = -1) -> np.ndarray:
    weights = weights_of(z, axis)
    return weights / weights.sum(axis, keepdims=True)


def log_softmax(z: np.ndarray) -> np.ndarray:
    return z - z.max(-1, keepdims=True) - np.log(weights_of(z).sum(-1, keepdims=True))


def softmax_backward(y: np.ndarray, dy: np.ndarray) -> np.ndarray:
    return y * (dy - (y * dy).sum(-1, keepdims=True))


def rms_norm(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def exact_result(p: Problem, weight_type: str) -> np.ndarray | None:
    """Of the first rows. None for a kernel that has no formula here."""
    rows = max(1, CHECKED_ELEMENTS // p.shape[2])
    x = widened(p.x[:, :rows])
    weight, bias = (widened(narrowed(p.weights(name), weight_type)) for name in ("weight", "bias"))

    def largest(values: np.ndarray) -> np.ndarray:
        return -np.sort(-values)[..., : p.result_shape[2]]

    def group_norm() -> np.ndarray:
        groups = x.reshape(p.shape[0], 32, -1)
        normal = rms_norm(groups - groups.mean(-1, keepdims=True)).reshape(p.shape)
        return normal * weight[: p.shape[1], None] + bias[: p.shape[1], None]

    formulas: dict[str, Callable[[], np.ndarray]] = {
        **dict.fromkeys(MASKED, lambda: softmax(x / 8 + p.mask()[..., :rows, :])),
        "softmax": lambda: softmax(x),
        "integer_softmax": lambda: softmax(x),
        "softmax/channels": lambda: softmax(widened(p.x), 1),
        "softmax/softcap": lambda: softmax(50 * np.tanh(x / 8 / 50)),
        "softmax_update": lambda: weights_of(x),
        "state.update": lambda: weights_of(x),
        "softmax_top_k/50": lambda: largest(softmax(x)),
        "top_k_gate/8": lambda: softmax(largest(x)),
        "log_softmax": lambda: log_softmax(x),
        "sigmoid": lambda: 1 / (1 + np.exp(-x)),
        "dyt/bare": lambda: np.tanh(x),
        "layer_norm": lambda: rms_norm(x - x.mean(-1, keepdims=True)) * weight + bias,
        "rms_norm": lambda: rms_norm(x) * weight,
        "group_norm": group_norm,
        "softmax_backward": lambda: softmax_backward(
            softmax(x), widened(p.array("addend", "f32")[:, :rows])
        ),
        "cross_entropy": lambda: (softmax(x) - (np.arange(p.shape[2]) == 0)) / p.shape[1],
    }
    return formulas[p.kernel]() if p.kernel in formulas else None


def exact_attention(p: Attention) -> np.ndarray:
    """The last head's output, or its dq if there is a backward pass."""
    q, k, v, dout = (widened(each[0, -1]) for each in (*p.arrays, p.dout))
    scale = p.d**-0.5
    weights = softmax(np.where(p.visible() | (not p.causal), q @ k.T * scale, -np.inf))
    return softmax_backward(weights, dout @ v.T) @ k * scale if p.backward else weights @ v


def ulp_error(got: np.ndarray, exact: np.ndarray, kind: str, least: float) -> float:
    """The largest, in ULP of max(least, |result|)."""
    bits, least_exponent = FORMATS[kind]
    _, exponent = np.frexp(np.maximum(np.abs(exact), max(least, 2.0**least_exponent)))
    return float(np.ldexp(np.abs(widened(got) - exact), bits + 1 - exponent).max())


def root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values * values)))


def attention_error(p: Attention, got: np.ndarray, exact: np.ndarray) -> float:
    last_head = got.reshape(p.dout.shape)[0, -1]
    if last_head.dtype == np.float32:  # as a peer may return for any type
        last_head = narrowed(last_head, p.type)
    return ulp_error(last_head, exact, p.type, root_mean_square(exact))


def worst_error(p: Problem, got: np.ndarray, exact: np.ndarray) -> float:
    """Where terms can cancel, a small result is judged by the size of a usual one."""
    got = got.reshape(p.result_shape)[:, : exact.shape[1]]
    if p.type == "u8":  # in steps
        return float(np.abs(got - np.minimum(256 * exact, 255)).max())
    if p.kernel in GRADIENTS:
        return ulp_error(got, exact, p.type, root_mean_square(exact))
    return ulp_error(got, exact, p.type, 1 if p.kernel in ("layer_norm", "group_norm") else 0)
