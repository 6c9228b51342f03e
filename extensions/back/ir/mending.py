"""The passes that give a node an exact form where the plugin would take it, but compute something else.

Unlike a lowering, a mend sees each node once. So it may use the same op again, and ask about the whole model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from extensions.back.ir import float_mends, old_releases, signed_zeros, unsigned
from extensions.back.ir.large_integers import LargeIntegers
from extensions.back.ir.lost_nans import LostNaNs
from extensions.back.ir.ties import NoteTies
from extensions.back.ir.wide_types import FitInto32Bits
from extensions.back.stages import Lower, Tune
from mo.graph.base import BaseGraph
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import merged, refresh
from mo.ops.op import Op
from mo.passes import Pass, placed

Mends: TypeAlias = Mapping[type[Op], Callable[[Build, Node], Tensor | list[Tensor] | None]]


class _Mending(Pass):
    stage, required, run_not_recursively = "back", True, True
    graph_condition = [lambda graph: graph.notes.source_format != "ir"]  # That source has the plugin's arithmetic.

    def mends(self, graph: BaseGraph) -> Iterator[Mends]:
        raise NotImplementedError

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        for mends in self.mends(graph):
            # All forms are built before any is connected, so that each mend judges the model as it was.
            nodes = [(node, op) for part in graph.with_bodies() for op in mends for node in part.nodes_of(op)]
            forms = [(node, _form(mends[op], node)) for node, op in nodes if node.definition is op]
            for node, form in forms:
                for old, new in zip(node.outputs, form, strict=False):
                    new.facts = merged(new.facts, old.facts)
                    old.move_consumers(new)
            for part in graph.with_bodies() if forms else ():
                part.remove_unused()
            for node, form in forms:
                if form and not node.alive:
                    node.graph.offer_name(form[0].node, node.name)
            if any(form for _, form in forms):
                refresh(graph)


def _form(mend: Callable[[Build, Node], Tensor | list[Tensor] | None], node: Node) -> list[Tensor]:
    with Build(node.graph, prefix=f"{node.name}/") as build:
        build.origin = node.origin_or_self
        try:
            found = mend(build, node)
        except Unknown:
            return []
    return [found] if isinstance(found, Tensor) else found or []


@placed(after=[FitInto32Bits, NoteTies], before=[Lower])
class MendArithmetic(_Mending):
    """Keeps NaN, last digits, extreme floats and large uint32 where OpenVINO would lose them and the model shows it."""

    def mends(self, graph: BaseGraph) -> Iterator[Mends]:
        yield LostNaNs(graph).mends()
        yield signed_zeros.MENDS
        yield float_mends.MENDS
        yield unsigned.MENDS


@placed(after=[Lower], before=[Tune])
class MendForOldReleases(_Mending):
    """Restates the layers that OpenVINO before 2025.3 computes wrongly, such as a comparison of large integers."""

    def mends(self, graph: BaseGraph) -> Iterator[Mends]:
        yield old_releases.MENDS
        yield LargeIntegers(graph).mends()
