"""check_training.py LIBRARY TRAIN TEXT: the gradients and the training example against PyTorch."""

import ctypes
import itertools
import math
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import entmax
import torch
from torch import Tensor
from torch.nn import functional

library = ctypes.CDLL(sys.argv[1])
library.run.restype = ctypes.c_double
torch.set_default_dtype(torch.float64)
torch.manual_seed(1)
ROWS, COLS = 16, 300
DY, SOFT = torch.randn(ROWS, COLS), torch.randn(ROWS, COLS).softmax(-1)
TARGETS = torch.randint(COLS, (ROWS,))
FUTURE = torch.ones(ROWS, COLS, dtype=torch.bool).triu(COLS - ROWS + 1)

Difference = tuple[str, float, float]  # a name, the largest difference and the most allowed
Forward = Callable[[Tensor, Tensor], Tensor]  # of x and the kernel's numbers


def by_row(norm: Callable[[Tensor], Tensor]) -> Forward:
    return lambda x, _: norm(x[None])[0]


def cases(weight: Tensor) -> list[tuple[str, tuple[float, ...], Forward]]:
    def capped(x: Tensor, _: Tensor) -> Tensor:
        return (4 * (x / 8).tanh()).masked_fill(FUTURE, -torch.inf).softmax(-1)

    def kl(student: Tensor, teacher: Tensor) -> Tensor:
        logs = student.log_softmax(-1), teacher.log_softmax(-1)
        return functional.kl_div(*logs, reduction="batchmean", log_target=True)

    def cross_entropy(targets: Tensor) -> Forward:
        return lambda x, _: functional.cross_entropy(x, targets, weight, label_smoothing=0.125)

    return [
        ("softmax", (0.5, 4), capped),
        ("log_softmax", (), lambda x, _: x.log_softmax(-1)),
        ("sigmoid", (), lambda x, _: x.sigmoid()),
        ("relu_attention", (), lambda x, _: x.relu() / COLS),
        ("sparsemax", (), lambda x, _: entmax.sparsemax(x)),
        ("entmax", (1.3,), lambda x, p: entmax.entmax_bisect(x, p[0].expand(ROWS, 1), n_iter=60)),
        ("gumbel_softmax", (0.7,), lambda x, _: functional.gumbel_softmax(x, 0.7)),
        ("ssmax", (0.4, 0.1), lambda x, p: (x * (p[0] * math.log(COLS) + p[1])).softmax(-1)),
        ("layer_norm", (), lambda x, _: functional.layer_norm(x, (COLS,))),
        ("rms_norm", (), lambda x, _: functional.rms_norm(x, (COLS,), eps=1e-5)),
        ("l2_normalize", (), lambda x, _: functional.normalize(x)),
        ("dyt", (0.5,), lambda x, p: (p[0] * x).tanh()),
        ("derf", (0.5, 0.1), lambda x, p: (p[0] * x + p[1]).erf()),
        ("group_norm", (), by_row(lambda x: functional.group_norm(x, 4))),
        ("batch_norm", (), by_row(lambda x: functional.batch_norm(x, None, None, training=True))),
        ("sparsemax_loss", (), lambda x, _: entmax.sparsemax_loss(x, TARGETS).mean()),
        ("entmax_loss", (1.5,), lambda x, _: entmax.entmax15_loss(x, TARGETS).mean()),
        ("distillation_loss", (0,), lambda x, _: kl(x, DY)),
        ("distillation_loss", (1,), lambda x, _: kl(DY, x)),
        ("cross_entropy", (0.125,), cross_entropy(TARGETS)),
        ("cross_entropy soft", (0.125,), cross_entropy(SOFT)),
    ]


