"""Checks that every name in the user docs exists, and every name that the last release's docs showed.

With --release, it rewrites the list of the latter from today's docs.
"""

import re
import subprocess
import sys
from pathlib import Path

from clang.cindex import CursorKind
from clang_source import parse

RELEASED = Path("tests/standalone/released_names.txt")
HEADERS = [
    "softnorm.hpp",
    "training.hpp",
    "softnorm.h",
    "executors/openmp.hpp",
    "executors/tbb.hpp",
]
COMPILE = ["c++", "-std=c++17", "-fopenmp", "-DSOFTNORM_DISPATCH", "-Iinclude", "-xc++"]
NAME = r"\bsn::[\w:]*\w|\b(?:softnorm_|SOFTNORM_)\w+|\bsoftnorm(?:::|-)\w+|<softnorm/[\w/.]+>|\bscripts/[\w/-]+"
NOT_NAMES = r"sn::name|softnorm_name\w*|softnorm::detail|SOFTNORM_TEST_\w+"


def shown() -> set[str]:
    """Returns the names in the user docs, with the fields and values in the reference's tables."""
    names = set()
    for page in [Path("README.md"), *Path("docs").rglob("*.md")]:
        if page.name == "architecture.md":
            continue
        for section in page.read_text().split("\n## "):
            names |= set(re.findall(NAME, section))
            if page.parent.name == "reference" and re.search(r"^\| (Field|Value) ", section, re.M):
                members = re.findall(r"^\| `(\w+)`", section, re.M)
                names |= {f"sn::{section.split()[0]}::{member}" for member in members}
    return {name for name in names if not re.fullmatch(NOT_NAMES, name)}


def c_layout() -> set[str]:
    """Returns the offsets, sizes and constants that a compiled C program has built in."""
    facts = set()
    for cursor in (inner for outer in parse("softnorm.h") for inner in outer.walk_preorder()):
        name = cursor.spelling
        if cursor.kind == CursorKind.ENUM_CONSTANT_DECL:
            facts.add(f"{name}=={cursor.enum_value}")
        elif cursor.kind == CursorKind.STRUCT_DECL and cursor.is_definition():
            offsets = {f.spelling: f.get_field_offsetof() // 8 for f in cursor.type.get_fields()}
            facts |= {f"offsetof({name},{field})=={at}" for field, at in offsets.items()}
            if "struct_size" not in offsets:  # which lets a struct grow
                facts.add(f"sizeof({name})=={cursor.type.get_size()}")
    return facts


def outside_the_headers() -> set[str]:
    """Returns the files, CMake options and targets, pkg-config modules and settings of the build."""
    headers = [path for path in Path("include").rglob("*") if path.is_file()]
    code = "".join(path.read_text() for path in headers)
    cmake = "".join(
        path.read_text() for path in [Path("CMakeLists.txt"), *Path("cmake").glob("*.cmake")]
    )
    return {
        *(f"<{path.relative_to('include')}>" for path in headers),
        *(str(path) for path in Path("scripts").rglob("*")),
        *(path.name.removesuffix(".pc.in") for path in Path("cmake").glob("*.pc.in")),
        *re.findall(r"option\((\w+)", cmake),
        *re.findall(r"set\((\w+) .*CACHE", cmake),
        *re.findall(r"add_library\((\S+) ALIAS", cmake),
        *re.findall(r'(?:getenv\("|#ifn?def |defined\()(\w+)', code),
    }


def use_of(name: str) -> str:
    """Returns C++ that compiles only if the name exists."""
    if "==" in name:
        return f"static_assert({name});"
    name = re.sub(r"^sn::", "softnorm::", name)
    if name.startswith("softnorm::weighting::"):  # overloads and templates, which have no one type
        return f"struct heir : softnorm::weighting {{ using {name}; }};"
    if name.count("::") > 1:
        return f"using member = decltype({name});"
    return f"#ifndef {name}\nusing ::{name};\n#endif" if "::" not in name else f"using {name};"


def missing(names: set[str]) -> set[str]:
    names = names - outside_the_headers()
    files = {name for name in names if re.search(r"[/-]", name)}
    in_code = sorted(names - files)
    source = "".join(f"#include <softnorm/{header}>\n" for header in HEADERS)
    for number, name in enumerate(in_code):
        source += f'#line 1 "name_{number}"\nnamespace use_{number} {{\n{use_of(name)}\n}}\n'
    done = subprocess.run(
        [*COMPILE, "-fsyntax-only", "-"], input=source, text=True, capture_output=True, check=False
    )
    failed = {in_code[int(n)] for n in re.findall(r"^name_(\d+):.*error", done.stderr, re.M)}
    if done.returncode != 0 and not failed:
        sys.exit(done.stderr)
    return files | failed


def removed() -> set[str]:
    """Returns what CHANGELOG.md quotes under its headings "Removed"."""
    sections = re.findall(
        r"^#+ Removed\n(.*?)(?=^#|\Z)", Path("CHANGELOG.md").read_text(), re.M | re.S
    )
    return set(re.findall(r"`([^`]+)`", "".join(sections)))


def main() -> None:
    today = shown()
    if sys.argv[1:] == ["--release"]:
        # Scripts are for the checkout, and no program depends on them.
        kept = {name for name in today | c_layout() if not name.startswith("scripts/")}
        RELEASED.write_text("".join(f"{name}\n" for name in sorted(kept)))
    names = today | set(RELEASED.read_text().split())
    gone = missing(names)
    faults = [f"the docs show {name}, which does not exist" for name in gone & today]
    faults += [
        f'the last release had {name}: restore it, or give the upgrade step under "Removed" in CHANGELOG.md'
        for name in gone - today - removed()
    ]
    if faults:
        sys.exit("\n".join(f"error: {fault}" for fault in sorted(faults)))
    print(f"{len(names - gone)} documented names exist")


if __name__ == "__main__":
    main()
