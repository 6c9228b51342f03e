"""Pieces of what is printed for people."""

from __future__ import annotations


def printable(name: str) -> str:
    """A model's names must not be able to steer the terminal."""
    return name if name.isprintable() else repr(name)


def format_bytes(count: float) -> str:
    for unit in "B", "KiB", "MiB":
        if count < 1024:
            return f"{count:.0f} {unit}" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.2f} GiB"


def format_count(count: float) -> str:
    for unit in "", "k", "M", "G":
        if count < 999.5:
            return f"{count:.3g}{unit}"
        count /= 1000
    return f"{count:,.1f}T"


def columns(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def sections(parts: dict[str, list[str]]) -> str:
    rows = ((title if not idx else "", line) for title, lines in parts.items() for idx, line in enumerate(lines))
    return "\n".join(f"  {title:8} {line}" for title, line in rows)
