"""Element types: numpy dtypes, and what ONNX and OpenVINO IR call them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mo.utils.error import ModelError, Refusal

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, Any]

BOOL, INT32, INT64 = np.dtype(np.bool_), np.dtype(np.int32), np.dtype(np.int64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
STRING = np.dtype(object)


class ElementType(NamedTuple):
    name: str
    bits: int
    onnx_code: int
    onnx_name: str
    ir_name: str | None = None
    ir_precision: str | None = None


ELEMENT_TYPES = (
    ElementType("float32", 32, 1, "float", "f32", "FP32"),
    ElementType("uint8", 8, 2, "uint8", "u8", "U8"),
    ElementType("int8", 8, 3, "int8", "i8", "I8"),
    ElementType("uint16", 16, 4, "uint16", "u16", "U16"),
    ElementType("int16", 16, 5, "int16", "i16", "I16"),
    ElementType("int32", 32, 6, "int32", "i32", "I32"),
    ElementType("int64", 64, 7, "int64", "i64", "I64"),
    ElementType("object", 64, 8, "string"),
    ElementType("bool", 8, 9, "bool", "boolean", "BOOL"),
    ElementType("float16", 16, 10, "float16", "f16", "FP16"),
    ElementType("float64", 64, 11, "double", "f64", "FP64"),
    ElementType("uint32", 32, 12, "uint32", "u32", "U32"),
    ElementType("uint64", 64, 13, "uint64", "u64", "U64"),
    ElementType("complex64", 64, 14, "complex64"),
    ElementType("complex128", 128, 15, "complex128"),
    ElementType("bfloat16", 16, 16, "bfloat16", "bf16", "BF16"),
    ElementType("float8_e4m3fn", 8, 17, "float8e4m3fn", "f8e4m3", "F8E4M3"),
    ElementType("float8_e4m3fnuz", 8, 18, "float8e4m3fnuz"),
    ElementType("float8_e5m2", 8, 19, "float8e5m2", "f8e5m2", "F8E5M2"),
    ElementType("float8_e5m2fnuz", 8, 20, "float8e5m2fnuz"),
    ElementType("uint4", 4, 21, "uint4", "u4", "U4"),
    ElementType("int4", 4, 22, "int4", "i4", "I4"),
    ElementType("float4_e2m1fn", 4, 23, "float4e2m1", "f4e2m1", "F4E2M1"),
    ElementType("float8_e8m0fnu", 8, 24, "float8e8m0", "f8e8m0", "F8E8M0"),
    ElementType("uint2", 2, 25, "uint2"),
    ElementType("int2", 2, 26, "int2"),
    ElementType("float6_e2m3fn", 6, 27, "float6e2m3"),
    ElementType("float6_e3m2fn", 6, 28, "float6e3m2"),
)


as_dtype: Callable[[Any], DType] = np.dtype


@cache
def named(name: str) -> DType:
    """The dtype with this numpy name. ml_dtypes is imported only for the types that numpy lacks."""
    try:
        return as_dtype(name)
    except TypeError:
        import ml_dtypes

        return as_dtype(getattr(ml_dtypes, name))


@cache
def describe(dtype: DType) -> ElementType:
    for row in ELEMENT_TYPES:
        if row.name == dtype.name:
            return row
    raise Refusal(f"tensors of type {dtype} are not supported")


@cache
def from_onnx(code: int) -> DType:
    for row in ELEMENT_TYPES:
        if row.onnx_code == code:
            return named(row.name)
    raise ModelError(f"{code} is not a known ONNX element type")


def to_onnx(dtype: Any) -> int:
    return describe(np.dtype(dtype)).onnx_code


def is_float(dtype: DType) -> bool:
    return "float" in describe(dtype).name


def is_integer(dtype: DType) -> bool:
    return "int" in describe(dtype).name


def byte_size(dtype: DType, count: int) -> int:
    """The bytes that `count` elements take in a file, where narrow types are packed."""
    return (describe(dtype).bits * count + 7) // 8
