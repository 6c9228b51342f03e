"""OpenVINO carries the bounds of open sizes through integer arithmetic, and errs.

It computes them in int32, so behind `x[:65536, :65536]` it takes the product of the sizes for 0. It also misjudges
remainders, and refuses a size whose lower bound is negative.
"""

from __future__ import annotations

from extensions.back.ir.fences import Wall, is_open, only_reshapes, upstream
from extensions.back.ir.size_examples import Examples
from extensions.common.casts import cast
from extensions.common.sizes import vector
from extensions.ops.elementwise import Add, Mod, Mul, Sub
from extensions.ops.indexing import Gather
from extensions.ops.reduce import ReduceProd, ReduceSum
from extensions.ops.shapes import Reshape, Shape
from mo.back.ir.layers import layer
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, rule


class SizeWall(Wall):
    """A Wall through which mo still follows sizes, as the layers behind it were chosen for their ranges."""

    symbolic = True


layer(SizeWall, "opset7", "Roll", inputs=["x", lambda: [0], lambda: [0]])


class PlainShape(Shape):
    """A Shape that `hide_bounds_of_shape` has dealt with."""


# A row with a function is not read backwards, so a ShapeOf is still read as a Shape.
layer(PlainShape, "opset3", "ShapeOf", output_type=lambda output_type: output_type)


def _is_cut_off(size: Dim) -> bool:
    if isinstance(size, int) or dims.kind_of(size) in ("name", "open"):
        return False
    is_ranged = all(atom.bounds[1] < dims.LONGEST for atom in dims.atoms_in([size]))
    return Examples().levels_off_above(size, dims.LARGEST if is_ranged else -1)


def _bound_overflows(x: Tensor) -> bool:
    return x.facts.symbolic is not None and any(
        isinstance(size, dims.Sym) and Examples().levels_off_above(size, dims.LARGEST) for size in x.elements()
    )


def _is_hidden(x: Tensor) -> bool:
    return (
        x.facts.symbolic is None
        or x.is_constant
        or any(y.node.definition is SizeWall for y in upstream(x, only_reshapes))
    )


def _unbounded(build: Build, x: Tensor) -> Tensor:
    return build(SizeWall, x) if x.rank else build(Reshape, build(SizeWall, build(Reshape, x, [1])), [])


@rule(Add, Sub, Mul, ReduceProd, ReduceSum, group="tune")
def hide_bounds_from_arithmetic(build: Build, node: Node) -> list[Tensor] | None:
    """Arithmetic whose bound would overflow reads its sizes through a Wall."""
    if not _bound_overflows(node.outputs[0]) or all(_is_hidden(x) for x in node.inputs if x):
        return None
    return build.like(node, *(x if x is None or _is_hidden(x) else _unbounded(build, x) for x in node.inputs))


def _with_first_open_size(build: Build, shape: Tensor, data: Tensor) -> Tensor:
    """OpenVINO may know a later size that is open to mo, and it cannot size a layer by a constant behind a Wall."""
    graph, key = build.graph, (_with_first_open_size, build.graph)
    first: Tensor | None = graph.context.memo.get(key)
    if first is None or not (first.node.alive and is_open(first)):
        first = graph.context.memo[key] = next(y for node in graph.ordered() for y in node.outputs if is_open(y))
    return shape if first is data else vector(build, shape, build(PlainShape, first))


@rule(Shape, group="tune")
def hide_bounds_of_shape(build: Build, node: Node, data: Tensor) -> Tensor | None:
    """The sizes that a Slice has bounded are read through a Wall. Bounds from the inputs' own ranges stay in sight."""
    if node.outputs[0].size != data.rank or not (bounded := list(filter(_is_cut_off, data.shape))):
        return None
    shape = build(PlainShape, data)
    hidden = build(SizeWall, _with_first_open_size(build, shape, data))
    picks = (build(Gather, hidden if size in bounded else shape, [axis], 0) for axis, size in enumerate(data.shape))
    return cast(build, vector(build, *picks), node.outputs[0].dtype)


@rule(Mod.of("a", constant("divisor"), fmod=True), group="tune")
def drop_sign_of_divisor(build: Build, node: Node, a: Tensor, divisor: Array) -> list[Tensor] | None:
    """It does not change the remainder, but turns OpenVINO's bounds of that negative."""
    if divisor.dtype.kind != "i" or not (divisor < 0).any() or (abs(divisor) < 0).any():
        return None
    return build.like(node, a, build.constant(abs(divisor)))
