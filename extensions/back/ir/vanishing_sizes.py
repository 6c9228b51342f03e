"""Open sizes that are 0 on every input, such as that of `x[-1:][1:]`.

`empty_tensors.py` works around the sizes that mo knows to be 0. OpenVINO's bounds prove that of some more. But it
cannot prove what an example disproves, so each new size is tried on examples, and one that is 0 in all is hidden.
So is one that mo has no formula for, if a comparison, a Min or their kin caps it, and one whose bounds
reach below 0.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import dropwhile

from extensions.back.ir.fences import Wall, is_open, only_reshapes, upstream
from extensions.back.ir.image_sampling_layers import RoomyResize
from extensions.back.ir.old_releases import with_unbounded_axis
from extensions.back.ir.pad import GrowingPad
from extensions.back.ir.size_examples import Examples
from extensions.back.ir.tensor_layers import OrderedRange
from extensions.back.stages import Lower, Tune
from extensions.common.casts import cast
from extensions.common.sizes import vector
from extensions.common.tensors import sliced
from extensions.ops.creation import Range
from extensions.ops.elementwise import COMPARISONS, Add, Clip, Min, Mod, Mul, Neg, Sign, Sub
from extensions.ops.movement import Broadcast, Concat, Slice, Tile
from extensions.ops.reduce import TopK
from extensions.ops.resize import Resize
from extensions.ops.shapes import Reshape, Shape
from extensions.ops.split import VariadicSplit
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.dtypes import is_integer
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import refresh
from mo.ops.op import Op
from mo.ops.pad import Pad
from mo.passes import Pass, placed

# The inputs from which each layer takes the sizes of its result. A Resize multiplies those of its data.
_SIZING_PORTS: dict[type[Op] | None, tuple[int, ...]] = {
    **dict.fromkeys((Slice, Pad, GrowingPad), (1, 2)),
    **dict.fromkeys((Broadcast, Reshape, Tile, TopK), (1,)),
    **dict.fromkeys((Range, OrderedRange), (0, 1)),
    **dict.fromkeys((Resize, RoomyResize), ()),
    VariadicSplit: (2,),
}
_CAPPING = *COMPARISONS, Clip, Min, Mod, Sign  # Only these give a greatest value to a number that has none.


def _vanishing_sizes(node: Node, examples: Examples) -> list[Dim]:
    if node.definition is Slice:
        with suppress(Unknown):
            examples.follow_slice(node)
    return [size for y in node.outputs for size in y.facts.shape or () if examples.is_always_zero(size)]


def _is_misjudged(node: Node) -> bool:
    """Whether it is a backward Slice for which OpenVINO's bounds, found by trying the extremes, may be wrong.

    Those take `x[3:-n:-1]` and `x[-2:-2:-1]` for always empty, and overflow for `x[::-2]`.
    """
    starts, ends, steps = map(node.input, (1, 2, 4))
    if not (starts and ends and steps and steps.is_constant and is_open(node.outputs[0])) or (steps.value > 0).all():
        return False
    if not (starts.is_constant and ends.is_constant):
        return True
    cuts = zip(starts.ints(), ends.ints(), steps.ints(), strict=True)
    return any(step < 0 and (start <= end < 0 or (step < -1 and end < -dims.LONGEST)) for start, end, step in cuts)


def _unfollowed_sizes(node: Node) -> Iterator[Tensor]:
    """The single numbers for its result's size that mo does not follow from other sizes, or that may seem negative."""
    for operand in filter(None, map(node.input, _SIZING_PORTS[node.definition])):
        for x in upstream(operand, lambda step: only_reshapes(step) or step.definition is Concat):
            if x.facts.shape not in ((), (1,)) or x.is_constant or only_reshapes(x.node) or not is_integer(x.dtype):
                continue
            is_own = x.node.origin_or_self is node.origin_or_self  # A lowering's own formula.
            is_capped = not is_own and _has_no_formula(x) and _is_capped_size(x)
            if is_capped or (node.definition in (Broadcast, Reshape, Tile) and _may_seem_negative(x)):
                yield x


def _has_no_formula(x: Tensor) -> bool:
    return any(atom.kind == "element" for atom in dims.atoms_in(x.elements()))


