"""Convolutions and pools that ONNX Runtime computes otherwise than the specification says, and other runtimes do."""

from __future__ import annotations

from extensions.common.sizes import dimension
from extensions.common.tensors import zeros
from extensions.common.windows import padded, with_stated_padding
from extensions.ops.convolution import Conv
from extensions.ops.pooling import WHOLE_WINDOW_COUNTS_BEFORE, AveragePool, LpPool, MaxPool
from extensions.ops.window import Window
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import rule

_POOLS = AveragePool, LpPool, MaxPool


@rule(*(op.of(auto_pad=lambda text: text.startswith("SAME")) for op in (Conv, *_POOLS)), group="fold")
def state_irregular_padding(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """A SAME padding that crops, or that overlooks a pool's dilation, is spelled out."""
    op, w = node.definition, node.input(1)
    window = Window.of(node, w.shape[2:] if w else None)
    if op is None or window.is_as_specified:
        return None
    attributes = {name: node.attributes[name] for name in op.attributes}
    return with_stated_padding(build, op, window, node.inputs, len(node.outputs), attributes)


@rule(AveragePool.of(dilations=lambda dilations: dilations is not None), group="fold")
def pad_disputed_pool_as_declared(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """ONNX and its runtime give a dilated SAME pool different sizes. An output's declared shape says which is meant."""
    if not (stated := Window.stated(node.attributes)).overlooks_dilation:
        return None
    outputs = (reader.notes.declared for reader in node.consumers())
    declared = [[dim.dim_value for dim in info.type.tensor_type.shape.dim[2:]] for info in outputs if info]
    meant = [window for window in (stated, stated.as_specified()) if window.output_sizes(x.shape) in declared]
    if len(meant) != 1:
        node.notes.refusal = "ONNX and ONNX Runtime disagree on SAME padding with dilations. Give it explicit pads."
        return None
    attributes = {name: node.attributes[name] for name in AveragePool.attributes}
    return with_stated_padding(build, AveragePool, meant[0], [x], 1, attributes)


@rule(AveragePool.of(count_include_pad=True, ceil_mode=False), group="fold")
def pad_before_oversized_average_pool(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """Of a window that exceeds the padded input, the rest counts toward the average only before opset 19."""
    axes = list(Window.of(node).spatial(x.shape))
    overhang = [int(axis.overhang(size)) for axis, size in axes]
    if not any(overhang):
        return None
    counts_all = (node.graph.notes.source_opset or 0) < WHOLE_WINDOW_COUNTS_BEFORE
    amounts = [
        (int(before), int(after) + more * counts_all)
        for (before, after), more in zip((axis.padding(size) for axis, size in axes), overhang, strict=True)
    ]
    counts_more = counts_all and any(axis.may_exceed and not isinstance(size, int) for axis, size in axes)
    return build.like(node, padded(build, x, amounts), pads=None, auto_pad="NOTSET", count_include_pad=counts_more)


@rule(*_POOLS, group="fold")
def drop_pool_without_windows(build: Build, node: Node, x: Tensor) -> list[Tensor] | None:
    """A pool whose window fits nowhere gives an empty tensor."""
    if 0 not in (sizes := node.outputs[0].shape[2:]):
        return None
    batch, channels = dimension(build, x, 0), dimension(build, x, 1)
    return [zeros(build, y.dtype, batch, channels, *map(int, sizes)) for y in node.outputs]
