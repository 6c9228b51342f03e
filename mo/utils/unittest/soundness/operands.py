"""Guesses at a node's attributes and inputs, from the names that ONNX gives such things.

A guess need not be valid: inference and evaluation refuse those that are not, and another is made. Sizes that do not
suit one raise LookupError or ValueError.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mo.graph.dtypes import FLOAT32, INT64, Array
from mo.ops.op import Op
from mo.utils.unittest.soundness import values
from mo.utils.unittest.soundness.choices import Choices
from mo.utils.unittest.soundness.hints import Hints, hints_in

_RARE_TYPES = "int32", "float16", "float64", "int64", "uint8", "bool", "int8", "int32", "int64", "int16", "uint32"
DTYPES = tuple(map(np.dtype, ("float32",) * 8 + _RARE_TYPES))
_SIZES = 1, 2, 3, 2, 3, 4, 2, 4, 5, 6
_END = 2**63 - 1
_WORDS = {
    "approximate": ("none", "tanh"),
    "auto_broadcast": ("numpy",),
    "auto_pad": ("NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"),
    "coordinate_transformation_mode": ("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"),
    "direction": ("LEFT", "RIGHT", "forward", "reverse", "bidirectional"),
    "eps_mode": ("inside_sqrt", "outside_sqrt"),
    "equation": ("ij,jk->ik", "ij->ji", "ij,ij->i", "...i,...i->...", "ii->i", "bij,bkj->bik", "ij->", "i,j->ij"),
    "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    "padding_mode": ("zeros", "border", "reflection"),
    "reduction": ("none", "add", "mul", "max", "min", "sum", "mean"),
}
_MODES = (
    ("constant", "reflect", "edge", "wrap"),
    ("nearest", "linear", "cubic"),
    ("numpy", "bidirectional"),
    ("DCR", "CRD"),
    ("avg", "max"),
)
_COUNTS = "blocksize", "group", "num_groups", "num_splits", "size", "levels"


def shape(choices: Choices) -> tuple[int, ...]:
    rank = choices.pick("rank", (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5))
    if choices.chance("square", 0.15):  # Where axes can be mixed up without an error.
        return (choices.pick("size", (2, 3)),) * rank
    return tuple(choices.each("size", _SIZES[:7] if rank > 4 else _SIZES, rank))


def broadcasting(choices: Choices, like: tuple[int, ...]) -> tuple[int, ...]:
    """A shape that broadcasts with the given one, and may make the result larger."""
    match choices.pick("form", ("same", "scalar", "same", "row", "channel", "ones", "wider", "higher")):
        case "scalar":
            return ()
        case "row":
            return like[-1:]
        case "channel":
            return like[1:2] + (1,) * (len(like) - 2)
        case "ones":
            return tuple(1 if choices.chance(axis, 0.5) else size for axis, size in enumerate(like))
        case "wider":
            return tuple(choices.pick(axis, (2, 3, 1)) if size == 1 else size for axis, size in enumerate(like))
        case "higher":
            return choices.pick("lead", (1, 2)), *(like if choices.chance("full", 0.5) else (1,) * len(like))
    return like


def _axis(choices: Choices, rank: int) -> int:
    axes: list[int] = [*range(rank), *range(-rank, 0)]
    return choices.pick("axis", axes or [0])


def _axes(choices: Choices, rank: int, count: int, among: list[int] | None = None) -> list[int]:
    axes = choices.some("axis", range(rank)[::-1] if among is None else among, count)
    axes = axes if choices.chance("unsorted", 0.3) else sorted(axes)
    return [axis - rank for axis in axes] if choices.chance("negative", 0.3) else axes


def attribute(choices: Choices, op: type[Op], name: str, sizes: tuple[int, ...], hints: Hints) -> Any:
    """A value for an attribute of a node whose first input has these sizes."""
    default, spatial = op.attributes[name], max(len(sizes) - 2, 0)
    if name == "mode" and (modes := next((modes for modes in _MODES if default in modes), None)):
        return choices.pick(name, modes)
    if name in _WORDS:
        return choices.pick(name, _WORDS[name])
    if name in ("dst_type", "to"):
        return choices.pick(name, DTYPES[6:])
    if name in _COUNTS:
        return choices.pick(name, (1, 2, 3, sizes[1] if len(sizes) > 1 else 4)) + (name == "levels")
    if name == "kernel_shape":
        return None if "w" in op.input_names else tuple(choices.each(name, (1, 2, 3, 2), spatial))
    if not choices.chance("stated", 0.6) and not (name == "axis" and default is None):
        return default
    match name:
        case "axis" | "batch_axis" | "time_axis" | "start" | "end":
            return _axis(choices, len(sizes))
        case "axes":
            return tuple(_axes(choices, len(sizes), choices.pick("count", (1, 2, 3))))
        case "strides" | "dilations":
            return tuple(choices.each(name, (1, 1, 2), spatial))
        case "pads" if "kernel_shape" in op.attributes:
            return tuple(choices.each(name, (0, 1), 2 * spatial))
        case "value" if default is None:
            return values.typed([values.number(choices, hints.numbers)], choices.pick("dtype", DTYPES))
        case "epsilon" | "eps":
            return choices.pick(name, (0.5, 1e-3))
        case "p":
            return choices.pick(name, (1, 2))
    if isinstance(default, bool):
        return not default
    if isinstance(default, float):
        # A scale whose default is 1 may be divided by.
        return float(np.float32(values.number(choices, hints.numbers))) or (default if default == 1 else 0.0)
    if isinstance(default, int):
        return choices.pick(name, (0, 1) if default == 0 else (default, default + 1))
    if isinstance(default, str) and not _is_built_in(op):
        return choices.pick(name, (default, *hints_in(op.evaluate).words))
    return default


def _is_built_in(op: type[Op]) -> bool:
    return op.__module__.startswith(("mo.", "extensions."))


def setting(
    choices: Choices, op: type[Op], role: str, attributes: Mapping[str, Any], given: Mapping[str, Array]
) -> Array | None:
    """A value for an input that says how the op works, given the inputs before it. None for an input of data."""
    if not given:
        return np.array(shape(choices), INT64) if role == "target" else None
    sizes = next(iter(given.values())).shape
    if role == "scales":
        return np.array([1, 1, *choices.each(role, (1, 2, 0.5, 1.5), len(sizes) - 2)][: len(sizes)], FLOAT32)
    found = _integers(choices, op, role, attributes, given, sizes)
    if found is None:
        return None
    return np.array(found, np.int32 if role == "indices" and choices.chance("short", 0.2) else INT64)


def _integers(
    choices: Choices,
    op: type[Op],
    role: str,
    attributes: Mapping[str, Any],
    given: Mapping[str, Array],
    sizes: tuple[int, ...],
) -> Any:
    rank = len(sizes)
    count = given["starts"].size if "starts" in given else choices.pick("count", (1, 1, 2, rank))
    match role:
        case "axis":
            return _axis(choices, rank)
        case "axes" if op.only_reshapes and "axes?" not in op.inputs:
            return _axes(choices, rank + count, count)
        case "axes":
            ones = [axis for axis in range(rank) if sizes[axis] == 1]
            return _axes(choices, rank, count, ones if op.only_reshapes else None)
        case "order" | "perm":
            order = list(range(rank))
            for axis in choices.each("swap", range(rank - 1)[::-1] or [0], choices.pick("swaps", (1, 1, 2, 2, 0))):
                order[axis : axis + 2] = order[axis : axis + 2][::-1]
            return choices.some(role, range(rank), rank) if choices.chance("any", 0.5) else order
        case "target" | "shape":
            return _reshaping(choices, sizes) if op.only_reshapes else broadcasting(choices, sizes)
        case "repeats":
            return choices.each(role, (1, 1, 2, 3), rank)
        case "sizes" if "scales" not in given:
            return [size if axis < 2 else choices.pick(axis, (size, *_SIZES)) for axis, size in enumerate(sizes)]
        case "starts":
            return choices.each(role, (0, 1, 0, -1, 2, -2, 0, 9), count)
        case "ends":
            return choices.each(role, (_END, 1, 2, -1, 3, _END, 4, -2, 0, -9), count)
        case "steps":
            return choices.each(role, (1, 1, 2, -1, 1, -2), count)
        case "pads_begin" | "pads_end" | "pads":
            amounts = choices.pick("kind", ((0,), (0, 1, 0, 2), (0, 1, 0, 2), (0, -1), (0, 1, -1)))
            spared = 2 if rank > 2 and choices.chance("spatial", 0.6) else 0
            both = [
                [0] * spared + choices.each(side, amounts, rank - spared) for side in ("ab" if role == "pads" else "a")
            ]
            return np.concatenate(both)
        case "k":
            return [choices.pick(role, (1, 2, 3))] if "axis" in attributes else choices.pick(role, (0, 1, -1, 2))
        case "lengths" if "axis" in given:
            size = sizes[given["axis"].item()]
            return np.diff([0, *sorted(choices.some("cut", range(1, size), choices.pick("cuts", (0, 1, 1, 2)))), size])
        case "indices":
            return _indices(choices, op, attributes, sizes)
    return None


def _reshaping(choices: Choices, sizes: tuple[int, ...]) -> list[int]:
    target = list(sizes)
    for step in map(choices.within, range(choices.pick("steps", (0, 1, 1, 1, 2, 2)))):
        at = step.pick("at", range(len(target) + 1))
        match step.pick("how", ("merge", "merge", "one", "halve", "swap")):
            case "merge":
                target[at : at + 2] = [math.prod(target[at : at + 2])]
            case "halve" if at < len(target) and target[at] % 2 == 0:
                target[at : at + 1] = [2, target[at] // 2]
            case "swap":
                target[at : at + 2] = target[at : at + 2][::-1]
            case _:
                target.insert(at, 1)
    if choices.chance("copies", 0.3):
        target = [0 if (size,) == sizes[axis : axis + 1] else size for axis, size in enumerate(target)]
    if target and choices.chance("infers", 0.4):
        target[choices.pick("inferred", range(len(target)))] = -1
    return target


def _indices(choices: Choices, op: type[Op], attributes: Mapping[str, Any], sizes: tuple[int, ...]) -> Any:
    """No place is named twice where that matters, as the order of a scatter's writes is open."""
    rng, is_negative = choices.generator("seed"), choices.chance("negative", 0.25)
    if "axis" in op.input_names:
        size = choices.pick("size", sizes)
        form = choices.pick("form", ((), (1,), "all", "run", (2,), (size,), (2, 2), ()))
        if isinstance(form, str):
            return np.arange(size) if form == "all" else np.arange(*sorted(rng.choice(size + 1, 2, replace=False)))
        return rng.integers(0, size, form) - size * is_negative
    if (axis := attributes.get("axis")) is not None:
        every = rng.random(sizes).argsort(axis) - sizes[axis] * is_negative
        return every[tuple(slice(choices.pick(place, (size, size, 1))) for place, size in enumerate(sizes))]
    batch = attributes.get("batch_dims", 0)
    indexed = sizes[batch : batch + choices.pick("depth", (1, 2, len(sizes)))]
    places = rng.permutation(math.prod(indexed))[: choices.pick("count", (1, 2, 6))]
    rows = np.stack(np.unravel_index(places, indexed), -1) - np.array(indexed) * is_negative
    return np.broadcast_to(rows, (*sizes[:batch], *rows.shape))


