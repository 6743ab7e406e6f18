"""Writes saved results into the docs."""

from collections.abc import Iterable
from pathlib import Path

from .cases import CASES
from .plot import format_plot
from .processes import BenchError
from .results import Results
from .table import format_table
from .workspace import say

START, END = "<!-- results -->", "<!-- /results -->"


def _distinct(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(texts))


def write_report(results: Results, docs: Path) -> None:
    """Rewrites performance.svg, and what lies between the marks in performance.md."""
    outcomes = [results.cases[name] for name in CASES if name in results.cases]
    if not outcomes:
        raise BenchError("there are no saved results; run 'make bench' first")
    if missing := [name for name in CASES if name not in results.cases]:
        say(f"No saved results for: {' '.join(missing)}")
    page = docs / "performance.md"
    text = page.read_text() if page.exists() else f"# Performance\n\n{START}\n{END}\n"
    before, _, rest = text.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise BenchError(f"{page} needs a line {START}, and later a line {END}")
    rows = [row for outcome in outcomes for row in outcome.rows]
    origin = (
        f"Measured by `make bench` on {_distinct(each.date[:10] for each in outcomes)}, "
        f"at commit {_distinct(each.commit for each in outcomes)}, "
        f"on {_distinct(each.hardware for each in outcomes)}."
    )
    page.write_text(f"{before}{START}\n{format_table(rows)}\n\n{origin}\n{END}{after}")
    (docs / "performance.svg").write_text(format_plot(rows))
