"""Compares the gradients of softmax's variants with PyTorch's autograd in float64. Run it through scripts/check-peers."""

import math
import sys
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import torch
from peers_attention import array, c, ffi
from torch import Tensor
from torch.nn.functional import softplus

torch.set_default_dtype(torch.float64)
HEADS, ROWS, COLS = 3, 10, 48
SHAPE = (HEADS, ROWS, COLS)
LIVE = torch.ones(ROWS, COLS, dtype=torch.bool).tril(COLS - ROWS)
N = LIVE.sum(-1, keepdim=True).double()
# A name, our gradients, the sum of dy y in PyTorch, and what it is differentiated by.
Case = tuple[str, list[Tensor], Tensor, list[Tensor]]


def call(name: str, *arguments: Any, options: str, **fields: Any) -> None:
    def converted(value: Any) -> Any:
        return array(value) if isinstance(value, Tensor) else value

    o = ffi.new(f"softnorm_{options}_options*")
    getattr(c, f"softnorm_{options}_init")(o, ffi.sizeof(o[0]))
    for field, value in fields.items():
        setattr(o, field, converted(value))
    if getattr(c, f"softnorm_{name}")(*map(converted, arguments), o) != c.SOFTNORM_OK:
        raise SystemExit(ffi.string(c.softnorm_last_error()).decode())


def each(spread: str, t: Tensor) -> Any:
    make = getattr(c, f"softnorm_per_{spread}")
    return make(ffi.cast("void*", t.data_ptr()), c.SOFTNORM_F64, t.numel())


def shares(terms: Tensor, eps: float = 0) -> Tensor:
    return terms * LIVE / ((terms * LIVE).sum(-1, True) + eps)


def soft_top_k(z: Tensor, k: float) -> Tensor:
    t = torch.zeros(HEADS, ROWS, 1)
    for bit in range(60):
        t += (((z - t).sigmoid() * LIVE).sum(-1, True) - k).sign().detach() * 2.0 ** (4 - bit)
    # A Newton step from the root leaves it there, and gives it its derivative.
    y = (z - t).sigmoid() * LIVE
    t = t + (y.sum(-1, True) - k) / (y * (1 - y)).sum(-1, True).detach()
    return (z - t).sigmoid() * LIVE


def sinkhorn(z: Tensor, half_steps: int) -> Tensor:
    y = z.exp() * LIVE
    for step in range(half_steps):
        y = y / y.sum(-2, True) if step % 2 else y / y.sum(-1, True) * COLS / ROWS
    return y


def of_scores() -> Iterator[Case]:
    x, bias, dy = torch.randn(SHAPE, requires_grad=True), torch.randn(COLS), torch.randn(SHAPE)
    z = 4 * (1.5 * x / 4).tanh() + bias
    number, dx = c.softnorm_number, torch.empty(SHAPE)
    steps = {
        "options": "gradient",
        "scale": number(1.5),
        "softcap": 4,
        "range": c.softnorm_causal(),
    }
    p = shares(z.exp())
    low, high = (z * LIVE).amin(-1, True).clamp(max=0), (z * LIVE).amax(-1, True).clamp(min=0)
    work = torch.empty(9 * (ROWS + COLS))
    # Each has its output, which of x and y its backward pass takes, and its other arguments.
    operators: dict[str, tuple[Tensor, str, tuple[Any, ...]]] = {
        "stablemax": (shares(torch.where(z < 0, 1 / (1 - z), z + 1)), "xy", ()),
        "power_softmax": (shares(z**4, 100), "xy", (4,)),
        "softplus_attention": (
            shares(softplus(math.log(64) * N.log() * z, threshold=99)),
            "xy",
            (64,),
        ),
        "softplus_attention_reweight": (shares((N * z - 1).relu() ** 15), "xy", (15, number(1))),
        "sa_softmax": (z * p, "x", ()),
        "sa_softmax_normalized": ((z - low) / (high - low) * p, "x", ()),
        "soft_top_k": (soft_top_k(z, 5), "y", ()),
        "gumbel_activation": ((-(-z).exp()).exp() * LIVE, "y", ()),
        "entropy": (-(p * (p + ~LIVE).log()).sum(-1, True), "x", ()),
        **{f"sinkhorn, {n} half steps": (sinkhorn(z, n), "x", (work, n)) for n in (1, 2, 3, 7)},
    }
    for name, (y, saved, rest) in operators.items():
        upstream = dy[..., : y.shape[-1]]
        arrays = [{"x": x, "y": y}[which] for which in saved]
        more = {"bias": bias} if "x" in saved else {"x": x}
        call(f"{name.split(',')[0]}_backward", *arrays, upstream, dx, *rest, **steps, **more)
        yield name, [dx], (upstream * y).sum(), [x]

    first, second = (torch.randn(HEADS, 1, 1, requires_grad=True) for _ in range(2))
    dfirst, dsecond = torch.empty(HEADS), torch.empty(HEADS)
    sink = {"sink": each("group", first), "dsink": dfirst}
    call("logsumexp_backward", x, dy[..., :1], dx, **steps, bias=bias, **sink)
    y = z.masked_fill(~LIVE, -math.inf).logsumexp(-1, True).logaddexp(first)
    yield "logsumexp", [dx, dfirst], (dy[..., :1] * y).sum(), [x, first]

    wanted = {"dgain": dfirst, "dshift": dsecond}
    call(
        "normalized_attention_backward",
        x,
        dy,
        dx,
        each("group", first),
        **steps,
        bias=bias,
        **wanted,
    )
    centred = (z - (z * LIVE).sum(-1, True) / N) * LIVE
    y = (first * centred / (((centred**2).sum(-1, True) / N).sqrt() + 0.001) + second) * LIVE
    yield "normalized_attention", [dx, dfirst, dsecond], (dy * y).sum(), [x, first, second]


