"""Checks the GPT-2 example on tiny models, set and saved in other ways. See scripts/check/gpt2."""

import json
import math
import random
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers

Vector = list[float]
Config = dict[str, Any]
Tensors = dict[str, list[Vector]]  # a vector is a matrix of one row
Files = dict[str, bytes]

WORDS = ["<|endoftext|>", "a", "b", "c", "d"]
TEXT = "a c b d d a b"
DIM = 24  # which the default of 12 heads divides
USUAL: Config = {
    "model_type": "gpt2",
    "layer_norm_epsilon": 1e-5,
    "n_embd": DIM,
    "n_head": 2,
    "n_layer": 2,
    "n_positions": 16,
    "vocab_size": len(WORDS),
}
ENCODINGS: dict[str, Callable[[float], bytes]] = {
    "F64": lambda value: struct.pack("<d", value),
    "F32": lambda value: struct.pack("<f", value),
    "F16": lambda value: struct.pack("<e", value),
    "BF16": lambda value: struct.pack("<f", value)[2:],
    "I8": lambda value: struct.pack("<b", round(value)),
}


def random_tensors(config: Config) -> Tensors:
    inner = config.get("n_inner") or 4 * DIM
    shapes = {"wte.weight": (len(WORDS), DIM), "wpe.weight": (config["n_positions"], DIM)}
    if config.get("tie_word_embeddings") is False:
        shapes["lm_head.weight"] = (len(WORDS), DIM)
    layers = {"ln_f": (1, DIM)}
    for n in range(config["n_layer"]):
        layers |= {
            f"h.{n}.ln_1": (1, DIM),
            f"h.{n}.attn.c_attn": (DIM, 3 * DIM),
            f"h.{n}.attn.c_proj": (DIM, DIM),
            f"h.{n}.ln_2": (1, DIM),
            f"h.{n}.mlp.c_fc": (DIM, inner),
            f"h.{n}.mlp.c_proj": (inner, DIM),
        }
    for name, (rows, cols) in layers.items():
        shapes |= {f"{name}.weight": (rows, cols), f"{name}.bias": (1, cols)}
    draw = random.Random(1)
    # Multiples of 1/32 are exact in both half types.
    return {
        name: [[round(32 * draw.gauss(0, 0.5)) / 32 for _ in range(cols)] for _ in range(rows)]
        for name, (rows, cols) in shapes.items()
    }


def dot(a: Vector, b: Vector) -> float:
    return sum(p * q for p, q in zip(a, b, strict=True))


def add(a: Vector, b: Vector) -> Vector:
    return [p + q for p, q in zip(a, b, strict=True)]


def mix(weights: Vector, rows: list[Vector]) -> Vector:
    return [dot(weights, list(column)) for column in zip(*rows, strict=True)]


def softmax(z: Vector) -> Vector:
    powers = [math.exp(v - max(z)) for v in z]
    return [p / sum(powers) for p in powers]


def gelu(x: float) -> float:
    return x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def perplexity(config: Config, w: Tensors) -> float:
    """Of TEXT, by a plain decoder that takes a token at a time."""

    def linear(name: str, x: Vector) -> Vector:
        return add(mix(x, w[f"{name}.weight"]), w[f"{name}.bias"][0])

    def norm(name: str, x: Vector) -> Vector:
        x = [v - sum(x) / DIM for v in x]
        deviation = math.sqrt(dot(x, x) / DIM + config["layer_norm_epsilon"])
        scaled = [v / deviation * g for v, g in zip(x, w[f"{name}.weight"][0], strict=True)]
        return add(scaled, w[f"{name}.bias"][0])

    tokens = [WORDS.index(word) for word in TEXT.split()]
    size = DIM // config["n_head"]
    seen: list[list[Vector]] = [[] for _ in range(config["n_layer"])]
    loss = 0.0
    for position, token in enumerate(tokens[:-1]):
        x = add(w["wte.weight"][token], w["wpe.weight"][position])
        for n, past in enumerate(seen):
            past.append(linear(f"h.{n}.attn.c_attn", norm(f"h.{n}.ln_1", x)))
            scale = size**-0.5 if config.get("scale_attn_weights", True) else 1
            scale /= n + 1 if config.get("scale_attn_by_inverse_layer_idx") else 1
            heads: Vector = []
            for first in range(0, DIM, size):
                q, k, v = (slice(at, at + size) for at in range(first, 3 * DIM, DIM))
                attention = softmax([scale * dot(past[-1][q], row[k]) for row in past])
                heads += mix(attention, [row[v] for row in past])
            x = add(x, linear(f"h.{n}.attn.c_proj", heads))
            hidden = linear(f"h.{n}.mlp.c_fc", norm(f"h.{n}.ln_2", x))
            x = add(x, linear(f"h.{n}.mlp.c_proj", [gelu(value) for value in hidden]))
        logits = [dot(norm("ln_f", x), row) for row in w.get("lm_head.weight", w["wte.weight"])]
        loss -= math.log(softmax(logits)[tokens[position + 1]])
    return math.exp(loss / (len(tokens) - 1))


