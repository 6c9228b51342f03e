"""Tensors without elements, on which OpenVINO fails, crashes or gives stale results."""

from __future__ import annotations

from collections import Counter
from functools import cache, reduce
from itertools import zip_longest
from operator import add

import numpy as np

from extensions.back.ir.fences import Fence, Wall, behind_fence, downstream, is_elementwise, is_from_constants, upstream
from extensions.back.ir.pad import GrowingPad
from extensions.back.stages import Lower, Tune
from extensions.common.axes import order_of
from extensions.common.casts import cast
from extensions.common.flow import moved_ports
from extensions.common.sizes import dimension, dimensions, extents, vector
from extensions.common.tensors import sliced, zero_padded, zeros
from extensions.ops.convolution import Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
from extensions.ops.elementwise import Add, Div, Equal, Max, Min, Mod, Mul, Pow, Sub
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Broadcast, Concat, Slice, Transpose
from extensions.ops.pooling import AveragePool, MaxPool
from extensions.ops.quantization import CastCodes, FakeQuantize
from extensions.ops.reduce import REDUCTIONS, TopK, reduced_axes
from extensions.ops.shapes import Reshape, Shape, Squeeze
from extensions.ops.softmax import Softmax
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim
from mo.graph.dtypes import INT64, Array, is_float
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import refresh
from mo.middle.rules import Priority, rule
from mo.passes import Pass, placed

_POOLS = AveragePool, MaxPool
_CONVOLUTIONS = Conv, ConvTranspose, GroupConvolution, GroupConvolutionBackpropData
_WINDOWED = *_POOLS, *_CONVOLUTIONS


@rule(group="tune", priority=Priority.EARLIEST)
def store_empty_results(node: Node) -> list[Array] | None:
    """Many layers crash on a size that is fixed at 0, so an empty result of a fixed shape becomes a constant."""
    if not node.inputs or not node.outputs or not all(0 in y.shape and dims.is_static(y.shape) for y in node.outputs):
        return None
    return [np.zeros([int(size) for size in y.shape], y.dtype) for y in node.outputs]


def _has_one_reader(x: Tensor) -> bool:
    """Apart from Shapes, which OpenVINO may move elsewhere."""
    return sum(reader.definition is not Shape for reader, _ in x.consumers) == 1


