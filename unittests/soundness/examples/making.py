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


def simple(function, *shapes, opset=17, **options):
    """The arguments for `EXAMPLES` of a model that is one expression of float inputs."""

    def make():
        b = Builder(opset=opset)
        return b.model(y=function(b, *(b.input(f"x{idx}", np.float32, shape) for idx, shape in enumerate(shapes))))

    return make, options


def by_node(op, shape, *constants, **attributes):
    """For an op that no ONNX model gives."""

    def make():
        graph = mo.convert_model(simple(lambda b, x: b.Neg(x), shape)[0]())
        add_result(Build(graph)(op, graph.inputs[0].outputs[0], *constants, **attributes), "z")
        return graph

    return make, {}


def position(b, x):
    """One of 0 and 1 that is only known at run time."""
    return b.Cast(b.Greater(b.ReduceSum(x, keepdims=0), 0), to=np.int64)


def cut(b, x):
    return b.SplitToSequence(x, keepdims=0)


def mapped(b, x, sequence):
    body = b.subgraph()
    body.Neg(x)  # A capture that nothing needs.
    return b.SequenceMap(sequence, body=body.graph(body.Abs(body.input("element", np.float32, [3]))))
