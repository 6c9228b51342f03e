"""Element-wise operations and activations."""

from __future__ import annotations

from extensions.ops import activations, elementwise
from extensions.ops.elementwise import Clip, Equal, Floor, Max, Min, Not, Pow, Reciprocal, Sqrt, Sum
from mo.front.nnef.mapping import aligned, extract, extractor
from mo.graph.port import Tensor
from mo.middle.build import Build

for _name in (
    *("add", "sub", "mul", "div", "pow", "min", "max", "and", "or", "not", "select"),
    *("neg", "abs", "sign", "floor", "ceil", "sqrt", "exp", "log"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
):
    extract(_name, getattr(elementwise, _name.capitalize()))

extract("rcp", Reciprocal)
extract("lt", elementwise.Less)
extract("le", elementwise.LessOrEqual)
extract("gt", elementwise.Greater)
extract("ge", elementwise.GreaterOrEqual)
extract("eq", Equal)
extract("relu", activations.ReLU)
extract("leaky_relu", activations.LeakyReLU)
extract("prelu", activations.PRelu)
extract("sigmoid", activations.Sigmoid)
extract("softplus", activations.Softplus)
extract("elu", activations.Elu)
extract("selu", activations.Selu, gamma="lambda")
extract("silu", activations.Swish)


@extractor("gelu")
def gelu(build: Build, x: Tensor) -> Tensor:
    """NNEF's fragment is this approximation."""
    return build(activations.Swish, x, alpha=1.702)


@extractor("ne")
def not_equal(build: Build, x: Tensor, y: Tensor) -> Tensor:
    return build(Not, build(Equal, *aligned(build, x, y)))


@extractor("round")
def rounded(build: Build, x: Tensor) -> Tensor:
    return build(Floor, x + 0.5)


@extractor("rsqrt")
def reciprocal_root(build: Build, x: Tensor) -> Tensor:
    return build(Reciprocal, build(Sqrt, x))


@extractor("sqr")
def square(build: Build, x: Tensor) -> Tensor:
    return build(Pow, x, 2.0)


@extractor("clamp")
def clamp(build: Build, x: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Where the bounds cross, NNEF gives the lower one and Clip the upper."""
    if all(bound.is_constant and bound.size == 1 and bound.rank <= x.rank for bound in (a, b)) and a.item() <= b.item():
        return build(Clip, x, a.value.reshape(()), b.value.reshape(()))
    x, a, b = aligned(build, x, a, b)
    return build(Max, build(Min, x, b), a)


@extractor("add_n")
def add_n(build: Build, terms: list[Tensor]) -> Tensor:
    return build(Sum, *aligned(build, *terms)) if terms else build.constant([0.0])
