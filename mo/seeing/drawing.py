"""Draws a few nodes as SVG, each below what it reads."""

from __future__ import annotations

from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT, _GAP, _STEP = 132, 34, 10, 54


class Box(NamedTuple):
    label: str
    detail: str
    tooltip: str
    kind: str  # Its CSS class.
    reads: list[int]  # Indices of other boxes.


def draw(boxes: list[Box]) -> str:
    levels = [0] * len(boxes)
    for _ in boxes:  # Enough rounds for the longest path.
        for idx, box in enumerate(boxes):
            for source in box.reads:
                levels[source] = max(levels[source], levels[idx] + 1)
    rows = [[idx for idx, level in enumerate(levels) if level == row] for row in range(max(levels, default=0), -1, -1)]
    width, height = max(map(len, rows)) * (_WIDTH + _GAP) + _GAP, (len(rows) - 1) * _STEP + _HEIGHT + 2
    centres = {
        idx: (width / 2 + (column - (len(row) - 1) / 2) * (_WIDTH + _GAP), 1 + depth * _STEP)
        for depth, row in enumerate(rows)
        for column, idx in enumerate(row)
    }
    edges = (_edge(centres[source], centres[idx]) for idx, box in enumerate(boxes) for source in box.reads)
    shapes = (_shape(box, *centres[idx]) for idx, box in enumerate(boxes))
    return f'<svg width="{width}" viewBox="0 0 {width} {height}" role="img">{"".join(edges)}{"".join(shapes)}</svg>'


def _edge(start: tuple[float, int], end: tuple[float, int]) -> str:
    (x1, y1), (x2, y2) = (start[0], start[1] + _HEIGHT), end
    # An edge that skips rows swings out, or it would hide behind their boxes.
    swing = _WIDTH * 0.75 if y2 - y1 > _STEP and abs(x1 - x2) < _WIDTH / 2 else 0
    return f'<path d="M{x1:g} {y1} C{x1 + swing:g} {y1 + 14} {x2 + swing:g} {y2 - 14} {x2:g} {y2}"/>'


def _shape(box: Box, x: float, y: int) -> str:
    return (
        f'<g class="{box.kind}"><title>{escape(box.tooltip)}: {escape(box.detail)}</title>'
        f'<rect x="{x - _WIDTH / 2:g}" y="{y}" width="{_WIDTH}" height="{_HEIGHT}" rx="6"/>'
        f'<text x="{x:g}" y="{y + (15 if box.detail else 21)}">{escape(_cut(box.label, 20))}</text>'
        f'<text class="detail" x="{x:g}" y="{y + 28}">{escape(_cut(box.detail, 26))}</text></g>'
    )


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
