"""The inputs to verify with: from a file, or made from a seed."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.parameter import interface_name
from mo.utils.error import Refusal
from mo.verify.comparison import inconclusive
from mo.verify.runtimes import Feed

Shapes = tuple[tuple[int, ...], ...]  # One for each input.

# Sizes to try for an open first axis and for the other open axes, and the step from one such symbol to the next.
# Multiples of 32 suit networks that halve an image several times.
_SIZES = (2, 32, 32), (1, 64, 32), (1, 32, 0), (3, 7, 2), (1, 224, 0), (1, 3, 0), (1, 1, 0)


def given_inputs(graph: BaseGraph, given: Any) -> Feed:
    arrays = dict(given) if isinstance(given, Mapping) else _load(given)
    feed = {}
    for parameter in graph.inputs:
        name, tensor = interface_name(parameter), parameter.outputs[0]
        if name not in arrays:
            raise Refusal(f"--verify_inputs has no array named {name!r}. It has: {', '.join(arrays) or 'none'}")
        feed[name] = arrays[name] if tensor.facts.container else _fitted(name, np.asarray(arrays[name]), tensor)
    return feed


def _load(path: Any) -> Feed:
    try:
        with np.lib.npyio.NpzFile(path) as file:
            return dict(file)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise Refusal(f"cannot read {path}: {error}. Save the inputs with numpy.savez(FILE, name=array).") from None


def _fitted(name: str, array: Any, tensor: Tensor) -> Any:
    shape = tensor.facts.shape
    fits = shape is None or (len(shape) == array.ndim and not any(map(dims.differ, shape, array.shape)))
    if not fits or not np.can_cast(array.dtype, tensor.dtype, "same_kind"):
        found = f"{array.dtype}{list(array.shape)}"
        raise Refusal(f"--verify_inputs has {found} for {name!r}, but the model takes {tensor.describe()}")
    return array.astype(tensor.dtype)


class Spread(NamedTuple):
    """What values to make up."""

    low: float = -1.0  # Of floats.
    high: float = 1.0
    integers: tuple[int, int] | None = None  # The range of those that index no table. Otherwise they are flags.
    ones: float = 0.8  # The share of flags that are set.
    marks: bool = False  # Whether to take the constants that an input is compared with, and their neighbours.


def generated_inputs(graph: BaseGraph, seed: int) -> Iterator[Feed]:
    """Sets of inputs, of different sizes where the model leaves those open. The source may reject some."""
    rng = np.random.default_rng(seed)
    return (make_inputs(graph, shapes, Spread(), rng) for shapes in usual_shapes(graph))


def make_inputs(graph: BaseGraph, shapes: Shapes, spread: Spread, rng: np.random.Generator) -> Feed:
    pairs = zip(graph.inputs, shapes, strict=True)
    return {interface_name(node): _values(node.outputs[0], shape, spread, rng) for node, shape in pairs}


def usual_shapes(graph: BaseGraph) -> list[Shapes]:
    """Dimensions of one name are equal in these."""
    found = []
    for sizes in _SIZES:
        chosen: dict[Any, int] = {}
        found.append(tuple(_shape(parameter, sizes, chosen) for parameter in graph.inputs))
    return list(dict.fromkeys(found))


def resized(graph: BaseGraph, shapes: Shapes, size: Callable[[int], int], by_name: bool = True) -> list[Shapes]:
    """Variants of some shapes, in each of which the dimensions of one name, or of one symbol, have another size."""
    groups: dict[Any, list[tuple[int, int]]] = {}
    for idx, parameter in enumerate(graph.inputs):
        for axis, dim in enumerate(parameter.outputs[0].shape):
            if not isinstance(dim, int):
                groups.setdefault(dims.name_of(dim) or axis if by_name else dim, []).append((idx, axis))
    found = []
    for places in groups.values():
        changed = [list(shape) for shape in shapes]
        for idx, axis in places:
            changed[idx][axis] = _bounded(graph.inputs[idx], axis, size(shapes[idx][axis]))
        found.append(tuple(map(tuple, changed)))
    return found


def _shape(parameter: Node, sizes: tuple[int, int, int], chosen: dict[Any, int]) -> tuple[int, ...]:
    facts = parameter.outputs[0].facts
    if facts.shape is None or facts.container or facts.dtype is None or facts.dtype.kind == "O":
        what = f"the input {interface_name(parameter)!r}, of type {parameter.outputs[0].describe()}"
        raise inconclusive(f"It cannot make up values for {what}. Give them with --verify_inputs FILE.npz.")
    first, other, step = sizes
    shape = []
    for axis, dim in enumerate(facts.shape):
        if not isinstance(dim, int):
            key = dims.name_of(dim) or axis  # Unnamed dimensions of different inputs usually go together by axis.
            dim = _bounded(parameter, axis, chosen.setdefault(key, other + step * (len(chosen) % 3) if axis else first))
        shape.append(dim)
    return tuple(shape)


def _bounded(parameter: Node, axis: int, size: int) -> int:
    bounds = (parameter.attributes.get("dim_bounds") or [None] * (axis + 1))[axis]
    return max(bounds[0], min(size, bounds[1] or size)) if bounds else size


def _values(tensor: Tensor, shape: tuple[int, ...], spread: Spread, rng: np.random.Generator) -> Any:
    kind = tensor.dtype.kind
    if kind in "iu" and (count := _index_count(tensor)) and not spread.marks:
        values: Any = rng.integers(0, min(count, np.iinfo(tensor.dtype).max), shape)
    elif spread.marks and kind != "b" and (marks := _marks(tensor)):
        values = rng.choice(marks, shape) + rng.choice([-1, 0, 0, 1], shape)
    elif kind not in "iub":
        values = rng.uniform(spread.low, spread.high, shape)
    elif kind != "b" and tensor.dtype.itemsize == 1:
        values = rng.integers(0, 256, shape)
    elif kind != "b" and spread.integers:
        low, high = spread.integers
        values = rng.integers(max(low, 0) if kind == "u" else low, high, shape)
        values = np.where(values == 0, 1, values)  # A division by 0 would end the process.
    else:
        # Masks, lengths and flags: 1 is valid for nearly all of them, and a few zeros make a mask matter.
        values = np.asarray(rng.random(shape) < spread.ones)
        if spread.ones > 0.5 or (kind != "b" and values.size > 1):
            values[(..., slice(1)) if shape else ()] = True
    return np.asarray(values).astype(tensor.dtype)


def _readers(tensor: Tensor) -> Iterator[tuple[Node, int]]:
    """The ports that get a tensor's elements as they are, in bodies too."""
    todo, cast = [tensor], tensor.node.graph.context.registry.op("Cast")
    while todo:
        for node, idx in todo.pop().consumers:
            if idx == 0 and (op := node.definition) and (op.moves_data or op is cast):
                todo += node.outputs
            inner = (parameter for body in node.bodies() for parameter in body.inputs)
            todo += [parameter.outputs[0] for parameter in inner if parameter.attributes.get("capture") == idx]
            yield node, idx


def compared_constants(nodes: Iterable[Node]) -> list[float]:
    """The single numbers that the comparisons among these nodes read."""
    tests = (node for node in nodes if len(node.outputs) == 1 and node.outputs[0].facts.dtype == np.bool_)
    constants = (x for node in tests for x in node.inputs if x and x.is_constant and x.size == 1)
    return [float(x.item()) for x in constants if x.dtype.kind in "iuf" and abs(x.item()) < 2**24]


def _marks(tensor: Tensor) -> list[float]:
    return compared_constants(node for node, _ in _readers(tensor))


def _index_count(tensor: Tensor) -> int | None:
    """The length of the shortest table that a Gather looks these values up in."""
    counts, gather = [], tensor.node.graph.context.registry.op("Gather")
    for node, idx in _readers(tensor):
        if node.definition is gather and idx == 1 and (table := node.input(0)) and (axis := node.input(2)):
            try:
                counts.append(int(table.shape[axis.item()]))
            except Unknown:
                counts.append(1)
    return min(counts, default=None)
