"""Writes the reference: an entry for each operator, and the list of them all."""

import re
import textwrap

from c_interface import Binding
from clang_source import ROOT
from headers import Function, Library, Record, Variable

NOTICE = "<!-- scripts/generate/interface writes this from the headers' comments. Edit those. -->\n"

# For each folder of operators: its page's title, and its guide.
PAGES = {
    "attention": ("Attention", "attention.md"),
    "softmax": ("Softmax and its relatives", "interface.md"),
    "norm": ("Norms", "interface.md#norms"),
    "sampling": ("Sampling", "serving.md"),
    "linear": ("Linear attention", "linear-attention.md"),
    "quantized": ("Eight bits", "quantization.md"),
    "training": ("Training", "training.md"),
}
SHARED_OPTIONS = {
    "score_options": "softmax",
    "norm_options": "norm",
    "sampling_options": "sampling",
}

BY_HAND = {"by_distance": "softnorm_by_distance", "merge": "softnorm_merge_float_state"}

KINDS = {
    "Array": "array",
    "Written": "output array",
    "Uniforms": "array",
    "Generators": "array of `rng`",
    "input_view": "array",
    "operand_view": "array",
    "output_view": "output array",
    "states_view": "array of `softmax_state`",
    "any_real": "number",
    "any_integer": "integer",
    "int64_t": "integer",
    "row_value": "row value",
    "weighting": "[weighting](../attention.md#weightings)",
    "batch": "[batch](../attention.md#batches)",
}
DEFAULTS = {
    "{}": "absent",
    "absent": "absent",
    "one_sequence": "one sequence",
    "whole_row": "the whole row",
    "this_thread": "this thread",
}


def page_of(thing: Function | Record) -> str:
    return SHARED_OPTIONS.get(thing.name, thing.header.split("/")[0])


def link_to(record: Record) -> str:
    return f"[`{record.name}`]({page_of(record)}.md#{record.name})"


def kind_of(library: Library, variable: Variable) -> str:
    if variable.type in library.records:
        return link_to(library.records[variable.type])
    return KINDS.get(variable.type, f"`{variable.type}`")


def default_of(default: str) -> str:
    return DEFAULTS.get(default, f"`{default}`" if default.isidentifier() else default)