def gradients() -> Iterator[Difference]:
    weights = 1 + torch.rand(COLS)
    for name, numbers, forward in cases(weights):
        by_channel = name in ("group_norm", "batch_norm")
        is_norm = "norm" in name or name in ("dyt", "derf")
        weight = (weights[:ROWS, None] if by_channel else weights).clone().requires_grad_()
        bias = torch.zeros_like(weight, requires_grad=True)
        x = (3 * torch.randn(ROWS, COLS)).requires_grad_()
        p = torch.tensor([*numbers, 0.0, 0.0], requires_grad=True)
        y = forward(x, p) * weight + bias if is_norm else forward(x, p)
        theirs = torch.autograd.grad(
            y, (x, weight, bias, p), DY if y.dim() else None, allow_unused=True
        )

        ours = torch.zeros(4, ROWS * COLS)
        arrays = x, y.contiguous() if y.dim() else SOFT, DY, weights, TARGETS, ours
        sizes = ctypes.c_long(ROWS), ctypes.c_long(COLS)
        pointers = [ctypes.c_void_p(array.data_ptr()) for array in (*arrays, p)]
        loss = library.run(name.encode(), *pointers[:-1], *sizes, pointers[-1])
        differences = [0.0 if y.dim() else abs(loss - y.item())]
        for got, wanted in zip(ours, theirs, strict=True):
            if wanted is not None:
                differences.append((got[: wanted.numel()] - wanted.flatten()).abs().max().item())
        yield f"{name}{numbers or ''}", torch.tensor(differences).max().item(), 1e-10


def losses_in_pytorch(text: bytes, kind: str, norm_kind: str, steps: int) -> Iterator[float]:
    """examples/train.cpp, with the same random numbers in the same order."""
    state = 1

    def next_below(limit: int) -> int:
        nonlocal state
        state = state * 48271 % 2147483647
        return state % limit

    parameters: list[Tensor] = []

    def parameter(rows: int, cols: int, centre: float, reach: float = 0) -> Tensor:
        values = [centre + reach * (next_below(2049) - 1024) / 1024 for _ in range(rows * cols)]
        parameters.append(torch.tensor(values).reshape(rows, cols).requires_grad_())
        return parameters[-1]

    s = parameter(1, 1, 0.5)
    norms = [(parameter(1, 32, 1), parameter(1, 1, 1)) for _ in range(3)]
    embeddings, positions = parameter(256, 32, 0, 0.5), parameter(32, 32, 0, 0.5)
    shapes = (32, 96), (32, 64), (64, 32), (32, 256)
    to_qkv, up, down, to_logits = (parameter(rows, cols, 0, 0.25) for rows, cols in shapes)

    def norm(x: Tensor, nth: int) -> Tensor:
        weight, alpha = norms[nth]
        h = (alpha * x).tanh() if norm_kind == "dyt" else functional.rms_norm(x, (32,), eps=1e-5)
        return h * weight

    def attend(scores: Tensor) -> Tensor:
        if kind == "ssmax":
            scores = scores * s * torch.arange(1.0, 33)[:, None].log()
        scores = scores.masked_fill(torch.ones(32, 32, dtype=torch.bool).triu(1), -1e9)
        return (
            torch.as_tensor(entmax.sparsemax(scores)) if kind == "sparsemax" else scores.softmax(-1)
        )

    optimizer = torch.optim.SGD(parameters, lr=0.125, momentum=0.9)
    for _ in range(steps):
        starts = [next_below(len(text) - 32) for _ in range(8)]
        batch = torch.tensor([list(text[start : start + 33]) for start in starts])
        stream = embeddings[batch[:, :-1]] + positions
        q, k, v = (norm(stream, 0) @ to_qkv).chunk(3, -1)
        stream = stream + attend(0.125 * q @ k.mT) @ v
        stream = stream + (norm(stream, 1) @ up).sigmoid() @ down
        loss = functional.cross_entropy((norm(stream, 2) @ to_logits).mT, batch[:, 1:])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        yield loss.item()


def training(program: str, text: str) -> Iterator[Difference]:
    for kind, norm in itertools.product(("softmax", "sparsemax", "ssmax"), ("rms_norm", "dyt")):
        lines = subprocess.check_output([program, text, kind, norm, "20"], text=True).splitlines()
        ours = [float(line.split()[-1]) for line in lines]
        theirs = losses_in_pytorch(Path(text).read_bytes(), kind, norm, 20)
        largest = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
        yield f"20 steps with {kind} and {norm}", largest, 1e-4


def main() -> int:
    failures = 0
    for name, difference, most in (*gradients(), *training(sys.argv[2], sys.argv[3])):
        agree = difference <= most
        failures += not agree
        print(f"{'ok  ' if agree else 'FAIL'} {name}: largest difference {difference:.1e}")
    return failures


if __name__ == "__main__":
    sys.exit(main())
