"""Finds the expressions that Khronos's parser would read wrongly.

It applies a unary operator to all that follows, so that `-a + b` becomes `-(a + b)`. A model may have been written
for either meaning, so it is refused.
"""

from __future__ import annotations

import re

_SKIPPED = r"""#.*|->|<\s*(?:scalar|integer|logical|string|\?)?\s*>"""
_TOKEN = re.compile(rf"""{_SKIPPED}|('[^']*'|"[^"]*"|[\d.]+[eE][-+]?\d+|[\w.]+|[<>=!]=|&&|\|\||\S)""")
_PRODUCTS = frozenset("*/^")
_OPERATORS = _PRODUCTS | {"+", "-", "<", ">", "<=", ">=", "==", "!=", "&&", "||", "in", "if"}
_SEPARATORS = frozenset({",", ";", ":", "=", "else", "yield"})
_BEFORE_OPERAND = _OPERATORS | _SEPARATORS | {"(", "[", "!"}


def misread_line(text: str) -> int | None:
    """The number of the first line where a unary operator would reach too far."""
    if "KHR_enable_operator_expressions" not in text:
        return None
    forbidden: list[frozenset[str]] = [frozenset()]  # The operators that must not follow, in each open bracket.
    previous = ""
    for found in _TOKEN.finditer(text):
        if (token := found[1]) is None:
            continue
        if token in ("(", "["):
            forbidden.append(frozenset())
        elif token in (")", "]") and len(forbidden) > 1:
            forbidden.pop()
        elif token in _SEPARATORS:
            forbidden[-1] = frozenset()
        elif token in ("-", "+", "!") and previous in _BEFORE_OPERAND:
            # The sign of a whole product is that of its first factor, unless that is a divisor or an exponent.
            forbidden[-1] |= _OPERATORS if token == "!" or previous in ("/", "^") else _OPERATORS - _PRODUCTS
        elif token in forbidden[-1]:
            return text.count("\n", 0, found.start()) + 1
        previous = token
    return None
