"""An SVG plot of how far each row is from its target."""

import math
from collections.abc import Sequence
from html import escape

from .rows import Row, format_number

WIDTH, TOP, STEP = 1120, 76, 20
LABELS_END, CENTRE, REACH, FIGURES = 490, 710, 200, 930
# The axis ends at this many times better or worse than the target.
EXTENT = 16
MET, MISSED = "#2166ac", "#d6600d"


def _text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def _position(margin: float) -> float:
    return CENTRE + REACH * math.log(min(max(margin, 1 / EXTENT), EXTENT), EXTENT)


def _axis(bottom: int) -> list[str]:
    parts = [
        _text(CENTRE - 30, TOP - 34, "worse than the target", "end", f'fill="{MISSED}"'),
        _text(CENTRE + 30, TOP - 34, "better than the target", "start", f'fill="{MET}"'),
        _text(FIGURES + 10, TOP - 14, "ratio (target)", style='fill="#555"'),
    ]
    for power in range(-4, 5):
        x = _position(2.0**power)
        colour = "#ddd" if power else "#222"
        parts.append(f'<path d="M{x:.0f} {TOP - 8}V{bottom}" stroke="{colour}"/>')
        label = f"{2 ** abs(power)}x{'+' * (abs(power) == 4)}" if power else "target"
        parts.append(_text(x, TOP - 14, label, "middle", 'fill="#555"'))
    return parts


def _bar(row: Row, top: int) -> list[str]:
    assert row.target and row.ratio is not None
    share = max(row.ratio / row.target.bound, 1e-9)
    end = _position(1 / share if row.target.is_ceiling else share)
    colour = MET if row.target.is_met(row.ratio) else MISSED
    figures = f"{format_number(row.ratio)}x ({row.target.rule} {row.target.bound:g}x)"
    return [
        _text(LABELS_END, top + 13, row.work.replace("`", ""), "end"),
        (
            f'<rect x="{min(end, CENTRE):.1f}" y="{top + 3}" width="{max(abs(end - CENTRE), 2):.1f}" '
            f'height="{STEP - 7}" fill="{colour}"/>'
        ),
        _text(FIGURES + 10, top + 13, figures, style=f'fill="{colour}"'),
    ]


def format_plot(rows: Sequence[Row]) -> str:
    shown = [row for row in rows if row.target and row.ratio is not None]
    bottom = TOP + STEP * len(shown)
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 16}" '
            f'viewBox="0 0 {WIDTH} {bottom + 16}" font-family="sans-serif" font-size="12">'
        ),
        '<rect width="100%" height="100%" fill="white"/>',
        _text(16, 28, "vercd against its speed targets", style='font-size="16" font-weight="bold"'),
        *(
            f'<rect y="{top}" width="{WIDTH}" height="{STEP}" fill="#f5f5f5"/>'
            for top in range(TOP, bottom, 2 * STEP)
        ),
        *_axis(bottom),
        *(part for index, row in enumerate(shown) for part in _bar(row, TOP + STEP * index)),
        "</svg>\n",
    ]
    return "\n".join(parts)
