"""PyTorch, writing to a given output where it can, and the entmax package."""

from collections.abc import Callable
from functools import partial
from typing import Any

import entmax
import numpy as np
import torch
from problems import MASKED, Problem, narrowed
from timing import PythonCall

VERSIONS = {"PyTorch": torch.__version__, "entmax": entmax.__version__}

torch.set_num_threads(1)
torch.set_grad_enabled(False)


def tensor(array: np.ndarray) -> torch.Tensor:
    shared = torch.from_numpy(array)
    return shared.view(torch.bfloat16) if array.dtype == np.uint16 else shared


def array(values: torch.Tensor) -> np.ndarray:
    return (values.view(torch.uint16) if values.dtype == torch.bfloat16 else values).numpy()


def with_best_k(function: Callable[..., Any], x: torch.Tensor) -> Callable[[], Any]:
    """The entmax package sorts only the k largest, and doubles k until the support fits."""

    def seconds(call: Callable[[], Any]) -> float:
        return min(PythonCall(call, call).seconds(1) for _ in range(5))

    return min((partial(function, x, k=k) for k in (8, 16, 32, 100, 1000, None)), key=seconds)


def call_of(p: Problem) -> Callable[[], Any] | None:
    x, y = tensor(p.x), tensor(p.array("y", p.type))
    weight, bias = (tensor(narrowed(p.weights(name), p.type)) for name in ("weight", "bias"))
    cols, k = p.shape[2], p.result_shape[2]
    softmax = torch._softmax
    if p.kernel in MASKED:
        mask = tensor(p.mask())
        return lambda: softmax(torch.add(mask, x, alpha=0.125, out=y), -1, False, out=y)
    if p.kernel in ("sparsemax", "entmax/1.5"):
        return with_best_k(entmax.sparsemax if p.kernel == "sparsemax" else entmax.entmax15, x)
    calls: dict[str, Callable[[], Any]] = {
        "softmax": lambda: softmax(x, -1, False, out=y),
        "softmax/channels": lambda: softmax(x, 1, False, out=y),
        "softmax/softcap": lambda: softmax(
            torch.mul(x, 0.125 / 50, out=y).tanh_().mul_(50), -1, False, out=y
        ),
        "log_softmax": lambda: torch._log_softmax(x, -1, False, out=y),
        "sigmoid": lambda: torch.sigmoid(x, out=y),
        "dyt/bare": lambda: torch.tanh(x, out=y),
        "layer_norm": lambda: torch.layer_norm(x, (cols,), weight, bias, 1e-5),
        "rms_norm": lambda: torch.rms_norm(x, (cols,), weight, 1e-5),
        "softmax_top_k/5": lambda: softmax(x, -1, False, out=y).topk(k).values,
        "softmax_top_k/50": lambda: softmax(x, -1, False, out=y).topk(k).values,
        "top_k_gate/8": lambda: softmax(x.topk(k).values, -1, False),
        "gumbel_softmax": lambda: torch.nn.functional.gumbel_softmax(x),
    }
    return calls.get(p.kernel)


def prepare(p: Problem) -> PythonCall | None:
    call = call_of(p)
    return PythonCall(call, lambda: array(call())) if call else None