def encoded(value: Any) -> bytes:
    return json.dumps(value).encode()


def without(mapping: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def safetensors(tensors: Tensors, dtype: str = "F32", left_out: str = "") -> bytes:
    table: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    data = b""
    for name, rows in tensors.items():
        values = b"".join(ENCODINGS[dtype](value) for row in rows for value in row)
        shape = [len(rows[0])] if len(rows) == 1 else [len(rows), len(rows[0])]
        offsets = [len(data), len(data) + len(values)]
        table[name] = without({"dtype": dtype, "shape": shape, "data_offsets": offsets}, left_out)
        data += values
    return struct.pack("<Q", len(encoded(table))) + encoded(table) + data


def word_tokenizer() -> Any:
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def saved(config: Config, tensors: Tensors, dtype: str = "F32") -> Files:
    return {
        "config.json": encoded(config),
        "model.safetensors": safetensors(tensors, dtype),
        "tokenizer.json": word_tokenizer().to_str().encode(),
        "text": TEXT.encode(),
    }


def sharded(tensors: Tensors) -> Files:
    shard_of = {name: f"part-{n % 3}.safetensors" for n, name in enumerate(tensors)}
    files = without(saved(USUAL, tensors), "model.safetensors")
    for shard in set(shard_of.values()):
        files[shard] = safetensors({n: t for n, t in tensors.items() if shard_of[n] == shard})
    return files | {"model.safetensors.index.json": encoded({"weight_map": shard_of})}


def run(files: Files, *arguments: str) -> str:
    """Returns all that the example prints. Without arguments, it scores the file called text."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        command = [sys.executable, str(Path(__file__).parents[1] / "gpt2.py"), "--model", folder]
        command += arguments or ["--perplexity", f"{folder}/text"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def expect(holds: bool, what: str, output: str) -> None:
    if not holds:
        sys.exit(f"error: expected {what}, but got: {output}")


def expect_perplexity(wanted: float, files: Files, case: object) -> None:
    output = run(files)
    got = float(output.split()[2]) if output.startswith("softmax: perplexity") else math.nan
    # Four digits are printed.
    expect(math.isclose(got, wanted, rel_tol=6e-4), f"{wanted} with {case}", output)


def check_settings() -> None:
    followed: list[Config] = [
        {"n_inner": None, "activation_function": "gelu_pytorch_tanh"},
        {"n_inner": 12},
        {"layer_norm_epsilon": 0.5},
        {"scale_attn_weights": False},
        {"scale_attn_by_inverse_layer_idx": True},
        {"tie_word_embeddings": False},
    ]
    for setting in followed:
        config = USUAL | setting
        tensors = random_tensors(config)
        expect_perplexity(perplexity(config, tensors), saved(config, tensors), setting)

    config = USUAL | {"n_head": 12, "n_layer": 12, "n_positions": 1024}
    tensors = random_tensors(config)
    short = without(config, "n_head", "n_layer", "n_positions", "layer_norm_epsilon")
    expect_perplexity(perplexity(config, tensors), saved(short, tensors), "the defaults")


def check_ways_to_save(usual: Tensors) -> None:
    def renamed(old: str, new: str) -> Files:
        return saved(USUAL, {name.replace(old, new, 1): rows for name, rows in usual.items()})

    aliases = {"num_attention_heads": 2, "num_hidden_layers": 2, "hidden_size": DIM}
    from_training = word_tokenizer()
    from_training.enable_truncation(4)
    from_training.enable_padding(length=12)
    ways = {dtype: saved(USUAL, usual, dtype) for dtype in ("F64", "F16", "BF16")} | {
        "shards": sharded(usual),
        "the head's name for the tied pair": renamed("wte.", "lm_head."),
        "a compiled model": renamed("", "_orig_mod.transformer."),
        "a compiled and distributed model": renamed("", "module._orig_mod."),
        "a compiled block": renamed("h.1.", "h.1._orig_mod."),
        "the sizes' other names": saved(
            without(USUAL, "n_head", "n_layer", "n_embd") | aliases, usual
        ),
        "a tokenizer that cuts and pads": saved(USUAL, usual)
        | {"tokenizer.json": from_training.to_str().encode()},
        "vocab.json and merges.txt": without(saved(USUAL, usual), "tokenizer.json")
        | {
            "vocab.json": encoded({word: n for n, word in enumerate(WORDS[:3])}),
            "merges.txt": b"#version: 0.2\n",
            "added_tokens.json": encoded({"d": 4, "c": 3}),
            "text": TEXT.replace(" ", "").encode(),
        },
    }
    wanted = perplexity(USUAL, usual)
    for way, files in ways.items():
        expect_perplexity(wanted, files, way)


def check_refusals(usual: Tensors) -> None:
    files, shards, index = saved(USUAL, usual), sharded(usual), "model.safetensors.index.json"
    untied = USUAL | {"tie_word_embeddings": False}
    head_alone = without(usual, "wte.weight") | {"lm_head.weight": usual["wte.weight"]}
    refused = {
        'the activation_function "relu"': saved(USUAL | {"activation_function": "relu"}, usual),
        'the scale_attn_weights "no"': saved(USUAL | {"scale_attn_weights": "no"}, usual),
        'the model_type "llama"': saved(USUAL | {"model_type": "llama"}, usual),
        "the n_layer 1.5": saved(USUAL | {"n_layer": 1.5}, usual),
        "config.json has no model_type": saved(without(USUAL, "model_type"), usual),
        "config.json has no n_layer": saved(
            without(USUAL, "n_layer"), random_tensors(USUAL | {"n_layer": 13})
        ),
        "config.json makes it [50257,24]": saved(without(USUAL, "vocab_size"), usual),
        "config.json is not JSON": files | {"config.json": encoded(USUAL)[:-1]},
        "tokenizer.json is not JSON": files | {"tokenizer.json": b"<html>"},
        "tokenizer.json is not a tokenizer": files | {"tokenizer.json": b"{}"},
        "it has no lm_head.weight": saved(untied, usual),
        "it has no wte.weight": saved(untied, head_alone),
        "has ln_f.bias twice": saved(USUAL, usual | {"module.ln_f.bias": usual["ln_f.bias"]}),
        'has wte.weight as "I8"': saved(USUAL, usual, "I8"),
        "has no shape for wte.weight": files
        | {"model.safetensors": safetensors(usual, left_out="shape")},
        f"{index} is not JSON": shards | {index: b""},
        f"{index} has no usable weight_map": shards | {index: b"{}"},
        "part-1.safetensors is missing": without(shards, "part-1.safetensors"),
    }
    for message, faulty in refused.items():
        output = run(faulty)
        expect(message in output, message, output)


def main() -> None:
    usual = random_tensors(USUAL)
    check_settings()
    check_ways_to_save(usual)
    check_refusals(usual)

    # Equal logits make the greedy token 0, which here is the end.
    flat = usual | {"lm_head.weight": [[0.0] * DIM for _ in WORDS]}
    output = run(saved(USUAL, flat), "--temperature", "0", "--tokens", "5", "a")
    expect(output.split() == ["a", WORDS[0]], "a stop at the end token 0", output)


if __name__ == "__main__":
    main()
