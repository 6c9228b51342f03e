"""What ONNX allows but ONNX Runtime has no CPU kernel for, in its oldest supported release or in its newest."""

from __future__ import annotations

from functools import cache

from mo.front.onnx.schemas import PortSchema, schema_of

NEWEST_RUNNABLE_OPSET = 28
_BODY_RUNS_UNTIL = {"Swish": 24}  # It has no kernel, and later opsets do not find its function body.

# By element types: `Operator`, then `-version` unless it holds for all, then `.variable` unless that is T.
# ONNX Runtime computes float16 in float32 where it must. test_kernels.py names any entry that is missing here.
_GAPS = {
    "any": (
        "DeformConv-19 DequantizeLinear-28 GlobalLpPool-22 ImageDecoder-20 MaxRoiPool-22 Multinomial-22 Optional-28 "
        "OptionalGetElement-28 OptionalHasElement-28 QuantizeLinear-28 RandomNormal-22 RandomNormalLike-22 "
        "RandomUniform-22 RandomUniformLike-22 RoiAlign-22"
    ),
    "bool": "BitCast.T1 BitCast.T2 SplitToSequence-11",
    "int8": "ConvInteger.T1 ConvInteger.T2",
    "int16": "Neg",
    "int32": "QuantizeLinear.T1 QuantizeLinear.T2",
    "double": (
        "Acos Acosh ArgMax-1 ArgMin-1 Asin Asinh Atan Atanh Attention.T1 Attention.T2 AveragePool Clip-6 Clip-11 Conv "
        "ConvTranspose Cos-7 Cosh Det Elu Gelu GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample-16.T1 "
        "GridSample-16.T2 HardSigmoid Hardmax InstanceNormalization LRN LeakyRelu LpPool Max-6 MaxPool-1 MaxRoiPool "
        "MaxUnpool.T1 Mean MeanVarianceNormalization MelWeightMatrix.T2 Min-6 Multinomial.T1 RNN Selu Sinh Softplus "
        "Softsign Tan ThresholdedRelu"
    ),
    "float16": "MeanVarianceNormalization-13",  # It takes the function body, which holds a float32.
    "uint16": "BitShift-11",
    "int8 uint8": "DepthToSpace-1 DepthToSpace-11 DepthToSpace-13 SpaceToDepth-1 SpaceToDepth-13",
    "int16 int64": "Relu",
    "int16 uint16": "Clip Pad",
    "uint32 uint64": "CumSum ReduceLogSumExp ReduceMax ReduceMin ReduceSum ReduceSumSquare",
    "int8 uint8 int16": "TopK-11",
    "uint32 int64 uint64": "ReduceMean",
    "uint32 uint64 double": "ReduceL1 ReduceL2 ReduceLogSum ReduceProd",
    "uint16 uint32 uint64": "TopK",
    "int8 uint8 int16 uint16": "Max Min",
    "int32 uint32 int64 uint64": "Gemm",
    "int16 uint16 uint32 int64 uint64": "ArgMax",
    "int32 uint32 int64 uint64 double": "PRelu",
    "bool int8 uint8 int16 uint16 uint32": "EyeLike.T1 EyeLike.T2",
    "bool int8 int16 uint16 uint32 uint64": "Where",
    "int8 uint8 int16 uint16 uint32 uint64": (
        "Add Div Einsum Equal Greater GreaterOrEqual Less LessOrEqual Mul Pow.T1 SplitToSequence Sub"
    ),
    "int8 int16 uint16 uint32 uint64 double": "NonZero",
    "int8 uint8 int16 uint16 uint32 int64 uint64": "ArgMin",
    "bool int16 uint16 int32 uint32 int64 uint64": "DepthToSpace SpaceToDepth",
    "bool uint8 int16 uint16 int32 uint32 uint64": "Unique",
    "int8 uint8 int16 uint16 uint32 uint64 double": "OneHot.T1 OneHot.T2",
    "bool int16 uint16 uint32 int64 uint64 double": "Resize Resize.T1 Upsample",
    "bool int8 uint8 int16 uint16 int32 uint32 uint64": "Trilu",
    "bool int8 uint8 int16 uint16 uint32 uint64 double": "OneHot.T3",
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64": "GridSample.T1",
    "int8 uint8 int16 uint16 int32 uint32 int64 uint64 double": "Attention.U Erf",
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 double": "Col2Im",
}


@cache
def _gaps() -> frozenset[tuple[str, str]]:
    return frozenset(
        (entry, name if name == "any" else f"tensor({name})")
        for names, entries in _GAPS.items()
        for name in names.split()
        for entry in entries.split()
    )


@cache
def lacks_kernel(op_type: str, opset: int, port: PortSchema, type_text: str | None) -> bool:
    if opset > NEWEST_RUNNABLE_OPSET or (schema := schema_of(op_type, opset)) is None:
        return False
    if opset > _BODY_RUNS_UNTIL.get(op_type, opset):
        return True
    versioned, suffix = f"{op_type}-{schema.since}", "" if port.variable == "T" else f".{port.variable}"
    return not _gaps().isdisjoint([(versioned, "any"), (versioned + suffix, type_text), (op_type + suffix, type_text)])