def of_routers() -> Iterator[Case]:
    x, bias = torch.randn(SHAPE, requires_grad=True), torch.randn(COLS)
    dy, weights, dx = torch.randn(HEADS, ROWS, 6), torch.empty(HEADS, ROWS, 6), torch.empty(SHAPE)
    experts = torch.empty(HEADS, ROWS, 6, dtype=torch.int64)
    scores = {"softmax": x.softmax(-1), "sigmoid": x.sigmoid(), "sqrt_softplus": softplus(x).sqrt()}
    for (score, name), normalize in product(enumerate(scores), (True, False)):
        same = {"score": score, "normalize": normalize}
        choice = {
            "selection_bias": bias,
            "groups": 8,
            "top_groups": 3,
            "scale": c.softnorm_number(2.5),
        }
        call("route", x, weights, experts, options="routing", **same, **choice)
        call("route_backward", x, weights, experts, dy, dx, options="routing_gradient", **same)
        s = scores[name].gather(-1, experts)
        y = 2.5 * (s / s.sum(-1, True) if normalize else s)
        yield f"route, {name}, normalize {normalize}", [dx], (dy * y).sum(), [x]


def of_position_biases() -> Iterator[Case]:
    factor, other = ((0.5 + torch.rand(HEADS, 1, 1)).requires_grad_() for _ in range(2))
    dy, dtable = torch.randn(SHAPE), torch.empty(HEADS, 2 * COLS - 1)
    distance = (torch.arange(ROWS)[:, None] + 5 - torch.arange(COLS)).abs().double()
    call("by_distance_backward", dy, dtable, 5, options="table_gradient")
    curves: dict[str, Callable[[], Tensor]] = {
        "kerple_log": lambda: (other * distance).log1p(),
        "kerple_power": lambda: distance**other,
    }
    for name, curve in curves.items():
        got = [torch.empty(HEADS), torch.empty(HEADS)]
        numbers = each("row", factor), each("row", other)
        call(f"{name}_backward", dtable, *got, *numbers, options="table_gradient")
        yield name, got, (dy * -factor * curve()).sum(), [factor, other]


def compare(*families: Callable[[], Iterator[Case]]) -> int:
    torch.manual_seed(1)
    failures = 0
    for cases in families:
        for name, gradients, objective, inputs in cases():
            wanted = torch.autograd.grad(objective, inputs, retain_graph=True)
            errors = [
                (got.flatten() - want.flatten()).abs().max() / want.abs().max()
                for got, want in zip(gradients, wanted, strict=True)
            ]
            error = float(torch.stack(errors).max())
            failures += not error <= 1e-10
            print(f"gradient of {name}: {error:.1e}{'' if error <= 1e-10 else '  FAILED'}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(compare(of_scores, of_routers, of_position_biases))
