"""What a rule's code mentions. Its numbers are where its conditions turn, and its ops what it may look for."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from mo.ops.op import Op

_DEPTH = 3  # Of calls to helpers.


class Hints(NamedTuple):
    numbers: tuple[float, ...] = ()
    words: tuple[str, ...] = ()
    ops: tuple[type[Op], ...] = ()


def hints_in(*functions: Any) -> Hints:
    found = [item for function in functions for item in _mentions(function, _DEPTH, set())]
    numbers = {item for item in found if type(item) in (int, float) and abs(item) <= 1000}
    words = {item for item in found if isinstance(item, str) and item.isidentifier()}
    classes = (item for item in found if isinstance(item, type) and issubclass(item, Op))
    ops = (op for op in classes if op.op and op.inputs and op.outputs)
    return Hints(tuple(sorted(numbers)), tuple(sorted(words)), tuple(dict.fromkeys(ops)))


def _mentions(item: Any, depth: int, seen: set[Any]) -> Iterator[Any]:
    if isinstance(item, tuple | list | dict | set | frozenset):
        for member in sorted(item, key=str) if isinstance(item, set | frozenset) else item:
            yield from _mentions(member, depth, seen)
    elif not inspect.isfunction(item):
        yield item
    elif depth and item not in seen and not item.__module__.startswith(("mo.", "numpy")):
        seen.add(item)
        named = {**item.__globals__, **inspect.getclosurevars(item).nonlocals}
        for code in _with_inner(item.__code__):
            yield from _mentions(code.co_consts, depth, seen)
            for name in (*code.co_names, *code.co_freevars):
                yield from _mentions(named.get(name), depth - 1, seen)


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)
