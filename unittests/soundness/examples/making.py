"""The table of examples, and what several of its parts are made with."""

import numpy as np

import mo
from mo.builder import Builder
from mo.middle.build import Build
from mo.ops.result import add_result

EXAMPLES = {}


def example(*rules, **options):
    """The function returns a model, or one with its inputs. It is converted to IR unless a `target_opset` is given."""
    return lambda make: EXAMPLES.update(dict.fromkeys(rules, (make, options)))


def noise(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def positive(*shape):
    return np.abs(noise(*shape)) + 0.1


def codes(shape, dtype):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def simple(function, *inputs, opset=17, fed=None, **options):
    """An entry of `EXAMPLES`. The function gives one output or a tuple of them, of inputs that are `x0`, `x1`...

    An input is a shape of float32, or a tuple of a dtype and a shape. `fed` has the values that cannot be made up.
    """

    def make():
        b, kinds = Builder(opset=opset), [x if isinstance(x, tuple) else (np.float32, x) for x in inputs]
        found = function(b, *(b.input(f"x{idx}", *kind) for idx, kind in enumerate(kinds)))
        model = b.model(**{f"y{idx}": y for idx, y in enumerate(found if isinstance(found, tuple) else [found])})
        return model if fed is None else (model, fed)

    return make, options


def example_of(rules, *inputs, **options):
    """`simple` as a decorator, for one rule or several with spaces between them."""
    return lambda function: EXAMPLES.update(dict.fromkeys(rules.split(), simple(function, *inputs, **options)))


def by_node(op, shape, *constants, **attributes):
    """For an op that no ONNX model gives."""

    def make():
        graph = mo.convert_model(simple(lambda b, x: b.Neg(x), shape)[0]())
        add_result(Build(graph)(op, graph.inputs[0].outputs[0], *constants, **attributes), "z")
        return graph

    return make, {}


def runtime_op(b, op_type, *inputs, **attributes):
    return b.custom(op_type, *inputs, domain="com.microsoft", **attributes)


def packed_product(b, x, depth, bits, *others):
    """A MatMulNBits with six columns. `others` are its inputs behind the scales."""
    weights = codes([6, depth // 16, 2 * bits], np.uint8), noise(6 * depth // 16)
    return runtime_op(b, "MatMulNBits", x, *weights, *others, K=depth, N=6, bits=bits, block_size=16)


def packed_rows(b, ids):
    table, zero_points = codes([32, 12], np.uint8), codes([32, 1], np.uint8)
    return runtime_op(b, "GatherBlockQuantized", table, ids, noise(32, 3), zero_points, bits=2, block_size=16)


PACKED_ROWS = {"opset": 23, "fed": {"x0": [[0, 31, -1], [-32, 48, -49]]}}


def size(b, x, axis):
    return b.Gather(b.Shape(x), axis)


def branches(b, flag, yes, no, outputs=1):
    """Each function gets its body, and gives a list."""
    then_branch, else_branch = (body.graph(*make(body)) for make, body in ((yes, b.subgraph()), (no, b.subgraph())))
    return b.If(flag, then_branch=then_branch, else_branch=else_branch, outputs=outputs)


def position(b, x):
    """One of 0 and 1 that is only known at run time."""
    return b.Cast(b.Greater(b.ReduceSum(x, keepdims=0), 0), to=np.int64)


def cut(b, x):
    return b.SplitToSequence(x, keepdims=0)


def mapped(b, x, sequence):
    body = b.subgraph()
    body.Neg(x)  # A capture that nothing needs.
    return b.SequenceMap(sequence, body=body.graph(body.Abs(body.input("element", np.float32, [3]))))
