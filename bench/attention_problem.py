"""One call of attention, and the arrays that every implementation does it on."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from problems import aligned, narrowed


@lru_cache(maxsize=8)
def normal(name: str, shape: tuple[int, ...], kind: str) -> np.ndarray:
    """Every type holds about the same values."""
    values = np.random.default_rng(list(name.encode())).standard_normal(shape, np.float32)
    return aligned(narrowed(values, kind))


@dataclass(frozen=True)
class Attention:
    heads: int
    key_heads: int
    queries: int
    keys: int
    d: int
    causal: bool = False
    cache: str = "f32"
    type: str = "f32"  # of the queries and the output
    weighting: str = "softmax"
    page_size: int = 0
    threads: int = 1
    forward: bool = True  # whether that pass is timed
    backward: bool = False
    saves: bool = True  # the logsumexp, if there is a backward pass

    @property
    def kernel(self) -> str:
        if not self.backward:
            return "attention"
        return "attention/both_passes" if self.forward else "attention_backward"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.heads, self.key_heads, self.queries, self.keys, self.d

    @property
    def name(self) -> str:
        parts = [self.kernel, "{}on{}x{}x{}x{}".format(*self.shape), "causal" * self.causal]
        parts += [self.type if self.type == self.cache else f"{self.cache}_cache", self.weighting]
        parts += ["paged" * bool(self.page_size), "threads" * (self.threads > 1)]
        parts += ["unsaved" * (not self.saves)]
        return "/".join(part for part in parts if part not in ("", "f32", "softmax"))

    @property
    def title(self) -> str:
        if self.queries == 1:
            work = f"decode at {self.keys:,}"
        elif self.queries == self.keys:
            work = f"prompt of {self.keys:,}"
        else:
            work = f"{self.queries:,} queries at {self.keys:,}"
        heads = str(self.heads) + f"/{self.key_heads}" * (self.heads != self.key_heads)
        parts = [f"`{self.kernel}` {work}", f"{heads} heads of {self.d}"]
        parts += ["no mask"] * (self.queries > 1 and not self.causal)
        parts += [f"`{self.cache}` cache"] * (self.cache != self.type)
        return ", ".join(parts)

    @property
    def size(self) -> int:
        """The number of scores, with those that a causal mask hides."""
        return self.heads * self.queries * self.keys

    @property
    def operations(self) -> int:
        """Of the forward pass: two for each multiply-add that counts."""
        hidden = self.queries * (self.queries - 1) // 2 if self.causal else 0
        return 4 * (self.size - self.heads * hidden) * self.d

    @property
    def tiny(self) -> "Attention":
        """Next to no work, in the same form."""
        keys = 2 if self.queries == self.keys else 3
        return replace(self, queries=min(self.queries, 2), keys=keys, d=8)

    @property
    def arrays(self) -> list[np.ndarray]:
        """q, k and v, each 1 x heads x tokens x d."""
        q = normal("q", (1, self.heads, self.queries, self.d), self.type)
        cache_shape = (1, self.key_heads, self.keys, self.d)
        return [q, *(normal(name, cache_shape, self.cache) for name in "kv")]

    @property
    def dout(self) -> np.ndarray:
        return normal("dout", (1, self.heads, self.queries, self.d), self.type)

    def visible(self) -> np.ndarray:
        """Queries x keys: what a causal mask keeps."""
        return np.tri(self.queries, self.keys, self.keys - self.queries, dtype=bool)
