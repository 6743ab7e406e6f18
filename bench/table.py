"""Rows as a Markdown table."""

from collections.abc import Sequence

from .rows import Row, format_figure, format_number

HEADINGS = (
    *("Work", "vercd", "Compared with", "Ratio", "Target", "Result"),
    *("Requests (+ log)", "Peak memory"),
)


def _cells(row: Row, notes: list[str]) -> list[str]:
    marks = ",".join(str(notes.index(note) + 1) for note in row.notes)
    other = "not run" if row.other is None else format_figure(row.other, row.unit)
    faster = " faster" * row.is_speedup
    verdict = ""
    if row.target and row.ratio is not None:
        verdict = "met" if row.target.is_met(row.ratio) else "**missed**"
    return [
        row.work + (f" [{marks}]" if marks else ""),
        format_figure(row.value, row.unit),
        f"{row.against}: {other}",
        "" if row.ratio is None else f"{format_number(row.ratio)}x{faster}",
        f"{row.target.rule} {row.target.bound:g}x" if row.target else "",
        verdict,
        "" if row.requests is None else f"{row.requests:,} (+{row.log_requests:,})",
        "" if row.memory is None else format_figure(row.memory, "B"),
    ]


def format_table(rows: Sequence[Row]) -> str:
    notes = list(dict.fromkeys(note for row in rows for note in row.notes))
    table = [HEADINGS, ["---"] * len(HEADINGS), *(_cells(row, notes) for row in rows)]
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    if notes:
        lines += ["", *(f"{number}. {note}." for number, note in enumerate(notes, 1))]
    return "\n".join(lines)
