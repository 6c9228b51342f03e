"""The inputs to verify with: from a file, or made from a seed."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.parameter import interface_name
from mo.utils.error import Refusal
from mo.verify.runtimes import Feed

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


def generated_inputs(graph: BaseGraph, seed: int) -> Iterator[Feed]:
    """Sets of inputs, of different sizes where the model leaves those open. The source may reject some."""
    rng, seen = np.random.default_rng(seed), []
    for sizes in _SIZES:
        chosen: dict[Any, int] = {}
        shapes = [_shape(parameter, sizes, chosen) for parameter in graph.inputs]
        if shapes not in seen:
            seen.append(shapes)
            pairs = zip(graph.inputs, shapes, strict=True)
            yield {interface_name(node): _values(node.outputs[0], shape, rng) for node, shape in pairs}


def _shape(parameter: Node, sizes: tuple[int, int, int], chosen: dict[Any, int]) -> list[int]:
    facts = parameter.outputs[0].facts
    if facts.shape is None or facts.container or facts.dtype is None or facts.dtype.kind == "O":
        what = f"the input {interface_name(parameter)!r}, of type {parameter.outputs[0].describe()}"
        raise Refusal(f"--verify cannot make up values for {what}. Give them with --verify_inputs FILE.npz.")
    first, other, step = sizes
    shape = []
    for axis, dim in enumerate(facts.shape):
        if not isinstance(dim, int):
            key = dims.name_of(dim) or axis  # Unnamed dimensions of different inputs usually go together by axis.
            dim = chosen.setdefault(key, first if axis == 0 else other + step * (len(chosen) % 3))
            if bounds := (parameter.attributes.get("dim_bounds") or [None] * (axis + 1))[axis]:
                dim = max(bounds[0], min(dim, bounds[1] or dim))
        shape.append(dim)
    return shape


def _values(tensor: Tensor, shape: list[int], rng: np.random.Generator) -> Any:
    if tensor.dtype.kind not in "iub":
        return np.asarray(rng.uniform(-1, 1, shape)).astype(tensor.dtype)
    if tensor.dtype.kind != "b" and (count := _index_count(tensor)):
        return np.asarray(rng.integers(0, min(count, np.iinfo(tensor.dtype).max), shape)).astype(tensor.dtype)
    if tensor.dtype.itemsize == 1 and tensor.dtype.kind != "b":
        return np.asarray(rng.integers(0, 256, shape)).astype(tensor.dtype)
    # Masks, lengths and flags: 1 is valid for nearly all of them, and a few zeros make a mask matter.
    values = np.asarray(rng.random(shape) < 0.8)
    values[(..., slice(1)) if shape else ()] = True
    return values.astype(tensor.dtype)


def _index_count(tensor: Tensor) -> int | None:
    """The length of the shortest table that a Gather looks these values up in."""
    counts, todo = [], [tensor]
    cast, gather = map(tensor.node.graph.context.registry.op, ("Cast", "Gather"))
    while todo:
        for node, idx in todo.pop().consumers:
            if idx == 0 and (op := node.definition) and (op.moves_data or op is cast):
                todo += node.outputs
            elif node.definition is gather and idx == 1 and (table := node.input(0)) and (axis := node.input(2)):
                try:
                    counts.append(int(table.shape[axis.item()]))
                except Unknown:
                    counts.append(1)
    return min(counts, default=None)
