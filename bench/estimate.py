"""Counts the inner loops of bench/inner_loops.cpp with llvm-mca, and prints a table of them.

Usage: estimate.py LLVM_MCA AVX2_FLAGS AVX512_FLAGS
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ["softmax", "log_softmax", "sigmoid", "dyt", "rms_norm"]
CPUS = {"icelake-server": "Ice Lake", "znver4": "Zen 4"}
ITERATIONS = 200


def loops_for(flags: str) -> dict[str, str]:
    """Each pass's loop: the text from a label to the jump back to it."""
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-O2", *flags.split()]
    source = ROOT / "bench/inner_loops.cpp"
    command = [*compiler, f"-I{ROOT / 'include'}", "-S", str(source), "-o", "-"]
    assembly = subprocess.check_output(command, text=True)
    loops = {}
    for name, body in re.findall(r"^([a-z]\w+):\n(.*?)\.cfi_endproc", assembly, re.M | re.S):
        found = re.findall(r"^(?=(\.L\w+):\n(.*?\tj\w+\t\1\n))", body, re.M | re.S)
        # A jump back to a shared return is no loop.
        spans = [text for _, text in found if "\tret" not in text]
        if not spans:
            sys.exit(f"error: {name} has no loop")
        loops[name] = max(spans, key=len)
    return loops


def cycles(llvm_mca: str, cpu: str, loop: str) -> float:
    command = [llvm_mca, f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input=loop, text=True)
    total = re.search(r"Total Cycles: +(\d+)", report)
    if total is None:
        sys.exit(f"error: llvm-mca printed no total:\n{report}")
    return int(total[1]) / ITERATIONS


def main(llvm_mca: str, avx2_flags: str, avx512_flags: str) -> None:
    # A step is four registers of floats.
    backends = {"avx2": (loops_for(avx2_flags), 32), "avx512": (loops_for(avx512_flags), 64)}
    columns = [(cpu, backend) for cpu in CPUS for backend in backends]
    print("| Kernel |", " | ".join(f"{CPUS[cpu]}, `{backend}`" for cpu, backend in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for kernel in KERNELS:
        cells = []
        for cpu, backend in columns:
            loops, step = backends[backend]
            passes = [loop for name, loop in loops.items() if name.startswith(kernel + "_")]
            cells.append(f"{sum(cycles(llvm_mca, cpu, loop) for loop in passes) / step:.2f}")
        print(f"| `{kernel}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
