"""Writes the C declarations of the operators and their options, and the C++ that serves them."""

import textwrap
from dataclasses import dataclass

from headers import Function, Library, Record, Variable

NOTICE = "// scripts/generate/interface writes this file from the C++ headers. Do not edit it.\n"
NO_LINT = "(modernize-use-using, modernize-redundant-void-arg)"

# For each C++ type: its C type, and the function of c/convert.hpp that checks and converts it.
ARRAY = "softnorm_array"
TYPES = {
    "input_view": (ARRAY, "array"),
    "output_view": (ARRAY, "array"),
    "Uniforms": (ARRAY, "array"),
    "operand_view": (ARRAY, "operand"),
    "row_value": ("softnorm_value", "value"),
    "range": ("softnorm_range", "range"),
    "executor": ("softnorm_executor", "threads"),
    "states_view": ("softnorm_states", "states"),
    "batch": ("softnorm_batch", "sequences"),
    "weighting": ("softnorm_weighting", "weights"),
    "rng": ("softnorm_rng*", "generator"),
}
NUMBERS = {"any_real": "double", "any_integer": "int64_t", "int64_t": "int64_t"}
RESULTS = {
    "double": "double",
    "int64_t": "int64_t",
    "size_t": "size_t",
    "speculation": "softnorm_speculation",
}


@dataclass
class Passed:
    """How one C++ value is passed in C: as these (type, name) pairs, and back by `expression`."""

    declared: list[tuple[str, str]]
    expression: str


def stem_of(record: Record) -> str:
    return "softnorm_" + record.name.removesuffix("_options")


def pass_value(library: Library, value: Variable, source: str) -> Passed:
    def checked(c_type: str, function: str, more: str = "") -> Passed:
        expression = f'c::{function}(name, "{value.name}", {source}{more})'
        return Passed([(c_type, value.name)], expression)

    if value.type in TYPES:
        return checked(*TYPES[value.type])
    if value.type in NUMBERS:
        return Passed([(NUMBERS[value.type], value.name)], source)
    if value.type in ("Array", "Written"):
        return checked(ARRAY, "leading<T>")
    if value.type == "bool":
        return Passed([("int32_t", value.name)], f"{source} != 0")
    if value.type == "Generators":
        declared = [("softnorm_rng*", value.name), ("int64_t", "count")]
        return Passed(declared, f"c::generators({source}, count)")
    if value.type not in library.records:
        known = ", ".join([*TYPES, *NUMBERS, "bool"])
        raise SystemExit(
            f"{value.name} is {value.type}, but must be a public struct or enum, or {known}"
        )
    record = library.records[value.type]
    if record.is_enum:
        count = f", {len(record.members)}"
        return checked(f"softnorm_{record.name}", f"choice<sn::{record.name}>", count)
    if record.has_defaults:
        return Passed([(f"const softnorm_{record.name}*", source)], f"c::options(name, {source})")
    fields = ", ".join(f"{source}.{member.name}" for member in record.members)
    return Passed([(f"softnorm_{record.name}", source)], f"sn::{record.name}{{{fields}}}")


def c_name(library: Library, function: Function) -> str:
    """C has no overloads, so the later ones are named for the parameter that they add."""
    first = next(f for f in library.functions if f.name == function.name)
    types = {parameter.type for parameter in function.parameters}
    suffix = "_each" if "Generators" in types else "_weighted" if "weighting" in types else "_at"
    return f"softnorm_{function.name}{'' if function is first else suffix}"