@rule(Add, Sub, Mul, Div, Pow, Max, Min, Mod, group="tune")
def broadcast_after_arithmetic(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """OpenVINO would move a Broadcast behind arithmetic itself, take a size of 0 for 1, and fuse what lay apart."""
    # Other readers may yet vanish. That matters no more once a single number is computed before it is spread.
    is_number = all(
        y and y.is_constant and y.size == 1
        for y in (x.node.input(0) if x.node.definition is Broadcast else x for x in inputs)
    )
    spread = (x for x in inputs if x.node.definition is Broadcast)
    wide = next((x for x in spread if is_number or 0 in x.shape or _has_one_reader(x)), None)
    if wide is None:
        return None
    narrow, *target = filter(None, wide.node.inputs)
    is_computed = narrow.dtype.kind == "f" and narrow.node.op != "Parameter" and not is_from_constants(narrow)
    if not is_computed and all(dims.at_most(1, size) for y in downstream(wide, is_elementwise) for size in y.shape):
        return None
    if not all(x is wide or (x.size == 1 and x.rank <= wide.rank) for x in inputs) or len(target) > 1:
        return behind_fence(build, node, wide)
    return build.like(wide.node, build.like(node, *(narrow if x is wide else x for x in inputs))[0], *target)


@rule(Transpose, group="tune")
def reshape_to_move_single_axes(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """OpenVINO makes a Reshape of a Transpose that moves only axes of size 1, but one in which a 0 copies a size."""
    order = order_of(node)
    wide = [axis for axis in order if data.shape[axis] != 1]
    moved = [data.shape[axis] for place, axis in enumerate(order) if axis != place]
    if wide != sorted(wide) or (0 not in moved and sum(not isinstance(size, int) for size in moved) < 2):
        return None
    return build(Reshape, data, dimensions(build, data, order), special_zero=False)


def _stated_sizes(target: Tensor) -> list[Dim]:
    while target.node.definition is Fence and (source := target.node.input(0)):
        target = source
    return target.elements()


@rule(Reshape, group="tune", priority=Priority.EARLY)
def add_axis_to_reshaped_constant(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """The plugin finds no shape for a constant's Reshape while the target is all zeros. So that gets a 1 as well."""
    if target.is_constant or not is_from_constants(data) or any(dims.differ(size, 0) for size in _stated_sizes(target)):
        return None
    if not node.attributes["special_zero"] and dims.at_most(1, data.size):
        return None
    return build(Squeeze, build.like(node, data, vector(build, target, 1))[0], [int(target.size)])


def _with_copied_sizes(build: Build, data: Tensor, target: Tensor) -> Tensor:
    own = dimensions(build, data, [min(axis, data.rank - 1) for axis in range(int(target.size))])
    stated = cast(build, target, INT64)
    return stated + own * cast(build, build(Equal, stated, 0), INT64)


@rule(Reshape, group="tune", priority=Priority.EARLY)
def create_reshaped_emptiness(build: Build, data: Tensor, target: Tensor, special_zero: bool) -> Tensor | None:
    """OpenVINO drops a Reshape between shapes that differ in one open size, though a fixed 0 leaves that free."""
    if 0 not in data.shape or target.is_constant or not all(dims.at_most(0, size) for size in target.elements()):
        return None
    return zeros(build, data.dtype, _with_copied_sizes(build, data, target) if special_zero else target)


@rule(Reshape.of(special_zero=True), group="tune")
def spell_out_size_that_may_copy(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """OpenVINO takes a computed size of the target for that of the result, though it copies the input's if it is 0."""
    if target.is_constant or target.node.op == "Parameter":
        return None
    sizes = target.elements()
    if -1 in sizes or all(
        size in (0, own) or dims.differ(size, 0) for size, own in zip(sizes, data.shape, strict=False)
    ):
        return None
    if tuple(sizes) == node.outputs[0].shape:  # Copying changes nothing, but 2024.6 then miscounts the other sizes.
        return build(Reshape, data, target, special_zero=False)
    return build(Reshape, data, _with_copied_sizes(build, data, target), special_zero=False)


@rule(Reshape, group="tune")
def fence_size_that_emptiness_frees(build: Build, node: Node, data: Tensor, target: Tensor) -> list[Tensor] | None:
    """OpenVINO puts -1 for a computed size that the other sizes seem to fix, though they do not if one of them is 0."""
    shape = node.outputs[0].shape
    if target.is_constant or target.node.definition is Fence:
        return None
    opened = Counter(size for size in shape if not isinstance(size, int))
    kept = Counter(size for size in data.shape if not isinstance(size, int))
    if (opened - kept).total() != 1 or len(kept.keys() - opened.keys()) > 1:
        return None
    if all(dims.at_most(1, size) for size in opened & kept):
        return None
    return behind_fence(build, node, target)


@rule(Reshape.of(special_zero=False), group="tune")
def shift_sizes_that_a_concat_equates(build: Build, node: Node, data: Tensor, target: Tensor) -> Tensor | None:
    """A Concat tells OpenVINO that the result keeps the input's sizes, and so it takes 1 for the one that is new."""
    (y,) = node.outputs
    if target.is_constant or y.rank != data.rank + 1 or all(dims.at_most(1, size) for size in data.shape):
        return None
    joins = (reader for x in downstream(y, is_elementwise) for reader, _ in x.consumers if reader.definition is Concat)
    parts = (part for join in joins for part in join.inputs if part)
    if isinstance(y.shape[-1], int) or not any(part.shape[:-1] == data.shape != y.shape[:-1] for part in parts):
        return None
    shifted = build(Reshape, data, build(Concat, [1], cast(build, target, INT64), axis=0), special_zero=False)
    return build(Squeeze, build(Wall, shifted), [0])


@rule(Reshape.of(special_zero=False), group="tune")
def fence_zero_beside_kept_size(build: Build, node: Node, data: Tensor, target: Tensor) -> list[Tensor] | None:
    """OpenVINO puts a 0 that copies for a size that keeps its place, and then another size copies too if it is 0."""
    if target.is_constant or target.node.definition in (Fence, Shape):
        return None
    pairs = [pair for pair in zip_longest(node.outputs[0].shape, data.shape) if not isinstance(pair[0], int | None)]
    moved = (size for size, own in pairs if own in (None, 0) or not isinstance(dims.divide_exactly(size, own), int))
    if all(size != own for size, own in pairs) or all(dims.at_most(1, size) for size in moved):
        return None
    return behind_fence(build, node, target)


@rule(Reshape.of(special_zero=True), group="tune")
def fence_moved_size_beside_the_rest(build: Build, node: Node, data: Tensor, target: Tensor) -> list[Tensor] | None:
    """OpenVINO cancels a size that has moved to find the -1, though that size copies another if it is 0."""
    if target.is_constant or -1 not in (sizes := target.elements()):
        return None
    if isinstance(node.outputs[0].shape[sizes.index(-1)], int):
        return None
    moved = (size for size, own in zip(sizes, data.shape, strict=False) if size != own and size in data.shape)
    may_copy = any(not isinstance(size, int) and not dims.differ(size, 0) for size in moved)
    return behind_fence(build, node, target) if may_copy and target.node.definition is not Fence else None


@rule(TopK, group="tune")
def cut_to_none_after_ranking(build: Build, node: Node, data: Tensor, k: Tensor, axis: int) -> list[Tensor] | None:
    """OpenVINO takes a k of 0 for the whole axis, or crashes. So it picks at least one, and a Slice follows."""
    count = node.outputs[0].shape[axis]
    if k.node.definition is Fence or dims.vanishes_with(data.shape[axis], count):
        return None
    taken = build(Fence, build(Min, build(Max, cast(build, k, INT64), 1), dimension(build, data, axis)))
    return [sliced(build, y, axis, 0, k) for y in build.like(node, data, taken)]


def _moves_sizes_unseen(x: Tensor) -> bool:
    is_unknown = x.facts.symbolic is None and x.facts.value is None and moved_ports(x.node) is not None
    return is_unknown and any(source and source.facts.symbolic is not None for source in x.node.inputs)


@rule(Reshape, group="tune")
def fence_sizes_moved_unseen(build: Build, node: Node, target: Tensor) -> list[Tensor] | None:
    """OpenVINO follows sizes through a Pad, a Tile or a scatter, where the rules above cannot tell what it will do."""
    sources = upstream(target, lambda source: source.definition not in (Fence, Shape))
    return behind_fence(build, node, target) if any(map(_moves_sizes_unseen, sources)) else None


@rule(group="tune", priority=Priority.EARLY)
def create_empty_results(build: Build, node: Node) -> Tensor | None:
    """Beside a size that is fixed at 0, many layers lose an open one. So the result is made from the inputs' sizes."""
    op, sources = node.definition, list(filter(None, node.inputs))
    if len(node.outputs) != 1 or 0 not in (y := node.outputs[0]).shape or not sources or op is None or op.effect:
        return None
    if y.facts.container or op is Fence or (op is Broadcast and sources[0].is_constant and not sources[0].rank):
        return None
    places = {size: (x, axis) for x in sources for axis, size in enumerate(x.shape)}
    if not all(isinstance(size, int) or size in places for size in y.shape):
        return None
    return zeros(build, y.dtype, *(n if isinstance(n, int) else dimension(build, *places[n]) for n in y.shape))


@rule(Concat, group="tune", priority=Priority.EARLY)
def add_up_empty_parts(build: Build, node: Node, inputs: list[Tensor], axis: int) -> Tensor | None:
    """The plugin drops a part with a size that is fixed at 0, and with it what the part adds to the joined axis."""
    (y,) = node.outputs
    axis %= y.rank
    dropped = [x for x in inputs if 0 in x.shape and x.shape[axis] != 0]
    if not dropped or dims.is_static(y.shape):
        return None
    kept = [x for x in inputs if 0 not in x.shape]
    if 0 in y.shape or not kept:
        sizes = extents(build, inputs[0])
        sizes[axis] = reduce(add, (extents(build, x)[axis] for x in inputs))
        return zeros(build, y.dtype, *sizes)
    lacking = reduce(add, (extents(build, x)[axis] for x in dropped))
    return zero_padded(build, build(Concat, *kept, axis=axis), axis, lacking)


@rule(MatMul, group="tune", priority=Priority.EARLY)
def create_empty_product(build: Build, node: Node, inputs: list[Tensor]) -> Tensor | None:
    """2024.6 cannot load a product with a size that is fixed at 0. One with a 1 there tells the open sizes."""
    (y,) = node.outputs
    if 0 not in y.shape or all(isinstance(size, int) or any(size in x.shape for x in inputs) for size in y.shape):
        return None
    filled = (zeros(build, x.dtype, *(size or 1 for size in extents(build, x))) for x in inputs)
    sizes = extents(build, build.like(node, *filled)[0])
    return zeros(build, y.dtype, *(0 if y.shape[axis] == 0 else size for axis, size in enumerate(sizes)))


@rule(*(op.of(keepdims=False) for op in REDUCTIONS), group="tune")
def keep_axes_of_empty_batch(build: Build, node: Node, data: Tensor, axes: Tensor | None) -> Tensor | None:
    """Over an empty batch whose channels lie in blocks, a reduction that drops axes writes past its result."""
    if data.rank not in (4, 5) or dims.at_most(1, data.shape[0]) or not data.node.inputs:
        return None
    reduced = reduced_axes(data, axes, node.attributes["noop_with_empty_axes"])
    return build(Squeeze, build.like(node, *node.inputs, keepdims=True)[0], reduced) if 0 in reduced else None


@rule(MatMul.of(Softmax.of().shared(), "b"), group="tune")
def fence_empty_attention(build: Build, node: Node, a: Tensor) -> list[Tensor] | None:
    """The plugin's kernel for attention keeps its last shape if a size is fixed at 0."""
    return behind_fence(build, node, a) if 0 in a.shape else None


def _batched_ports(node: Node) -> list[int]:
    """The inputs whose first axis is the result's, if the node works on each sample alone. Otherwise none."""
    try:
        op, y = node.definition, node.outputs[0] if node.outputs else None
        if y is None or y.rank < 3 or any(x and x.facts.shape is None for x in node.inputs):
            return []
        if op in _WINDOWED:
            return [0]
        if op in REDUCTIONS and (data := node.input(0)):
            return [] if 0 in reduced_axes(data, node.input(1), node.attributes["noop_with_empty_axes"]) else [0]
        if op is Slice and (axes := node.input(3)):
            return [] if 0 in dims.normalize_axes(axes.ints(), y.rank) else [0]
        if op is Concat:
            return list(range(len(node.inputs))) if node.attributes["axis"] % y.rank else []
        if op in (CastCodes, FakeQuantize) or (is_elementwise(node) and is_float(y.dtype)):
            sizes = {port: x.shape[0] for port, x in enumerate(node.inputs) if x and x.rank == y.rank}
            return [port for port, size in sizes.items() if size != 1] if set(sizes.values()) <= {1, y.shape[0]} else []
    except Unknown:
        pass
    return []


def _batched_inputs(node: Node) -> list[Tensor]:
    return [x for port in _batched_ports(node) if (x := node.input(port))]


def _needs_a_sample(node: Node) -> bool:
    if not _batched_ports(node) or dims.at_most(1, node.outputs[0].shape[0]):
        return False
    w = node.input(1)
    return w is None or (set(w.shape[2:]) == {1} and max(node.attributes["strides"] or [1]) > 1)


def _reads_other_sizes(node: Node) -> bool:
    """Whether it is a Shape of which the batch is not used."""
    picks = (reader.input(1) if reader.definition is Gather else None for reader in node.consumers())
    return node.definition is Shape and all(x and x.is_constant and (x.value > 0).all() for x in picks)


def _around(faulty: list[Node], graph: BaseGraph) -> list[Node]:
    """These layers, and those before and behind them that work sample by sample, in order."""
    order, region = list(graph.ordered()), set(faulty)
    for node in reversed(order):
        if node in region:
            region.update(x.node for x in _batched_inputs(node) if _batched_ports(x.node))
    for node in order:
        if (sources := _batched_inputs(node)) and all(x.node in region for x in sources):
            region.add(node)
    return [node for node in order if node in region]


@placed(after=[Lower], before=[Tune])
class FillEmptyBatches(Pass):
    """OpenVINO's pools and strided 1x1 convolutions fail on an empty batch, so it gets a sample that is cut off again.

    Each of the two steps is a copy. So they are taken once, around all the layers that work sample by sample.
    """

    stage = "back"

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if faulty := [node for op in (*_POOLS, Conv) for node in graph.nodes_of(op) if _needs_a_sample(node)]:
            with Build(graph) as build:
                _fill_and_cut(build, _around(faulty, graph))
            refresh(graph)


def _fill_and_cut(build: Build, region: list[Node]) -> None:
    @cache
    def count(x: Tensor) -> Tensor:
        return dimensions(build, x, [0])

    @cache
    def filled(x: Tensor) -> Tensor:
        lacking = vector(build, build(Max, 1 - count(x), 0), *[0] * (x.rank - 1))
        return build(GrowingPad, x, [0] * x.rank, lacking)

    edges = {(node, port): x for node in region for port in _batched_ports(node) if (x := node.input(port))}
    entries: dict[Node, Tensor] = {}  # For each node, a tensor outside the region with the true batch.
    for (node, port), x in edges.items():
        build.origin, build.prefix = node.origin_or_self, f"{node.name}/"
        entries.setdefault(node, entries.get(x.node, x))
        if x.node not in entries:
            node.set_input(port, filled(x))
    for y in (y for node in region for y in node.outputs):
        if outside := [edge for edge in y.consumers if edge not in edges and not _reads_other_sizes(edge[0])]:
            build.origin, build.prefix = y.node.origin_or_self, f"{y.node.name}/"
            cut = build(Slice, y, [0], count(entries[y.node]), [0])
            y.move_names(cut)
            for reader, port in outside:
                reader.set_input(port, cut)
