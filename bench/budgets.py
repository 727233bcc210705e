"""Measures what softnorm costs a build and a call, and prints the results as JSON.

With --trial it compiles each file once, and does not build the library.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRIAL = "--trial" in sys.argv
ONE_CALL = """
#include <softnorm/softnorm.hpp>
void run(float* p, long n) { softnorm::%s; }
"""
CALLS = {
    "softmax": "softmax(softnorm::row(p, n), softnorm::row(p, n))",
    "rms_norm": "rms_norm(softnorm::row(p, n), softnorm::row(p, n), 1e-5)",
}


def seconds(command: list[str], source: str = "") -> float:
    start = time.perf_counter()
    subprocess.run(command, input=source, text=True, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def compile_seconds(source: str, *flags: str) -> float:
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-O2", f"-I{ROOT / 'include'}", *flags]
    command = [*compiler, "-xc++", "-c", "-", "-o", os.devnull]
    return min(seconds(command, source) for _ in range(1 if TRIAL else 3))


def library_seconds() -> float:
    with tempfile.TemporaryDirectory() as folder:
        seconds(["cmake", "-S", str(ROOT), "-B", folder, "-DBUILD_TESTING=OFF"])
        return seconds(["cmake", "--build", folder, "-j", "2"])


def measure() -> dict[str, float]:
    overheads = subprocess.check_output([ROOT / "build/bench/bench/overheads"], text=True)
    added, gain = map(float, overheads.split())
    return {
        "added": added,
        "threads": gain,
        "xsimd": compile_seconds("#include <xsimd/xsimd.hpp>", "-march=native"),
        **{name: compile_seconds(ONE_CALL % call, "-march=native") for name, call in CALLS.items()},
        "dispatch": compile_seconds(ONE_CALL % CALLS["softmax"], "-DSOFTNORM_DISPATCH"),
        **({} if TRIAL else {"library": library_seconds()}),
    }


if __name__ == "__main__":
    print(json.dumps({name: round(value, 2) for name, value in measure().items()}))
