"""Model Optimizer's Interpolate, for extensions that make one. It becomes a Resize."""

from __future__ import annotations

import numpy as np

from extensions.ops.checks import check_choice
from extensions.ops.movement import sizes_in
from extensions.ops.resize import scaled_size
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError


class Interpolate(Op):
    """With `version` "opset1" the axes are an attribute. With "opset4" they are an input, and there are scales too."""

    inputs = "data", "sizes", "scales?", "axes_input?"
    attributes = {
        "version": "opset1",
        "mode": None,
        "antialias": 0,
        "pads_begin": 0,
        "pads_end": 0,
        "axes": None,
        "align_corners": 0,
        "shape_calculation_mode": "sizes",
        "coordinate_transformation_mode": "half_pixel",
        "nearest_mode": "round_prefer_floor",
        "cube_coeff": -0.75,
    }
    fold_limit = 0

    @staticmethod
    def shape(node: Node, data: Tensor, sizes: Tensor, scales: Tensor | None) -> list[Dim | None]:
        check_choice("version", node.attributes["version"], ("opset1", "opset4"))
        check_choice("mode", node.attributes["mode"], ("nearest", "linear", "linear_onnx", "cubic"))
        check_choice("shape_calculation_mode", node.attributes["shape_calculation_mode"], ("sizes", "scales"))
        padded = [
            size + before + after for size, before, after in zip(data.shape, *padding_of(node, data.rank), strict=True)
        ]
        axes = axes_of(node, data.rank)
        if not uses_scales(node):
            new: list[Dim | None] = list(sizes_in(sizes))
        elif scales is None:
            raise ModelError("its input 'scales' is not connected")
        elif scales.is_constant:
            new = [scaled_size(padded[axis], scale) for axis, scale in zip(axes, scales.value.flat, strict=False)]
        else:
            new = [None] * len(axes)
        if len(new) != len(axes):
            raise ModelError(f"it has {len(new)} sizes for {len(axes)} axes")
        changed = dict(zip(axes, new, strict=True))
        return [changed.get(axis, size) for axis, size in enumerate(padded)]

    @staticmethod
    def lanes(node: Node, data: Tensor) -> list[Lane]:
        padded = [axis for axis, pair in enumerate(zip(*padding_of(node, data.rank), strict=True)) if any(pair)]
        return lanes_besides(data.rank, [*axes_of(node, data.rank), *padded])


def uses_scales(node: Node) -> bool:
    return bool(node.attributes["version"] == "opset4" and node.attributes["shape_calculation_mode"] == "scales")


def axes_of(node: Node, rank: int) -> list[int]:
    source = node.input(3)
    axes = source.ints() if source and node.attributes["version"] == "opset4" else node.attributes["axes"]
    return list(range(rank)) if axes is None else dims.normalize_axes(map(int, axes), rank)


def padding_of(node: Node, rank: int) -> list[list[int]]:
    """The amounts before, and those after. Axes that they leave out get none."""
    return [[*np.ravel(node.soft_get(name, 0)).tolist(), *[0] * rank][:rank] for name in ("pads_begin", "pads_end")]
