"""NNEF's sliding windows: their geometry, their borders, and how one over any axes becomes one over spatial axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from extensions.common.sizes import dimensions, vector
from extensions.front.nnef.arguments import END, check_length, check_positive
from extensions.ops.checks import check_choice
from extensions.ops.movement import Slice
from extensions.ops.reduce import ReduceProd
from extensions.ops.shapes import Reshape, Squeeze, Unsqueeze
from extensions.ops.window import Axis
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.pad import Pad
from mo.utils.error import ModelError

Axes: TypeAlias = Sequence[Axis]
Amounts: TypeAlias = Sequence[tuple[int, int]]

PAD_MODES = {"constant": "constant", "replicate": "edge", "reflect": "reflect", "reflect-even": "symmetric"}
BORDERS = "ignore", *PAD_MODES
STILL = Axis(1)  # The window that leaves an axis as it is.


def _stated(count: int, size: Sequence[int], padding: Amounts, stride: list[int], dilation: list[int]) -> Axes:
    stride, dilation = stride or [1] * count, dilation or [1] * count
    for name, values in ("size", size), ("stride", stride), ("dilation", dilation):
        check_positive(name, values, count)
    check_length("padding", padding or size, count)
    columns = zip(size, stride, dilation, padding or [(0, 0)] * count, strict=True)
    return [
        Axis(kernel, step, gap if kernel > 1 else 1, *amounts, "NOTSET" if padding or kernel == 1 else "SAME_UPPER")
        for kernel, step, gap, amounts in columns
    ]


def forward(shape: Sequence[Dim], size: Sequence[int], **geometry: Any) -> Axes:
    """The window over these sizes. Automatic padding is worked out, unless it depends on a size that is open."""
    axes = _stated(len(shape), size, **geometry)
    amounts = [axis.padding(extent) for axis, extent in zip(axes, shape, strict=True)]
    if not all(map(dims.is_static, amounts)):
        return axes
    axes = [Axis(*axis[:3], int(before), int(after)) for axis, (before, after) in zip(axes, amounts, strict=True)]
    for axis, extent in zip(axes, shape, strict=True):
        if dims.at_most(axis.output_size(extent), 0):
            raise ModelError(f"a window that spans {axis.span} does not fit the padded size {extent + sum(axis[3:5])}")
    return axes


def reverse(shape: Sequence[Dim], size: Sequence[int], output_shape: list[int], **geometry: Any) -> Axes:
    """The window of a reverse operation. Its padding is what is cut from the full result, and may be negative."""
    check_length("output_shape", output_shape or shape, len(shape))
    axes = []
    for idx, (axis, extent) in enumerate(zip(_stated(len(shape), size, **geometry), shape, strict=True)):
        is_automatic = not geometry["padding"]
        total = axis.span - axis.stride if is_automatic else axis.before + axis.after
        if output_shape and axis != STILL:  # Along the other axes, such as the batch, it can only follow the input.
            if axis.output_size(output_shape[idx]) != int(extent):
                raise ModelError(f"its output_shape {output_shape} is for an input of another size")
            total = (extent - 1) * axis.stride + axis.span - output_shape[idx]
        before = max(int(total), 0) // 2 if is_automatic else axis.before
        axes.append(Axis(*axis[:3], before, int(total) - before))
    return axes


def amounts_of(axes: Axes) -> Amounts:
    if any(axis.is_same for axis in axes):
        raise Unknown
    return [(axis.before, axis.after) for axis in axes]


def unpadded(axes: Axes) -> Axes:
    return [Axis(*axis[:3]) for axis in axes]


def attributes_of(axes: Axes) -> dict[str, Any]:
    """Those of an internal convolution or pool."""
    kernel, strides, dilations, before, after = ([axis[field] for axis in axes] for field in range(5))
    padding = {"auto_pad": "SAME_UPPER"} if any(axis.is_same for axis in axes) else {"pads": before + after}
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, **padding}


def padded(build: Build, x: Tensor, amounts: Amounts, border: str = "constant", value: float = 0.0) -> Tensor:
    """`amounts` is for the last axes. What a negative amount crops can still be mirrored at the other end."""
    check_choice("border", border, PAD_MODES)
    amounts = [(0, 0)] * (x.rank - len(amounts)) + list(amounts)
    for size, pair in zip(x.shape, amounts, strict=True):
        is_mirrored_twice = border.startswith("reflect") and dims.at_most(size + (border != "reflect"), max(pair))
        if (is_mirrored_twice and max(pair) > 0) or dims.at_most(size + sum(pair), -1):
            raise ModelError(f"the padding {tuple(pair)} is too much for the size {size}")
    before, after = ([max(pair[side], 0) for pair in amounts] for side in (0, 1))
    if any(before + after):
        x = build(Pad, x, before, after, value if border == "constant" and value else None, mode=PAD_MODES[border])
    if cropped := [axis for axis, pair in enumerate(amounts) if min(pair) < 0]:
        starts = [max(-amounts[axis][0], 0) for axis in cropped]
        x = build(Slice, x, starts, [min(amounts[axis][1], 0) or END for axis in cropped], cropped)
    return x


def extended(build: Build, x: Tensor, axes: Axes, border: str) -> tuple[Tensor, Axes]:
    """For a reverse operation: the input with as much of its border as reaches the result, and the window for that."""
    if border == "constant":
        return x, axes
    amounts = [
        (
            max(int(axis.span - 1 - axis.before) // axis.stride, 0),
            max(int(axis.span - 1 - axis.after) // axis.stride, 0),
        )
        for axis in axes
    ]
    return padded(build, x, amounts, border), [
        Axis(*axis[:3], axis.before + left * axis.stride, axis.after + right * axis.stride)
        for axis, (left, right) in zip(axes, amounts, strict=True)
    ]


def over_spatial_axes(build: Build, x: Tensor, axes: Axes, slide: Callable[[Tensor, Axes], Tensor]) -> Tensor:
    """Apply a separable window over any axes, given `slide` for 1 to 3 axes behind a batch and a channel axis."""
    moving = [idx for idx, axis in enumerate(axes) if axis != STILL]
    if not moving:
        return x
    added = [[0, 1], [1], []][min(moving[0], 2)]
    if x.rank + len(added) <= 5:
        y = slide(build(Unsqueeze, x, added) if added else x, axes[2 - len(added) :])
        return build(Squeeze, y, added) if added else y
    for idx in moving:
        outer, inner = dimensions(build, x, range(idx)), dimensions(build, x, range(idx + 1, x.rank))
        count = build(ReduceProd, outer) if idx else 1
        y = slide(build(Reshape, x, vector(build, count, 1, dimensions(build, x, [idx]), -1)), [axes[idx], STILL])
        x = build(Reshape, y, vector(build, outer, dimensions(build, y, [2]), inner))
    return x
