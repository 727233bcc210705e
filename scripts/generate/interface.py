"""Rewrites the generated files. With --check it only says which are out of date."""

import subprocess
import sys

import c_interface
import reference
import test_tables
from clang_source import ROOT
from headers import read_library


def formatted(path: str, text: str) -> str:
    if path.endswith(".md"):
        return text
    command = ["clang-format-14", f"--assume-filename={ROOT / path}"]
    return subprocess.run(command, input=text, text=True, check=True, capture_output=True).stdout


def main() -> None:
    if sys.argv[1:] not in ([], ["--check"]):
        raise SystemExit("usage: scripts/generate/interface [--check]")
    library = read_library()
    wanted = c_interface.files(library) | reference.files(library) | test_tables.files(library)
    stale = {
        path: text
        for path, text in ((path, formatted(path, text)) for path, text in wanted.items())
        if not (ROOT / path).exists() or (ROOT / path).read_text() != text
    }
    if stale and sys.argv[1:]:
        raise SystemExit(
            f"run scripts/generate/interface, as these are out of date: {', '.join(stale)}"
        )
    for path, text in stale.items():
        (ROOT / path).write_text(text)
        print(f"wrote {path}")


if __name__ == "__main__":
    main()