def prose(text: str) -> str:
    """Outside code, Markdown would take these for a tag, emphasis or a table's border."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*|]|<(?=\w))", r"\\\1", part) for part in parts[::2]]
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](../\1)", "`".join(parts))


def table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def needed(text: str | None, owner: Function | Record, what: str) -> str:
    if not text:
        raise SystemExit(f"{owner.header}: the comment on {owner.name} lacks {what}")
    return prose(text)


def record_entry(library: Library, record: Record) -> str:
    meanings = [needed(m.text, record, f"a comment on {m.name}") for m in record.members]
    rows = [[f"`{m.name}`", meaning] for m, meaning in zip(record.members, meanings, strict=True)]
    heads = ["Value" if record.is_enum else "Field", "Meaning"]
    for row, member in zip(rows, record.members, strict=True):
        if not record.is_enum:
            row.insert(1, kind_of(library, member))
        if record.has_defaults:
            row.insert(2, default_of(member.default or ""))
    heads[1:1] = ["Takes", "Default"][: len(rows[0]) - 2]
    parts = [f"## {record.name}\n", f"{prose(record.comment.text)}\n", table(heads, rows)]
    if special := record.comment.tags.get("special"):
        parts.append(f"**Special values,** unless an entry says otherwise. {prose(special)}\n")
    return "\n".join(part for part in parts if part.strip())


def accepted_options(function: Function, options: Record) -> list[str]:
    fields = [member.name for member in options.members]
    named = options.comment.names("usual") + function.comment.names("also")
    refused = function.comment.names("refuses")
    if unknown := set(named + refused) - set(fields):
        raise SystemExit(f"{function.header}: {options.name} has no field {', '.join(unknown)}")
    takes_all = "usual" not in options.comment.tags
    return [name for name in fields if (takes_all or name in named) and name not in refused]


def call_of(function: Function) -> str:
    return f"{function.name}({', '.join(parameter.name for parameter in function.parameters)})"


def is_excused_from_gradient(library: Library, function: Function) -> bool:
    """A backward pass and a loss give gradients themselves, and one tag serves all overloads."""
    overloads = (f for f in library.functions if f.name == function.name)
    return (
        function.name.endswith("_backward")
        or function.parameters[-1].type == "loss_options"
        or any("gradient" in f.comment.tags for f in overloads)
    )


def gradient_of(library: Library, function: Function) -> str:
    """The paragraph that says which call gives the gradient. It links each `name()` of the tag."""
    pages = {f.name: page_of(f) for f in library.functions}

    def link(call: re.Match[str]) -> str:
        name = call[1] or call[2]
        if name not in pages:
            raise SystemExit(
                f"{function.header}: {function.name}'s @gradient names no call: {name}"
            )
        return f"[`{name}`]({pages[name]}.md#{name})"

    own_pass = f"{function.name}_backward"
    text = function.comment.tags.get("gradient", f"`{own_pass}`." if own_pass in pages else "")
    if not text and is_excused_from_gradient(library, function):
        return ""
    text = needed(text, function, f"@gradient, and there is no {own_pass}")
    linked = re.sub(r"`(?:(\w+)\(\)|(\w+_backward))`", link, text)
    return f"\n**Gradient.** {linked}\n"


def function_entry(library: Library, function: Function) -> str:
    comment, last = function.comment, function.parameters[-1]
    options = library.records[last.type] if last.name == "o" else None
    described = (options.comment.parameters if options else {}) | comment.parameters
    if stale := set(comment.parameters) - {parameter.name for parameter in function.parameters}:
        raise SystemExit(f"{function.header}: {function.name} has no parameter {', '.join(stale)}")
    rows = [
        [
            f"`{p.name}`",
            kind_of(library, p),
            needed(described.get(p.name), function, f"@param {p.name}"),
        ]
        for p in function.parameters
        if p.name != "o"
    ]
    special = prose(comment.tags.get("special", ""))
    if options:
        fields = ", ".join(f"`{name}`" for name in accepted_options(function, options))
        rows.append(["`o`", link_to(options), f"Optional. It accepts {fields}."])
    if options and "special" in options.comment.tags:
        special += f" {'Otherwise as' if special else 'As'} for {link_to(options)}."
    needed(special, function, "@special")
    error = needed(comment.tags.get("error"), function, "@error")
    calls = f"sn::{call_of(function)}  // <softnorm/{function.header}>\n"
    if function.kernel:
        binding = Binding(library, function)
        calls += (
            "\n".join(textwrap.wrap(binding.declaration(), 110, subsequent_indent="    ")) + "\n"
        )
    else:
        calls += f"// In C: {BY_HAND[function.name]}, of softnorm.h\n"
    return (
        f"```c++\n{calls}```\n\n{needed(comment.text, function, 'its formula')}\n\n"
        f"{table(['Parameter', 'Takes', 'Meaning'], rows)}\n"
        f"**Special values.** {special.strip()}\n\n**Error.** {error}\n"
        f"{gradient_of(library, function)}"
    )


def functions_on(library: Library, page: str) -> list[Function]:
    """In the order of their names, with overloads together."""
    return sorted((f for f in library.functions if page_of(f) == page), key=lambda f: f.name)


def reference_page(library: Library, page: str) -> str:
    title, guide = PAGES[page]
    parts = [
        f"{NOTICE}# Reference: {title[0].lower()}{title[1:]}\n\n"
        f"[The guide](../{guide}) shows these in use, [operators.md](../operators.md) lists them all, and "
        "[concepts.md](../concepts.md) explains the words.\nEvery number must be finite in the compute "
        "type unless its entry says otherwise. [numerics.md](../numerics.md) has what holds for every "
        "kernel,\nand how a bound applies to the half types.\n"
    ]
    parts += [record_entry(library, r) for r in library.records.values() if page_of(r) == page]
    previous = None
    for function in functions_on(library, page):
        heading = f"## {function.name}\n\n" if function.name != previous else ""
        parts.append(heading + function_entry(library, function))
        previous = function.name
    return "\n".join(parts)


def index_page(library: Library) -> str:
    """Only the tables are generated. The page's last section is its own."""
    parts = [
        f"{NOTICE}# Operators\n\nEach name links to its formula, shapes, options and error bound.\n"
    ]
    for page, (title, _) in PAGES.items():
        rows = [
            [
                f"[`{call_of(f)}`](reference/{page}.md#{f.name})",
                needed(f.comment.tags.get("use"), f, "@use"),
            ]
            for f in functions_on(library, page)
        ]
        parts.append(f"## {title}\n\n{table(['Call', 'Use it for'], rows)}")
    present = (ROOT / "docs/operators.md").read_text()
    return "\n".join([*parts, present[present.rindex("\n## ") + 1 :]])


def files(library: Library) -> dict[str, str]:
    pages = {f"docs/reference/{page}.md": reference_page(library, page) for page in PAGES}
    return pages | {"docs/operators.md": index_page(library)}
