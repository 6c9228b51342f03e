"""Layouts: `nchw`, `[n,c,h,w]`, with `?` for one unnamed axis and `...` for any number of them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from mo.editing import syntax

_SYNONYMS = {"batch": "n", "channel": "c", "channels": "c", "height": "h", "width": "w", "depth": "d"}


def by_name(given: Any, names: Collection[str]) -> list[tuple[str, str]]:
    """The text of each layout with the name that it is for, which is "" if it has none."""
    if isinstance(given, Mapping):
        return [(name, text if isinstance(text, str) else "->".join(text)) for name, text in given.items()]
    text = given if isinstance(given, str) else ",".join(given)
    found = []
    for entry in syntax.entries(text, names):
        if entry.name and entry.group is not None:
            found.append((entry.name, entry.group))
        else:
            found.append(("", "->".join(filter(None, (entry.name or entry.group, entry.value)))))
    return found


def axes_of(layout: str, rank: int | None) -> list[str]:
    """A name for each axis. Unnamed ones are numbered, so that they keep their order."""
    text = layout.strip().lower().strip("[]() ")
    names = [word.strip() for word in text.split(",")] if "," in text else re.findall(r"\.\.\.|\S", text)
    if "..." in names:
        if rank is None:
            raise ValueError(f"the rank is not known, so {layout!r} must name every axis")
        at = names.index("...")
        names[at : at + 1] = ["?"] * (rank - len(names) + 1)
    names = [
        f"?{names[:idx].count('?')}" if name == "?" else _SYNONYMS.get(name, name) for idx, name in enumerate(names)
    ]
    if len(set(names)) < len(names) or not all(name.lstrip("?").isalnum() for name in names):
        raise ValueError(f"{layout!r} is not a layout such as nchw, [n,c,h,w] or n...c")
    if rank is not None and len(names) != rank:
        raise ValueError(f"{layout!r} has {len(names)} axes, but the tensor has {rank}")
    return names


def permutation(before: list[str], after: list[str]) -> list[int] | None:
    """The order of the Transpose from one layout to the other, if one is needed."""
    named = [name for name in before if name in after and name[0] != "?"]
    spare = [idx for idx, name in enumerate(before) if name not in named]
    sides = ([name for name in layout if name not in named and name[0] != "?"] for layout in (before, after))
    if len(before) != len(after) or all(sides):
        raise ValueError(
            f"the layouts {''.join(x[0] for x in before)} and {''.join(x[0] for x in after)} differ in axes"
        )
    order = [before.index(name) if name in named else spare.pop(0) for name in after]
    return None if order == sorted(order) else order