def _may_seem_negative(x: Tensor) -> bool:
    """OpenVINO refuses a size whose lower bound is below 0. It has bounds only where those of all terms are finite."""
    sources = [y.node for y in upstream(x, lambda step: step.definition is not Shape)]
    if _has_no_formula(x):
        measured = (y for node in sources if node.definition is Shape for y in node.outputs[0].elements())
        is_bounded = any(not isinstance(y, int) and dims.bounds(y)[1] < dims.LARGEST for y in measured)
    else:
        is_bounded = max(map(abs, dims.bounds(x.elements()[0]))) < dims.LARGEST
    return is_bounded and any(map(_subtracts, sources))


def _subtracts(node: Node) -> bool:
    if node.definition in (Add, Mul):
        return any(y and y.is_constant and (y.value < 0).any() for y in node.inputs)
    return node.definition in (Sub, Neg)


def _is_capped_size(x: Tensor) -> bool:
    sources = [y.node for y in upstream(x, lambda step: step.definition is not Shape)]
    ops = {node.definition for node in sources}
    return Shape in ops and not ops.isdisjoint(_CAPPING) and all(node.op != "Parameter" for node in sources)


def _hidden(build: Build, sizes: Tensor, open_sizes: Tensor) -> Tensor:
    """OpenVINO knows no bounds behind a Wall. The open sizes go along so that it cannot fold that."""
    joined = build(Wall, vector(build, sizes, open_sizes))
    return cast(build, build(Reshape, sliced(build, joined, 0, 0, int(sizes.size)), sizes.shape), sizes.dtype)


def _unbound(build: Build, node: Node, data: Tensor, axes: Iterable[int]) -> None:
    opened = [axis % data.rank for axis in axes if not isinstance(data.shape[axis], int)]
    node.set_input(0, reduce(partial(with_unbounded_axis, build), opened, data))


def _hide_sizes(build: Build, node: Node, open_sizes: Tensor) -> None:
    if node.definition is Reshape and (target := node.input(1)) and (target.is_constant or -1 in target.elements()):
        return  # The data decides, and the rules for empty tensors must see a -1.
    for port in _SIZING_PORTS[node.definition]:
        if (sizes := node.input(port)) and is_integer(sizes.dtype):
            node.set_input(port, _hidden(build, sizes, open_sizes))
    data, starts, axes = map(node.input, (0, 1, 3))
    if node.definition is Slice and data and starts:
        _unbound(build, node, data, axes.ints() if axes else range(int(starts.size)))
    elif not _SIZING_PORTS[node.definition] and data:
        _unbound(build, node, data, range(data.rank))


@placed(after=[Lower], before=[Tune])
class HideVanishingSizes(Pass):
    """Keeps OpenVINO from fixing an open size at 0, beside which many layers lose the other open sizes."""

    stage = "back"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        # Before the first open size, OpenVINO knows what mo knows.
        nodes = list(dropwhile(lambda node: not any(map(is_open, node.outputs)), graph.ordered()))
        examples, sizing = Examples(), [node for node in nodes[1:] if node.definition in _SIZING_PORTS]
        empty = {node: sizes for node in sizing if (sizes := _vanishing_sizes(node, examples))}
        misjudged = [node for node in sizing if node.definition is Slice and _is_misjudged(node)]
        unfollowed = dict.fromkeys(x for node in sizing for x in _unfollowed_sizes(node))
        # What is hidden from OpenVINO is hidden from mo too, so then the sizes that it knew to be 0 need it as well.
        if not misjudged and all(map(dims.is_static, empty.values())):
            empty = {}
        if not (empty or misjudged or unfollowed):
            return
        with Build(graph) as build:
            open_sizes = build(Shape, next(filter(is_open, nodes[0].outputs)))
            for x in unfollowed:
                build.origin, build.prefix, readers = x.node.origin_or_self, f"{x.node.name}/", list(x.consumers)
                hidden = _hidden(build, x, open_sizes)
                for reader, port in (edge for edge in readers if edge[0].outputs):
                    reader.set_input(port, hidden)
            for node in dict.fromkeys([*empty, *misjudged]):
                build.origin, build.prefix = node.origin_or_self, f"{node.name}/"
                with suppress(Unknown):
                    _hide_sizes(build, node, open_sizes)
        refresh(graph)
