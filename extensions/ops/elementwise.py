"""Ops that work on each element alone, with numpy's broadcasting."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from extensions.ops.checks import check_choice
from extensions.ops.widening import widened
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim, Shape
from mo.graph.dtypes import BOOL, Array, DType, is_float, is_integer
from mo.graph.facts import Unknown
from mo.graph.old_ops import RENAMED
from mo.graph.port import Tensor


class Elementwise(OnnxOp):
    op = ""
    since: ClassVar[int | None] = 1
    elementwise = True

    @staticmethod
    def shape(inputs: list[Tensor | None]) -> Shape:
        return dims.broadcast(*[tensor.shape for tensor in inputs if tensor])


class Unary(Elementwise):
    op = ""
    inputs: ClassVar[tuple[str, ...]] = ("x",)


class Binary(Elementwise):
    op = ""
    inputs = "a", "b"
    same_dtype: ClassVar[tuple[str, ...]] = "a", "b"
    attributes: ClassVar[dict[str, Any]] = {"auto_broadcast": "numpy"}
    ignored = "consumed_inputs", "broadcast"  # Before opset 7, `broadcast` without `axis` is numpy's.


class Comparison(Binary):
    op = ""

    @staticmethod
    def dtype() -> DType:
        return BOOL


class Variadic(Elementwise):
    op = ""
    inputs, same_dtype = ("*operands",), ("operands",)
    commutative = True


def each(function: Callable[..., Any], *tensors: Tensor) -> Array:
    """Apply a function of dimensions to the symbolic elements of tensors, at least one of which has symbols."""
    if all(tensor.facts.symbolic is None for tensor in tensors):
        raise Unknown
    return np.asarray(np.frompyfunc(function, len(tensors), 1)(*(tensor.symbolic() for tensor in tensors)), object)


def _natural(dim: Dim) -> Dim:
    """Truncating and flooring division agree on these."""
    if not dims.at_most(0, dim):
        raise Unknown
    return dim


class Add(Binary):
    commutative = symbolic = True
    evaluate = np.add


class Sub(Binary):
    type, symbolic = "Subtract", True
    evaluate = np.subtract


class Mul(Binary):
    type = "Multiply"
    commutative = symbolic = True
    evaluate = np.multiply


class Div(Binary):
    """Integers round toward zero."""

    type = "Divide"
    poles_at = ("b",)

    @staticmethod
    def evaluate(a: Array, b: Array) -> Any:
        if not is_integer(a.dtype):
            return a / b
        if not b.all():
            raise ZeroDivisionError
        return (a - np.fmod(a, b)) // b

    @staticmethod
    def evaluate_symbolic(a: Tensor, b: Tensor) -> Array:
        return each(lambda x, y: _natural(x) // _natural(y), a, b)


class Mod(Binary):
    """The result has the divisor's sign, or with `fmod` the dividend's."""

    attributes = {**Binary.attributes, "fmod": False}
    jumps_at = "a", "b"

    @staticmethod
    def evaluate(a: Array, b: Array, fmod: bool) -> Any:
        return np.fmod(a, b) if fmod else np.mod(a, b)

    @staticmethod
    def first_opset(a: Tensor, fmod: bool) -> int:
        return 28 if not fmod and a.facts.dtype is not None and is_float(a.dtype) else 1

    @staticmethod
    def evaluate_symbolic(a: Tensor, b: Tensor) -> Array:
        return each(lambda x, y: _natural(x) % _natural(y), a, b)


class Pow(Binary):
    """The exponent may have another dtype."""

    type, same_dtype = "Power", ()
    poles_at = "a", "b"

    @staticmethod
    def evaluate(a: Array, b: Array) -> Any:
        if not (is_integer(a.dtype) and is_integer(b.dtype)):
            return np.power(widened(a), widened(b))
        # Unsigned arithmetic wraps around as the result does. A negative power is a fraction, unless of 1 or -1.
        power = np.power(a.astype(np.uint64), np.where(b < 0, b % 2, b).astype(np.uint64)).astype(a.dtype)
        return np.where((b < 0) & (np.abs(a) != 1), 0, power)


class Max(Variadic):
    type = "Maximum"

    @staticmethod
    def evaluate(operands: list[Array]) -> Array:
        return reduce(np.maximum, operands)

    @staticmethod
    def evaluate_symbolic(operands: list[Tensor]) -> Array:
        return each(lambda *elements: reduce(dims.maximum, elements), *operands)


class Min(Variadic):
    type = "Minimum"

    @staticmethod
    def evaluate(operands: list[Array]) -> Array:
        return reduce(np.minimum, operands)

    @staticmethod
    def evaluate_symbolic(operands: list[Tensor]) -> Array:
        return each(lambda *elements: reduce(dims.minimum, elements), *operands)


class Sum(Variadic):
    @staticmethod
    def evaluate(operands: list[Array]) -> Array:
        return reduce(np.add, operands)


class Mean(Variadic):
    @staticmethod
    def evaluate(operands: list[Array]) -> Any:
        return reduce(np.add, map(widened, operands)) / len(operands)


class Equal(Comparison):
    commutative = True
    evaluate = np.equal

    @staticmethod
    def evaluate_symbolic(a: Tensor, b: Tensor) -> Array:
        return each(lambda x, y: not x - y, a, b)


class Less(Comparison):
    symbolic, evaluate = True, np.less


class LessOrEqual(Comparison):
    type, symbolic, evaluate = "LessEqual", True, np.less_equal


class Greater(Comparison):
    symbolic, evaluate = True, np.greater


class GreaterOrEqual(Comparison):
    type, symbolic, evaluate = "GreaterEqual", True, np.greater_equal


COMPARISONS = Comparison.__subclasses__()


class And(Binary):
    type, commutative, evaluate = "LogicalAnd", True, np.logical_and


class Or(Binary):
    type, commutative, evaluate = "LogicalOr", True, np.logical_or


class Xor(Binary):
    type, commutative, evaluate = "LogicalXor", True, np.logical_xor


class Not(Unary):
    type, evaluate = "LogicalNot", np.logical_not


class BitwiseAnd(Binary):
    commutative, evaluate = True, np.bitwise_and


class BitwiseOr(Binary):
    commutative, evaluate = True, np.bitwise_or


class BitwiseXor(Binary):
    commutative, evaluate = True, np.bitwise_xor


class BitwiseNot(Unary):
    evaluate = np.invert


class BitShift(Binary):
    """An amount that is negative, or not below the type's width, shifts every bit out."""

    since = None
    attributes = {**Binary.attributes, "direction": None}

    @staticmethod
    def dtype(a: Tensor, direction: str) -> DType:
        check_choice("direction", direction, ("LEFT", "RIGHT"))
        return a.dtype

    @staticmethod
    def evaluate(a: Array, b: Array, direction: str) -> Any:
        return np.left_shift(a, b) if direction == "LEFT" else np.right_shift(a, b)


