"""--report: one self-contained page about a conversion. Every name from the model goes through `escape`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path

from mo.graph.base import BaseGraph
from mo.seeing.census import op_counts, weight_bytes
from mo.seeing.costs import Costs
from mo.seeing.drawing import draw
from mo.seeing.recording import PassRecord, Recorder, Rewrites
from mo.seeing.text import format_bytes

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LEGEND = '<i class="before"></i>before <i class="after"></i>after'


def render(record: Recorder, graph: BaseGraph, paths: Sequence[str], failure: str | None) -> str:
    files, target = graph.notes.source_files, graph.context.target
    title = escape(os.path.basename(files[0]) if files else "model")
    ops, weights = op_counts(graph), weight_bytes(graph)
    sizes = [format_bytes(sum(map(os.path.getsize, each))) if each else "none" for each in (files, paths)]
    tiles = {
        "Ops": f"{record.ops_before.total():,} → {ops.total():,}",
        "Files": " → ".join(sizes),
        "Rewrites": f"{sum(map(_rewrite_count, record.passes)):,}",
        "Time in passes": f"{sum(each.seconds for each in record.passes):.2f} s",
    }
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>mo: {title}</title><style>{Path(__file__).with_suffix(".css").read_text()}</style></head><body>
<h1>{title}</h1><p>{f"Converted by mo to {escape(target.title)}" if target else "Optimized by mo"}</p>
{f"<pre>{escape(failure)}</pre>" if failure else ""}
<div class="tiles">{"".join(f'<div class="tile">{name}<b>{text}</b></div>' for name, text in tiles.items())}</div>
<div class="columns">
<section><h2>Ops</h2>{_chart("Op", record.ops_before, ops, "{:,}".format)}</section>
<div>
<section><h2>Weights</h2>{_chart("Type", record.weights_before, weights, format_bytes)}</section>
<section><h2>Passes</h2>{_passes(record.passes)}</section>
<section><h2>Verification</h2>{_verification(graph)}</section>
</div></div>
<h2>Cost of the result</h2>{_costs(graph)}
<h2>Rewrites</h2><p>The first of each kind. Dashed nodes stay as they are.</p>{_rewrites(record.passes)}
</body></html>
"""


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], kinds: Sequence[str]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "".join(f'<{tag} class="{kind}">{cell}</{tag}>' for cell, kind in zip(cells, kinds, strict=True))

    lines = [line(headings, "th"), *(line(row, "td") for row in rows)]
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>"


def _bar(kind: str, value: float, largest: float) -> str:
    return f'<div class="{kind}" style="width:{max(100 * value / largest, 0.5) if value else 0:.1f}%"></div>'


def _chart(heading: str, before: Counter[str], after: Counter[str], text: Callable[[int], str]) -> str:
    ranked = (before | after).most_common()
    rows = (
        (
            escape(key),
            text(before[key]),
            text(after[key]),
            _bar("before", before[key], ranked[0][1]) + _bar("after", after[key], ranked[0][1]),
        )
        for key, _ in ranked
    )
    return _table((heading, "Before", "After", _LEGEND), rows, ("", "number", "number", "bars"))


def _costs(graph: BaseGraph) -> str:
    headings, *rows = Costs(graph).table()
    return _table(headings, ([*map(escape, row)] for row in rows), ("", "number", "number", ""))


def _rewrite_count(record: PassRecord) -> int:
    return sum(each.count for each in record.rewrites.values())


def _passes(passes: Sequence[PassRecord]) -> str:
    longest = max((each.seconds for each in passes), default=0)
    rows = (
        (
            escape(x.step.__name__),
            f"{_rewrite_count(x):,}",
            f"{x.ops_after:,}",
            f"{x.seconds * 1000:.0f} ms",
            _bar("after", x.seconds, longest),
        )
        for x in passes
    )
    return _table(("Pass", "Rewrites", "Ops left", "Time", ""), rows, ("", "number", "number", "number", "bars"))


def _verification(graph: BaseGraph) -> str:
    rows = []
    for verdict in graph.context.verdicts:
        found = verdict.difference
        numbers = [f"{x:.2g}" for x in (found.absolute, found.relative, verdict.allowed)]
        outcome = (
            '<b class="bad">differs</b>' if verdict.failed else escape(str(verdict)) if verdict.doubt else "passed"
        )
        rows.append((escape(verdict.output), *numbers, outcome))
    if not rows:
        return "<p>Not measured. Add --verify to compare the results with the source's.</p>"
    return _table(("Output", "Absolute", "Relative", "Allowed", ""), rows, ("", "number", "number", "number", ""))


def _rewrites(passes: Sequence[PassRecord]) -> str:
    first: dict[str, Rewrites] = {}
    counts: Counter[str] = Counter()
    for name, rewrites in (entry for each in passes for entry in each.rewrites.items()):
        first.setdefault(name, rewrites)
        counts[name] += rewrites.count
    return "".join(
        f'<div class="rewrite"><h3>{escape(name)} &times; {counts[name]:,}</h3>'
        f"<p>{escape(sample.step.summary())} At {escape(sample.place)}.</p>"
        f'<div class="pair">{draw(sample.before)}<span>→</span>{draw(sample.after)}</div></div>'
        for name, sample in first.items()
    )
