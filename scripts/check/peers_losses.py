"""Compares weighted losses and the training recipes with PyTorch's autograd in float64. Run it through scripts/check-peers.

tests/tools/losses_for_python.cpp and tests/training/recipe_cases.hpp have the same settings.
"""

import ctypes
import math
import sys
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

library = ctypes.CDLL(sys.argv[1])
library.run.restype = ctypes.c_double
torch.set_default_dtype(torch.float64)
torch.manual_seed(1)
N = 16
ROWS, TARGETS = torch.arange(N), torch.randint(4, (N,))
IS_TARGET = TARGETS[:, None] == ROWS
Objective = Callable[[Tensor, Tensor], Tensor]  # of x and another matrix


def mean_surprise(logits: Tensor) -> Tensor:
    return functional.cross_entropy(logits, TARGETS)


def weighted(losses: Objective) -> Objective:
    return lambda x, other: (losses(12 * x, other.detach()) * other[0].detach()).mean()


def cross_entropy(z: Tensor, _: Tensor) -> Tensor:
    return functional.cross_entropy(z, TARGETS, reduction="none") + z.logsumexp(-1) ** 2 / 8


def forward_kl(z: Tensor, teacher: Tensor) -> Tensor:
    logs = z.log_softmax(-1), (12 * teacher).log_softmax(-1)
    return functional.kl_div(*logs, reduction="none", log_target=True).sum(-1)


def stablemax(z: Tensor, _: Tensor) -> Tensor:
    s = torch.where(z < 0, 1 / (1 - z), z + 1)
    return -(s[IS_TARGET] / s.sum(-1)).log()


def gumbel(z: Tensor, _: Tensor) -> Tensor:
    u = (-z.clamp(-4, 10)).exp()
    return torch.where(IS_TARGET, u, -(-(-u).expm1()).log()).sum(-1)


def soft_top_k(z: Tensor, other: Tensor) -> Tensor:
    t = torch.zeros(N, 1)
    for bit in range(60):
        t += ((z - t).sigmoid().sum(-1, True) - 5).sign().detach() * 2.0 ** (4 - bit)
    # A Newton step from the root leaves it there, and gives it its derivative.
    y = (z - t).sigmoid()
    t = t + (y.sum(-1, True) - 5) / (y * (1 - y)).sum(-1, True).detach()
    return -(functional.logsigmoid(z - t) * (other > 0)).sum(-1) / (other > 0).sum(-1)


def madacos(x: Tensor, _: Tensor) -> Tensor:
    median, row = x.detach()[IS_TARGET].median(0)
    s = max(32, math.log(9999999 * 49) / (1 - median.item()))
    b = (s * x.detach()[row][~IS_TARGET[row]]).exp().sum()
    return mean_surprise(s * (x - IS_TARGET * (median - (b / 49).log() / s).relu()))


def sdm(x: Tensor, _: Tensor) -> Tensor:
    base = 3.0 + 2 * ROWS
    terms = base[:, None] ** (x * ROWS[:, None] / 16)
    return -((terms[IS_TARGET] / terms.sum(-1)).log() / base.log()).mean()


def sampled_softmax(x: Tensor, correction: Tensor) -> Tensor:
    return -(x + correction.detach())[:, :-2].log_softmax(-1)[:, 0].mean()


def nce(x: Tensor, correction: Tensor) -> Tensor:
    logits, labels = (x + correction.detach())[:, :-2], (ROWS[:-2] == 0).double().expand(N, -1)
    return functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum") / N


def augment_and_reduce(x: Tensor, _: Tensor) -> Tensor:
    e = 99 * (x[:, 1:] - x[:, :1]).exp().mean(-1)
    eta = 0.75 + 0.25 * e.detach()
    return (eta.log1p() + (1 + e) / (1 + eta) - 1).mean()


def mcmi(x: Tensor, log_means: Tensor) -> Tensor:
    logs = log_means.detach().log_softmax(-1), x.log_softmax(-1)
    return mean_surprise(x) - functional.kl_div(*logs, reduction="batchmean", log_target=True) / 4


