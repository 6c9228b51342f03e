"""Products of 8-bit codes, which OpenVINO gets wrong on an x86 CPU without VNNI.

There it adds each two products in 16 bits. Those hold twice 255 times 64, so weights of 7 bits are safe in any order.
"""

from __future__ import annotations

import numpy as np

from extensions.back.ir.codes import CONVOLUTIONS, fenced_weights, keeps_codes
from extensions.back.ir.fences import Fence, upstream
from extensions.back.ir.low_precision import has_signed_codes
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Mul, Sub
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.quantization import UINT8, CastCodes, FakeQuantize
from mo.graph.arrays import ComputedArray, blocks
from mo.graph.base import BaseGraph
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, rule

REACH = 64


def fits_7_bits(codes: Tensor) -> bool:
    """OpenVINO makes uint8 weights signed by taking 128 off."""
    if (value := codes.facts.value) is None:
        return False
    middle = 128 if codes.dtype == UINT8 else 0
    return all(middle - REACH <= x.min() and x.max() <= middle + REACH for x in blocks(value) if x.size)


def note_slower_form(graph: BaseGraph) -> None:
    graph.context.summary["Note"] = ["if your CPU has VNNI or is not x86, --assume_vnni makes 8-bit products faster"]


def _codes_in(operand: Tensor) -> list[Tensor]:
    """The bytes that OpenVINO may multiply in the place of the operand."""
    makers = [x.node for x in upstream(operand, keeps_codes)]
    decoded = (node.input(0) for node in makers if node.definition in (Cast, CastCodes))
    quantized = [node.outputs[0] for node in makers if node.definition is FakeQuantize]
    return quantized + [x for x in decoded if x and x.dtype in (np.int8, UINT8)]


def _may_saturate(graph: BaseGraph, a: Tensor, b: Tensor) -> bool:
    if graph.context.options.assume_vnni or graph.notes.source_format == "ir":  # That has the plugin's arithmetic.
        return False
    # One FakeQuantize, anywhere in the model, makes OpenVINO look for codes.
    if not graph.notes.is_body and not any(part.nodes_of(FakeQuantize) for part in graph.with_bodies()):
        return False
    return bool(_codes_in(a)) and not all(map(fits_7_bits, _codes_in(b)))


def _with_channels(build: Build, x: Tensor, channels: Array) -> Tensor | None:
    """OpenVINO may misread int8 codes behind a Gather, so those are gathered before they are quantized."""
    if not has_signed_codes(x) and x.node.definition is not FakeQuantize:
        return build(Gather, x, channels, 1)
    source, *others = filter(None, x.node.inputs)
    if x.node.definition not in (Mul, Sub, CastCodes, FakeQuantize) or any(other.size != 1 for other in others):
        return None
    is_first = x.node.definition is FakeQuantize
    gathered = build(Gather, source, channels, 1) if is_first else _with_channels(build, source, channels)
    return gathered and build.like(x.node, gathered, *others)[0]


def _with_wide_channels_split(build: Build, node: Node, x: Tensor, w: Tensor) -> list[Tensor] | None:
    """A convolution that reads twice those channels whose weights exceed 7 bits, and gives each copy a part."""
    if node.definition is not Conv or node.attributes["group"] != 1 or w.node.definition is not Mul:
        return None
    decoded, scale = filter(None, w.node.inputs)
    codes = decoded.node.input(0) if decoded.node.definition is CastCodes else None
    if codes is None or codes.facts.value is None or codes.dtype != np.int8 or codes.shape != w.shape:
        return None
    if scale.size != 1 and (scale.rank != w.rank or set(scale.shape[1:]) != {1}):
        return None
    value = codes.value
    count, channels, *window = value.shape
    wide = np.flatnonzero(((value < -REACH) | (value > REACH)).any(0).reshape(channels, -1).any(1))
    if 2 * wide.size > channels:  # Floats would be as fast.
        return None

    def split(whole: Array) -> Array:
        narrow = whole.clip(-REACH, REACH)
        return np.concatenate([narrow, whole[:, wide] - narrow[:, wide]], 1)

    parts = ComputedArray(codes.dtype, (count, channels + wide.size, *window), split, [codes.facts.value])
    if (copies := _with_channels(build, x, np.concatenate([np.arange(channels), wide]))) is None:
        return None
    return build.like(node, copies, build.like(decoded.node, build.constant(parts))[0] * scale, *node.inputs[2:])


@rule(*CONVOLUTIONS, MatMul, group="tune", priority=Priority.LATE)
def keep_product_from_saturating(build: Build, node: Node, inputs: list[Tensor]) -> list[Tensor] | None:
    """Weights that may exceed 7 bits are split where few do, and are otherwise multiplied as floats."""
    a, b = inputs[:2]
    if not _may_saturate(build.graph, a, b):
        return None
    note_slower_form(build.graph)
    return _with_wide_channels_split(build, node, a, b) or build.like(
        node, build(Fence, a), fenced_weights(build, b), *inputs[2:]
    )
