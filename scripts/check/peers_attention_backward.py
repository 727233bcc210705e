"""Compares attention's gradients with PyTorch's autograd in float64. Run it through scripts/check-peers."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import entmax
import torch
from peers_attention import array, c, expect_ok, options_of, per_head
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention, softplus

HEADS, KEY_HEADS, QUERIES, KEYS, D, DV = 6, 2, 70, 300, 24, 20
# A name, our gradients, the forward pass in PyTorch, and what it is differentiated by.
Case = tuple[str, list[Tensor], Tensor, list[Tensor]]


def leaf(t: Tensor) -> Tensor:
    return t.detach().double().requires_grad_()


def cases(dout: Tensor) -> Iterator[Case]:
    compute = torch.promote_types(dout.dtype, torch.float32)
    shapes = [(QUERIES, HEADS, D), (KEYS, KEY_HEADS, D), (KEYS, KEY_HEADS, DV)]
    arrays = [torch.randn(shape).to(dout.dtype).transpose(0, 1) for shape in shapes]
    q, k, v = qkv = [leaf(a) for a in arrays]

    def ours(
        weighting: Any = None, wants: dict[str, Tensor] | None = None, **given: Any
    ) -> list[Tensor]:
        """dq, dk, dv, and a gradient like each of `wants`."""
        more = {name: torch.empty(t.shape, dtype=compute) for name, t in (wants or {}).items()}
        out = torch.empty(dout.shape, dtype=compute)
        gradients = [torch.empty(a.shape, dtype=compute) for a in arrays]
        weighting, o = weighting or c.softnorm_weighting_softmax(), options_of(**given, **more)
        expect_ok(c.softnorm_attention_weighted(*map(array, (*arrays, out)), weighting, o))
        every = map(array, (*arrays, out, dout, *gradients))
        expect_ok(c.softnorm_attention_backward_weighted(*every, weighting, o))
        return [*gradients, *more.values()]

    def fused(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
        return scaled_dot_product_attention(q[None], k[None], v[None], mask, enable_gqa=True)[0]

    distance = torch.arange(KEYS - QUERIES, KEYS)[:, None] - torch.arange(KEYS)
    live, causal = distance >= 0, c.softnorm_causal()
    saved = torch.empty(HEADS, QUERIES, 1, dtype=compute)
    keep = torch.rand(QUERIES, KEYS) < 0.5
    keep[0] = False
    bias = torch.randn(QUERIES, KEYS).to(compute)
    learned_bias = leaf(bias)
    yield "plain", ours(), fused(*qkv), qkv
    yield "causal, saved", ours(range=causal, logsumexp=saved), fused(q, k, v, live), qkv
    yield "flags", ours(keep=keep), fused(q, k, v, keep), qkv
    got = ours(wants={"dbias": bias}, bias=bias)
    yield "bias", got, fused(q, k, v, learned_bias), [*qkv, learned_bias]

    starts = torch.tensor([0, 50, QUERIES]), torch.tensor([0, 90, KEYS])
    parts = [fused(q[:, :50], k[:, :90], v[:, :90]), fused(q[:, 50:], k[:, 90:], v[:, 90:])]
    yield "packed", ours(batch=c.softnorm_packed(*map(array, starts))), torch.cat(parts, 1), qkv

    wide_k, wide_v = (a.repeat_interleave(HEADS // KEY_HEADS, 0) for a in (k, v))
    products = q @ wide_k.mT
    scale, sink, first, second = (leaf(torch.rand(HEADS) / 2 + low) for low in (0.1, -1, 1.2, 0))
    slopes = 0.5 ** torch.arange(1.0, HEADS + 1).double()

    def by_head(t: Tensor) -> Tensor:
        return t[:, None, None]

    z = 2 * (by_head(scale) * products / 2).tanh() - by_head(slopes) * distance
    z = z.masked_fill(~live | (distance >= 100), -torch.inf)
    z = torch.cat([z, by_head(sink).expand(-1, QUERIES, 1)], -1)
    got = ours(
        wants={"dscale": scale, "dsink": sink},
        scale=per_head(scale),
        softcap=2,
        range=c.softnorm_window(c.softnorm_number(100)),
        alibi=per_head(slopes),
        sink=per_head(sink),
    )
    yield "cap, window, ALiBi, sink", got, z.softmax(-1)[..., :-1] @ wide_v, [*qkv, scale, sink]

    z = products / D**0.5
    n = live.sum(-1, keepdim=True).double()
    a, b = by_head(first), by_head(second)

    def masked(scores: Tensor) -> Tensor:
        return scores.masked_fill(~live, -1e4)

    def normalized(terms: Tensor) -> Tensor:
        return terms / (terms * live).sum(-1, keepdim=True)

    def standardized() -> Tensor:
        centred = (z - (z * live).sum(-1, keepdim=True) / n) * live
        return centred / ((centred.square().sum(-1, keepdim=True) / n).sqrt() + 0.001)

    sharpness = torch.tensor(D).double().log() * n.log()
    weightings: dict[str, tuple[list[Any], Callable[[], Tensor]]] = {
        "ssmax_biased": ([first, second], lambda: masked((a * n.log() + b) * z).softmax(-1)),
        "sigmoid": ([], z.sigmoid),
        "sigmoid_attention": ([], lambda: (z - n.log()).sigmoid()),
        "relu_attention": ([], lambda: z.relu() / n),
        "stablemax": ([], lambda: normalized((1 + z.abs()) ** z.sign().detach())),
        "softplus_attention": ([D], lambda: normalized(softplus(sharpness * z, threshold=50))),
        "sa_softmax": ([], lambda: z * masked(z).softmax(-1)),
        "normalized_attention": ([first, second], lambda: a * standardized() + b),
        "sparsemax": ([], lambda: entmax.sparsemax(masked(z))),
        "entmax": ([first], lambda: entmax.entmax_bisect(masked(z), a, n_iter=60)),
    }
    for name, (parameters, weights) in weightings.items():
        learned = [p for p in parameters if isinstance(p, Tensor)]
        weighting = getattr(c, f"softnorm_weighting_{name}")(
            *(per_head(p) if isinstance(p, Tensor) else p for p in parameters)
        )
        wants = dict(zip(("dparameter", "dsecond_parameter"), learned, strict=False))
        got = ours(weighting, wants, range=causal)
        yield name, got, (weights() * live) @ wide_v, [*qkv, *learned]


def main() -> int:
    torch.manual_seed(1)
    failures = 0
    for dtype in (torch.float64, torch.float32, torch.bfloat16):
        allowed = 200 * torch.finfo(torch.promote_types(dtype, torch.float32)).eps
        dout = torch.randn(HEADS, QUERIES, DV).to(dtype)
        for name, got, out, leaves in cases(dout):
            want = torch.autograd.grad(out, leaves, dout.double(), retain_graph=True)
            errors = [(a - b).abs().max() / b.abs().max() for a, b in zip(got, want, strict=True)]
            error = float(torch.stack(errors).max())
            failures += not error <= allowed
            verdict = "" if error <= allowed else "  FAILED"
            print(f"attention_backward, {name}, {dtype}: {error:.1e}{verdict}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