def uskd(x: Tensor, weak: Tensor) -> Tensor:
    log_p = x.log_softmax(-1)
    squared = (2 * log_p[IS_TARGET]).exp().detach()
    scores = [v / (1 - v[IS_TARGET][:, None] + 1e-6) for v in (weak.softmax(-1), log_p)]
    ranks = 1 + (scores[0] + scores[1]).argsort(descending=True).argsort()
    zipf = functional.normalize(1 / ranks[~IS_TARGET].reshape(N, -1), 1)
    return (
        -((squared + 1 - squared.mean()) * log_p[IS_TARGET]).mean()
        + 0.1 * functional.cross_entropy(x[~IS_TARGET].reshape(N, -1), zipf)
        + 0.005 * functional.cross_entropy(weak, TARGETS, label_smoothing=0.1)
    )


def t_similarity(x: Tensor, _: Tensor) -> Tensor:
    return (x.softmax(-1) @ x.softmax(-1).T)[ROWS[:, None] != ROWS].mean()


def soft_token_log_density(x: Tensor, other: Tensor) -> Tensor:
    logs = (x[0, :12].softmax(-1) + 1e-6).log()
    e = (3 * other[0, :12].detach() - 2 - logs).clamp(-1.5, 3)
    return (-e - (-e).exp())[logs > -3].mean()


def adab2n(x: Tensor, other: Tensor) -> Tensor:
    x, counts = x.reshape(N, 2, -1), TARGETS.bincount(minlength=5)
    shares = functional.normalize(other[0, :5].exp() + counts, 1, 0)
    weights = shares[TARGETS] / counts[TARGETS]
    mean = (weights @ x.mean(-1))[:, None]
    variance = (weights @ (x - mean).square().mean(-1))[:, None]
    y = (x - mean) / (variance + 1e-5).sqrt()
    return y.flatten() @ torch.arange(N * N).cos() + mean.sum() / 2 + variance.sum() / 4


CASES: dict[str, Objective] = {
    "cross_entropy": weighted(cross_entropy),
    "distillation_loss": weighted(forward_kl),
    "stablemax_loss": weighted(stablemax),
    "gumbel_loss": weighted(gumbel),
    "soft_top_k_loss": weighted(soft_top_k),
    "madacos": madacos,
    "equiangular": lambda x, _: mean_surprise(x / 0.07),
    "nbc_softmax": lambda x, _: (0.2 * x * (1 - torch.eye(N))).logsumexp(-1).mean() / 50,
    "masked_softmax": lambda x, _: mean_surprise(x.masked_fill(ROWS >= N - 2, -0.5)),
    "masked_softmax at -inf": lambda x, _: mean_surprise(x[:, :-2]),
    "sparse_softmax_loss": lambda x, _: (x.topk(3).values.logsumexp(-1) - x[IS_TARGET]).mean(),
    "sdm_loss": sdm,
    "sampled_softmax": sampled_softmax,
    "nce": nce,
    "augment_and_reduce": augment_and_reduce,
    "mcmi": mcmi,
    "uskd": uskd,
    "t_similarity": t_similarity,
    "soft_token_log_density": soft_token_log_density,
    "adab2n": adab2n,
}


def difference(name: str, objective: Objective) -> float:
    """Returns the largest one in the value and the gradients by both matrices."""
    inputs = 2 * torch.rand(2, N, N) - 1
    ours, targets = torch.cat([inputs, torch.zeros_like(inputs)]), TARGETS.int()
    pointers = [ctypes.c_void_p(array.data_ptr()) for array in (ours, targets)]
    value = library.run(name.encode(), *pointers, ctypes.c_long(N))
    theirs = objective(*inputs.requires_grad_())
    (gradients,) = torch.autograd.grad(theirs, inputs)
    return float(torch.maximum((ours[2:] - gradients).abs().max(), (theirs.detach() - value).abs()))


def main() -> int:
    failures = 0
    for name, objective in CASES.items():
        largest = difference(name, objective)
        agree = largest <= 1e-10
        failures += not agree
        print(f"{'ok  ' if agree else 'FAIL'} {name}: largest difference {largest:.1e}")
    return failures


if __name__ == "__main__":
    sys.exit(main())
