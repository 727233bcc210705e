"""Writes the reference: an entry for each operator, and the list of them all.

What the calls with one options struct share stands once, with that struct, and each entry points there.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from c_interface import Binding, pass_value
from clang_source import ROOT
from headers import Comment, Function, Library, Record, Variable

NOTICE = "<!-- scripts/generate/interface writes this from the headers' comments. Edit those. -->\n"
INTRODUCTION = """\
Each name links to its signature, formula and error bound. What several calls share stands with their struct of options, `o`, which you may leave out.
[concepts.md](concepts.md) explains the words. [numerics.md](numerics.md) has what holds for every kernel, and how a bound applies to the half types.

In [C](c.md), a call has the same parameters unless its entry shows others, and returns a `softnorm_status`. An array is a `softnorm_array`, a row value
a `softnorm_value`, a number a `double`, an integer an `int64_t`, a weighting a `softnorm_weighting` and an array of states a `softnorm_states`.
Generators are passed as a `softnorm_rng*`. The declarations are in [kernels.h](../include/softnorm/c/kernels.h),
[training.h](../include/softnorm/c/training.h) and [softnorm.h](../include/softnorm/softnorm.h).
"""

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

BY_HAND = {
    "by_distance": "softnorm_by_distance(table, queries, keys, offset, bias)",
    "merge": "softnorm_merge_float_state(state, other, factor, other_factor)",
}

# An error bound that fewer calls share stays in their entries, where it is easier to find.
CALLS_TO_SHARE_A_BOUND = 10

# The items of an entry's list, each under the name by which another entry refers to it.
Facts = dict[str, str]
BOUND, USUAL_SPECIALS = "the error bound", "the usual special values"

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
    head, *body = (f"| {' | '.join(line)} |\n" for line in [heads, *rows])
    return f"{head}{'|---' * len(heads)}|\n{''.join(body)}"


def needed(text: str | None, owner: Function | Record, what: str) -> str:
    if not text:
        raise SystemExit(f"{owner.header}: the comment on {owner.name} lacks {what}")
    return prose(text)


def listed(items: Iterable[str], form: str = "{}") -> str:
    *others, last = map(form.format, items)
    return f"{', '.join(others)} and {last}" if others else last


def bullets(items: Iterable[str]) -> str:
    return "".join(f"- {item}\n" for item in items)


def options_of(library: Library, function: Function) -> Record | None:
    last = function.parameters[-1]
    return library.records[last.type] if last.name == "o" else None


def usual_options(options: Record) -> list[str]:
    return options.comment.names("usual") or [member.name for member in options.members]


def accepted_options(function: Function, options: Record) -> list[str]:
    fields = [member.name for member in options.members]
    named = usual_options(options) + function.comment.names("also")
    refused = function.comment.names("refuses")
    if unknown := set(named + refused) - set(fields):
        raise SystemExit(f"{function.header}: {options.name} has no field {', '.join(unknown)}")
    return [name for name in fields if name in named and name not in refused]


def unusual_options(function: Function, options: Record) -> str:
    usual, accepted = usual_options(options), accepted_options(function, options)
    changes = {
        "also takes": [name for name in accepted if name not in usual],
        "refuses": [name for name in usual if name not in accepted],
    }
    clauses = [f"{verb} {listed(names, '`{}`')}" for verb, names in changes.items() if names]
    return f" Here `o` {', but '.join(clauses)}." if clauses else ""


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
    """Says which call gives the gradient. It links each `name()` of the tag."""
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
    return re.sub(r"`(?:(\w+)\(\)|(\w+_backward))`", link, text)


def facts_of(library: Library, function: Function) -> Facts:
    comment, options = function.comment, options_of(library, function)
    inherited = options.comment if options else Comment()
    described = inherited.parameters | comment.parameters
    if stale := set(comment.parameters) - {parameter.name for parameter in function.parameters}:
        raise SystemExit(f"{function.header}: {function.name} has no parameter {', '.join(stale)}")
    facts = {}
    for p in function.parameters:
        if p.name != "o":
            meaning = needed(described.get(p.name), function, f"@param {p.name}")
            facts[f"`{p.name}`"] = f"`{p.name}` ({kind_of(library, p)}): {meaning}"
    if "special" in comment.tags or "special" not in inherited.tags:
        special = needed(comment.tags.get("special"), function, "@special")
        facts["the special values"] = f"**Special values.** {special}"
    facts[BOUND] = f"**Error.** {needed(comment.tags.get('error'), function, '@error')}"
    if gradient := gradient_of(library, function):
        facts["the gradient"] = f"**Gradient.** {gradient}"
    return facts


def shared_facts(library: Library, options: Record) -> Facts:
    """What holds for each call that takes these options, unless its entry says otherwise."""
    calls = [f for f in library.functions if options_of(library, f) is options]
    facts = {}
    for name in options.comment.parameters:
        heirs = (facts_of(library, f) for f in calls if name not in f.comment.parameters)
        facts[f"`{name}`"] = next(heir[f"`{name}`"] for heir in heirs if f"`{name}`" in heir)
    if usual := options.comment.names("usual"):
        facts["`o`"] = f"`o` takes {listed(usual, '`{}`')}, and refuses the other fields."
    if special := options.comment.tags.get("special"):
        facts[USUAL_SPECIALS] = f"**Special values.** {prose(special)}"
    for bound, count in Counter(facts_of(library, f)[BOUND] for f in calls).most_common(1):
        if count >= CALLS_TO_SHARE_A_BOUND:
            facts[BOUND] = bound
    return facts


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
    in_c = f"In C: `{pass_value(library, Variable(record.name, 'o'), 'o').declared[0][0]}`."
    entry = f"## {record.name}\n\n{prose(record.comment.text)} {in_c}\n\n{table(heads, rows)}"
    if shared := shared_facts(library, record):
        entry += "\nThis holds for each call that takes these options, unless its entry says otherwise:\n\n"
        entry += bullets(shared.values())
    return entry


def signature_of(library: Library, function: Function) -> str:
    call, in_c = call_of(function), BY_HAND.get(function.name)
    if function.kernel:
        binding = Binding(library, function)
        is_alike = call.endswith(f"({binding.arguments})")
        in_c = binding.name if is_alike else f"{binding.name}({binding.arguments})"
        call += f" -> {function.result}" if function.result != "void" else ""
    return f"**`sn::{call}`** (`<softnorm/{function.header}>`; C: `{in_c}`)"


def take_repeated(own: Facts, elsewhere: Facts) -> list[str]:
    """Removes from `own` what stands elsewhere, and returns the names of those items."""
    names = [name for name in own if own[name] == elsewhere.get(name)]
    for name in names:
        del own[name]
    return names


def function_entry(library: Library, function: Function, first_form: Function) -> str:
    own, pointers = facts_of(library, function), []
    if options := options_of(library, function):
        shared = shared_facts(library, options)
        names = [*take_repeated(own, shared), "`o`", *shared.keys() & {USUAL_SPECIALS}]
        names.sort(key=lambda name: name == BOUND)
        changes = unusual_options(function, options)
        pointers.append(f"See {link_to(options)} for {listed(names)}.{changes}")
    if function is not first_form and (names := take_repeated(own, facts_of(library, first_form))):
        pointers.append(f"See the first form for {listed(names)}.")
    formula = needed(function.comment.text, function, "its formula")
    items = bullets([*pointers, *own.values()])
    return f"{signature_of(library, function)}\n\n{formula}\n\n{items}"


def functions_on(library: Library, page: str) -> list[Function]:
    """In the order of their names, with overloads together."""
    return sorted((f for f in library.functions if page_of(f) == page), key=lambda f: f.name)


def reference_page(library: Library, page: str) -> str:
    title, guide = PAGES[page]
    parts = [
        f"{NOTICE}# Reference: {title[0].lower()}{title[1:]}\n\n"
        f"[The guide](../{guide}) shows these in use. [operators.md](../operators.md) lists them all, "
        "and says how to read an entry and call it from C.\n"
        "Every number must be finite in the compute type unless its entry says otherwise.\n"
    ]
    parts += [record_entry(library, r) for r in library.records.values() if page_of(r) == page]
    for name, overloads in groupby(functions_on(library, page), lambda f: f.name):
        forms = list(overloads)
        parts += [f"## {name}\n", *(function_entry(library, f, forms[0]) for f in forms)]
    return "\n".join(parts)


def index_page(library: Library) -> str:
    """The page's last section is its own, and is not generated."""
    parts = [f"{NOTICE}# Operators\n\n{INTRODUCTION}"]
    forms = Counter(f.name for f in library.functions)
    for page, (title, _) in PAGES.items():
        rows = [
            [
                f"[`{call_of(f) if forms[f.name] > 1 else f.name}`](reference/{page}.md#{f.name})",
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
