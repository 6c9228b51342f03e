"""Dimensions: integers, or polynomials over symbols, with just enough algebra to prove two of them equal.

`a == b` means provably equal, so `a != b` only means "not provably equal": `differ` proves a difference.
An ordering that cannot be proved, or `int()` of a symbol, raises `Unknown`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from mo.graph.facts import Unknown
from mo.limits import MAX_POLYNOMIAL_DEGREE, MAX_POLYNOMIAL_TERMS
from mo.utils.error import ModelError

LONGEST = 2**44  # No memory holds a tensor of more elements.
END = 2**63 - 1  # As a Slice's bound, it lies past any axis.
LARGEST = 2**31 - 1  # The same, where integers have 32 bits.
_ANY = -(2**64), 2**64


class Atom(str):
    """A factor that the algebra cannot look into. Its text is its identity."""

    kind: str  # "name", "open", "element", "floordiv", "min", "max", "broadcast", "one_or" or "unless_zero"
    arguments: tuple[Any, ...]
    bounds: tuple[int, int]
    label: str | None  # What the model calls it. Dimensions of one label need not be equal.
    formula: tuple[str, tuple[Any, ...]] | None = None  # The kind and arguments that were given up, for estimates.


_Terms: TypeAlias = dict[tuple[Atom, ...], int]


class Sym:
    """A dimension or shape element that is only known at run time."""

    __slots__ = ("_bounds", "terms")

    def __init__(self, terms: tuple[tuple[tuple[Atom, ...], int], ...]) -> None:
        self.terms = terms
        self._bounds: tuple[int, int] | None = None

    @property
    def atom(self) -> Atom | None:
        """The single factor that this is, if it is one."""
        factors, coefficient = self.terms[0]
        return factors[0] if coefficient == len(factors) == len(self.terms) == 1 else None

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is Sym and self.terms == other.terms)

    def __hash__(self) -> int:
        return hash(self.terms)

    def __repr__(self) -> str:
        products = ("*".join(([str(k)] if k != 1 or not atoms else []) + list(atoms)) for atoms, k in self.terms)
        return " + ".join(products)

    def __add__(self, other: Dim) -> Dim:
        if type(other) is int and len(self.terms) < MAX_POLYNOMIAL_TERMS:  # The constant term sorts first.
            constant, rest = (0, self.terms) if self.terms[0][0] else (self.terms[0][1], self.terms[1:])
            return Sym((((), constant + other), *rest) if constant + other else rest) if other else self
        terms = dict(self.terms)
        for factors, coefficient in _terms(other):
            terms[factors] = terms.get(factors, 0) + coefficient
        return _polynomial(terms)

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        if type(other) is int and other:
            return Sym(tuple([(factors, k * other) for factors, k in self.terms]))
        terms: _Terms = {}
        for left, a in self.terms:
            for right, b in _terms(other):
                factors = tuple(sorted(left + right))
                terms[factors] = terms.get(factors, 0) + a * b
        return _polynomial(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + other * -1

    def __rsub__(self, other: Dim) -> Dim:
        return self * -1 + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def __le__(self, other: Dim) -> bool:
        if at_most(self, other):
            return True
        if at_most(other + 1, self):
            return False
        raise Unknown

    def __lt__(self, other: Dim) -> bool:
        return self <= other - 1

    def __gt__(self, other: Dim) -> bool:
        return not self <= other

    def __ge__(self, other: Dim) -> bool:
        return not self < other

    def __index__(self) -> int:
        raise Unknown

    def __bool__(self) -> bool:
        if differ(self, 0):
            return True
        raise Unknown


Dim: TypeAlias = int | Sym
Shape: TypeAlias = tuple[Dim, ...]


def _terms(dim: Dim) -> Iterable[tuple[tuple[Atom, ...], int]]:
    if isinstance(dim, Sym):
        return dim.terms
    if not isinstance(dim, int | np.integer):
        raise Unknown
    return (((), int(dim)),)


def _polynomial(terms: _Terms) -> Dim:
    kept = sorted([term for term in terms.items() if term[1]])
    if not kept:
        return 0
    if len(kept) == 1 and not kept[0][0]:
        return kept[0][1]
    result = Sym(tuple(kept))
    if len(kept) > MAX_POLYNOMIAL_TERMS or any(len(factors) > MAX_POLYNOMIAL_DEGREE for factors, _ in kept):
        low, high = bounds(result)
        return _opaque(repr(result), (low, high) if low >= -END and high <= END else _ANY)
    return result


def _atom(kind: str, text: str, arguments: tuple[Any, ...], limits: tuple[int, int], label: str | None = None) -> Sym:
    atom = Atom(text)
    atom.kind, atom.arguments, atom.bounds, atom.label = kind, arguments, limits, label
    return of_atom(atom)


def _opaque(text: str, limits: tuple[int, int]) -> Sym:
    """Stands for an expression that would grow without end along a deep chain. Equal texts give equal symbols."""
    import hashlib

    return _atom("open", f"?#{hashlib.sha256(text.encode()).hexdigest()[:32]}", (), limits)


def _call(kind: str, arguments: Sequence[Dim], limits: tuple[int, int], label: str | None = None) -> Sym:
    text = f"{kind}({', '.join(map(str, arguments))})"
    if len(text) <= 400:
        return _atom(kind, text, tuple(arguments), limits, label)
    given_up = _opaque(text, limits)
    next(atoms_in([given_up])).formula = kind, tuple(arguments)
    return given_up


def symbol(name: str, least: int = 0, most: int | None = None) -> Sym:
    """The one dimension of this name."""
    text = name if name.isidentifier() else repr(name)
    return _atom("name", _with_range(text, least, most), (), (least, most or LONGEST), name)


def open_dim(key: str, label: str | None = None, least: int = 0, most: int | None = None) -> Sym:
    """A dimension of which nothing is known but that it equals those with the same key."""
    return _atom("open", _with_range(f"?{key}", least, most), (), (least, most or LONGEST), label)


def _with_range(text: str, least: int, most: int | None) -> str:
    return f"{text}[{least}..{most or ''}]" if least or most else text


def one_or(size: Dim, key: str, label: str | None = None) -> Sym:
    """A dimension that broadcasts to this size."""
    low, high = bounds(size)
    return _atom("one_or", f"?{key}[1|{size}]", (size,), (min(low, 1), max(high, 1)), label)


def unless_zero(size: Dim, otherwise: Dim) -> Dim:
    """The first, or where that is 0 the second."""
    if vanishes_with(otherwise, size):
        return size
    (_, high), (least, most) = bounds(size), bounds(otherwise)
    return _call("unless_zero", (size, otherwise), (min(least, 1), max(high, most)))


def open_element(key: str) -> Sym:
    """Like `open_dim`, for an element of an integer tensor, which may be negative."""
    return _atom("element", f"?{key}", (), _ANY)


def kind_of(dim: Dim | None) -> str | None:
    """The `Atom.kind` of a dimension that is a single atom."""
    return atom.kind if isinstance(dim, Sym) and (atom := dim.atom) else None


def arguments_of(dim: Dim, kind: str) -> tuple[Any, ...]:
    return atom.arguments if isinstance(dim, Sym) and (atom := dim.atom) and atom.kind == kind else ()


def name_of(dim: Dim | None) -> str | None:
    """The name that the model gave this dimension."""
    return atom.label if isinstance(dim, Sym) and (atom := dim.atom) else None


def atoms_in(sizes: Iterable[Any]) -> Iterator[Atom]:
    """The symbols that these dimensions are computed from."""
    for dim in sizes:
        for factors, _ in dim.terms if isinstance(dim, Sym) else ():
            for atom in factors:
                yield from atoms_in(atom.arguments) if atom.arguments and atom.kind != "one_or" else (atom,)


def of_atom(atom: Atom) -> Sym:
    return Sym((((atom,), 1),))


def terms(dim: Dim) -> list[tuple[int, list[Sym]]]:
    """The coefficient and the factors of each term. A constant term comes first."""
    return [(coefficient, list(map(of_atom, factors))) for factors, coefficient in _terms(dim)]


def bounds(dim: Dim) -> tuple[int, int]:
    """The least and the most that it can be."""
    if type(dim) is int:
        return dim, dim
    if not isinstance(dim, Sym):
        return _bounds_of(_terms(dim))
    if dim._bounds is None:
        dim._bounds = _bounds_of(dim.terms)
    return dim._bounds


def _bounds_of(terms: Iterable[tuple[tuple[Atom, ...], int]]) -> tuple[int, int]:
    low = high = 0
    for factors, coefficient in terms:
        least = most = coefficient
        for atom in factors:
            corners = [end * limit for end in (least, most) for limit in atom.bounds]
            least, most = min(corners), max(corners)
        low, high = low + least, high + most
    return low, high


def at_most(a: Dim, b: Dim) -> bool:
    """Whether a <= b is certain."""
    if type(a) is int and type(b) is int:
        return a <= b
    return bounds(b - a)[0] >= 0 or b in arguments_of(a, "min") or a in arguments_of(b, "max")


def differ(a: Dim, b: Dim) -> bool:
    """Whether a != b is certain."""
    low, high = bounds(a - b)
    return low > 0 or high < 0


def vanishes_with(dim: Dim, size: Dim) -> bool:
    """Whether the dimension is certainly 0 wherever the size is."""
    if dim == 0 or dim == size or differ(size, 0):
        return True
    summands = terms(size)
    if size == 0 or any(multiple < 0 or any(bounds(x)[0] < 0 for x in factors) for multiple, factors in summands):
        return False
    # Each term is 0 then, and so is one of its factors.
    return any(all(_vanishes_with_factor(dim, factor) for factor in factors) for _, factors in summands)


def _vanishes_with_factor(dim: Dim, factor: Sym) -> bool:
    if differ(factor, 0) or _is_zero_at(dim, factor):
        return True
    if causes := arguments_of(factor, "broadcast") or arguments_of(factor, "min"):
        return all(vanishes_with(dim, cause) for cause in causes)
    causes = arguments_of(factor, "unless_zero") or arguments_of(factor, "one_or")
    return any(vanishes_with(dim, cause) for cause in causes)


def _is_zero_at(dim: Dim, zero: Sym) -> bool:
    def is_zero(factor: Sym) -> bool:
        atom = factor.atom
        assert atom is not None
        if factor == zero or atom.kind == "floordiv":
            return factor == zero or _is_zero_at(atom.arguments[0], zero)
        found = (_is_zero_at(argument, zero) for argument in atom.arguments)
        if atom.kind == "broadcast" or (atom.kind == "min" and atom.bounds[0] >= 0):
            return any(found)
        return atom.kind in ("max", "unless_zero") and all(found)

    return all(not multiple or any(map(is_zero, factors)) for multiple, factors in terms(dim))


def minimum(a: Dim, b: Dim) -> Dim:
    if at_most(a, b):
        return a
    if at_most(b, a):
        return b
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    return _call("min", sorted((a, b), key=str), (min(a_low, b_low), min(a_high, b_high)))


def maximum(a: Dim, b: Dim) -> Dim:
    if at_most(b, a):
        return a
    if at_most(a, b):
        return b
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    return _call("max", sorted((a, b), key=str), (max(a_low, b_low), max(a_high, b_high)))


def divide_exactly(dividend: Dim, divisor: Dim) -> Dim | None:
    """The quotient, if the divisor is a single product that divides every term."""
    (factors, coefficient), *others = _terms(divisor)
    if others or not coefficient:
        return 1 if others and dividend == divisor else None
    terms: _Terms = {}
    for term, multiple in _terms(dividend):
        left = list(term)
        for atom in factors:
            if atom not in left:
                return 0 if dividend == 0 else None
            left.remove(atom)
        if multiple % coefficient:
            return None
        terms[tuple(left)] = multiple // coefficient
    return _polynomial(terms)


def _floor_divide(dividend: Dim, divisor: Dim) -> Dim:
    if divisor == 0:
        raise Unknown
    if divisor == 1:
        return dividend
    if (quotient := divide_exactly(dividend, divisor)) is not None:
        return quotient
    if isinstance(divisor, Sym):
        low, high = bounds(dividend)
        return _call("floordiv", (dividend, divisor), (0, high) if min(low, bounds(divisor)[0]) >= 0 else _ANY)
    if divisor < 0:
        return -dividend // -divisor
    whole = _polynomial({factors: k // divisor for factors, k in _terms(dividend) if not factors or k % divisor == 0})
    rest = dividend - whole * divisor
    if not isinstance(rest, Sym):
        return whole
    offset = dict(rest.terms).get((), 0)
    if (inner := arguments_of(rest - offset, "floordiv")) and isinstance(inner[1], int):
        return whole + (inner[0] + offset * inner[1]) // (inner[1] * int(divisor))  # type: ignore[no-any-return]
    common = math.gcd(divisor, *(k for factors, k in rest.terms if factors))
    rest, divisor = _polynomial({factors: k // common for factors, k in rest.terms}), int(divisor) // common
    low, high = bounds(rest)
    return whole + _call("floordiv", (rest, divisor), (low // divisor, high // divisor))


def ceil_divide(dividend: Dim, divisor: Dim) -> Dim:
    """For a positive divisor."""
    return (dividend + divisor - 1) // divisor


def total(dims: Iterable[Dim]) -> Dim:
    """Like `sum`, which would take quadratic time over many symbols."""
    terms: _Terms = {}
    for factors, coefficient in (term for dim in dims for term in _terms(dim)):
        terms[factors] = terms.get(factors, 0) + coefficient
    return _polynomial(terms)


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)  # type: ignore[type-var,return-value,arg-type,unused-ignore]


def is_static(shape: Iterable[Dim | None]) -> bool:
    return {int}.issuperset(map(type, shape))


def unify(a: Dim, b: Dim) -> Dim:
    """The better known of two dimensions that must be equal."""
    if a == b:
        return a
    if isinstance(a, Sym):
        return b if not isinstance(b, Sym) or (kind_of(b) == "name" and kind_of(a) != "name") else a
    if not isinstance(b, Sym):
        raise ModelError(f"the dimensions {a} and {b} must be equal")
    return a


def _broadcast_dims(a: Dim, b: Dim) -> Dim | None:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if not isinstance(a, Sym):
        return a if isinstance(b, Sym) else None
    if not isinstance(b, Sym):
        return b
    parts: dict[Dim, None] = dict.fromkeys(
        (arguments_of(a, "broadcast") or (a,)) + (arguments_of(b, "broadcast") or (b,))
    )
    for part in list(parts):
        if _gives_way(part, [other for other in parts if other != part]):
            del parts[part]
    if len(parts) == 1:
        return next(iter(parts))
    lows, highs = zip(*map(bounds, parts), strict=True)
    limits = max(lows) if min(lows) > 0 else 0, min(max(highs), LONGEST)
    label, *other_labels = set(map(name_of, parts))
    return _call("broadcast", sorted(parts, key=str), limits, None if other_labels else label)


def _gives_way(dim: Dim, others: Sequence[Dim]) -> bool:
    """Whether broadcasting it with the others can only give what they give without it."""
    if any(bounds(other)[0] > 1 for other in others):
        return True
    if size := arguments_of(dim, "one_or"):
        return all(part in others for part in arguments_of(size[0], "broadcast") or size)
    if pair := arguments_of(dim, "min"):  # min(n, 512) broadcasts with n only where it is n or 1.
        return any(size in others and bounds(cap)[0] > 0 for size, cap in (pair, pair[::-1]))
    pair = arguments_of(dim, "unless_zero")
    return bool(pair) and pair[0] in others and bounds(pair[1])[0] > 1


def broadcast(*shapes: Sequence[Dim]) -> Shape:
    """The shape that numpy's broadcasting gives."""
    result = tuple(shapes[0])
    for shape in shapes[1:]:
        if not shape or shape == result:
            continue
        lack = len(shape) - len(result)
        merged = [_broadcast_dims(a, b) for a, b in zip((1,) * lack + result, [*[1] * -lack, *shape], strict=True)]
        if None in merged:
            raise ModelError(f"the shapes {list(result)} and {list(shape)} do not broadcast")
        result = tuple(merged)  # type: ignore[arg-type]
    return result


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ModelError(f"axis {axis} is out of range for rank {rank}")
    return axis + rank if axis < 0 else axis


def normalize_axes(axes: Iterable[int], rank: int) -> list[int]:
    result = [normalize_axis(axis, rank) for axis in axes]
    if len(set(result)) < len(result):
        raise ModelError(f"the axes {result} repeat")
    return result


def format_shape(shape: Sequence[Dim | None] | None) -> str:
    """For people: [batch,3,?]."""
    if shape is None:
        return "[...]"
    return "[" + ",".join(str(dim) if isinstance(dim, int) else name_of(dim) or "?" for dim in shape) + "]"
