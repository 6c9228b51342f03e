"""Measurements as Markdown tables."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from benchmarks.measure import Measurement

Results = Mapping[str, Mapping[str, Measurement | None]]
"""By model, then by converter; None where the conversion failed."""

_RATIOS = (
    ("mo to IR", "ovc"),
    ("mo --stateful", "ovc"),
    ("mo to IR", "limit"),
    ("mo to ONNX", "onnxslim"),
    ("mo to ONNX", "onnxsim"),
    ("mo to ONNX", "limit"),
)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    alignment = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, alignment, *rows))


def _cell(measurement: Measurement | None) -> str:
    if measurement is None:
        return "fails"
    ops = "" if measurement.ops is None else f", {measurement.ops:,} ops"
    latency = "" if measurement.milliseconds is None else f", {measurement.milliseconds:.4g} ms"
    return f"{measurement.seconds:.2f} s, {measurement.mebibytes:,.0f} MiB{ops}{latency}"


def measurements_table(results: Results, source_ops: Mapping[str, int]) -> str:
    converters = list(next(iter(results.values())))
    rows = [
        [model, f"{source_ops[model]:,}", *(_cell(row[name]) for name in converters)] for model, row in results.items()
    ]
    return _table(["Model", "Source ops", *converters], rows)


def ratios_table(results: Results) -> str:
    """Geometric means of mo's figures over another's, on the models that both convert."""
    rows = []
    for ours, theirs in _RATIOS:
        pairs = [(one, other) for row in results.values() if (one := row.get(ours)) and (other := row.get(theirs))]
        if not pairs:
            continue
        row = [f"{ours} / {theirs}", str(len(pairs))]
        for field in Measurement._fields:
            figures = [(getattr(one, field), getattr(other, field)) for one, other in pairs]
            ratios = [one / other for one, other in figures if one and other]
            row.append(f"{geometric_mean(ratios):.2f}" if ratios else "")
        rows.append(row)
    return _table(["Geometric mean", "Models", "Time", "Peak memory", "Ops", "Latency"], rows)


def growth_table(results: Mapping[int, Mapping[str, Measurement]]) -> str:
    """Each size's figures, with its time as a multiple of the size's before."""
    rows, before = [], None
    for size, row in results.items():
        factors = {name: f" ({row[name].seconds / before[name].seconds:.1f}x)" if before else "" for name in row}
        rows.append([f"{size:,}", *(_cell(row[name]) + factors[name] for name in row)])
        before = row
    return _table(["Nodes", *next(iter(results.values()))], rows)
