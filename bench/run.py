"""The results of a whole run, from which the docs' figures are written."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

Run = dict[str, Any]
Record = dict[str, Any]  # of one case, as compare.py writes it

BACKENDS = {"avx512": "AVX-512", "avx2": "AVX2", "sse2": "SSE2", "neon": "NEON"}
AMD_CORES = {("25", "1"): "Zen 3", ("25", "17"): "Zen 4", ("26", "2"): "Zen 5"}


def describe_cpu() -> str:
    text = subprocess.check_output(["env", "LC_ALL=C", "lscpu"], text=True)
    fields = dict(re.findall(r"^\s*([^:\n]+): *(.*)$", text, re.MULTILINE))
    # A virtual machine's CPU often has a name that many generations share.
    family, model = fields.get("CPU family", ""), fields.get("Model", "")
    numbers = f"family {family}, model {model}" if family else f"model {model}"
    return f"{fields['Model name']} ({AMD_CORES.get((family, model), numbers)})"


def load(results: Path) -> Run:
    """From the files that scripts/bench has left on this machine."""
    run: Run = json.loads((results / "run.json").read_text())
    return run | {
        "machine": f"{describe_cpu()} with {BACKENDS[run['backend']]}",
        "tools": (results / "tools.txt").read_text().splitlines(),
        "costs": json.loads((results / "costs.json").read_text()),
    }


def records(run: Run, table: str) -> list[Record]:
    return [case for case in run["cases"] if case["table"] == table]