class Binding:
    """An operator as a C function. What it returns in C++ goes to `result`, before the options."""

    def __init__(self, library: Library, function: Function) -> None:
        if function.kernel != f"{function.name}_kernel":  # SOFTNORM_KERNELS finds it by that name
            raise SystemExit(f"{function.name} must call {function.name}_kernel")
        self.function = function
        self.name = c_name(library, function)
        self.leading = function.parameters[0].name
        self.passed = [pass_value(library, p, p.name) for p in function.parameters]
        declared = [pair for value in self.passed for pair in value.declared]
        if function.result != "void":
            if function.result not in RESULTS:
                raise SystemExit(
                    f"{function.name} must return void, or one of {', '.join(RESULTS)}"
                )
            has_options = function.parameters[-1].name == "o"
            declared.insert(len(declared) - has_options, (RESULTS[function.result] + "*", "result"))
        self.parameters = ", ".join(f"{kind} {name}" for kind, name in declared)
        self.arguments = ", ".join(name for _, name in declared)

    def declaration(self) -> str:
        return f"softnorm_status {self.name}({self.parameters});"

    def listing(self) -> str:
        return f"{self.name}, {self.leading}, ({self.parameters}), ({self.arguments})"

    def definition(self) -> str:
        call = f"sn::{self.function.name}({', '.join(p.expression for p in self.passed)})"
        if self.function.result == "void":
            body = f"{call};"
        else:
            body = 'auto& answer = c::target_of(name, "result", result);'
            is_number = self.function.result != "speculation"
            body += f"answer = {call};" if is_number else f"answer = c::in_c({call});"
        return (
            f"#if SOFTNORM_IS_IN_PART({self.function.kernel})\n"
            f"template <class T>\nstatic softnorm_status {self.name}_in({self.parameters}) {{"
            f'static constexpr const char* name = "{self.function.name}";'
            f"return c::status_of([&] {{ {body} }});}}\n"
            f"SOFTNORM_DEFINE({self.function.kernel}, {self.listing()})\n#endif\n"
        )


def bindings(library: Library, training: bool | None = None) -> list[Binding]:
    return [
        Binding(library, function)
        for function in library.functions
        if function.kernel and training in (None, function.header.startswith("training/"))
    ]


def commented(text: str, indent: str = "") -> str:
    return "".join(f"{indent}/// {line}\n" for line in textwrap.wrap(text, 96 - len(indent)))


def declare_record(library: Library, record: Record) -> str:
    name = f"softnorm_{record.name}"
    text = commented(record.comment.text)
    if record.is_enum:
        values = "".join(
            f"{commented(m.text, '  ')}{name.upper()}_{m.name.upper()},\n" for m in record.members
        )
        return f"{text}typedef int32_t {name};\nenum {{\n{values}}};\n"
    fields = "size_t struct_size;\n" if record.has_defaults else ""
    for member in record.members:
        kind = pass_value(library, member, member.name).declared[0][0]
        fields += f"{commented(member.text, '  ')}{kind} {member.name};\n"
    text += f"typedef struct {name} {{\n{fields}}} {name};\n"
    if record.has_defaults:
        stem = stem_of(record)
        text += (
            f"\nSOFTNORM_API void {stem}_init({name}* o, size_t size);\n"
            "#ifdef SOFTNORM_DEFAULTS\n"
            f"#define {stem}_defaults() SOFTNORM_DEFAULTS({name}, {stem}_init)\n#else\n"
            f"static inline {name} {stem}_defaults(void) {{"
            f"{name} o; {stem}_init(&o, sizeof o); return o; }}\n#endif\n"
        )
    return text


def declarations(library: Library, training: bool) -> str:
    records = [r for r in library.records.values() if r.header.startswith("training/") == training]
    parts = [declare_record(library, r) for r in sorted(records, key=lambda r: not r.is_enum)]
    for binding in bindings(library, training):
        parts.append(
            f"{commented(binding.function.comment.text)}SOFTNORM_API {binding.declaration()}\n"
        )
    subject = "training" if training else "inference"
    return (
        f"// The C interface's kernels for {subject}. docs/reference has all about each.\n{NOTICE}"
        f"#pragma once\n\n#include <softnorm/c/{'kernels' if training else 'attention'}.h>\n\n"
        f"SOFTNORM_BEGIN_C\n// NOLINTBEGIN{NO_LINT}\n\n"
        + "\n".join(parts)
        + f"\n// NOLINTEND{NO_LINT}\nSOFTNORM_END_C\n"
    )


