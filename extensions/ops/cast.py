"""Changes of element type."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from extensions.ops.checks import check_choice
from extensions.ops.elementwise import Unary, each
from mo.front.onnx.op import OnnxOp
from mo.graph import arrays, dims
from mo.graph.arrays import CastArray, Constant
from mo.graph.dims import Shape
from mo.graph.dtypes import BOOL, INT32, INT64, STRING, Array, DType, describe, is_float, is_integer
from mo.graph.facts import Facts, Unknown
from mo.graph.port import Tensor
from mo.utils.error import ModelError

_STREAMED_BYTES = 1 << 20
_MAX_STREAM_DEPTH = 8
_ROUND_MODES = "up", "down", "nearest"


def saturates(dtype: Any) -> bool:
    """Whether `saturate` means anything for a Cast to this type."""
    return describe(np.dtype(dtype)).name.startswith("float8")


def holds_exactly(wide: DType, narrow: DType) -> bool:
    """Whether every value of one type is a value of the other."""
    if wide == narrow:
        return True
    if not all(is_float(dtype) or is_integer(dtype) or dtype == BOOL for dtype in (wide, narrow)) or wide == BOOL:
        return False
    if narrow == BOOL:
        return wide.name != "float8_e8m0fnu"
    if is_integer(wide):
        return is_integer(narrow) and _info(wide).min <= _info(narrow).min and _info(narrow).max <= _info(wide).max
    if wide.itemsize == 1:  # These differ in which of zero, infinity and NaN they have.
        return False
    ours, theirs = _info(wide), _info(narrow)
    if is_integer(narrow):
        return bool(max(theirs.max, -theirs.min) <= 2 ** (ours.nmant + 1))
    return bool(theirs.nmant <= ours.nmant and theirs.maxexp <= ours.maxexp)


def _info(dtype: DType) -> Any:
    if dtype.isbuiltin == 1:
        return np.iinfo(dtype) if is_integer(dtype) else np.finfo(dtype)
    import ml_dtypes

    info: Any = ml_dtypes.iinfo if is_integer(dtype) else ml_dtypes.finfo
    return info(dtype)


def type_range(dtype: DType) -> tuple[int, int]:
    """The least and the most of an integer type, or of bool."""
    return (0, 1) if dtype == BOOL else (int(_info(dtype).min), int(_info(dtype).max))


def largest_finite(dtype: Any) -> float:
    return float(_info(np.dtype(dtype)).max)


def cast_array(x: Array, dtype: DType, saturate: bool = True, round_mode: str = "up") -> Array:
    """What ONNX's Cast computes."""
    if x.dtype == dtype:
        return x
    if dtype == STRING:
        return _as_text(x)
    if x.dtype == STRING:
        parse = int if is_integer(dtype) else float
        x = np.array([parse(text) for text in x.flat]).reshape(x.shape)
    elif x.dtype.isbuiltin != 1:
        x = x.astype(np.float32 if is_float(x.dtype) else np.int8)
    if dtype.name == "float8_e8m0fnu":
        return _to_power_of_two(x.astype(np.float64), saturate, round_mode).view(dtype)
    if saturate and saturates(dtype):
        x = np.clip(x.astype(np.float64), -largest_finite(dtype), largest_finite(dtype))
    elif is_integer(dtype) and dtype.isbuiltin != 1:
        x = x.astype(INT64)
    return np.asarray(x).astype(dtype)


def _as_text(x: Array) -> Array:
    """As ONNX Runtime prints numbers."""
    if is_float(x.dtype):
        special = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}
        texts = [special.get(text := f"{float(number):.8g}", text) for number in x.flat]
    else:
        texts = [str(int(number)) for number in x.flat]
    return np.array(texts, STRING).reshape(x.shape)


def _to_power_of_two(x: Array, saturate: bool, round_mode: str) -> Array:
    """The bits of a float8e8m0, which is 2 ** (bits - 127), or NaN with all of them set."""
    x, least, most = np.abs(x), 2.0**-127, 2.0**127
    fraction, exponent = np.frexp(np.clip(x, least, most))
    up = {"up": fraction > 0.5, "down": False, "nearest": fraction >= 0.75}[round_mode]
    valid = ~np.isnan(x) if saturate else (least <= x) & (x <= most)
    return np.where(valid, exponent + 126 + up, 255).astype(np.uint8)


class _StreamedCast(CastArray):
    def __init__(self, dtype: DType, original: Constant, saturate: bool, round_mode: str) -> None:
        super().__init__(dtype, original)
        self._options = saturate, round_mode

    def _convert(self, array: Array) -> Array:
        with np.errstate(all="ignore"):
            return cast_array(array, self.dtype, *self._options)

    def load(self) -> Array:
        return self._convert(arrays.load(self.original))

    def blocks(self) -> Iterator[Array]:
        return map(self._convert, arrays.blocks(self.original))


class Cast(Unary):
    """ONNX's Cast, to the numpy type `dst_type`."""

    type, since = "Convert", None
    attributes = {"dst_type": None, "saturate": True, "round_mode": "up"}

    @staticmethod
    def dtype(dst_type: Any) -> Any:
        return dst_type

    @staticmethod
    def facts(x: Tensor, dst_type: Any, saturate: bool, round_mode: str) -> Facts:
        if dst_type is None:
            raise ModelError("it has no type to cast to")
        check_choice("round_mode", round_mode, _ROUND_MODES)
        dtype, value = np.dtype(dst_type), x.facts.value
        streams = value is not None and arrays.stored_bytes(value) > _STREAMED_BYTES
        if streams and STRING not in (dtype, x.dtype) and getattr(value, "depth", 0) < _MAX_STREAM_DEPTH:
            assert value is not None
            return Facts(dtype, x.shape, _StreamedCast(dtype, value, saturate, round_mode))
        return Facts(dtype, x.facts.shape)

    @staticmethod
    def evaluate(x: Array, dst_type: Any, saturate: bool, round_mode: str) -> Array:
        return cast_array(x, np.dtype(dst_type), saturate, round_mode)

    @staticmethod
    def evaluate_symbolic(x: Tensor, dst_type: Any) -> Array:
        if x.facts.symbolic is None or dst_type not in (INT32, INT64):
            raise Unknown
        return x.facts.symbolic if dst_type == INT64 or x.dtype == INT32 else each(_in_32_bits, x)


def _in_32_bits(element: dims.Dim) -> dims.Dim:
    low, high = dims.bounds(element)
    return element if low >= -(2**31) and high < 2**31 else dims.open_element(f"int32({element})")


class CastLike(OnnxOp):
    since = 15
    inputs = "x", "like"
    attributes = {"saturate": True, "round_mode": "up"}
    fold_limit = 0  # It becomes a Cast first.
    elementwise = True

    @staticmethod
    def dtype(like: Tensor) -> DType:
        return like.dtype

    @staticmethod
    def shape(x: Tensor) -> Shape:
        return x.shape

    @staticmethod
    def evaluate(x: Array, like: Array, saturate: bool, round_mode: str) -> Array:
        return cast_array(x, like.dtype, saturate, round_mode)


class BitCast(Unary):
    """The same bits as another type of the same width."""

    since = 26
    attributes, type_attributes = {"to": None}, ("to",)

    @staticmethod
    def dtype(x: Tensor, to: Any) -> Any:
        if to is None or describe(np.dtype(to)).bits != describe(x.dtype).bits:
            raise ModelError(f"{to} is not as wide as {x.dtype}")
        return to

    @staticmethod
    def evaluate(x: Array, to: Any) -> Any:
        return x.view(to)
