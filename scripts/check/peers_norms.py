"""Compares the gradients of the norms' variants with PyTorch's autograd in float64. Run it through scripts/check-peers."""

import sys
from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from peers_attention import array, c
from peers_variants import Case, call, compare
from torch import Tensor
from torch.nn.functional import group_norm, layer_norm, normalize, rms_norm, selu, silu

GROUPS, ROWS, COLS = SHAPE = 4, 6, 37
EPS = 1e-5


def leaves(*shapes: tuple[int, ...]) -> list[Tensor]:
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def backward(name: str, *arguments: Any, **fields: Any) -> None:
    work = torch.empty(4096)
    call(f"{name}_backward", *arguments, options="norm_gradient", work=work, **fields)


def of_rows(weights: tuple[int, int, int]) -> Iterator[Case]:
    """With a weight and a bias of this shape, which repeat if they have two groups."""
    x, other, weight, bias = leaves(SHAPE, SHAPE, weights, weights)
    dy = torch.randn(SHAPE)
    dx, dother, dweight, dbias = map(torch.empty_like, (x, other, weight, bias))

    def given(t: Tensor) -> Any:
        return c.softnorm_repeating_array(array(t)) if len(t) == 2 else t

    def affine(h: Tensor) -> Tensor:
        copies = GROUPS // len(weight)
        return h * (weight + 1).repeat(copies, 1, 1) + bias.repeat(copies, 1, 1)

    def case(name: str, y: Tensor, has_other: bool = False) -> Case:
        count = 4 if has_other else 3
        ours, by = [dx, dweight, dbias, dother], [x, weight, bias, other]
        return f"{name}, weight {weights}", ours[:count], (y * dy).sum(), by[:count]

    def rms(z: Tensor) -> Tensor:
        return rms_norm(z, [COLS], eps=EPS)

    o = {"weight": given(weight), "weight_offset": 1, "dweight": dweight, "dbias": dbias}
    d = x - x.mean(-1, True)
    whole = torch.cat([x, -x.sum(-1, True)], -1)
    normalized: dict[str, tuple[tuple[float, ...], Tensor]] = {
        "affine": ((), x),
        "layer_norm": ((EPS,), layer_norm(x, [COLS], eps=EPS)),
        "rms_norm": ((EPS,), rms(x)),
        "selu": ((), selu(x)),
        "crms_norm": ((EPS,), rms_norm(whole, [COLS + 1], eps=EPS)[..., :-1]),
        "partial_rms_norm": ((5, EPS), x / (x[..., :5].square().mean(-1, True) + EPS).sqrt()),
        "l1_layer_norm": ((1.25, EPS), d / (1.25 * d.abs().mean(-1, True) + EPS)),
        # About half of the rows are below this floor.
        "weight_standardization": ((COLS,), d / d.square().sum(-1, True).clamp(min=COLS).sqrt()),
    }
    for name, (numbers, h) in normalized.items():
        backward(name, x, dy, dx, *numbers, **o)
        yield case(name, affine(h))

    backward("deep_norm", x, other, dy, dx, dother, c.softnorm_number(1.7), EPS, **o)
    yield case("deep_norm", affine(layer_norm(x + 1.7 * other, [COLS], eps=EPS)), True)
    for order, y in enumerate([affine(rms(x * silu(other))), affine(rms(x)) * silu(other)]):
        backward("gated_rms_norm", x, other, dy, dx, dother, order, EPS, bias=given(bias), **o)
        yield case(f"gated_rms_norm, order {order}", y, True)

    a, b = normalize(x, dim=-1), normalize(other, dim=-1)
    y = normalize(a + weight.abs().repeat(GROUPS // len(weight), 1, 1) * (b - a), dim=-1)
    backward("ngpt_update", x, other, dy, dx, dother, given(weight), dalpha=dweight)
    yield f"ngpt_update, alpha {weights}", [dx, dother, dweight], (y * dy).sum(), [x, other, weight]


def of_channels(last: bool) -> Iterator[Case]:
    x = torch.randn(GROUPS, COLS, ROWS).mT if last else torch.randn(SHAPE)
    by = [x.requires_grad_(), *leaves(*[(ROWS, 1)] * 3)]
    by.append((torch.rand(ROWS, 1) + 0.5).requires_grad_())
    _, weight, bias, v, variance = by
    ours = dx, dweight, dbias, dv, dvariance = list(map(torch.empty_like, by))
    dy = torch.randn_like(x)
    o = {"weight": weight, "dweight": dweight, "dbias": dbias}

    def case(name: str, y: Tensor, count: int = 4) -> Case:
        return f"{name}, channels last {last}", ours[:count], (y * dy).sum(), by[:count]

    def deviation(groups: int) -> Tensor:
        of_group = x.reshape(GROUPS, groups, -1).var(-1, correction=0, keepdim=True)
        return (of_group + EPS).sqrt().repeat_interleave(ROWS // groups, 1)

    backward("group_norm_silu", x, dy, dx, 2, EPS, bias=bias, **o)
    yield case("group_norm_silu", silu(group_norm(x, 2, eps=EPS) * weight + bias), 3)
    backward("evonorm_s0", x, dy, dx, 2, v, EPS, dv=dv, **o)
    yield case("evonorm_s0", x * (v * x).sigmoid() / deviation(2) * weight + bias)
    backward("evonorm_b0", x, dy, dx, variance, v, EPS, dv=dv, dvariance=dvariance, **o)
    divisor = (variance + EPS).sqrt().maximum(v * x + deviation(ROWS))
    yield case("evonorm_b0", x / divisor * weight + bias, 5)


def of_every_shape() -> Iterator[Case]:
    for weights in product((1, 2, GROUPS), (1, ROWS), (1, COLS)):
        yield from of_rows(weights)


def of_either_layout() -> Iterator[Case]:
    for last in (False, True):
        yield from of_channels(last)


if __name__ == "__main__":
    sys.exit(compare(of_every_shape, of_either_layout))
