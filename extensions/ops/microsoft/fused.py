"""ONNX Runtime's activations, and its products with an activation or a scale."""

from __future__ import annotations

from typing import ClassVar

from extensions.ops.convolution import Conv
from extensions.ops.linear import Gemm, MatMul
from extensions.ops.microsoft.composite import Composite
from mo.graph import dims
from mo.graph.dims import Shape
from mo.graph.port import Tensor
from mo.ops.lanes import Lane, broadcast_lanes, first_axis_of, lanes_besides


class Pointwise(Composite):
    """Not `elementwise`, as its kernel wants a bias along the last axis, where rules would not keep it."""

    op = ""
    inputs: ClassVar[tuple[str, ...]] = ("x",)

    @staticmethod
    def shape(inputs: list[Tensor | None]) -> Shape:
        return dims.broadcast(*(operand.shape for operand in inputs if operand))

    @staticmethod
    def lanes(inputs: list[Tensor | None]) -> list[Lane]:
        return broadcast_lanes(inputs)


class RuntimeGelu(Pointwise):
    pass


class BiasGelu(Pointwise):
    inputs = same_dtype = "x", "bias"


class FastGelu(Pointwise):
    inputs, same_dtype = ("x", "bias?"), ("x", "bias")


class QuickGelu(Pointwise):
    attributes = {"alpha": 1.702}


class BiasAdd(Pointwise):
    inputs = same_dtype = "x", "bias", "skip"


class BiasSplitGelu(Composite):
    inputs = same_dtype = "x", "bias"
    lanes = first_axis_of("x")


class GemmFastGelu(Composite):
    inputs, same_dtype = ("x", "w", "bias?"), ("x", "w", "bias")
    blends = True

    @staticmethod
    def lanes(x: Tensor) -> list[Lane]:
        return lanes_besides(x.rank, [-1])


class FusedMatMul(Composite):
    """`transBatchA` moves the first axis behind the other leading ones, before `transA` swaps the last two."""

    inputs = same_dtype = "a", "b"
    attributes = {"alpha": 1.0, "transA": False, "transB": False, "transBatchA": False, "transBatchB": False}
    blends = True

    @staticmethod
    def lanes(a: Tensor, b: Tensor, transA: bool, transB: bool, transBatchA: bool, transBatchB: bool) -> list[Lane]:
        def place(axis: int | None, x: Tensor, is_moved: bool) -> int | None:
            return axis if axis is None or not is_moved or axis == x.rank - 1 else (axis + 1) % (x.rank - 1)

        return [
            lane._replace(inputs=[*map(place, lane.inputs, (a, b), (transBatchA, transBatchB))])
            for lane in MatMul.lanes(a, b, transA, transB)
        ]


class FusedGemm(Composite):
    inputs, same_dtype = Gemm.inputs, Gemm.same_dtype
    attributes = Gemm.attributes | dict.fromkeys(
        ["activation", "activation_alpha", "activation_beta", "activation_gamma"]
    )
    lanes = staticmethod(Gemm.lanes)
    blends = True


class FusedConv(Composite):
    """`z` is added before the activation."""

    inputs, same_dtype = ("x", "w", "b?", "z?"), ("x", "w", "b", "z")
    attributes = {**Conv.attributes, "activation": None, "activation_params": None}
    lanes = first_axis_of("x", "z")
    blends = True


class NhwcConv(Composite):
    """The weights have their channels last too."""

    inputs, same_dtype, attributes = Conv.inputs, Conv.same_dtype, Conv.attributes
    lanes = first_axis_of("x")
    blends = True
