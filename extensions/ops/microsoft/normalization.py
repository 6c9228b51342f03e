"""ONNX Runtime's normalizations, most of them of a sum."""

from __future__ import annotations

from typing import Any, ClassVar

from extensions.ops.microsoft.composite import Composite
from extensions.ops.normalization import LayerNormalization
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import FLOAT32, INT32, DType
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, first_axis_of, unless_shared
from mo.utils.error import ModelError


class EarlyLayerNormalization(Composite):
    """LayerNormalization before opset 17. The result has the scale's type, which need not be the input's."""

    inputs, same_dtype = ("x", "scale", "b?"), ("scale", "b")
    outputs, attributes = LayerNormalization.outputs, LayerNormalization.attributes
    lanes = staticmethod(LayerNormalization.lanes)
    blends = True

    @staticmethod
    def dtype(scale: Tensor, stash_type: DType) -> list[DType]:
        return [scale.dtype, stash_type, stash_type]


class SimplifiedLayerNormalization(Composite):
    """RMSNormalization, which may also give the inverse of the root."""

    inputs, outputs, attributes = ("x", "scale"), ("y", "inv_std_var?"), LayerNormalization.attributes
    dtype, lanes = staticmethod(EarlyLayerNormalization.dtype), staticmethod(LayerNormalization.lanes)
    blends = True


class SkipLayerNormalization(Composite):
    inputs: ClassVar[tuple[str, ...]] = "x", "skip", "gamma", "beta?", "bias?"
    outputs = "y", "mean?", "inv_std_var?", "sum?"
    same_dtype = "x", "skip", "gamma", "beta", "bias"
    attributes = {"epsilon": 1e-12}
    blends = True

    @staticmethod
    def dtype(x: Tensor) -> list[DType]:
        return [x.dtype, FLOAT32, FLOAT32, x.dtype]

    @staticmethod
    def shape(x: Tensor, inputs: list[Tensor | None]) -> list[Any]:
        if (
            len(dims.broadcast(x.shape, *(other.facts.shape or () for other in inputs if other))) != x.rank
            or not x.rank
        ):
            raise ModelError("its input needs an axis, and at least as many as the others")
        statistics = *x.shape[:-1], 1
        return [x.shape, statistics, statistics, x.shape]

    @staticmethod
    def requires(x: Tensor, skip: Tensor) -> list[tuple[Dim, Dim]]:
        return list(zip(x.shape[-2:], skip.shape[-2:], strict=False))

    @staticmethod
    def lanes(x: Tensor, skip: Tensor) -> list[Lane]:
        behind = x.rank - skip.rank
        return [Lane([axis, unless_shared(skip, axis - behind, x.shape[axis])], axis) for axis in range(x.rank - 1)]


class SkipSimplifiedLayerNormalization(SkipLayerNormalization):
    inputs = "x", "skip", "gamma", "bias?"


class EmbedLayerNormalization(Composite):
    """`mask_index` counts the ones in each row of the mask, and is 0 without one."""

    inputs: ClassVar[tuple[str, ...]] = (
        *("input_ids", "segment_ids?", "word_embedding", "position_embedding", "segment_embedding?"),
        *("gamma", "beta", "mask?", "position_ids?"),
    )
    outputs: ClassVar[tuple[str, ...]] = "y", "mask_index?", "embedding_sum?"
    attributes: ClassVar[dict[str, Any]] = {"epsilon": 1e-12, "mask_index_type": None}
    blends = True

    @staticmethod
    def dtype(word_embedding: Tensor) -> list[DType]:
        return [word_embedding.dtype, INT32, word_embedding.dtype]

    @staticmethod
    def requires(input_ids: Tensor, segment_ids: Tensor | None, mask: Tensor | None) -> list[tuple[Dim, Dim]]:
        return [pair for x in (segment_ids, mask) if x for pair in zip(input_ids.shape, x.shape, strict=False)]

    @staticmethod
    def lanes(input_ids: Tensor, inputs: list[Tensor | None]) -> list[Lane]:
        position_ids = inputs[8] if len(inputs) > 8 and inputs[8] and inputs[8].rank == 2 else None
        return [Lane([0, 0, *[None] * 5, 0, unless_shared(position_ids, 0, input_ids.shape[0])], 0)]


class GroupNorm(Composite):
    """An `activation` of 1 is SiLU."""

    inputs: ClassVar[tuple[str, ...]] = "x", "gamma", "beta"
    attributes = {"activation": None, "groups": None, "channels_last": True, "epsilon": 1e-5}
    required = "activation", "groups"
    lanes = first_axis_of("x", "skip")
    blends = True


class SkipGroupNorm(GroupNorm):
    inputs, outputs = ("x", "gamma", "beta", "skip", "bias?"), ("y", "sum?")
