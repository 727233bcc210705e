"""Captures the real tensors in examples/data, with PyTorch's own result for each.

Run it through scripts/generate/tensors. Files are little-endian arrays without a header.
"""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

DATA = Path(__file__).resolve().parents[2] / "examples" / "data"
TEXT = (
    "The lighthouse keeper climbed the stairs each evening, trimmed the wick, and wrote the "
    "weather in a book that nobody read. When the ships stopped coming he kept the light burning"
)
TOKENS = 32


def save(name: str, tensor: torch.Tensor) -> None:
    raw = tensor.detach().contiguous().view(torch.uint8)
    (DATA / name).write_bytes(raw.numpy().tobytes())


def run(model_name: str, dtype: torch.dtype, watched: list[str]) -> tuple[Any, Any, dict[str, Any]]:
    """Returns the model, its output, and the (input, output) of each watched module."""
    model: Any = AutoModelForCausalLM.from_pretrained(model_name, dtype=dtype)
    tokenizer: Any = AutoTokenizer.from_pretrained(model_name)
    tokens = tokenizer(TEXT, return_tensors="pt").input_ids[:, :TOKENS]
    seen: dict[str, Any] = {}
    for name in watched:
        model.get_submodule(name).register_forward_hook(
            lambda _, inputs, output, name=name: seen.update({name: (inputs[0][0], output[0])})
        )
    return model, model(tokens), seen


def capture_gpt2() -> None:
    attention, norm = "transformer.h.5.attn.c_attn", "transformer.h.5.ln_2"
    model, output, seen = run("openai-community/gpt2", torch.float32, [attention, norm])

    query, key, _ = (
        part.view(TOKENS, 12, 64).transpose(0, 1) for part in seen[attention][1].split(768, 1)
    )
    scores = query @ key.transpose(1, 2)
    future = torch.ones(TOKENS, TOKENS, dtype=torch.bool).triu(1)
    save("gpt2_scores.f32", scores)
    save("gpt2_scores.softmax.f32", (scores / 8).masked_fill(future, -torch.inf).softmax(-1))

    logits = output.logits[0, -1]
    save("gpt2_logits.f32", logits)
    save("gpt2_logits.softmax.f32", logits.softmax(-1))
    save("gpt2_logits.log_softmax.f32", logits.log_softmax(-1))

    hidden = seen[norm][0]
    layer = model.get_submodule(norm)
    save("gpt2_hidden.f32", hidden)
    save("gpt2_weight.f32", layer.weight)
    save("gpt2_bias.f32", layer.bias)
    save("gpt2_hidden.layer_norm.f32", seen[norm][1])
    save("gpt2_hidden.rms_norm.f32", torch.rms_norm(hidden, (768,), layer.weight, 1e-5))
    save("gpt2_hidden.dyt.f32", torch.tanh(0.5 * hidden) * layer.weight + layer.bias)
    save("gpt2_scores.sigmoid.f32", (scores / 8).masked_fill(future, -torch.inf).sigmoid())


def capture_smollm2() -> None:
    norm = "model.layers.15.post_attention_layernorm"
    model, _, seen = run("HuggingFaceTB/SmolLM2-135M-Instruct", torch.bfloat16, [norm])
    save("smollm2_hidden.bf16", seen[norm][0])
    save("smollm2_weight.bf16", model.get_submodule(norm).weight)
    save("smollm2_hidden.rms_norm.bf16", seen[norm][1])


if __name__ == "__main__":
    with torch.no_grad():
        capture_gpt2()
        capture_smollm2()
