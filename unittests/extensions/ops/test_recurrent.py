import numpy as np
import pytest

import mo
from mo.builder import Builder
from mo.pipeline import lower
from mo.utils.error import Error
from unittests.conversion import (
    assert_close,
    check_ir,
    check_onnx,
    convert,
    feed_for,
    op_counts,
    run_onnxruntime,
    run_reference,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(op, given="b h", opset=14, steps="steps", batch="batch", hidden=5, **attributes):
    """`given` names the optional inputs, and `w` makes the weights an input."""
    b, rng, given = Builder(opset=opset), np.random.default_rng(1), given.split()
    directions, gates = 1 + (attributes.get("direction") == "bidirectional"), GATES[op] * hidden

    def weights(*shape):
        return rng.normal(size=(directions, *shape)).astype(np.float32) / 2

    def tensor(name, first, second, last):
        return b.input(name, np.float32, [second, first, last] if attributes.get("layout") else [first, second, last])

    inputs = [
        tensor("x", steps, batch, 4),
        b.input("w", np.float32, [directions, gates, 4]) if "w" in given else weights(gates, 4),
        weights(gates, hidden),
        weights(2 * gates) if "b" in given else None,
        b.input("lengths", np.int32, [batch]) if "lengths" in given else None,
        tensor("h", directions, batch, hidden) if "h" in given else None,
    ]
    if op == "LSTM":
        inputs.append(tensor("c", directions, batch, hidden) if "h" in given else None)
        inputs.append(weights(3 * hidden) if "p" in given else None)
    outputs = getattr(b, op)(*inputs, hidden_size=hidden, outputs=2 + (op == "LSTM"), **attributes)
    return b.model(**dict(zip(("y", "y_h", "y_c"), outputs, strict=False)))


def check(model, run=run_onnxruntime, **changes):
    """The IR, and the evaluation of the graph before and after it is lowered."""
    feed = feed_for(model, steps=4, batch=3) | changes
    wanted = run(model, feed)
    graph = convert(model)
    assert_close(mo.evaluate(graph, feed), wanted)
    lower(graph, "ir")
    assert_close(mo.evaluate(graph, feed), wanted)
    return check_ir(model, feed, wanted=wanted)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(("direction", "given"), [("forward", ""), ("reverse", "b h"), ("bidirectional", "b h")])
def test_plain_nodes_are_one_layer(op, direction, given):
    layers = check(recurrent(op, given, direction=direction))
    assert (layers[f"{op}Sequence"], layers["Loop"]) == (1, 0)


@pytest.mark.parametrize("sizes", [{"steps": 1, "batch": 1}, {"steps": 4, "batch": 2}])
@pytest.mark.parametrize("op", GATES)
def test_static_sizes(op, sizes):
    check(recurrent(op, direction="bidirectional", **sizes))


@pytest.mark.parametrize("op", GATES)
def test_lengths(op):
    check(recurrent(op, "b h lengths", direction="bidirectional"), lengths=np.array([2, 0, 4], np.int32))


@pytest.mark.parametrize(
    ("op", "given", "attributes"),
    [
        ("LSTM", "b h p", {"direction": "bidirectional"}),
        ("LSTM", "b h p", {"clip": 0.4}),
        ("LSTM", "b h", {"input_forget": 1}),
        ("LSTM", "w", {}),
        ("LSTM", "b", {"activations": ["HardSigmoid", "Softsign", "Relu"]}),
        (
            "LSTM",
            "b",
            {
                "activations": ["Sigmoid", "ScaledTanh", "LeakyRelu", "HardSigmoid", "Elu", "Affine"],
                "activation_alpha": [0.9, 0.2, 0.3, 0.7, 0.5],
                "activation_beta": [0.8, 0.4, 0.1],
                "direction": "bidirectional",
            },
        ),
        ("GRU", "b h", {"linear_before_reset": 1, "direction": "bidirectional"}),
        ("GRU", "h", {"linear_before_reset": 1}),
        ("GRU", "b h", {"linear_before_reset": 1, "clip": 0.4}),
        ("GRU", "b h", {"activations": ["Sigmoid", "Softplus"]}),
        ("RNN", "b h", {"clip": 0.4}),
        ("RNN", "b h", {"activations": ["Relu"]}),
        ("RNN", "b h", {"activations": ["Sigmoid"]}),
        ("RNN", "b h", {"activations": ["ThresholdedRelu"], "activation_alpha": [0.3]}),
        ("RNN", "b h", {"activations": ["Relu", "Tanh"], "direction": "bidirectional"}),
    ],
)
def test_attributes(op, given, attributes):
    check(recurrent(op, given, **attributes))


@pytest.mark.parametrize("op", GATES)
def test_batch_first(op):
    model = recurrent(op, layout=1, direction="bidirectional")
    feed = feed_for(model, steps=4, batch=3)
    wanted = mo.evaluate(convert(model), feed)
    check_onnx(model, feed, opset=13, wanted=wanted)  # ONNX Runtime only runs the other layout.
    check_ir(model, feed, wanted=wanted)
    check(recurrent(op, "b", layout=1), run=run_reference)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(("source", "target"), [(7, None), (7, 22), (22, 11)])
def test_other_opsets_keep_the_node(op, source, target):
    assert op_counts(check_onnx(recurrent(op, opset=source), opset=target)) == {op: 1}


@pytest.mark.parametrize(
    ("shape", "attributes", "message"),
    [
        ([1, 2, 3, 4], {}, "must have the axes"),
        ([2, 3, 5], {}, "must be equal"),
        ([2, 3, 4], {"direction": "up"}, "its direction is 'up'"),
        ([2, 3, 4], {"activations": ["Sin"]}, "known activation functions"),
    ],
)
def test_invalid_nodes_are_refused(shape, attributes, message):
    b = Builder(opset=14, check=False)
    w = np.ones((1, 4, 4), np.float32)
    y = b.RNN(b.input("x", np.float32, shape), w, w, hidden_size=4, outputs=1, **attributes)
    with pytest.raises(Error, match=message):
        convert(b.model(y=y))
