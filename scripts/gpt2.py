"""Text in and out for the GPT-2 example. Run it through scripts/gpt2."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from tokenizers import ByteLevelBPETokenizer, Tokenizer

ENGINE = Path(__file__).resolve().parent.parent / "build" / "gpt2" / "gpt2"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
END = "<|endoftext|>"
CHECKED_TOKENS = 64
# Logits reach a few hundred, and twelve layers of products are summed in another order.
LOGIT_TOLERANCE = 5e-3


def count(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/gpt2", description="GPT-2 on softnorm.", allow_abbrev=False
    )
    add = parser.add_argument
    add("prompt", nargs="?")
    add("--model", type=Path, help="a folder that transformers saved (default: download GPT-2)")
    add("--tokens", type=count, default=64, help="how many to generate")
    add("--temperature", type=float, default=0.8, help="0 is greedy")
    add("--top-n-sigma", type=float, default=0)
    add("--top-k", type=count, default=0)
    add("--top-p", type=float, default=0.95)
    add("--min-p", type=float, default=0)
    add("--seed", type=count, default=0)
    add("--normalizer", default="softmax", help="for attention; a wrong name lists them")
    add("--perplexity", type=Path, metavar="FILE", help="score a UTF-8 text instead of generating")
    add("--profile", action="store_true", help="time the kernels beside plain loops")
    add("--check", action="store_true", help="compare greedy decoding with transformers")
    arguments = parser.parse_args()
    if (arguments.prompt is None) == (arguments.perplexity is None):
        parser.error("give a prompt or --perplexity, but not both")
    if arguments.check and arguments.perplexity:
        parser.error("--check takes a prompt")
    return arguments


def find_model(given: Path | None) -> tuple[Path, Any]:
    """Returns the model's folder and its tokenizer."""
    try:
        folder = given or Path(snapshot_download("openai-community/gpt2", allow_patterns=FILES))
    except OSError as error:
        sys.exit(f"error: GPT-2 cannot be downloaded ({error}); name a folder with --model")
    tokenizer = read_tokenizer(folder)
    # One that was saved after training still cuts and pads each text to the training length.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return folder, tokenizer


def read_tokenizer(folder: Path) -> Any:
    """From tokenizer.json, or from the files that transformers' GPT2Tokenizer saves instead."""
    whole, vocabulary, merges, added = (
        folder / name
        for name in ("tokenizer.json", "vocab.json", "merges.txt", "added_tokens.json")
    )
    if whole.exists() or not vocabulary.exists():
        text = json.dumps(read_json(whole))
        try:
            return Tokenizer.from_str(text)
        except Exception as error:  # the library raises nothing narrower
            sys.exit(f"error: {whole} is not a tokenizer: {error}")
    try:
        tokenizer = ByteLevelBPETokenizer.from_file(str(vocabulary), str(merges))
    except Exception as error:
        sys.exit(f"error: {vocabulary} and {merges} cannot be read: {error}")
    numbers = read_json(added) if added.exists() else {}
    tokenizer.add_tokens(sorted(numbers, key=numbers.__getitem__))
    tokenizer.add_special_tokens([END])
    return tokenizer


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        sys.exit(f"error: {path} cannot be read: {error.strerror}")
    except ValueError as error:
        sys.exit(f"error: {path} is not JSON: {error}")


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        sys.exit(f"error: {path} cannot be read as UTF-8: {error}")
    if "\0" in text:
        sys.exit(f"error: {path} is not UTF-8 text: it holds NUL bytes")
    return text


def ask(request: dict[str, Any]) -> Iterator[str]:
    """Yields the engine's lines as they come."""
    try:
        text = json.dumps(request, allow_nan=False)
    except ValueError:
        sys.exit("error: the sampling options must be finite")
    with subprocess.Popen(
        [ENGINE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as engine:
        assert engine.stdin and engine.stdout
        engine.stdin.write(text)
        engine.stdin.close()
        yield from engine.stdout
    if engine.returncode != 0:
        sys.exit(1)


def stream(request: dict[str, Any], tokenizer: Any) -> None:
    tokens = list(request["tokens"])
    shown = 0
    end = tokenizer.token_to_id(END)
    for line in ask(request | {"stop": -1 if end is None else end}):
        tokens.append(int(line))
        # A token may end within a character, which then decodes as U+FFFD until the next one.
        text = tokenizer.decode(tokens).rstrip("\ufffd")
        print(text[shown:], end="", flush=True)
        shown = len(text)
    print()


def check(request: dict[str, Any], tokenizer: Any) -> bool:
    import torch
    from transformers import AutoModelForCausalLM

    with tempfile.NamedTemporaryFile() as dump:
        greedy = {"count": CHECKED_TOKENS, "temperature": 0, "logits_file": dump.name}
        ours = [int(line) for line in ask(request | greedy)]
        logits = torch.frombuffer(bytearray(dump.read()), dtype=torch.float32).view(len(ours), -1)

    model: Any = AutoModelForCausalLM.from_pretrained(
        request["model"], dtype=torch.float32, key_mapping={r"(?:(?:_orig_mod|module)\.)+": ""}
    )
    theirs: list[int] = []
    expected = []
    cache = None
    with torch.no_grad():
        for _ in range(CHECKED_TOKENS):
            output = model(
                torch.tensor([theirs[-1:] or request["tokens"]]),
                past_key_values=cache,
                use_cache=True,
            )
            cache = output.past_key_values
            expected.append(output.logits[0, -1])
            theirs.append(int(expected[-1].argmax()))

    equal = sum(a == b for a, b in zip(ours, theirs, strict=True))
    difference = float((logits - torch.stack(expected)).abs().max())
    print(tokenizer.decode(request["tokens"] + ours))
    print(f"{equal} of {CHECKED_TOKENS} greedy tokens equal those of transformers")
    print(f"the logits differ by at most {difference:.2g}; the tolerance is {LOGIT_TOLERANCE}")
    return ours == theirs and difference <= LOGIT_TOLERANCE


def main() -> None:
    arguments = parse_arguments()
    folder, tokenizer = find_model(arguments.model)
    text = read_text(arguments.perplexity) if arguments.perplexity else arguments.prompt
    request: dict[str, Any] = vars(arguments) | {
        "model": str(folder),
        "tokens": tokenizer.encode(text).ids,
        "count": arguments.tokens,
        "perplexity": arguments.perplexity is not None,
    }
    if arguments.perplexity:
        for line in ask(request):
            print(
                f"{arguments.normalizer}: perplexity {float(line):.4g} over {len(request['tokens'])} tokens"
            )
    elif arguments.check:
        sys.exit(0 if check(request, tokenizer) else 1)
    else:
        stream(request, tokenizer)


if __name__ == "__main__":
    main()