def listing(library: Library) -> str:
    lines = "".join(f"SOFTNORM_KERNEL({binding.listing()})\n" for binding in bindings(library))
    return (
        "// Each kernel of the C interface, for whoever defines SOFTNORM_KERNEL(name, the array that\n"
        f"// sets the compute type, (parameters), (arguments)).\n{NOTICE}\n"
        f"// clang-format off\n#ifdef SOFTNORM_KERNEL\n{lines}#endif\n"
    )


def definitions(library: Library) -> str:
    def of(training: bool) -> str:
        return "\n".join(binding.definition() for binding in bindings(library, training))

    return (
        f"// The C interface's kernels. It is cut into objects as backend.cpp is.\n{NOTICE}"
        "#include <softnorm/dispatch/c_define.hpp>\n\n"
        f"#ifndef SOFTNORM_TRAINING_PART\n\n{of(False)}\n#else\n\n{of(True)}\n#endif\n"
    )


def with_defaults(library: Library) -> list[Record]:
    return [record for record in library.records.values() if record.has_defaults]


def options_signature(record: Record) -> str:
    return f"{record.name} options(const char* name, const softnorm_{record.name}* given)"


def options_header(library: Library) -> str:
    lines = "".join(f"{options_signature(record)};\n" for record in with_defaults(library))
    return (
        f"// Turns the C interface's options into those of C++. Null is the defaults.\n{NOTICE}"
        "#pragma once\n\n#include <softnorm/c/library.hpp>\n#include <softnorm/training.hpp>\n\n"
        f"namespace softnorm::detail::c {{\n\n{lines}\n}}  // namespace softnorm::detail::c\n"
    )


def default_in_c(library: Library, member: Variable) -> str:
    kind, source = pass_value(library, member, "").declared[0][0], f"usual.{member.name}"
    if member.type == "row_value":
        return f"c::in_c({source})"
    if member.type in TYPES:
        return "{}"
    return source if member.type in NUMBERS else f"static_cast<{kind}>({source})"


def define_options(library: Library, record: Record) -> str:
    name, stem, last = f"softnorm_{record.name}", stem_of(record), record.members[-1].name
    defaults = ", ".join(default_in_c(library, member) for member in record.members)
    usual = f"const sn::{record.name} usual;" if "usual." in defaults else ""
    fields = ", ".join(pass_value(library, m, f"o.{m.name}").expression for m in record.members)
    return (
        f"SOFTNORM_EXPECT_LAST({name}, {last});\n\n"
        f"void {stem}_init({name}* o, size_t size) {{ {usual}"
        f"const {name} defaults{{size, {defaults}}};"
        "c::copy_defaults(&defaults, sizeof defaults, o, size); }\n\n"
        f"sn::{options_signature(record).replace(' options(', ' c::options(')} {{"
        f"if (given == nullptr) return {{}};\n{name} room;"
        f'const {name}& o = completed(name, "{stem}_defaults", given, room, &{stem}_init);'
        f"return {{{fields}}}; }}\n"
    )


def options_source(library: Library, shared: bool) -> str:
    """Those that whole families share are apart, so that most programs link no others."""
    records = [r for r in with_defaults(library) if r.header.startswith("core/") == shared]
    which = "shared" if shared else "other"
    return (
        f"// The defaults of the C interface's {which} options, and their conversion.\n{NOTICE}"
        "#include <softnorm/dispatch/c_define.hpp>\n\n"
        + "\n".join(define_options(library, record) for record in records)
    )


def files(library: Library) -> dict[str, str]:
    return {
        "include/softnorm/c/kernels.h": declarations(library, training=False),
        "include/softnorm/c/training.h": declarations(library, training=True),
        "include/softnorm/c/list.h": listing(library),
        "include/softnorm/c/options.hpp": options_header(library),
        "include/softnorm/dispatch/c_kernels.cpp": definitions(library),
        "include/softnorm/dispatch/c_options.cpp": options_source(library, shared=True),
        "include/softnorm/dispatch/c_other_options.cpp": options_source(library, shared=False),
    }
