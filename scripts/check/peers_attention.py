"""Compares attention with PyTorch's in float64, through the C interface. Run it through scripts/check-peers."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import cffi
import entmax
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.attention.flex_attention import flex_attention
from torch.nn.functional import scaled_dot_product_attention

ffi = cffi.FFI()
header = subprocess.run(
    ["cc", "-E", "-Iinclude", "include/softnorm/softnorm.h"],
    text=True,
    capture_output=True,
    check=True,
)
ffi.cdef("\n".join(line for line in header.stdout.splitlines() if not line.startswith("#")))
c = ffi.dlopen(sys.argv[1])
TYPES = {
    torch.float32: c.SOFTNORM_F32,
    torch.float64: c.SOFTNORM_F64,
    torch.float16: c.SOFTNORM_F16,
    torch.bfloat16: c.SOFTNORM_BF16,
    torch.int64: c.SOFTNORM_I64,
    torch.bool: c.SOFTNORM_BOOL,
}
HEADS, KEY_HEADS, KEYS = 6, 2, 1300
Case = tuple[str, torch.Tensor, torch.Tensor]


def array(t: torch.Tensor) -> Any:
    t = t.reshape(*[1] * (3 - t.dim()), *t.shape) if t.dim() < 3 else t
    made = c.softnorm_view(ffi.cast("void*", t.data_ptr()), TYPES[t.dtype], *t.shape)
    made.group_stride, made.row_stride, made.col_stride = t.stride()
    return made


def per_head(t: torch.Tensor) -> Any:
    return c.softnorm_per_group(ffi.cast("void*", t.data_ptr()), TYPES[t.dtype], len(t))


def options_of(**options: Any) -> Any:
    o = ffi.new("softnorm_attention_options*")
    c.softnorm_attention_init(o, ffi.sizeof(o[0]))
    for name, value in options.items():
        setattr(o, name, array(value) if isinstance(value, torch.Tensor) else value)
    return o


def expect_ok(status: int) -> None:
    if status != c.SOFTNORM_OK:
        raise SystemExit(ffi.string(c.softnorm_last_error()).decode())


def ours(arrays: list[torch.Tensor], weighting: Any = None, **options: Any) -> torch.Tensor:
    q, _, v = arrays
    out = torch.empty(*q.shape[:2], v.shape[2], dtype=torch.promote_types(q.dtype, torch.float32))
    weighting = weighting or c.softnorm_weighting_softmax()
    o = options_of(**options)
    expect_ok(c.softnorm_attention_weighted(*map(array, (*arrays, out)), weighting, o))
    return out


def cases(queries: int, dtype: torch.dtype) -> Iterator[Case]:
    shapes = [(queries, HEADS, 72), (KEYS, KEY_HEADS, 72), (KEYS, KEY_HEADS, 40)]
    arrays = [torch.randn(shape).to(dtype).transpose(0, 1) for shape in shapes]
    q, k, v = (a.double()[None] for a in arrays)

    def theirs(**options: Any) -> torch.Tensor:
        return scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)[0]

    causal = c.softnorm_causal()
    keep = torch.rand(queries, KEYS) < 0.5
    keep[0] = False
    bias = torch.randn(HEADS, queries, KEYS).to(dtype)
    yield "plain", ours(arrays), theirs()
    yield "scale", ours(arrays, scale=c.softnorm_number(0.3)), theirs(scale=0.3)
    yield (
        "is_causal",
        ours(arrays, range=c.softnorm_causal_at(c.softnorm_number(0))),
        theirs(is_causal=True),
    )
    yield "causal", ours(arrays, range=causal), theirs(attn_mask=causal_lower_right(queries, KEYS))
    yield "flags", ours(arrays, keep=keep), theirs(attn_mask=keep)
    yield "bias", ours(arrays, bias=bias), theirs(attn_mask=bias.double())

    slopes, sinks = 0.5 ** torch.arange(1.0, HEADS + 1).double(), torch.randn(HEADS).double()

    def modified(z: Any, _: Any, head: Any, i: Any, j: Any) -> Any:
        distance = i + KEYS - queries - j
        z = 2 * (z / 2).tanh() - slopes[head] * distance
        return torch.where((distance >= 0) & (distance < 300), z, -torch.inf)

    want, want_logsumexp = flex_attention(q, k, v, modified, enable_gqa=True, return_lse=True)
    logsumexp = torch.empty(HEADS, queries, 1, dtype=torch.promote_types(dtype, torch.float32))
    window = c.softnorm_window(c.softnorm_number(300))
    got = ours(
        arrays,
        softcap=2,
        range=window,
        alibi=per_head(slopes),
        sink=per_head(sinks),
        logsumexp=logsumexp,
    )
    with_sink = want_logsumexp[0].logaddexp(sinks[:, None])
    yield (
        "cap, window, ALiBi, sink",
        got,
        want[0] * (want_logsumexp[0] - with_sink).exp()[..., None],
    )
    yield "logsumexp", logsumexp[..., 0], with_sink

    order = torch.randperm(KEYS // 20)
    pools = [a.unflatten(1, (-1, 20))[:, order.argsort()].flatten(1, 2) for a in arrays[1:]]
    starts, counts = torch.tensor([0, queries]), torch.tensor([KEYS])
    batch = c.softnorm_paged(array(starts), array(counts), array(order), 20)
    yield "pages", ours([arrays[0], *pools], batch=batch), theirs()

    wide_k, wide_v = (a[0].repeat_interleave(HEADS // KEY_HEADS, 0) for a in (k, v))
    live = torch.ones(queries, KEYS, dtype=torch.bool).tril(KEYS - queries)
    z = (q[0] @ wide_k.mT / 72**0.5).masked_fill(~live, -torch.inf)
    n = live.sum(-1, keepdim=True).double()
    weightings: dict[str, tuple[tuple[float, ...], Callable[[], torch.Tensor]]] = {
        "ssmax": ((0.43,), lambda: (0.43 * n.log() * z).softmax(-1)),
        "sigmoid_attention": ((), lambda: (z - n.log()).sigmoid()),
        "relu_attention": ((), lambda: z.relu() / n),
        "sparsemax": ((), lambda: entmax.sparsemax(z)),
        "entmax": ((1.5,), lambda: entmax.entmax15(z)),
    }
    for name, (parameters, weights) in weightings.items():
        weighting = getattr(c, f"softnorm_weighting_{name}")(*map(c.softnorm_number, parameters))
        yield name, ours(arrays, weighting, range=causal), weights() @ wide_v


def main() -> int:
    torch.manual_seed(1)
    failures = 0
    for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16):
        allowed = 100 * torch.finfo(torch.promote_types(dtype, torch.float32)).eps
        for queries in (1, 90):
            for name, got, want in cases(queries, dtype):
                error = float((got.double() - want).abs().max())
                failures += not error <= allowed
                verdict = "" if error <= allowed else "  FAILED"
                print(f"attention, {name}, {queries} queries, {dtype}: {error:.1e}{verdict}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
