"""Writes the tables with which the tests call every kernel through C, with every option."""

from c_interface import NOTICE, bindings, stem_of, with_defaults
from headers import Library
from reference import accepted_options


def files(library: Library) -> dict[str, str]:
    lines = [
        f"OPTIONS(softnorm_{record.name}, {stem_of(record)}_defaults,"
        + "".join(f" FIELD({member.name})" for member in record.members)
        + ")\n"
        for record in with_defaults(library)
    ]
    for training, macro in ((False, "KERNEL"), (True, "TRAINING_KERNEL")):
        for binding in bindings(library, training):
            last = binding.function.parameters[-1]
            has_options = last.name == "o"
            fields = (
                accepted_options(binding.function, library.records[last.type])
                if has_options
                else []
            )
            lines.append(f'{macro}({binding.name}, "{binding.arguments}", "{", ".join(fields)}")\n')
    head = "// The fields of each options struct. Each kernel's parameters, and the options that its comment accepts.\n"
    return {"tests/c/tables.inc": f"{head}{NOTICE}// clang-format off\n{''.join(lines)}"}
