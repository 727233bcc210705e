"""Parses a header of the library with libclang."""

import subprocess
from pathlib import Path

from clang.cindex import Cursor, Diagnostic, Index, TranslationUnit

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "include" / "softnorm"


def parse(header: str, *flags: str) -> list[Cursor]:
    """Returns what stands outside any namespace in the library's files, with each #include."""
    # The libclang of PyPI comes without a compiler's own headers, such as stddef.h.
    builtin = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
    unit = Index.create().parse(
        INCLUDE / header,
        ["-xc++-header", "-std=c++17", f"-I{INCLUDE.parent}", f"-idirafter{builtin}", *flags],
        options=TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    if errors := [d.format() for d in unit.diagnostics if d.severity >= Diagnostic.Error]:
        raise SystemExit("\n".join([f"{header} does not compile:", *errors]))
    return [
        cursor
        for cursor in unit.cursor.get_children()
        if cursor.location.file and cursor.location.file.name.startswith(str(INCLUDE))
    ]
