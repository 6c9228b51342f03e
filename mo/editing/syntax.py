"""Parses the values of the editing flags, as the command line spells them or as Python values."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from mo.graph import dtypes
from mo.graph.dtypes import DType
from mo.utils.error import UsageError

_CLOSER = {"[": "]", "(": ")", "{": "}"}
_AFTER_NAME = re.compile(r"\s*(?:$|[,\[({]|->)")
_PLAIN_NAME = re.compile(r"(?:\\.|(?!->)[^,\[({])*")
_TYPE_ALIASES = {"fp16": "f16", "fp32": "f32", "fp64": "f64", "half": "f16"}


class Dimension(NamedTuple):
    size: int | None = None
    name: str | None = None
    bounds: tuple[int, int | None] | None = None


class Entry(NamedTuple):
    """`name[group]{dtype}->value`, where each part may be left out."""

    name: str
    group: Any = None
    dtype: Any = None
    value: Any = None


def entries(text: str, names: Collection[str]) -> list[Entry]:
    """Split a comma list. A name that the model has is recognized whatever it holds; others may be quoted."""
    found, rest = [], text.strip()
    while rest:
        name, rest = _name(rest, names)
        parts: dict[str, str] = {}
        while rest[:1] in _CLOSER and (part := "dtype" if rest[0] == "{" else "group") not in parts:
            parts[part], rest = _bracketed(rest)
        if rest.startswith("->"):
            rest = rest[2:].lstrip()
            if rest[:1] in ("[", "("):
                parts["value"], rest = _bracketed(rest)
                parts["value"] = f"[{parts['value']}]"
            else:
                parts["value"], comma, rest = rest.partition(",")
                rest = comma + rest
        if rest[:1] not in ("", ",") or not (name or parts):
            raise ValueError(f"{rest!r} is not expected there")
        found.append(Entry(name, **parts))
        rest = rest[1:].lstrip()
    return found


def _name(text: str, names: Collection[str]) -> tuple[str, str]:
    for end in reversed([match.start() for match in _AFTER_NAME.finditer(text)]):
        bare = re.sub(r"^\d+:|:\d+$", "", text[:end], count=1)
        if end and (text[:end] in names or bare in names):
            return text[:end], text[end:].lstrip()
    if text[0] in "'\"" and (end := text.find(text[0], 1)) > 0:
        return text[1:end], text[end + 1 :].lstrip()
    plain = _PLAIN_NAME.match(text)
    assert plain is not None
    return re.sub(r"\\(.)", r"\1", plain[0].strip()), text[plain.end() :]


def _bracketed(text: str) -> tuple[str, str]:
    depth = 0
    for idx, letter in enumerate(text):
        depth += (letter in _CLOSER) - (letter in _CLOSER.values())
        if not depth:
            return text[1:idx], text[idx + 1 :].lstrip()
    raise ValueError(f"{text!r} lacks its closing {_CLOSER[text[0]]}")


def words(group: Any) -> list[Any]:
    if isinstance(group, str):
        return [word for word in re.split(r"[\s,\[\]()]+", re.sub(r"\s*\.\.\s*", "..", group)) if word]
    return list(group) if isinstance(group, Sequence | np.ndarray) else [group]


def shape(group: Any) -> list[Dimension]:
    return [dimension(word) for word in words(group)]


def dimension(word: Any) -> Dimension:
    text = f"{word[0]}..{'' if word[1] is None else word[1]}" if isinstance(word, tuple) else str(word)
    if text in ("?", "-1", "None", ".."):
        return Dimension()
    if text.isdecimal():
        return Dimension(int(text))
    if limits := re.fullmatch(r"(\d*)\.\.(\d*)", text):
        low, high = int(limits[1] or 0), int(limits[2]) if limits[2] else None
        if high is None or low < high:
            return Dimension(bounds=(low, high))
        if low == high:
            return Dimension(low)
    elif text.isidentifier():
        return Dimension(name=text)
    raise ValueError(f"{text!r} is not a dimension. Use a size, ?, a name, or a range such as 1..10")


def numbers(group: Any) -> list[float]:
    found = [_float(word) for word in words(group)]
    if not found or not np.isfinite(found).all():
        raise ValueError("it needs finite numbers")
    return found


def element_type(given: Any) -> DType:
    if not isinstance(given, str):
        return dtypes.as_dtype(given)
    text = given.strip().lower()
    for row in dtypes.ELEMENT_TYPES:
        if _TYPE_ALIASES.get(text, text) in (row.name, row.ir_name, row.onnx_name):
            return dtypes.named(row.name)
    raise ValueError(f"{given!r} is not a type. Use f64, f32, f16, i64, i32, i8, u8 or boolean")


def value(given: Any) -> Any:
    """A number, or a flat list of them, for text. Anything else is the value itself."""
    if not isinstance(given, str):
        return given
    found = [_number(word) for word in words(given)]
    return found[0] if len(found) == 1 and not given.lstrip().startswith("[") else found


def _number(word: str) -> Any:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    return int(word) if re.fullmatch(r"[-+]?\d+", word) else _float(word)


def _float(word: Any) -> float:
    try:
        return float(word)
    except (ValueError, TypeError):
        raise ValueError(f"{word!r} is not a number") from None


def assignments(given: Any, names: Collection[str]) -> dict[str, Any]:
    """`a=x,b=y`, or a dict. A name that the model has is recognized whatever it holds."""
    if isinstance(given, Mapping):
        return dict(given)
    found, rest = {}, (given if isinstance(given, str) else ",".join(given)).strip()
    while rest:
        known = [name for name in names if rest.startswith(name) and rest[len(name) :].lstrip().startswith("=")]
        name = max(known, key=len) if known else rest.partition("=")[0].strip()
        assigned, _, after = rest[len(name) :].lstrip()[1:].partition(",")
        if not name or not assigned.strip():
            raise ValueError(f"{rest!r} must have the form name=value")
        if name in found:
            raise ValueError(f"it names {name!r} twice")
        found[name], rest = assigned.strip(), after.strip()
    return found


def input_entries(given: Any, names: Collection[str]) -> list[Entry]:
    """Text, a dict from names to shapes, or a list of texts and of tuples (name, shape, dtype, value)."""
    if isinstance(given, Mapping):
        return [Entry(name, group) for name, group in given.items()]
    if isinstance(given, str):
        return entries(given, names)
    if isinstance(given, tuple) and not all(isinstance(part, str | tuple) for part in given):
        given = [given]
    return [entry for item in given for entry in (entries(item, names) if isinstance(item, str) else [Entry(*item)])]


def groups(given: Any, names: Collection[str]) -> list[tuple[str, Any]]:
    """`[a,b],[c]` or `x[a,b],y[c]`; in Python a list, a list of lists, or a dict. Unnamed groups have the name ""."""
    if isinstance(given, Mapping):
        return list(given.items())
    if isinstance(given, str):
        if not any(bracket in given for bracket in "[("):
            return [("", given)]
        found = entries(given, names)
        if any(entry.group is None or entry.dtype or entry.value for entry in found):
            raise ValueError("each entry must be [...] or name[...]")
        return [(entry.name, entry.group) for entry in found]
    items = words(given)
    is_flat = not items or any(item is None or isinstance(item, Integral | Real | str) for item in items)
    return [("", items)] if is_flat else [("", item) for item in items]


class explained:
    """Turns the ValueError of a parser into a usage error that names the flag."""

    def __init__(self, flag: str) -> None:
        self.flag = flag

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, ValueError | TypeError | OverflowError):
            raise UsageError(f"--{self.flag} is not valid: {error}") from None
