"""What may be assumed of the inputs' open dimensions: nothing for their names' sake, and all that the ops force.

Exporters give one name to sizes that differ, such as the lengths of new tokens, of a cache and of their mask.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from extensions.common.open_inputs import shaped_inputs
from extensions.middle.stages import Infer
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim, Sym
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.middle.inference import infer_graph
from mo.ops.parameter import interface_name
from mo.passes import Pass, PreMiddleStart, placed
from mo.utils.error import Refusal

_ROUNDS = 3  # What one round learns sharpens the facts from which the next one learns.


@placed(after=[Infer], before=[PreMiddleStart])
class LearnInputDimensions(Pass):
    """Finds the inputs' dimensions that are equal, or not 0, wherever the model can run."""

    stage, run_not_recursively = "middle", True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for _ in range(_ROUNDS):
            lessons = _Lessons(graph)
            for node in graph.ordered() if lessons.places else ():
                if node.definition is not None and (requires := node.definition.rule("requires")):
                    with suppress(Unknown):
                        for a, b in requires(node, node.inputs):
                            lessons.learn(node, a, b)
            if not lessons.apply():
                return
            infer_graph(graph)


class _Lessons:
    def __init__(self, graph: BaseGraph) -> None:
        self.places: dict[Dim, list[tuple[Node, int]]] = {}
        for node in shaped_inputs(graph):
            for axis, dim in enumerate(node.attributes["shape"]):
                if isinstance(dim, Sym):
                    self.places.setdefault(dim, []).append((node, axis))
        self.equals: dict[Dim, Dim] = {}
        self.not_empty: set[Dim] = set()
        self.stretched: dict[Dim, Dim] = {}  # Each is 1, or that size.

    def learn(self, node: Node, a: Dim, b: Dim) -> None:
        if a == b:
            return
        if b == 1 and 1 in (pair := dims.arguments_of(a, "min")):
            self.not_empty.update(self._factors(pair[0] if pair[1] == 1 else pair[1]))
            return
        for size, other in (a, b), (b, a):
            if isinstance(other, int) and other > 0:
                self.not_empty.update(self._factors(size))
        a, b = _cancelled(a, b)
        if self._is_free(a) and self._is_free(b):
            if (a := self._first(a)) != (b := self._first(b)):
                self.equals[b] = a
        for one, other in (a, b), (b, a):
            if isinstance(other, int) and self._is_free(one):
                self._refuse_if_opened(node, one)
            parts, kept = dims.arguments_of(one, "broadcast"), dims.arguments_of(other, "broadcast") or (other,)
            if all(part in parts for part in kept):
                own = set(dims.atoms_in([other]))
                self.stretched.update((x, other) for x in parts if self._is_free(x) and x.atom not in own)

    def _is_free(self, dim: Dim) -> bool:
        return dim in self.places and dims.kind_of(dim) != "one_or"

    def _first(self, dim: Dim) -> Dim:
        while dim in self.equals:
            dim = self.equals[dim]
        return dim

    def _factors(self, dim: Dim) -> Iterator[Dim]:
        """The inputs' dimensions with which this one would be 0."""
        atoms = set(dims.atoms_in([dim]))
        return (x for x in map(dims.of_atom, atoms) if self._is_free(x) and dims.vanishes_with(dim, x))

    def _refuse_if_opened(self, node: Node, dim: Dim) -> None:
        for parameter, axis in self.places[dim]:
            if axis in parameter.notes.opened_axes:
                raise Refusal(
                    f"axis {axis} of the input {interface_name(parameter)!r} cannot be left open, as "
                    f"{node.describe()} works at one size only. Give that axis the size that it has in the model."
                )

    def apply(self) -> bool:
        """Give the inputs their new symbols. Returns whether any changed."""
        groups: dict[Dim, list[Dim]] = {}
        for dim in self.places:
            groups.setdefault(self._first(dim), []).append(dim)
        uses = Counter(dims.name_of(dim) for dim in self.places)
        joined = ((group, self._joined(group, uses)) for group in groups.values())
        better = {dim: new for group, new in joined if new is not None for dim in group}
        if not better:  # These name other symbols, so they wait until those are final.
            better = self._stretched()
        for dim, new in better.items():
            for node, axis in self.places[dim]:
                shape = node.attributes["shape"]
                node.attributes["dim_names"] = node.attributes["dim_names"] or tuple(map(dims.name_of, shape))
                node.attributes["shape"] = *shape[:axis], new, *shape[axis + 1 :]
        return bool(better)

    def _joined(self, group: list[Dim], uses: Counter[str | None]) -> Sym | None:
        lows, highs = zip(*map(dims.bounds, group), strict=True)
        least = max(*lows, not self.not_empty.isdisjoint(group))
        if (len(group) == 1 and least == lows[0]) or least > min(highs):
            return None
        limits = int(least), min(highs) if min(highs) < dims.LONGEST else None
        names = Counter(map(dims.name_of, group))
        if whole := next((name for name, count in names.items() if name and count == uses[name]), None):
            return dims.symbol(whole, *limits)
        return dims.open_dim(self._key(group[0]), dims.name_of(group[0]), *limits)

    def _stretched(self) -> dict[Dim, Sym]:
        better: dict[Dim, Sym] = {}
        named = {atom for dim in self.places for atom in dims.atoms_in(dims.arguments_of(dim, "one_or"))}
        for dim, size in self.stretched.items():
            atoms = set(dims.atoms_in([size]))
            if named.isdisjoint(dims.atoms_in([dim])) and atoms.isdisjoint(dims.atoms_in(better)):
                better[dim] = dims.one_or(size, self._key(dim), dims.name_of(dim))
                named |= atoms
        return better

    def _key(self, dim: Dim) -> str:
        node, axis = self.places[dim][0]
        return f"{node.outputs[0].key}.{axis}"


def _cancelled(a: Dim, b: Dim) -> tuple[Dim, Dim]:
    """The two sides of an equation, without the terms and the factors other than 0 that they share."""
    summands = dims.terms(a - b)
    if len(summands) != 2 or summands[0][0] * summands[1][0] > 0:
        return a, b
    (first, left), (second, right) = summands
    for factor in list(left):
        if factor in right and dims.differ(factor, 0):
            left.remove(factor)
            right.remove(factor)
    common = math.gcd(first, second)
    return abs(first) // common * dims.product(left), abs(second) // common * dims.product(right)