class Select(Elementwise):
    onnx_op = "Where"
    inputs, same_dtype = ("condition", "if_true", "if_false"), ("if_true", "if_false")
    symbolic, evaluate = True, staticmethod(np.where)

    @staticmethod
    def dtype(if_true: Tensor) -> DType:
        return if_true.dtype


class Clip(Elementwise):
    """Where `low` is above `high`, everything becomes `high`. A bound that is left out is the finite extreme."""

    since = 11
    inputs, same_dtype = ("x", "low?", "high?"), ("x", "low", "high")

    @staticmethod
    def shape(x: Tensor) -> Shape:  # type: ignore[override]
        return x.shape

    @staticmethod
    def evaluate(x: Array, low: Array | None, high: Array | None) -> Array:
        if is_float(x.dtype):
            largest = np.nextafter(np.array(np.inf, x.dtype), np.zeros((), x.dtype))
            low, high = -largest if low is None else low, largest if high is None else high
        x = x if low is None else np.maximum(x, low.reshape(()))
        return x if high is None else np.minimum(x, high.reshape(()))


class Neg(Unary):
    type, symbolic, evaluate = "Negative", True, np.negative


class Ceil(Unary):
    type, evaluate = "Ceiling", np.ceil
    jumps_at = ("x",)


class Erf(Unary):
    @staticmethod
    def evaluate(x: Array) -> Any:
        return np.vectorize(math.erf, otypes=[np.float64])(x.astype(np.float64))


class Abs(Unary):
    evaluate = np.abs


class Floor(Unary):
    evaluate = np.floor
    jumps_at = ("x",)


class Round(Unary):
    evaluate = np.rint
    jumps_at = ("x",)


class Sign(Unary):
    evaluate = np.sign
    jumps_at = ("x",)


class Sqrt(Unary):
    evaluate = np.sqrt
    poles_at = ("x",)


class Exp(Unary):
    evaluate = np.exp


class Log(Unary):
    evaluate = np.log
    poles_at = ("x",)


class Reciprocal(Unary):
    evaluate = np.reciprocal
    poles_at = ("x",)


class Sin(Unary):
    evaluate = np.sin


class Cos(Unary):
    evaluate = np.cos


class Tanh(Unary):
    evaluate = np.tanh


class Tan(Unary):
    evaluate = np.tan
    poles_at = ("x",)


class Asin(Unary):
    evaluate = np.arcsin
    poles_at = ("x",)


class Acos(Unary):
    evaluate = np.arccos
    poles_at = ("x",)


class Atan(Unary):
    evaluate = np.arctan


class Sinh(Unary):
    evaluate = np.sinh


class Cosh(Unary):
    evaluate = np.cosh


class Asinh(Unary):
    evaluate = np.arcsinh


class Acosh(Unary):
    evaluate = np.arccosh
    poles_at = ("x",)


class Atanh(Unary):
    evaluate = np.arctanh
    poles_at = ("x",)


class Expm1(Unary):
    evaluate = np.expm1


class Log1p(Unary):
    evaluate = np.log1p
    poles_at = ("x",)


class IsNaN(Unary):
    dtype, evaluate = staticmethod(Comparison.dtype), np.isnan


class IsInf(Unary):
    attributes = {"detect_negative": True, "detect_positive": True}
    dtype = staticmethod(Comparison.dtype)

    @staticmethod
    def evaluate(x: Array, detect_negative: bool, detect_positive: bool) -> Any:
        return np.isinf(x) & np.where(widened(x) < 0, detect_negative, detect_positive)


def __getattr__(name: str) -> Any:
    """Model Optimizer has a module of this path, with other names for these ops."""
    if name not in RENAMED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("extensions._old_ops"), name)
