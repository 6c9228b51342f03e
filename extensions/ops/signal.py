"""Fourier transforms, windows and filter banks. A signal's last axis holds its real and any imaginary part."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from extensions.ops.movement import sizes_in
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import FLOAT32, FLOAT64, Array
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, first_axis_of, lanes_besides
from mo.ops.op import Op
from mo.utils.error import ModelError


def _size_in(tensor: Tensor) -> Dim:
    if len(sizes := sizes_in(tensor)) != 1:
        raise ModelError(f"a single size is needed, not {len(sizes)}")
    return sizes[0]


def _check_parts(signal: Tensor) -> None:
    if signal.rank < 2 or all(dims.differ(signal.shape[-1], parts) for parts in (1, 2)):
        raise ModelError("a signal needs a last axis of 1, if it is real, or of 2")


def _as_complex(signal: Array) -> Array:
    wide = signal.astype(FLOAT64)
    return wide[..., 0] if signal.shape[-1] == 1 else wide[..., 0] + 1j * wide[..., 1]


def _as_parts(values: Array, like: Array) -> Array:
    return np.stack([values.real, values.imag] if np.iscomplexobj(values) else [values], -1).astype(like.dtype)


def signal_axis(signal: Tensor, axis: Tensor | None) -> int:
    position = dims.normalize_axis(-2 if axis is None else axis.item(), signal.rank)
    if position == signal.rank - 1:
        raise ModelError("the last axis holds the parts of a number, and cannot be transformed")
    return position


class DFT(OnnxOp):
    since = 20
    inputs = "signal", "dft_length?", "axis?"
    attributes = {"inverse": False, "onesided": False}
    blends = True

    @staticmethod
    def shape(
        signal: Tensor, dft_length: Tensor | None, axis: Tensor | None, inverse: bool, onesided: bool
    ) -> list[Dim | None]:
        _check_parts(signal)
        shape: list[Dim | None] = [*signal.shape[:-1], 1 if inverse and onesided else 2]
        if axis is not None and not axis.is_constant:
            return [*[None] * (signal.rank - 1), shape[-1]] if onesided or dft_length else shape
        position = signal_axis(signal, axis)
        length = signal.shape[position]
        length = _size_in(dft_length) if dft_length else 2 * (length - 1) if inverse and onesided else length
        shape[position] = length // 2 + 1 if onesided and not inverse else length
        return shape

    @staticmethod
    def lanes(signal: Tensor, axis: Tensor | None) -> list[Lane]:
        return lanes_besides(signal.rank, [signal_axis(signal, axis), -1])

    @staticmethod
    def evaluate(signal: Array, dft_length: Array | None, axis: Array | None, inverse: bool, onesided: bool) -> Array:
        position = (-2 if axis is None else axis.item()) % signal.ndim
        fft = np.fft
        transform: Any = (fft.irfft if onesided else fft.ifft) if inverse else fft.fft
        values = transform(_as_complex(signal), None if dft_length is None else dft_length.item(), position)
        if onesided and not inverse:
            values = values.take(range(values.shape[position] // 2 + 1), position)
        return _as_parts(values, signal)


class FourierLayer(Op):
    """IR's form of a DFT: a real signal has no axis of parts, and the axis and the length are vectors."""

    inputs = "signal", "axes", "lengths?"
    attributes = DFT.attributes

    @staticmethod
    def shape(signal: Tensor, axes: Tensor, lengths: Tensor | None, inverse: bool, onesided: bool) -> list[Dim]:
        shape, axis = list(signal.shape), axes.item()
        if onesided and inverse:
            shape[axis] = _size_in(lengths) if lengths else 2 * (shape[axis] - 1)
            return shape[:-1]
        return [*shape[:axis], shape[axis] // 2 + 1, *shape[axis + 1 :], 2] if onesided else shape

    @staticmethod
    def evaluate(signal: Array, axes: Array, lengths: Array | None, inverse: bool, onesided: bool) -> Array:
        result = DFT.evaluate(signal[..., None] if onesided > inverse else signal, lengths, axes, inverse, onesided)
        return result[..., 0] if onesided and inverse else result


class STFT(OnnxOp):
    """A real signal may lack its last axis, as PyTorch exports it and ONNX Runtime accepts."""

    since = 17
    inputs = "signal", "frame_step", "window?", "frame_length?"
    attributes = {"onesided": True}
    blends = True
    lanes = first_axis_of("signal")

    @staticmethod
    def shape(
        signal: Tensor, frame_step: Tensor, window: Tensor | None, frame_length: Tensor | None, onesided: bool
    ) -> Shape:
        if signal.rank not in (2, 3):
            raise ModelError("its signal must have a batch, a length and a last axis of 1 or 2")
        if signal.rank == 3:
            _check_parts(signal)
        batch, samples = signal.shape[:2]
        length = _size_in(frame_length) if frame_length else window.size if window else samples
        length = dims.unify(length, window.size) if window else length
        if dims.at_most(step := _size_in(frame_step), 0):
            raise ModelError("its frame_step must be positive")
        return batch, (samples - length) // step + 1, length // 2 + 1 if onesided else length, 2

    @staticmethod
    def evaluate(
        signal: Array, frame_step: Array, window: Array | None, frame_length: Array | None, onesided: bool
    ) -> Array:
        length = frame_length.item() if frame_length is not None else signal.shape[1] if window is None else window.size
        frames = np.lib.stride_tricks.sliding_window_view(_as_complex(np.atleast_3d(signal)), length, 1)[
            :, :: frame_step.item()
        ]
        spectrum = np.fft.fft(frames if window is None else frames * window.astype(FLOAT64))
        return _as_parts(spectrum[..., : length // 2 + 1] if onesided else spectrum, signal)


class _Generated(OnnxOp):
    attributes: ClassVar[dict[str, Any]] = {"output_datatype": FLOAT32}
    type_attributes = ("output_datatype",)

    @staticmethod
    def dtype(output_datatype: Any) -> Any:
        return output_datatype


class CosineWindow(_Generated):
    """The sum over k of `terms[k] * cos(2 pi k n / period)`."""

    inputs = ("size",)
    attributes = {**_Generated.attributes, "periodic": True}

    @staticmethod
    def terms(attributes: dict[str, Any]) -> tuple[float, ...]:
        raise NotImplementedError

    @staticmethod
    def shape(size: Tensor) -> list[Dim]:
        return [_size_in(size)]

    @staticmethod
    def evaluate(node: Any, size: Array, periodic: bool, output_datatype: Any) -> Array:
        angles = 2 * np.pi * np.arange(size.item()) / (size.item() - (not periodic))
        waves = [term * np.cos(k * angles) for k, term in enumerate(node.definition.terms(node.attributes))]
        return np.asarray(np.sum(waves, axis=0)).astype(output_datatype)


class HannWindow(CosineWindow):
    since = 17

    @staticmethod
    def terms(attributes: dict[str, Any]) -> tuple[float, ...]:
        return 0.5, -0.5


class HammingWindow(CosineWindow):
    since = 29
    attributes = {**CosineWindow.attributes, "alpha": 0.54, "beta": 0.46}

    @staticmethod
    def terms(attributes: dict[str, Any]) -> tuple[float, ...]:
        return attributes["alpha"], -attributes["beta"]


class BlackmanWindow(CosineWindow):
    since = 17

    @staticmethod
    def terms(attributes: dict[str, Any]) -> tuple[float, ...]:
        return 0.42, -0.5, 0.08


class MelWeightMatrix(_Generated):
    since = 17
    inputs = "num_mel_bins", "dft_length", "sample_rate", "lower_edge_hertz", "upper_edge_hertz"

    @staticmethod
    def shape(num_mel_bins: Tensor, dft_length: Tensor) -> Shape:
        return _size_in(dft_length) // 2 + 1, _size_in(num_mel_bins)
