"""Changes of element type."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.elementwise import Unary
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.dtypes import INT32, INT64, Array, DType
from mo.graph.facts import Unknown
from mo.graph.port import Tensor


class Cast(Unary):
    type, since = "Convert", None
    attributes = {"dst_type": None, "saturate": True, "round_mode": "up"}

    @staticmethod
    def dtype(dst_type: Any) -> Any:
        return dst_type

    @staticmethod
    def evaluate(x: Array, dst_type: Any) -> Array:
        if x.dtype.kind not in "fiub" or np.dtype(dst_type).isbuiltin != 1 or np.dtype(dst_type).kind not in "fiub":
            raise NotImplementedError
        return x.astype(dst_type)

    @staticmethod
    def evaluate_symbolic(x: Tensor, dst_type: Any) -> Array:
        if x.facts.symbolic is None or dst_type not in (INT32, INT64):
            raise Unknown
        if dst_type == INT32 and not all(
            dims.at_most(-dims.LARGEST, e) and dims.at_most(e, dims.LARGEST) for e in x.elements()
        ):
            raise Unknown
        return x.facts.symbolic


class CastLike(OnnxOp):
    since = 15
    inputs = "x", "like"
    attributes = {"saturate": True, "round_mode": "up"}
    fold_limit = 0  # It becomes a Cast first.

    @staticmethod
    def dtype(like: Tensor) -> DType:
        return like.dtype

    @staticmethod
    def shape(x: Tensor) -> Shape:
        return x.shape