def operand_shape(
    choices: Choices, op: type[Op], role: str, attributes: Mapping[str, Any], given: Mapping[str, Array]
) -> tuple[int, ...]:
    """For an input of data, given at least one other input."""
    sizes: tuple[int, ...] = next(iter(given.values())).shape
    axis, group = attributes.get("axis"), attributes.get("group", 1)
    if role in ("low", "high", "fill", "limit", "delta"):
        return ()
    if role.endswith("_zero_point") and (scale := given.get(role.replace("zero_point", "scale"))) is not None:
        return tuple(scale.shape)
    if role.endswith(("_scale", "_zero_point")):
        return (sizes[axis],) if axis is not None and choices.chance("along", 0.4) else ()
    if op.elementwise or role in ("slope", "in_low", "in_high", "out_low", "out_high"):
        return broadcasting(choices, sizes)
    if role == "w" and "kernel_shape" in attributes:
        kernel, count = choices.each("kernel", (1, 2, 3), len(sizes) - 2), choices.pick("count", (1, 2, 3))
        return (
            (sizes[1], count, *kernel)
            if "output_padding" in attributes
            else (count * group, sizes[1] // group, *kernel)
        )
    if role == "b" and "w" in given and "kernel_shape" in attributes:
        return (given["w"].shape[1] * group if "output_padding" in attributes else given["w"].shape[0],)
    if role in ("key", "value") and "query" in given:
        length = given["key"].shape[-2] if "key" in given else choices.pick("length", (sizes[-2], *_SIZES))
        return *sizes[:-2], length, sizes[-1]
    if role == "b" and "a" in given:
        inner = sizes[-2 if attributes.get("transA") or attributes.get("transpose_a") else -1]
        matrix = inner, choices.pick("columns", (inner, *_SIZES))
        matrix = matrix[::-1] if attributes.get("transB") or attributes.get("transpose_b") else matrix
        batch = broadcasting(choices, sizes[:-2]) if "transB" not in attributes else ()
        return (inner,) if "transB" not in attributes and choices.chance("vector", 0.1) else (*batch, *matrix)
    if role == "c" and "b" in given:
        result: tuple[int, ...] = sizes[attributes.get("transA", 0)], given["b"].shape[not attributes.get("transB")]
        return choices.pick("form", (result[1:], result, (), (result[0], 1), (1, result[1])))
    if role == "updates" and (indices := given.get("indices")) is not None:
        return tuple(indices.shape if axis is not None else indices.shape[:-1] + sizes[indices.shape[-1] :])
    if role in ("scale", "b", "bias", "input_mean", "input_var") and "epsilon" in attributes:
        return sizes[1:2] if axis is None else sizes[axis:]
    if op.inputs[0][0] == "*" and axis is not None:
        return tuple(
            choices.pick("length", (size, 1, 2)) if place == axis % len(sizes) else size
            for place, size in enumerate(sizes)
        )
    if _is_built_in(op):  # Inference trusts an exporter in more than a blind guess gets right.
        raise LookupError(f"the input {role!r} of {op.op} cannot be guessed")
    return choices.pick("form", (sizes, sizes, sizes[-1:], sizes[1:2], (), sizes[::-1]))


def must_be_positive(role: str) -> bool:
    return role.endswith(("_scale", "_var"))
