"""Reads the public operators, structs and enums, and their comments, from the headers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from clang.cindex import Cursor, CursorKind, Type, TypeKind
from clang_source import INCLUDE, parse

# Their C forms are written by hand, in softnorm.h and c/arguments.h.
HAND_WRITTEN = {"by_distance", "merge", "rng", "states_view", "batch", "attention_place"}
# Kernels that are no operator of their own: the codecs, and the arithmetic of one state.
INNER_KERNELS = {"decode_kernel", "encode_kernel", "merge_kernel", "state_logsumexp_kernel"}
TAGS = {"use", "special", "error", "gradient", "usual", "also", "refuses"}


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


def header_of(cursor: Cursor) -> str:
    return Path(cursor.location.file.name).relative_to(INCLUDE).as_posix()


def refuse(cursor: Cursor, reason: str) -> NoReturn:
    place = f"{header_of(cursor)}:{cursor.location.line}"
    raise SystemExit(f"{place}: cannot read {cursor.spelling}: {reason}")


def of_kind(cursors: Iterable[Cursor], *kinds: CursorKind) -> list[Cursor]:
    return [cursor for cursor in cursors if cursor.kind in kinds]


def words_of(comment: str) -> str:
    return " ".join(re.sub(r"///<?", "", comment).split())


def comment_on(cursor: Cursor) -> Comment:
    text, *tagged = re.split(r"(?:^| )@(?=[a-z]+ )", words_of(cursor.raw_comment or ""))
    comment = Comment(text)
    for part in tagged:
        tag, _, rest = part.partition(" ")
        if tag == "param":
            name, _, comment.parameters[name] = rest.partition(" ")
        elif tag in TAGS:
            comment.tags[tag] = rest
        else:
            refuse(cursor, f"there is no tag @{tag}")
    return comment


def type_name(declared: Type) -> str:
    """Without const, & or a namespace."""
    if declared.kind in (TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE):
        declared = declared.get_pointee()
    return str(declared.spelling).removeprefix("const ").split("::")[-1]


def initializer_of(cursor: Cursor) -> str | None:
    """A bare name loses its namespace, and that of a constant gives way to the constant's value."""
    values = [child for child in cursor.get_children() if child.kind.is_expression()]
    if not values:
        return None
    text = "".join(token.spelling for token in values[0].get_tokens())
    for name in of_kind(values[0].walk_preorder(), CursorKind.DECL_REF_EXPR):
        if name.spelling == text.split("::")[-1]:
            is_constant = name.referenced.kind == CursorKind.VAR_DECL
            return (initializer_of(name.referenced) if is_constant else None) or str(name.spelling)
    return text


def read_record(cursor: Cursor) -> Record:
    is_enum = cursor.kind == CursorKind.ENUM_DECL
    children = list(cursor.get_children())
    declared = of_kind(children, CursorKind.FIELD_DECL, CursorKind.ENUM_CONSTANT_DECL)
    if is_enum and any(value.enum_value != number for number, value in enumerate(declared)):
        refuse(cursor, "an enum that C shares must count from 0")
    if not is_enum and len(declared) != len(children):
        refuse(cursor, "a struct that C shares has only public fields, and no base")
    members = [Variable(type_name(m.type), m.spelling, initializer_of(m)) for m in declared]
    # libclang's raw_comment would miss a ///< that is not on the line of its member's name.
    for token in cursor.get_tokens():
        if token.spelling.startswith("///"):
            following = sum(member.location.offset < token.location.offset for member in declared)
            owner = following - token.spelling.startswith("///<")
            if not 0 <= owner < len(members):
                refuse(cursor, f"this comment is on no member: {token.spelling}")
            members[owner].text = words_of(f"{members[owner].text} {token.spelling}")
    return Record(header_of(cursor), cursor.spelling, comment_on(cursor), members, is_enum)


def read_function(cursor: Cursor) -> Function | None:
    """Returns None for one that is no operator."""
    types = (ref.referenced for ref in of_kind(cursor.walk_preorder(), CursorKind.TYPE_REF))
    kernel = next((kind.spelling for kind in types if kind.spelling.endswith("_kernel")), None)
    if not kernel and cursor.spelling not in HAND_WRITTEN:
        return None
    parameters = [
        Variable(
            "Written" if kernel and p.type.spelling == "Array &&" else type_name(p.type), p.spelling
        )
        for p in of_kind(cursor.get_children(), CursorKind.PARM_DECL)
    ]
    if not all(parameter.name for parameter in parameters):
        refuse(cursor, "each parameter needs a name")
    if kernel and not (parameters and parameters[0].type in ("Array", "Written")):
        refuse(cursor, "it calls a kernel, so its first parameter must be a template's Array")
    header, result = header_of(cursor), type_name(cursor.result_type)
    return Function(header, cursor.spelling, comment_on(cursor), result, parameters, kernel)


def public_declarations(cursors: Iterable[Cursor]) -> Iterator[Cursor]:
    for cursor in cursors:
        if cursor.kind == CursorKind.NAMESPACE and cursor.spelling != "detail":
            yield from public_declarations(cursor.get_children())
        elif cursor.is_definition():
            yield cursor


def read_library() -> Library:
    # An export becomes a declaration, so that libclang shows it.
    top = parse("training.hpp", "-DSOFTNORM_DISPATCH", "-DSOFTNORM_EXPORT(kernel)=class kernel;")
    exported = {cursor.spelling for cursor in of_kind(top, CursorKind.CLASS_DECL)}
    # The one list of kernels, from which the dispatch library is built too.
    listed = [
        include.spelling.removeprefix("softnorm/")
        for include in of_kind(top, CursorKind.INCLUSION_DIRECTIVE)
        if header_of(include) in ("softnorm.hpp", "training.hpp")
    ]
    public = list(public_declarations(of_kind(top, CursorKind.NAMESPACE)))

    functions = [
        function
        for cursor in of_kind(public, CursorKind.FUNCTION_TEMPLATE, CursorKind.FUNCTION_DECL)
        if header_of(cursor) in listed and (function := read_function(cursor))
    ]
    functions.sort(key=lambda function: listed.index(function.header))
    if missing := exported - INNER_KERNELS - {f.kernel for f in functions}:
        raise SystemExit(f"no header in softnorm.hpp or training.hpp calls {', '.join(missing)}")

    shared = ("core/options.hpp", *(header.split("/")[0] + "/" for header in listed))
    records = [
        read_record(cursor)
        for cursor in of_kind(public, CursorKind.STRUCT_DECL, CursorKind.ENUM_DECL)
        if header_of(cursor).startswith(shared) and cursor.spelling not in HAND_WRITTEN
    ]
    records.sort(key=lambda r: (r.header != "core/options.hpp", r.header, not r.is_enum))
    return Library(functions, {record.name: record for record in records})
