"""report.py RESULTS ROOT: writes a run's figures into ROOT's README, docs/performance.md and charts.

In a page, the paragraph or table right under `<!-- bench: NAME -->` is replaced.
"""

import re
import sys
from pathlib import Path

import charts
import tables
from run import load, records

BLOCK = re.compile(r"^(<!-- bench: (\w+) -->\n)(?:.+\n)*", re.MULTILINE)


def main(results: Path, root: Path) -> None:
    run, docs = load(results), root / "docs"
    blocks = tables.blocks(run)
    pages = {path: path.read_text() for path in (root / "README.md", docs / "performance.md")}
    marked = {name for text in pages.values() for _, name in BLOCK.findall(text)}
    if odd := marked ^ set(blocks):
        raise SystemExit(
            f"error: the pages' marks and tables.py differ in {', '.join(sorted(odd))}"
        )
    for path, text in pages.items():
        path.write_text(BLOCK.sub(lambda found: f"{found[1]}{blocks[found[2]]}\n", text))
    title = f"One thread of {run['machine']}"
    charts.draw_headline(tables.headline_cases(run), title, docs / "headline.png")
    charts.draw_lengths(records(run, "lengths"), title, docs / "lengths.png")
    charts.draw_operators((results / "variants.txt").read_text(), docs / "operators.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
