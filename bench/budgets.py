"""Prints, as JSON, the seconds to compile a file with one call."""

import json
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ONE_CALL = """
#include <softnorm/softnorm.hpp>
void run(float* p, long n) { softnorm::%s; }
"""
HEAD = "softnorm::view(p, {1, n, 64})"
CALLS = {
    "softmax": "softmax(softnorm::row(p, n), softnorm::row(p, n))",
    "attention": f"attention({HEAD}, {HEAD}, {HEAD}, {HEAD})",
}


def compile_seconds(source: str, flag: str) -> float:
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-O2", f"-I{ROOT / 'include'}", flag]
    command = [*compiler, "-xc++", "-c", "-", "-o", os.devnull]
    start = time.perf_counter()
    subprocess.run(command, input=source, text=True, check=True)
    return round(time.perf_counter() - start, 1)


if __name__ == "__main__":
    costs = {
        name: compile_seconds(ONE_CALL % call, "-march=native") for name, call in CALLS.items()
    }
    costs["dispatch"] = compile_seconds(ONE_CALL % CALLS["attention"], "-DSOFTNORM_DISPATCH")
    print(json.dumps(costs))
