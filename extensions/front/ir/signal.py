"""Fourier transforms."""

from __future__ import annotations

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import as_list, as_scalar
from extensions.ops.indexing import Gather
from extensions.ops.movement import Transpose
from extensions.ops.shapes import Squeeze, Unsqueeze
from extensions.ops.signal import DFT, STFT
from mo.front.ir.document import SourceLayer
from mo.front.ir.rows import reads
from mo.graph import dims
from mo.graph.dtypes import INT64
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.ops.pad import Pad


@reads("DFT", 7)
@reads("IDFT", 7)
@reads("RDFT", 9)
@reads("IRDFT", 9)
def fourier(build: Build, signal: Tensor, axes: Tensor, sizes: Tensor | None = None, *, layer: SourceLayer) -> Tensor:
    """One transform for each axis. Of a real signal only the last axis is one-sided, and -1 keeps a size."""
    kind = layer.type.upper()
    inverse, is_real = kind.startswith("I"), "R" in kind
    if is_real and not inverse:
        signal = build(Unsqueeze, signal, [signal.rank])
    listed = dims.normalize_axes(axes.ints(), signal.rank - 1)
    for idx in range(len(listed)) if inverse else reversed(range(len(listed))):
        length = sizes and build(Gather, as_list(build, sizes), idx, 0)
        if length and length.is_constant and length.item() == -1:
            length = None
        onesided = is_real and idx == len(listed) - 1
        signal = build(DFT, signal, length, np.int64(listed[idx]), inverse=inverse, onesided=onesided)
    return build(Squeeze, signal, [signal.rank - 1]) if is_real and inverse else signal


@reads("STFT", 15)
def stft(build: Build, signal: Tensor, window: Tensor, size: Tensor, step: Tensor, *, transpose_frames: bool) -> Tensor:
    """A window that is shorter than a frame lies in its middle. The batch axis may be left out."""
    if lack := size.item() - int(window.size):
        window = build(Pad, window, [lack // 2], [lack - lack // 2])
    size, step = (cast(build, as_scalar(build, x), INT64) for x in (size, step))
    frames = build(STFT, build(Unsqueeze, signal, [0, 2] if signal.rank == 1 else [2]), step, window, size)
    if transpose_frames:
        frames = build(Transpose, frames, [0, 2, 1, 3])
    return build(Squeeze, frames, [0]) if signal.rank == 1 else frames
