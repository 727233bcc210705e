"""Compares the serving kernels with transformers' own modules. scripts/check-peers runs it."""

import ctypes
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from transformers.models.deepseek_v3.modeling_deepseek_v3 import DeepseekV3TopkRouter
from transformers.models.deepseek_v4.modeling_deepseek_v4 import DeepseekV4TopKRouter
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssTopKRouter
from transformers.models.llama4.modeling_llama4 import Llama4Router
from transformers.models.mamba2.modeling_mamba2 import MambaRMSNormGated
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeTopKRouter
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

library = ctypes.CDLL(sys.argv[1])
ROWS, COLS = 64, 256
Comparison = tuple[str, torch.Tensor, torch.Tensor]  # a name, our result and theirs


def call(name: str, *arguments: torch.Tensor | int | float | None) -> None:
    def converted(argument: torch.Tensor | int | float | None) -> object:
        if isinstance(argument, torch.Tensor):
            return ctypes.c_void_p(argument.data_ptr())
        if isinstance(argument, int):
            return ctypes.c_long(argument)
        return None if argument is None else ctypes.c_double(argument)

    getattr(library, name)(*map(converted, arguments))


def penalties() -> Iterator[Comparison]:
    x, history = 3 * torch.randn(ROWS, COLS), torch.randint(COLS, (ROWS, 200))
    ours = x.clone()
    call("penalize", ours, ROWS, COLS, history, 200, 1.3)
    repetition: Any = transformers.RepetitionPenaltyLogitsProcessor(1.3)
    yield "repetition penalty", ours, repetition(history, x)

    tokens, values = torch.tensor([3, 200, 77]), torch.tensor([1.5, -4.0, -torch.inf])
    pairs: Any = [[[int(token)], float(value)] for token, value in zip(tokens, values, strict=True)]
    ours = x.clone()
    call("add_at", ours, ROWS, COLS, tokens, values, 3)
    bias: Any = transformers.SequenceBiasLogitsProcessor(pairs)
    yield "logit bias", ours, bias(history, x)


def filters() -> Iterator[Comparison]:
    """`generate` itself builds the chain, so the order is its own. Beams raise its min_keep."""
    off = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}
    off |= {"typical_p": 1.0, "epsilon_cutoff": 0.0, "eta_cutoff": 0.0}
    chains: list[tuple[dict[str, float], int]] = [
        ({"typical_p": 0.37}, 1),
        ({"epsilon_cutoff": 0.011}, 1),
        ({"eta_cutoff": 0.021}, 1),
        (dict(zip(off, (1.3, 200, 0.983, 0.0011, 0.91, 0.0031, 0.013), strict=True)), 1),
        (dict(zip(off, (0.7, 3, 0.51, 0.31, 0.21, 0.31, 0.41), strict=True)), 5),
        ({"top_p": 0.31, "typical_p": 0.11, "epsilon_cutoff": 0.21}, 5),
    ]
    build: Any = transformers.GenerationMixin._get_logits_processor
    host = SimpleNamespace(_merge_criteria_processor_list=lambda own, _: own)
    smooth = 2 * torch.randn(ROWS, COLS)
    for chain, min_keep in chains:
        kind: Any = transformers.GenerationConfig
        config = kind(do_sample=True, num_beams=min(min_keep, 2), **(off | chain))
        config._eos_token_tensor = torch.arange(min_keep - 1)
        settings = torch.tensor([*(off | chain).values(), min_keep], dtype=torch.float64)
        # top-k and top-p break ties in another way here.
        for x in [smooth] if "top_p" in chain else [smooth, smooth.round()]:
            ours = torch.empty_like(x)
            call("filter", x, ours, ROWS, COLS, settings)
            theirs = build(host, config, device="cpu")(None, x.double()).softmax(-1)
            yield f"{', '.join(chain)}, {min_keep=}", ours, theirs.float()


def dense(weights: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    """A weight for each expert, since their routers leave the order open."""
    return torch.zeros(ROWS, COLS).scatter(1, indices, weights)


def routed(x: torch.Tensor, bias: torch.Tensor | None, k: int, *options: float) -> torch.Tensor:
    weights, indices = torch.empty(ROWS, k), torch.empty(ROWS, k, dtype=torch.int64)
    settings = torch.tensor(options, dtype=torch.float64)
    call("route", x, bias, weights, indices, ROWS, COLS, k, settings)
    return dense(weights, indices)


def router(kind: Any, k: int, **settings: float | str) -> Any:
    """With a linear layer that changes nothing, so that its input is the logits."""
    sizes = dict.fromkeys(("hidden_size", "num_experts", "num_local_experts"), COLS)
    module = kind(SimpleNamespace(num_experts_per_tok=k, **sizes, **settings))
    module.weight.copy_(torch.eye(COLS))
    return module


def routers() -> Iterator[Comparison]:
    x, bias = 2 * torch.randn(ROWS, COLS), 0.2 * torch.randn(COLS)
    limits = {"n_group": 8, "topk_group": 4, "routed_scaling_factor": 2.5}
    deepseek = router(DeepseekV3TopkRouter, 8, norm_topk_prob=True, **limits)
    deepseek.e_score_correction_bias.copy_(bias)
    yield "DeepSeek-V3's router", routed(x, bias, 8, 1, 8, 4, 1, 2.5), dense(*deepseek(x)[1:])
    deepseek = router(DeepseekV4TopKRouter, 6, scoring_func="sqrtsoftplus", **limits)
    deepseek.e_score_correction_bias.copy_(bias)
    yield "DeepSeek-V4's router", routed(x, bias, 6, 2, 1, 1, 1, 2.5), dense(*deepseek(x)[1:])
    for normalize in (False, True):
        qwen = router(Qwen3MoeTopKRouter, 8, norm_topk_prob=normalize)
        ours = routed(x, None, 8, 0, 1, 1, normalize, 1)
        yield f"Qwen3's router, {normalize=}", ours, dense(*qwen(x)[1:])
    gpt_oss = router(GptOssTopKRouter, 4)
    yield "gpt-oss's router", routed(x, None, 4, 0, 1, 1, 1, 1), dense(*gpt_oss(x)[1:])
    yield "Llama 4's router", routed(x, None, 2, 1, 1, 1, 0, 1), router(Llama4Router, 2)(x)[0]


def gated_norms() -> Iterator[Comparison]:
    x, gate, weight = 3 * torch.randn(ROWS, COLS), 3 * torch.randn(ROWS, COLS), torch.randn(COLS)
    kinds: list[Any] = [MambaRMSNormGated, Qwen3NextRMSNormGated]
    for after, kind in enumerate(kinds):
        module, y = kind(COLS, eps=1e-6), torch.empty_like(x)
        module.weight.copy_(weight)
        call("gated_rms_norm", x, gate, weight, y, ROWS, COLS, after)
        yield kind.__name__, y, module(x, gate)


def main() -> int:
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    failures = 0
    for name, ours, theirs in (*penalties(), *filters(), *routers(), *gated_norms()):
        agree = torch.allclose(ours, theirs, rtol=2e-6, atol=0)
        failures += not agree
        difference = (ours - theirs).nan_to_num(0).abs().max()
        print(f"{'ok  ' if agree else 'FAIL'} {name}: largest difference {difference:.1e}")
    return failures


if __name__ == "__main__":
    sys.exit(main())
