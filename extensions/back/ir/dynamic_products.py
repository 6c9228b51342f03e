"""Products of weights with codes whose zero point is found at run time, in the form that OpenVINO runs on integers."""

from __future__ import annotations

import numpy as np

from extensions.back.ir.saturation import fits_7_bits, note_slower_form
from extensions.back.quantization import from_codes, is_zero
from extensions.common.sizes import as_scalar, product, shared_dimension
from extensions.common.tensors import reshaped
from extensions.ops.cast import Cast
from extensions.ops.convolution import Conv
from extensions.ops.elementwise import Max, Min
from extensions.ops.movement import Transpose
from extensions.ops.quantization import UINT8, CastCodes, FakeQuantize, MatMulInteger, is_per_tensor
from mo.graph.arrays import ComputedArray
from mo.graph.dtypes import FLOAT32, INT32
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering

_FEW_WEIGHTS, _MOST_TERMS = 2**14, 2**31 // (255 * 128)


def _pays_as_integers(weights: Tensor) -> bool:
    if not weights.is_constant or weights.dtype != np.int8 or weights.rank != 2 or len(weights.consumers) > 1:
        return False
    if weights.size < _FEW_WEIGHTS or weights.shape[0] > _MOST_TERMS:
        return False
    graph = weights.node.graph
    if graph.context.options.assume_vnni or fits_7_bits(weights):
        return True
    note_slower_form(graph)
    return False


def _convolved(build: Build, a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, with a pixel for each row. Without VNNI, the plugin's MatMul is no faster on codes than on floats."""
    assert b.facts.value is not None
    terms, columns = b.value.shape
    rows = [size if isinstance(size, int) else shared_dimension(build, a, i) for i, size in enumerate(a.shape[:-1])]
    count = product(rows)
    # A batch may be empty, and an image may not.
    batch, width = (
        (min(count, 1), max(count, 1)) if isinstance(count, int) else (build(x, count, 1) for x in (Min, Max))
    )
    image = build(Transpose, reshaped(build, from_codes(build, a), batch, 1, width, terms), [0, 3, 1, 2])
    filters = ComputedArray(b.dtype, (columns, terms, 1, 1), lambda w: w.T[..., None, None], [b.facts.value])
    # OpenVINO looks for a scale on both operands. These two cancel, and round nothing.
    halves = build(FakeQuantize, image, 0, 255, 0, 127.5, levels=256)
    sums = build(Conv, halves, from_codes(build, build.constant(filters)) * 2)
    return reshaped(build, build(Transpose, sums, [0, 2, 3, 1]), *rows, columns)


@lowering(MatMulInteger, priority=Priority.EARLY)
def multiply_dynamic_codes_as_integers(
    build: Build, node: Node, a: Tensor, b: Tensor, a_zero_point: Tensor | None, b_zero_point: Tensor | None
) -> Tensor | None:
    """OpenVINO multiplies codes only under a constant zero point. So one that is computed comes off the product."""
    if build.target.format != "ir" or node.graph.notes.is_body or a.dtype != UINT8 or a_zero_point is None:
        return None
    if a_zero_point.is_constant or not is_per_tensor(a_zero_point) or not is_zero(b_zero_point):
        return None
    readers = (reader for reader, _ in node.outputs[0].consumers)
    if not all(x.definition is Cast and x.outputs[0].dtype == FLOAT32 for x in readers) or not _pays_as_integers(b):
        return None
    excess = from_codes(build, as_scalar(build, a_zero_point)) * b.value.sum(0, INT32).astype(FLOAT32)
    return build(CastCodes, _convolved(build, a, b) - excess, dst_type=INT32)
