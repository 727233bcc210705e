"""report.py RESULTS ROOT: stores a run, and writes ROOT's docs/performance.md, charts and headline."""

import re
import sys
from pathlib import Path
from string import Template

import charts
import runs
import tables
from runs import Run, anchor_of, records, title_of

TEMPLATES = Path(__file__).resolve().parent
FORCED = """
- This backend was forced. oneDNN and PyTorch were capped to match, but ONNX Runtime and LiteRT use all that the CPU has."""


def fill(template: str, **values: str) -> str:
    return Template((TEMPLATES / template).read_text()).substitute(values)


def section(run: Run) -> str:
    return fill(
        "run.md.in",
        title=title_of(run),
        date=run["time"][:10],
        cores=run["cores"],
        tools=" and ".join(run["tools"]),
        versions=", ".join(f"{name} {version}" for name, version in run["versions"].items()),
        forced=FORCED if run["forced"] else "",
        peers=tables.peers(records(run, "peers")),
        layer_norm=tables.norm_grid(run, "layer_norm"),
        rms_norm=tables.norm_grid(run, "rms_norm"),
        calls=tables.calls(run),
        halves=tables.halves(run),
        eight_bits=tables.eight_bits(run),
        training=tables.training(run),
        options=tables.options(run),
        lengths=tables.lengths(run),
        catalogue=tables.catalogue(run),
        costs=tables.costs(run),
    )


def page(stored: list[Run]) -> str:
    index = [f"- [{title_of(run)}](#{anchor_of(run)})" for run in stored]
    measured = {run["backend"] for run in stored}
    if others := [name for key, name in runs.BACKENDS.items() if key not in measured]:
        index.append(f"- Not measured: {', '.join(others)}.")
    return fill(
        "performance.md.in",
        index="\n".join(index),
        charted=title_of(stored[0]),
        sections="\n".join(map(section, stored)).rstrip(),
    )


def with_headline(readme: str, run: Run) -> str:
    text = fill(
        "headline.md.in", title=title_of(run), table=tables.peers(tables.headline_cases(run))
    )
    heading = text.partition("\n")[0]
    old = re.search(rf"^{heading}\n.*?(?=\n## )", readme, re.MULTILINE | re.DOTALL)
    if not old:
        raise SystemExit(f"error: README.md has no section '{heading}' with another after it")
    return readme[: old.start()] + text + readme[old.end() :]


def main(results: Path, root: Path) -> None:
    docs, readme = root / "docs", root / "README.md"
    runs.store(results, docs / "measurements")
    stored = runs.load(docs / "measurements")
    (docs / "performance.md").write_text(page(stored))
    readme.write_text(with_headline(readme.read_text(), stored[0]))
    title = f"One thread, float, {title_of(stored[0])}"
    charts.draw_headline(tables.headline_cases(stored[0]), title, docs / "headline.png")
    charts.draw_lengths(records(stored[0], "lengths"), f"softmax. {title}", docs / "lengths.png")
    charts.draw_operators((results / "variants.txt").read_text(), docs / "operators.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
