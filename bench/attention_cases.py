"""The problems on which attention is timed, and the goal of each."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Attention:
    heads: int
    key_heads: int
    queries: int
    keys: int
    d: int
    causal: bool = False
    cache: str = "f32"
    query: str = "f32"  # and the output's
    weighting: str = "softmax"
    page_size: int = 0
    threads: int = 1
    saves: bool = False  # the logsumexp, for the backward pass

    @property
    def name(self) -> str:
        heads = f"{self.heads} head{'s' * (self.heads > 1)}" + (
            f" on {self.key_heads}" * (self.heads != self.key_heads)
        )
        tokens = (
            f"{self.keys:,} tokens"
            if self.queries == self.keys
            else f"{self.queries:,} x {self.keys:,} keys"
        )
        extras = ["causal"] * self.causal + [self.cache] * (self.cache != "f32")
        extras += [f"{self.threads} threads"] * (self.threads > 1)
        return ", ".join([heads, tokens, f"d = {self.d}", *extras])

    @property
    def operations(self) -> int:
        """Two for each multiply-add that counts."""
        hidden = self.queries * (self.queries - 1) // 2 if self.causal else 0
        return 4 * self.heads * (self.queries * self.keys - hidden) * self.d

    @cached_property
    def arrays(self) -> list[torch.Tensor]:
        """q, k and v, each 1 x heads x tokens x d. Every type holds about the same values."""
        random = torch.Generator().manual_seed(1)
        shapes = [(self.heads, self.queries), *[(self.key_heads, self.keys)] * 2]
        return [
            torch.randn(1, *shape, self.d, generator=random).to(DTYPES[kind])
            for shape, kind in zip(shapes, (self.query, self.cache, self.cache), strict=True)
        ]

    @cached_property
    def dout(self) -> torch.Tensor:
        random = torch.Generator().manual_seed(2)
        return torch.randn(self.arrays[0].shape, generator=random).to(DTYPES[self.query])


def prefill(tokens: int, d: int, causal: bool = True) -> Attention:
    return Attention(12, 12, tokens, tokens, d, causal)


def decode(heads: int, key_heads: int, keys: int, d: int, cache: str = "f16") -> Attention:
    return Attention(heads, key_heads, 1, keys, d, cache=cache)


# The goal is the fastest peer's time over ours.
BESIDE_PEERS: list[tuple[Attention, float | None]] = [
    (prefill(1024, 64, causal=False), 1.1),
    (prefill(1024, 64), 1.5),
    (prefill(1024, 128), 1.5),
    (prefill(4096, 128), 1.2),
    (prefill(128, 64, causal=False), 1),
    (prefill(32, 64), None),
    (Attention(16, 16, 257, 257, 80), None),
    (Attention(32, 8, 512, 512, 128, causal=True), None),
    (Attention(14, 2, 100, 3000, 64, causal=True, cache="f16"), None),
    (decode(32, 8, 4096, 128), 2),
    (decode(32, 8, 16384, 128), 2),
    (decode(9, 3, 4096, 64), 2),
    (decode(9, 3, 16384, 64), 2),
    (decode(8, 1, 4096, 256), None),
    (decode(12, 12, 1024, 64, "f32"), None),
]

CAUSAL, LONG, SINGLE = prefill(1024, 64), decode(32, 8, 4096, 128, "f32"), decode(1, 1, 65536, 128)

# Each is what changes, the problem without that, the change, and the goal for its speed.
BESIDE_OURSELVES: list[tuple[str, Attention, Attention, float | None]] = [
    (label, base, replace(base, **change), goal)  # type: ignore[arg-type]
    for label, bases, change, goal in [
        ("Pages of 16", [CAUSAL, LONG], {"page_size": 16}, 0.9),
        ("All `f16`", [CAUSAL, LONG], {"cache": "f16", "query": "f16"}, 0.9),
        ("All `bf16`", [CAUSAL, LONG], {"cache": "bf16", "query": "bf16"}, 0.9),
        ("`relu_attention`", [CAUSAL], {"weighting": "relu_attention"}, 1),
        ("`sigmoid`", [CAUSAL], {"weighting": "sigmoid"}, 0.9),
        ("`sigmoid_attention`", [CAUSAL], {"weighting": "sigmoid_attention"}, 0.9),
        ("`ssmax`", [CAUSAL], {"weighting": "ssmax"}, 0.9),
        ("`entmax(1.5)`", [CAUSAL], {"weighting": "entmax"}, 0.8),
        ("`sparsemax`", [CAUSAL], {"weighting": "sparsemax"}, None),
        ("`stablemax`", [CAUSAL], {"weighting": "stablemax"}, None),
        (
            "Two threads",
            [CAUSAL, decode(32, 8, 4096, 128), decode(8, 1, 16384, 128), SINGLE],
            {"threads": 2},
            1.7,
        ),
    ]
    for base in bases
]

# Both passes, with a saved logsumexp. The goal is PyTorch's time over ours.
STEPS: list[tuple[Attention, float | None]] = [
    (replace(case, saves=True), goal)
    for case, goal in [
        (CAUSAL, 1.2),
        (replace(CAUSAL, threads=2), 1.2),
        (prefill(1024, 64, causal=False), None),
        (Attention(2, 2, 4096, 4096, 128, causal=True), None),
        (prefill(128, 64, causal=False), None),
        (prefill(32, 64), None),
        (Attention(32, 8, 512, 512, 128, causal=True), None),
        (Attention(8, 1, 1024, 1024, 64, causal=True, threads=2), None),
        (replace(CAUSAL, cache="bf16", query="bf16"), None),
        (Attention(12, 12, 8, 1024, 64), None),
    ]
]

# The backward pass is timed against the forward pass of each.
WEIGHTINGS = [
    "softmax",
    "ssmax",
    "sigmoid",
    "relu_attention",
    "stablemax",
    "softplus_attention",
    "sparsemax",
    "entmax",
]
