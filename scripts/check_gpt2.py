"""Checks the GPT-2 example on tiny models of other settings. Run it through scripts/check-gpt2."""

import json
import math
import random
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers

Vector = list[float]
Config = dict[str, Any]
Tensors = dict[str, list[Vector]]  # a vector is a matrix of one row

WORDS = ["<|endoftext|>", "a", "b", "c", "d"]
TEXT = "a c b d d a b"
DIM = 8
USUAL: Config = {
    "model_type": "gpt2",
    "layer_norm_epsilon": 1e-5,
    "n_embd": DIM,
    "n_head": 2,
    "n_layer": 2,
    "n_positions": 16,
    "vocab_size": len(WORDS),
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
    return {
        name: [[draw.gauss(0, 0.8) for _ in range(cols)] for _ in range(rows)]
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


def write_model(folder: Path, config: Config, tensors: Tensors) -> None:
    table = {}
    data = b""
    for name, rows in tensors.items():
        values = b"".join(struct.pack(f"<{len(row)}f", *row) for row in rows)
        shape = [len(rows[0])] if len(rows) == 1 else [len(rows), len(rows[0])]
        offsets = [len(data), len(data) + len(values)]
        table[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        data += values
    header = json.dumps(table).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "a"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))


def run(config: Config, tensors: Tensors, *arguments: str) -> str:
    """Returns all that the example prints. Without arguments, it scores TEXT."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_model(folder, config, tensors)
        (folder / "text").write_text(TEXT)
        command = [sys.executable, str(Path(__file__).with_name("gpt2.py")), "--model", name]
        command += arguments or ["--perplexity", f"{name}/text"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def expect(holds: bool, what: str, output: str) -> None:
    if not holds:
        sys.exit(f"error: expected {what}, but got: {output}")


def main() -> None:
    usual = random_tensors(USUAL)
    followed: list[Config] = [
        {"n_inner": None, "activation_function": "gelu_pytorch_tanh"},
        {"n_inner": 12},
        {"scale_attn_weights": False},
        {"scale_attn_by_inverse_layer_idx": True},
        {"tie_word_embeddings": False},
    ]
    for setting in followed:
        config = USUAL | setting
        tensors = random_tensors(config)
        wanted = perplexity(config, tensors)
        output = run(config, tensors)
        got = float(output.split()[2]) if output.startswith("softmax: perplexity") else math.nan
        # Four digits are printed.
        expect(math.isclose(got, wanted, rel_tol=6e-4), f"{wanted} with {setting}", output)

    refused: list[tuple[Config, str]] = [
        ({"activation_function": "relu"}, 'has the activation_function "relu"'),
        ({"tie_word_embeddings": False}, "it has no lm_head.weight"),
        ({"scale_attn_weights": "no"}, "has no usable scale_attn_weights"),
    ]
    for setting, message in refused:
        output = run(USUAL | setting, usual)
        expect(message in output, message, output)

    # Equal logits make the greedy token 0, which here is the end.
    flat = usual | {"lm_head.weight": [[0.0] * DIM for _ in WORDS]}
    output = run(USUAL, flat, "--temperature", "0", "--tokens", "5", "a")
    expect(output.split() == ["a", WORDS[0]], "a stop at the end token 0", output)


if __name__ == "__main__":
    main()
