"""The stored runs, one for each backend and CPU, from which the docs are written."""

import json
import re
import subprocess
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

Run = dict[str, Any]
Record = dict[str, Any]  # of one case, as compare.py writes it

BACKENDS = {"avx512": "AVX-512", "avx2": "AVX2", "sse2": "SSE2", "neon": "NEON"}


def describe_cpu() -> dict[str, str]:
    text = subprocess.check_output(["env", "LC_ALL=C", "lscpu"], text=True)
    fields = dict(re.findall(r"^\s*([^:\n]+): *(.*)$", text, re.MULTILINE))
    # A virtual machine's CPU often has a name that many generations share.
    numbers = {"family": fields.get("CPU family"), "model": fields.get("Model")}
    kind = ", ".join(f"{name} {number}" for name, number in numbers.items() if number)
    return {"cpu": f"{fields['Model name']} ({kind})", "cores": fields["CPU(s)"]}


def title_of(run: Run) -> str:
    return f"{BACKENDS[run['backend']]} on {run['cpu']}"


def anchor_of(run: Run) -> str:
    """As GitHub makes it from a heading."""
    return re.sub(r"[^\w -]", "", title_of(run).lower()).replace(" ", "-")


def records(run: Run, table: str) -> list[Record]:
    return [case for case in run["cases"] if case["table"] == table]


def shape_text(shape: list[int]) -> str:
    sizes = shape[1:] if shape[0] == 1 else shape
    powers = {2**k: f"2^{k}" for k in range(20, 26)}
    return " x ".join(powers.get(size, str(size)) for size in sizes)


def store(results: Path, folder: Path) -> None:
    """Replaces the run of this backend and CPU, with a line for each case."""
    run = json.loads((results / "run.json").read_text())
    cases = ",\n".join(map(json.dumps, run.pop("cases")))
    run |= describe_cpu()
    run["time"] = datetime.now(timezone.utc).isoformat(timespec="seconds")
    run["tools"] = (results / "tools.txt").read_text().splitlines()
    run["costs"] = json.loads((results / "costs.json").read_text())
    fields = "".join(f"{json.dumps(key)}: {json.dumps(value)},\n" for key, value in run.items())
    folder.mkdir(exist_ok=True)
    (folder / f"{anchor_of(run)}.json").write_text(f'{{\n{fields}"cases": [\n{cases}\n]}}\n')


def load(folder: Path) -> list[Run]:
    """The newest first, but those on a CPU's best backend before any on a forced one."""
    runs = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    return sorted(runs, key=lambda run: (not run["forced"], run["time"]), reverse=True)
