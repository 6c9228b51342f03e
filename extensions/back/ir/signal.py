"""OpenVINO's four Fourier transforms."""

from __future__ import annotations

from extensions.common.sizes import as_extent, extents, quotient, vector
from extensions.common.tensors import sliced, zero_padded
from extensions.ops.shapes import Squeeze, Unsqueeze
from extensions.ops.signal import DFT, FourierLayer, signal_axis
from mo.back.ir.layers import layer
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import Priority, lowering

layer(FourierLayer, "opset7", "DFT")
layer(FourierLayer, "opset7", "IDFT", when=lambda inverse: inverse)
layer(FourierLayer, "opset9", "RDFT", when=lambda onesided: onesided)
layer(FourierLayer, "opset9", "IRDFT", when=lambda inverse, onesided: inverse and onesided)


@lowering(DFT, priority=Priority.EARLY)
def dft_to_layer(
    build: Build, signal: Tensor, dft_length: Tensor | None, axis: Tensor | None, inverse: bool, onesided: bool
) -> Tensor | None:
    """The layers take and give real signals without an axis of parts, and complex ones with both parts."""
    if build.target.format != "ir":
        return None
    position = signal_axis(signal, axis)
    if dft_length is not None:  # The layers' own padding is not relied on.
        length = as_extent(build, dft_length)
        needed = quotient(length, 2) + 1 if inverse and onesided else length
        signal = sliced(build, signal, position, 0, needed)
        signal = zero_padded(build, signal, position, needed - extents(build, signal)[position])
    if onesided and not inverse:
        signal = build(Squeeze, signal, [signal.rank - 1])
    else:
        signal = zero_padded(build, signal, signal.rank - 1, 2 - int(signal.shape[-1]))
    if not (inverse and onesided):
        return build(FourierLayer, signal, [position], inverse=inverse, onesided=onesided)
    sizes = dft_length and vector(build, as_extent(build, dft_length))
    real = build(FourierLayer, signal, [position], sizes, inverse=True, onesided=True)
    return build(Unsqueeze, real, [real.rank])
