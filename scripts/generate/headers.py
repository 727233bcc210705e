"""Reads the public operators, structs and enums, and their comments, from the headers."""

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "include" / "softnorm"

# Their C forms are written by hand, in softnorm.h and c/arguments.h.
HAND_WRITTEN = {
    "by_distance",
    "merge",
    "work_size",
    "rng",
    "states_view",
    "batch",
    "attention_place",
}
# Kernels that are no operator of their own: the codecs, and the arithmetic of one state.
INNER_KERNELS = {"decode_kernel", "encode_kernel", "merge_kernel", "state_logsumexp_kernel"}
TAGS = {"use", "special", "error", "usual", "also", "refuses"}

COMMENT = r"((?:^///.*\n)*)"
FUNCTION = re.compile(
    COMMENT
    + r"^template <(?:class|typename) Array[^\n]*(?:\n +[^\n]*)*>\n"
    + r"([\w:]+) (\w+)\(([^;]*?)\) \{\n((?:.*\n)*?)^\}",
    re.M,
)
MERGE = re.compile(COMMENT + r"^template <class T>\n(\S+) (merge)\(([^;]*?)\) \{\n()", re.M)
STRUCT = re.compile(COMMENT + r"^(?<!>\n)struct (\w+) \{\n((?:.*\n)*?)^\};", re.M)
ENUM = re.compile(COMMENT + r"^enum class (\w+) : std::uint8_t \{([^}]*)\};", re.M)
DETAIL = re.compile(
    r"^SOFTNORM_BEGIN_DETAIL\n(?:.*\n)*?^SOFTNORM_END\n"
    r"|^namespace detail \{\n(?:.*\n)*?^\}  // namespace detail\n",
    re.M,
)


@dataclass
class Comment:
    text: str = ""
    tags: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)

    def names(self, tag: str) -> list[str]:
        return re.findall(r"\w+", self.tags.get(tag, ""))


@dataclass
class Variable:
    """A parameter, a field or an enum's value."""

    type: str
    name: str
    default: str | None = None
    text: str = ""


@dataclass
class Record:
    """A struct or an enum."""

    header: str
    name: str
    comment: Comment
    members: list[Variable]
    is_enum: bool

    @property
    def has_defaults(self) -> bool:
        return not self.is_enum and all(m.default is not None for m in self.members)


@dataclass
class Function:
    header: str
    name: str
    comment: Comment
    result: str
    parameters: list[Variable]
    kernel: str | None


@dataclass
class Library:
    functions: list[Function]
    records: dict[str, Record]


def parse_comment(lines: str) -> Comment:
    text, *tagged = re.split(
        r"(?:^| )@(?=[a-z]+ )", " ".join(re.sub(r"^ *///", "", lines, flags=re.M).split())
    )
    comment = Comment(text)
    for part in tagged:
        tag, _, rest = part.partition(" ")
        if tag == "param":
            name, _, comment.parameters[name] = rest.partition(" ")
        elif tag in TAGS:
            comment.tags[tag] = rest
        else:
            raise SystemExit(f"there is no tag @{tag}: {lines}")
    return comment


def plain_type(spelled: str) -> str:
    return re.sub(r"\bconst |&|softnorm::", "", spelled).strip()


def parse_parameters(listed: str) -> list[Variable]:
    parts = re.findall(r"([^,=]+?) (\w+)(?: = ([^,]+))?(?:,|$)", " ".join(listed.split()))
    return [
        Variable(
            "Written" if kind.strip() == "Array&&" else plain_type(kind), name, default or None
        )
        for kind, name, default in parts
    ]


def parse_members(body: str, declaration: str) -> list[Variable]:
    """`declaration` has the groups type, name and default. Comments stand before or after it."""
    pattern = rf"((?:^ *///(?!<).*\n)*) *{declaration}((?: *///<.*\n?)*)"
    return [
        Variable(
            plain_type(kind),
            name,
            " ".join(default.lstrip(" =\n").split()) or None,
            " ".join(re.sub(r"///<?", "", before + after).split()),
        )
        for before, kind, name, default, after in re.findall(pattern, body, re.M)
    ]


def records_in(header: str, text: str) -> list[Record]:
    field_pattern = r"([\w:]+) (\w+)(\{\}| =\s[^;]*|);"
    structs = [
        Record(header, name, parse_comment(comment), parse_members(body, field_pattern), False)
        for comment, name, body in STRUCT.findall(text)
        if name not in HAND_WRITTEN
    ]
    enums = [
        Record(header, name, parse_comment(comment), parse_members(body, r"()(\w+)(),?"), True)
        for comment, name, body in ENUM.findall(text)
    ]
    return enums + structs


def functions_in(header: str, text: str) -> list[Function]:
    found = []
    for comment, result, name, parameters, body in FUNCTION.findall(text) + MERGE.findall(text):
        kernel = re.search(r"detail::(\w+_kernel)\b", body)
        if kernel or name in HAND_WRITTEN:
            listed = parse_parameters(parameters if kernel else parameters.replace("&&", "&"))
            bound = kernel[1] if kernel else None
            found.append(Function(header, name, parse_comment(comment), result, listed, bound))
    calls = re.findall(r"^  detail::(?:kernel_for|entry_point)<", text, re.M)
    if len(calls) != sum(function.kernel is not None for function in found):
        raise SystemExit(f"{header}: each function that calls a kernel must be a template on Array")
    return found


def listed_headers() -> list[str]:
    """The one list of kernels, from which the dispatch library is built too."""
    lists = (INCLUDE / "softnorm.hpp").read_text() + (INCLUDE / "training.hpp").read_text()
    return re.findall(r"#include <softnorm/(\w+/\w+\.hpp)>", lists)


def public_part(header: str) -> str:
    return DETAIL.sub("", (INCLUDE / header).read_text())


def read_library() -> Library:
    functions = [
        f for header in listed_headers() for f in functions_in(header, public_part(header))
    ]
    exported = {
        kernel
        for path in INCLUDE.glob("*/*.hpp")
        for kernel in re.findall(r"^SOFTNORM_EXPORT\((\w+)\)", path.read_text(), re.M)
    }
    if missing := exported - INNER_KERNELS - {f.kernel for f in functions}:
        raise SystemExit(f"no header in softnorm.hpp or training.hpp calls {', '.join(missing)}")

    folders = sorted({header.split("/")[0] for header in listed_headers()})
    paths = [path for folder in folders for path in sorted((INCLUDE / folder).glob("*.hpp"))]
    headers = ["core/options.hpp", *(path.relative_to(INCLUDE).as_posix() for path in paths)]
    records = {r.name: r for header in headers for r in records_in(header, public_part(header))}
    return Library(functions, records)
