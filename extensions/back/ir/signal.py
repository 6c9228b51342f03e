"""OpenVINO's four Fourier transforms."""

from __future__ import annotations

from extensions.common.casts import cast, working_float
from extensions.common.sizes import as_extent, extents, positions, quotient, vector
from extensions.common.tensors import sliced, zero_padded
from extensions.ops.elementwise import Less, Min
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.shapes import Squeeze, Unsqueeze
from extensions.ops.signal import DFT, FourierLayer, signal_axis
from mo.back.ir.layers import layer
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, FLOAT64
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering

layer(FourierLayer, "opset7", "DFT")
layer(FourierLayer, "opset7", "IDFT", when=lambda inverse: inverse)
layer(FourierLayer, "opset9", "RDFT", when=lambda onesided: onesided)
layer(FourierLayer, "opset9", "IRDFT", when=lambda inverse, onesided: inverse and onesided)


def _from_half_spectra(build: Build, signal: Tensor, position: int, inverse: bool) -> Tensor:
    """2024.6 takes open dimensions in RDFT alone. So that transforms each part, and the other half is its conjugate."""
    length, last = extents(build, signal)[position], signal.rank - 1
    bins = positions(build, length)
    halves = build(FourierLayer, signal, [position], onesided=True)
    spectra = build(Gather, halves, build(Min, bins, length - bins), position)
    mirrored = cast(build, build(Less, length, positions(build, length, last - position) * 2), signal.dtype)
    real, imaginary = (build(Gather, spectra, part, last + 1) for part in (0, 1))
    imaginary *= mirrored * 2 - 1 if inverse else 1 - mirrored * 2
    if int(signal.shape[-1]) == 2:
        (a, c), (b, d) = ([build(Gather, x, [part], last) for part in (0, 1)] for x in (real, imaginary))
        real, imaginary = a - d, b + c
    result = build(Concat, real, imaginary, axis=last)
    return result / cast(build, length, signal.dtype) if inverse else result


@lowering(DFT, priority=Priority.EARLY)
def dft_to_layer(
    build: Build,
    node: Node,
    signal: Tensor,
    dft_length: Tensor | None,
    axis: Tensor | None,
    inverse: bool,
    onesided: bool,
) -> Tensor | None:
    """The layers take and give real signals without an axis of parts, and complex ones with both parts."""
    if build.target.format != "ir":
        return None
    position = signal_axis(signal, axis)
    if signal.dtype == FLOAT64:
        return cast(build, build.like(node, cast(build, signal, FLOAT32), dft_length, axis)[0], FLOAT64)
    if onesided and not inverse and signal.shape[-1] != 1:  # The signal may be complex.
        both = zero_padded(build, signal, signal.rank - 1, 2 - extents(build, signal)[-1])
        both = build(Gather, both, [0, 1], signal.rank - 1)
        (whole,) = build.like(node, both, dft_length, axis, onesided=False)
        return sliced(build, whole, position, 0, quotient(extents(build, whole)[position], 2) + 1)
    if dft_length is not None:  # The layers' own padding is not relied on.
        length = as_extent(build, dft_length)
        needed = quotient(length, 2) + 1 if inverse and onesided else length
        signal = sliced(build, signal, position, 0, needed)
        signal = zero_padded(build, signal, position, needed - extents(build, signal)[position])
    if not onesided and not dims.is_static(signal.shape):
        wide = cast(build, signal, working_float(signal.dtype))
        return cast(build, _from_half_spectra(build, wide, position, inverse), signal.dtype)
    if onesided and not inverse:
        signal = build(Squeeze, signal, [signal.rank - 1])
    else:
        signal = zero_padded(build, signal, signal.rank - 1, 2 - int(signal.shape[-1]))
    if not (inverse and onesided):
        return build(FourierLayer, signal, [position], inverse=inverse, onesided=onesided)
    sizes = dft_length and vector(build, as_extent(build, dft_length))
    real = build(FourierLayer, signal, [position], sizes, inverse=True, onesided=True)
    return build(Unsqueeze, real, [real.rank])
