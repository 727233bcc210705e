"""Compares softnorm with others' implementations, in float64. Run it through scripts/check-peers."""

import ctypes
import sys
from typing import Any

import entmax
import torch
import transformers
from torch.nn import functional

library = ctypes.CDLL(sys.argv[1])
library.run.restype = ctypes.c_bool
X = 3 * torch.randn(8, 2000, generator=torch.Generator().manual_seed(1))
WIDE = X.double()


def ours(kernel: str, *parameters: float) -> torch.Tensor:
    y = torch.zeros_like(X)
    pointers = [ctypes.c_void_p(array.data_ptr()) for array in (X, y)]
    sizes = map(ctypes.c_long, X.shape)
    assert library.run(kernel.encode(), *pointers, *sizes, (ctypes.c_double * 4)(*parameters))
    return y.double()


def filtered(
    order: str, temperature: float, top_k: int, top_p: float, min_p: float
) -> torch.Tensor:
    """`order` has the numbers of the steps, in the order of an engine."""
    steps: list[Any] = [
        transformers.TemperatureLogitsWarper(temperature),
        transformers.TopKLogitsWarper(top_k or X.shape[1]),
        transformers.TopPLogitsWarper(top_p),
        transformers.MinPLogitsWarper(min_p),
    ]
    scores = WIDE
    for number in order:
        scores = steps[int(number)](None, scores)
    return scores.softmax(-1)


def main() -> int:
    future = torch.ones_like(X, dtype=torch.bool).triu(X.shape[1] - X.shape[0] + 1)
    cases: list[tuple[str, tuple[float, ...], torch.Tensor]] = [
        ("softmax", (0.5, 4), (4 * (WIDE / 8).tanh()).masked_fill(future, -torch.inf).softmax(-1)),
        ("log_softmax", (), WIDE.log_softmax(-1)),
        ("sigmoid", (), WIDE.sigmoid()),
        ("softmax_top_k", (), WIDE.softmax(-1).topk(X.shape[1]).values),
        ("gumbel_softmax", (0.7,), ((WIDE + ours("gumbel_noise")) / 0.7).softmax(-1)),
        ("sparsemax", (), entmax.sparsemax(WIDE)),
        ("entmax", (1.5,), entmax.entmax15(WIDE)),
        *(
            ("entmax", (alpha,), entmax.entmax_bisect(WIDE, alpha))
            for alpha in (1.05, 1.3, 1.8, 2.5)
        ),
        ("l2_normalize", (), functional.normalize(WIDE)),
        ("selu", (), functional.selu(WIDE)),
        (
            "entropy",
            (),
            functional.pad(torch.special.entr(WIDE.softmax(-1)).sum(-1, True), (0, 1999)),
        ),
        ("group_norm_silu", (4,), functional.silu(functional.group_norm(WIDE[None], 4)[0])),
        ("group_norm", (4,), functional.group_norm(WIDE[None], 4)[0]),
    ]
    settings = [
        (0.7, 0, 1.0, 0.0),
        (1.0, 50, 1.0, 0.0),
        (1.0, 0, 0.9, 0.0),
        (1.0, 0, 1.0, 0.05),
        (1.3, 400, 0.95, 0.01),
    ]
    for suffix, order in {"": "0123", " last": "1230", " min_p_first": "0312"}.items():
        cases += [(f"sampling_probs{suffix}", each, filtered(order, *each)) for each in settings]

    failures = 0
    for kernel, parameters, theirs in cases:
        got = ours(kernel, *parameters)
        # A result below the smallest normal float may be 0 or not.
        same_zeros = bool(
            ((got == 0) == (theirs == 0))[(theirs == 0) | (theirs.abs() >= 2**-126)].all()
        )
        agree = same_zeros and torch.allclose(got, theirs, rtol=2e-6, atol=1e-6)
        failures += not agree
        difference = (got - theirs).abs().max()
        print(
            f"{'ok  ' if agree else 'FAIL'} {kernel}{parameters or ''}: largest difference {difference:.1e}"
        )
    return failures


if __name__ == "__main__":
    sys.exit(main())
