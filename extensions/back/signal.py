"""Decompositions of Fourier transforms, windows and filter banks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from extensions.common.casts import cast, working_float
from extensions.common.sizes import Extent, as_extent, extents, positions, quotient
from extensions.common.tensors import reshaped, sliced
from extensions.ops.elementwise import Cos, Equal, Exp, Floor, Less, Log, Max, Min, Mod, Or, Select, Sin
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.movement import Concat, Transpose
from extensions.ops.reduce import ReduceProd
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from extensions.ops.signal import DFT, STFT, BlackmanWindow, HammingWindow, HannWindow, MelWeightMatrix, signal_axis
from mo.graph.dtypes import FLOAT32, FLOAT64, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering, rule


def _wave(build: Build, function: type[Cos | Sin], turns: Tensor, dtype: DType) -> Tensor:
    return build(function, cast(build, turns, dtype) * math.tau)


@lowering(DFT, priority=Priority.EARLIEST)
def settle_dft_axis(build: Build, node: Node, signal: Tensor, dft_length: Tensor | None, axis: Tensor | None) -> Any:
    """The axis becomes a constant. If it is chosen at run time, the axes on each side of it are merged."""
    if axis is None:
        return build.like(node, signal, dft_length, signal.rank - 2)
    if axis.is_constant:
        return None
    position, shape = build(Mod, as_extent(build, axis), signal.rank), build(Shape, signal)
    places, sizes = np.arange(signal.rank - 1), sliced(build, shape, 0, 0, -1)
    sides = build(Less, places, position), build(Less, position, places)
    before, after = (build(ReduceProd, build(Select, side, sizes, 1), [0], keepdims=False) for side in sides)
    merged = reshaped(build, signal, before, build(Gather, shape, position, 0), after, int(signal.shape[-1]))
    (result,) = build.like(node, merged, dft_length, 1)
    sizes = build(Select, build(Equal, places, position), extents(build, result)[1], sizes)
    return build(Reshape, result, build(Concat, sizes, [int(result.shape[-1])], axis=0), special_zero=False)


def _lesser(build: Build, a: Extent, b: Extent) -> Extent:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else build(Min, a, b)


def _fourier_matrices(
    build: Build, rows: Extent, columns: Extent, length: Extent, dtype: DType
) -> tuple[Tensor, Tensor]:
    phases = build(Mod, positions(build, rows, 1) * positions(build, columns), length)
    turns = cast(build, phases, dtype) / cast(build, length, dtype)
    return _wave(build, Cos, turns, dtype), _wave(build, Sin, turns, dtype)


@lowering(DFT)
def dft_to_matmul(
    build: Build, signal: Tensor, dft_length: Tensor | None, axis: Tensor | None, inverse: bool, onesided: bool
) -> Tensor | None:
    """A DFT is a product with matrices of cosines and sines, which the model computes."""
    if build.target.integer_bits < 64:  # Then the phases of a long signal would overflow, or be rounded.
        return None
    work = working_float(signal.dtype)
    position, gives_real = signal_axis(signal, axis), inverse and onesided
    size = extents(build, signal)[position]
    length = as_extent(build, dft_length) if dft_length else (size - 1) * 2 if gives_real else size
    half = quotient(length, 2) + 1
    used = _lesser(build, size, half if gives_real else length) if dft_length else size
    cos, sin = _fourier_matrices(build, used, half if onesided and not inverse else length, length, work)
    order = [*range(position), *range(position + 1, signal.rank), position]
    x = build(Transpose, cast(build, sliced(build, signal, position, 0, used) if dft_length else signal, work), order)
    if gives_real:  # Each bin but the first and the middle one stands for its mirror image too.
        bins = positions(build, used)
        x *= cast(build, build(Or, build(Equal, bins, 0), build(Equal, bins * 2, length)), work) * -1 + 2
    if inverse:
        x /= cast(build, length, work)
    sin, real = sin if inverse else -sin, sliced(build, x, -2, 0, 1)
    parts = [build(MatMul, real, cos), build(MatMul, real, sin)]
    if int(signal.shape[-1]) == 2:
        imaginary = sliced(build, x, -2, 1, 2)
        parts = [parts[0] - build(MatMul, imaginary, sin), parts[1] + build(MatMul, imaginary, cos)]
    result = parts[0] if gives_real else build(Concat, *parts, axis=signal.rank - 2)
    return cast(build, build(Transpose, result, np.argsort(order)), signal.dtype)


@rule(STFT, group="fold")
def complete_stft_signal(build: Build, node: Node, signal: Tensor) -> list[Tensor] | None:
    """A real signal gets the last axis that ONNX asks for."""
    return build.like(node, build(Unsqueeze, signal, [2]), *node.inputs[1:]) if signal.rank == 2 else None


@lowering(STFT)
def stft_to_dft(
    build: Build, signal: Tensor, frame_step: Tensor, window: Tensor | None, frame_length: Tensor | None, onesided: bool
) -> Tensor:
    """The frames are gathered, weighted and transformed."""
    samples, step = extents(build, signal)[1], as_extent(build, frame_step)
    length = as_extent(build, frame_length) if frame_length else extents(build, window)[0] if window else samples
    starts = positions(build, quotient(samples - length, step) + 1) * step
    frames = build(Gather, signal, build(Unsqueeze, starts, [1]) + positions(build, length), 1)
    if window is not None:
        frames *= build(Unsqueeze, window, [1])
    if onesided and int(signal.shape[-1]) == 2:
        return sliced(build, build(DFT, frames, None, 2), 2, 0, quotient(length, 2) + 1)
    return build(DFT, frames, None, 2, onesided=onesided)


@lowering(HannWindow, HammingWindow, BlackmanWindow)
def spell_out_window(build: Build, node: Node, size: Tensor, periodic: bool, output_datatype: Any) -> Tensor:
    """A window is a sum of cosines."""
    work, count = working_float(output_datatype), as_extent(build, size)
    turns = cast(build, positions(build, count), work) / cast(build, count if periodic else count - 1, work)
    total, *terms = node.definition.terms(node.attributes)  # type: ignore[union-attr]
    for k, term in enumerate(terms, 1):
        total = _wave(build, Cos, turns * k, work) * term + total
    return cast(build, total, output_datatype)


@lowering(MelWeightMatrix)
def spell_out_mel_weights(build: Build, inputs: list[Tensor], output_datatype: Any) -> Tensor:
    """Triangles between bins that are evenly spaced in the logarithm of 700 Hz plus the frequency."""
    count, length, rate = (as_extent(build, tensor) for tensor in inputs[:3])
    work = FLOAT32 if build.target.float_bits < 64 else FLOAT64
    low, high = (cast(build, build(Reshape, edge, []), work) + 700 for edge in inputs[3:])
    shares = cast(build, positions(build, count + 2), work) / cast(build, count + 2, work)
    hertz = build(Exp, shares * build(Log, high / low)) * low - 700
    corners = build(Floor, hertz * cast(build, length + 1, work) / cast(build, rate, work))
    left, peak, right = (sliced(build, corners, 0, start, count + start) for start in range(3))
    bins = build(Unsqueeze, cast(build, positions(build, quotient(length, 2) + 1), work), [1])
    rising, falling = (peak - bins) / build(Max, peak - left, 1), (bins - peak) / build(Max, right - peak, 1)
    return cast(build, build(Max, 1 - build(Max, rising, falling), 0), output_datatype)
