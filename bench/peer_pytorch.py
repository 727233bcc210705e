"""PyTorch, writing to a given output where it can, and the entmax package."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import entmax
import numpy as np
import torch
from attention_problem import Attention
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


def by_autograd(
    forward: Callable[..., Any], dy: torch.Tensor, *inputs: torch.Tensor
) -> Callable[[], Any]:
    """The backward pass alone."""
    leaves = [each.detach().requires_grad_() for each in inputs]
    with torch.enable_grad():
        y = forward(*leaves)
    return lambda: torch.autograd.grad(y, leaves, dy, retain_graph=True)[0]


def with_gradient(loss: Callable[[torch.Tensor], Any], x: torch.Tensor) -> Callable[[], Any]:
    leaf = x.detach().requires_grad_()

    def run() -> torch.Tensor:
        with torch.enable_grad():
            return torch.autograd.grad(loss(leaf), leaf)[0]

    return run


def training_call_of(p: Problem) -> Callable[[], Any] | None:
    groups, rows, cols = p.shape
    x, dy, dx = tensor(p.x), tensor(p.array("addend", "f32")), tensor(p.y)
    weight, bias = (tensor(p.weights(name)) for name in ("weight", "bias"))
    channels, aten, wanted = torch.ones(rows), torch.ops.aten, [True] * 3
    targets = torch.zeros(rows, dtype=torch.int64)
    f = torch.nn.functional

    def from_output(operator: Any, y: torch.Tensor) -> Callable[[], Any]:
        return lambda: operator(dy, y, -1, torch.float32, out=dx)

    def softmax() -> Callable[[], Any]:
        y = x.softmax(-1)
        return lambda: aten._softmax_backward_data(dy, y, -1, torch.float32, grad_input=dx)

    def layer_norm() -> Callable[[], Any]:
        _, mean, factor = torch.native_layer_norm(x, (cols,), weight, bias, 1e-5)
        return partial(
            aten.native_layer_norm_backward, dy, x, (cols,), mean, factor, weight, bias, wanted
        )

    def group_norm() -> Callable[[], Any]:
        sizes = groups, rows, cols, min(32, rows)
        _, mean, factor = torch.native_group_norm(x, channels, channels, *sizes, 1e-5)
        return partial(
            aten.native_group_norm_backward, dy, x, mean, factor, channels, *sizes, wanted
        )

    def batch_norm() -> Callable[[], Any]:
        return partial(torch.native_batch_norm, x, channels, channels, None, None, True, 0.1, 1e-5)

    def batch_norm_backward() -> Callable[[], Any]:
        _, mean, factor = batch_norm()()
        return partial(
            aten.native_batch_norm_backward,
            dy,
            x,
            channels,
            None,
            None,
            mean,
            factor,
            True,
            1e-5,
            wanted,
        )

    def kl(student: torch.Tensor) -> torch.Tensor:
        return f.kl_div(
            student.log_softmax(-1), dy.log_softmax(-1), reduction="sum", log_target=True
        )

    makers: dict[str, Callable[[], Callable[[], Any]]] = {
        "softmax_backward": softmax,
        "log_softmax_backward": lambda: from_output(
            aten._log_softmax_backward_data, x.log_softmax(-1)
        ),
        "sigmoid_backward": lambda: partial(aten.sigmoid_backward, dy, x.sigmoid(), grad_input=dx),
        "entmax_backward": lambda: by_autograd(entmax.entmax15, dy, x),
        "layer_norm_backward": layer_norm,
        "rms_norm_backward": lambda: by_autograd(
            lambda v, w: f.rms_norm(v, (cols,), w, 1e-5), dy, x, weight
        ),
        "dyt_backward": lambda: by_autograd(
            lambda v, w, b: (v / 2).tanh() * w + b, dy, x, weight, bias
        ),
        "group_norm_backward": group_norm,
        "batch_norm_training": batch_norm,
        "batch_norm_backward": batch_norm_backward,
        "cross_entropy": lambda: with_gradient(lambda v: f.cross_entropy(v, targets), x[0]),
        "sparsemax_loss": lambda: with_gradient(
            lambda v: entmax.sparsemax_loss(v, targets, k=min(16, cols)).mean(), x[0]
        ),
        "distillation_loss": lambda: with_gradient(kl, x),
    }
    return makers[p.kernel]() if p.kernel in makers else None


def call_of(p: Problem) -> Callable[[], Any] | None:
    x, y = tensor(p.x), tensor(p.array("y", p.type))
    weight, bias = (tensor(narrowed(p.weights(name), p.type)) for name in ("weight", "bias"))
    (_, rows, cols), k = p.shape, p.result_shape[2]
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
        "group_norm": lambda: torch.group_norm(x, min(32, rows), weight[:rows], bias[:rows], 1e-5),
        "softmax_top_k/50": lambda: softmax(x, -1, False, out=y).topk(k).values,
        "top_k_gate/8": lambda: softmax(x.topk(k).values, -1, False),
        "gumbel_softmax": lambda: torch.nn.functional.gumbel_softmax(x),
    }
    return calls.get(p.kernel) or training_call_of(p)


def prepare(p: Problem) -> PythonCall | None:
    call = call_of(p)
    return PythonCall(call, lambda: array(call())) if call else None


def attention_forms(p: Attention) -> Iterator[PythonCall]:
    """Each way that may be the fastest. With a backward pass, the result is dq."""
    q, k, v = map(tensor, p.arrays)
    dout = tensor(p.dout)
    mask = tensor(p.visible()) if p.causal and p.queries != p.keys else None
    settings = {"attn_mask": mask, "is_causal": p.causal and mask is None, "enable_gqa": True}

    def call_on(queries: torch.Tensor, dtype: torch.dtype) -> PythonCall:
        leaves = [each.detach().requires_grad_(p.backward) for each in (queries.to(dtype), k, v)]

        def run() -> torch.Tensor:
            with torch.set_grad_enabled(p.backward):
                arrays = [each.to(dtype) for each in leaves]
                out = torch.nn.functional.scaled_dot_product_attention(*arrays, **settings)
                return torch.autograd.grad(out, leaves, dout.to(dtype))[0] if p.backward else out

        return PythonCall(run, lambda: array(run()))

    yield call_on(q, k.dtype)
    if p.cache != "f32":
        yield call_on(q, torch.float32)
    if p.queries == 1 and p.heads != p.key_heads:
        grouped = q.reshape(1, p.key_heads, -1, p.d)  # a group's heads as queries
        yield from (call_on(grouped, dtype) for dtype in dict.fromkeys([k.dtype, torch.float32]))
