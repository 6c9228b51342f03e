"""A fusion as a rule: a pattern, and a function that returns what replaces it."""

from extensions.ops.activations import LeakyReLU
from extensions.ops.elementwise import Max, Mul
from mo.middle.rules import rule, scalar


@rule(Max.of("x", Mul.of("x", scalar("slope"))), group="fuse")
def max_to_leaky_relu(build, x, slope):
    """max(x, slope * x) is a LeakyReLU, for a slope between 0 and 1."""
    if x.dtype.kind != "f" or not 0 < slope < 1:
        return None
    return build(LeakyReLU, x, alpha=slope)
