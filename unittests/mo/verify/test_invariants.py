import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.middle.replacement import MiddleReplacementPattern


def model():
    b = Builder(opset=17)
    return b.model(y=b.Add(b.Exp(b.input("x", np.float32, [2, 3]), name="exp"), np.float32([1, 2, 3]), name="add"))


def wrong_shape(exp, add):
    add.outputs[0].facts = add.outputs[0].facts._replace(shape=(2, 4))


def wrong_dtype(exp, add):
    add.outputs[0].facts = add.outputs[0].facts._replace(dtype=np.dtype(np.int32))


def bypassed_port(exp, add):
    add.inputs[0] = exp.inputs[0]


def loose_input(exp, add):
    add.in_port(1).disconnect()


def cycle(exp, add):
    exp.in_port(0).connect(add.out_port(0))


@pytest.mark.parametrize("damage", [wrong_shape, wrong_dtype, bypassed_port, loose_input, cycle])
def test_the_pass_that_breaks_the_graph_is_named(damage):
    class Vandal(MiddleReplacementPattern):
        def find_and_replace_pattern(self, graph):
            damage(*graph.get_op_nodes(name="exp"), *graph.get_op_nodes(name="add"))

    with pytest.raises(mo.Error, match=r"the pass Vandal broke the graph: .*'add'"):
        mo.convert_model(model(), extensions=[Vandal], check_graph=True)
