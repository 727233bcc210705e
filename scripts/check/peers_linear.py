"""Compares the gradients of linear attention with PyTorch's autograd in float64. Run it through scripts/check-peers."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import torch
from peers_attention import c, ffi
from peers_variants import COLS, HEADS, ROWS, SHAPE, Case, call, compare, each
from torch.nn.functional import elu


def of_feature_maps() -> Iterator[Case]:
    x, dx, number = torch.randn(SHAPE, requires_grad=True), torch.empty(SHAPE), c.softnorm_number
    z = 4 * (0.25 * x / 4).tanh()
    steps: dict[str, Any] = {"options": "gradient", "scale": number(0.25), "softcap": 4}
    angle = math.pi / 2 * (5 + torch.arange(1, ROWS + 1)[:, None]) / 20
    norm, signs = z.norm(dim=-1, keepdim=True), torch.cat([z, -z], -1).relu()
    centred = z - z.mean(-1, True)
    maps: dict[str, tuple[torch.Tensor, tuple[Any, ...]]] = {
        "cosformer_features": (
            torch.cat([z.relu() * angle.sin(), z.relu() * angle.cos()], -1),
            (number(5), number(20)),
        ),
        "nalaformer_query_features": ((signs / norm) ** (3 * (0.5 + norm.tanh())), ()),
        "nalaformer_key_features": (signs**3, ()),
        "inline_weights": (centred + 1 / COLS, ()),
        "mala_weights": (centred + z / (z.sum(-1, True) + 10), (10,)),
    }
    for name, (y, rest) in maps.items():
        dy = torch.randn_like(y)
        call(f"{name}_backward", x, dy, dx, *rest, **steps)
        yield name, [dx], (dy * y).sum(), [x]

    y, dy = elu(z) + 1, torch.randn(SHAPE)
    call("elu_plus_one_backward", y, dy, dx, **steps, x=x)
    yield "elu_plus_one", [dx], (dy * y).sum(), [x]

    top = torch.rand(HEADS, 1, 1, requires_grad=True)
    offset = torch.rand(HEADS, ROWS, 1, requires_grad=True)
    dtop, doffset = torch.empty(HEADS), torch.empty(HEADS * ROWS)
    f = ffi.new("softnorm_exp_map*")
    c.softnorm_exp_map_init(f, ffi.sizeof(f[0]))
    f.offset, f.eps, f.gain = each("row", offset), 1e-3, number(0.5)
    call("exp_features_backward", x, dy, dx, f, **steps, doffset=doffset)
    y = 0.5 * ((z - z.amax(-1, True) - offset).exp() + 1e-3)
    yield "exp_features", [dx, doffset], (dy * y).sum(), [x, offset]

    f.top = each("group", top)
    call("exp_features_backward", x, dy, dx, f, **steps, dtop=dtop, doffset=doffset)
    y = 0.5 * (((z - top).clamp(max=0) - offset).exp() + 1e-3)
    yield "exp_features with a top", [dx, dtop, doffset], (dy * y).sum(), [x, top, offset]


def of_finishing_steps() -> Iterator[Case]:
    shapes = (SHAPE, (HEADS, ROWS, 7), (HEADS, 1, 7), (HEADS, 1, COLS))
    x, features, key_sum, mean = inputs = [torch.randn(s, requires_grad=True) for s in shapes]
    dy, eps = torch.randn(SHAPE), 0.5
    dx, dfeatures, dkey_sum, dmean = (torch.empty(HEADS, ROWS, s[2]) for s in shapes)
    n, z = 0.4 * x, 0.4 * (features * key_sum).sum(-1, True)
    rules = {
        "PLUS_EPS": n / (z + eps),
        "AT_LEAST_EPS": n / z.clamp(min=eps),
        "PERFORMER": n / (z + 2 * eps * (z.abs() <= eps)),
        "MALA": n + n / (z + eps) - z * mean,
        "IN_LINE": n + (1 - z) * mean,
    }
    for name, y in rules.items():
        blends = {"mean_value": mean, "dmean_value": dmean} if name in ("MALA", "IN_LINE") else {}
        call(
            "finish_linear_attention_backward",
            *(x, features, key_sum, dy, dx, dfeatures, dkey_sum),
            *(getattr(c, f"SOFTNORM_LINEAR_RULE_{name}"), eps),
            options="linear_attention_gradient",
            scale=c.softnorm_number(0.4),
            **blends,
        )
        ours = [dx, dfeatures, dkey_sum.sum(1), dmean.sum(1)][: 4 if blends else 3]
        yield f"finishing by {name.lower()}", ours, (dy * y).sum(), inputs[: len(ours)]


if __name__ == "__main__":
    sys.exit(compare(of_feature_maps, of_finishing_steps))
