from unittest.mock import patch

import numpy as np
import pytest
from onnx import TensorProto, helper

import mo
from extensions.ops.sequences import SequenceConstruct
from mo.builder import Builder
from mo.ops.result import Result
from mo.utils.error import Error
from unittests.conversion import check_ir, check_onnx, convert, op_counts, run_onnxruntime
from unittests.extensions.ops.test_control_flow import F, branches, check, loop, model_of

TENSOR = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
SEQUENCE = helper.make_sequence_type_proto(TENSOR)


def test_known_edits_vanish():
    b = Builder(opset=11)
    x, y = b.input("x", F, ["n", 2]), b.input("y", F, [1, 2])
    sequence = b.SequenceInsert(b.SequenceInsert(b.SequenceInsert(b.SequenceEmpty(), x), y), b.Neg(x), -2)
    sequence = b.SequenceErase(sequence, 1)
    outputs = b.SequenceAt(sequence, -2), b.ConcatFromSequence(sequence, axis=0), b.SequenceLength(sequence)
    assert op_counts(check_onnx(model_of(b, outputs, 2, 2, 0))) == {"Neg": 1, "Concat": 1}


@pytest.mark.parametrize(("split", "keepdims"), [(2, 1), (3, 1), ([1, 3], 1), (None, 1), (None, 0)])
def test_known_parts_need_no_sequence(split, keepdims):
    b = Builder(opset=13)
    parts = b.SplitToSequence(b.input("x", F, ["n", 4]), split, axis=-1, keepdims=keepdims)
    model = model_of(b, [b.SequenceAt(parts, 0), b.SequenceAt(parts, -1)], 1 + keepdims, 1 + keepdims)
    assert not any("Sequence" in op for op in op_counts(check_onnx(model)))
    check_ir(model)


@pytest.mark.parametrize(("split", "keepdims", "new_axis"), [(None, 0, 0), (None, 1, 1), (2, 1, 0)])
def test_parts_of_an_open_dimension(split, keepdims, new_axis, tmp_path):
    b = Builder(opset=13)
    parts = b.SplitToSequence(b.input("x", F, [2, "n", 4]), split, axis=1, keepdims=keepdims)
    joined = b.ConcatFromSequence(parts, axis=1 if split else -1, new_axis=new_axis)
    outputs = b.SequenceAt(parts, b.input("at", np.int32, [])), b.SequenceLength(parts), joined
    check(model_of(b, outputs, 2 + keepdims, 0, 2 + keepdims + new_axis), tmp_path, {"at": 0}, {"at": -1})


def test_positions_given_at_run_time(tmp_path):
    b = Builder(opset=13)
    x, y, at = b.input("x", F, ["n", 2]), b.input("y", F, [1, 2]), b.input("at", np.int64, [])
    edited = b.SequenceErase(b.SequenceInsert(b.SequenceConstruct(x, y), b.Neg(x), at), b.Neg(at))
    same = b.SequenceAt(b.SequenceConstruct(x, b.Exp(x)), at)
    model = model_of(b, [b.SequenceAt(edited, at), b.ConcatFromSequence(edited, axis=0), same], 2, 2, 2)
    check(model, tmp_path, {"at": 0}, {"at": 1}, {"at": -2})


def collecting(element, axis, new_axis):
    b = Builder(opset=13)
    x, trips = b.input("x", F, ["n", 4]), b.input("trips", np.int64, [])

    def step(body, i, go, collected):
        return body.Identity(go), body.SequenceInsert(collected, element(body, x, i))

    collected = loop(b, trips, True, [b.SequenceEmpty()], step, [(SEQUENCE,)])
    return model_of(b, b.ConcatFromSequence(collected, axis=axis, new_axis=new_axis), 2 + new_axis)


@pytest.mark.parametrize(("axis", "new_axis"), [(0, 0), (1, 0), (-1, 1)])
def test_appending_loop_stacks(axis, new_axis, tmp_path):
    model = collecting(lambda body, x, i: body.Add(x, body.Cast(i, to=F)), axis, new_axis)
    check(model, tmp_path, {"trips": 3}, {"trips": 1})
    assert 'part_size="1"' in (tmp_path / "model.xml").read_text()


def test_appended_elements_of_different_shapes(tmp_path):
    model = collecting(lambda body, x, i: body.Slice(x, [0], body.Unsqueeze(body.Add(i, 1), [0]), [1]), 1, 0)
    check(model, tmp_path, {"trips": 3}, {"trips": 1})


def test_sequences_out_of_branches(tmp_path):
    b = Builder(opset=13)
    x, flag = b.input("x", F, ["n"]), b.input("flag", bool, [])
    start = b.SequenceConstruct(x)
    chosen = branches(b, flag, lambda yes: [yes.SequenceInsert(start, yes.Neg(x))], lambda no: [no.SequenceEmpty()])
    joined = b.ConcatFromSequence(b.SequenceInsert(chosen, b.Exp(x)), axis=1, new_axis=1)
    check(model_of(b, joined, 2), tmp_path, {"flag": 1}, {"flag": 0})


@pytest.mark.parametrize("listed", [False, True])
def test_sequence_map(listed, tmp_path):
    b = Builder(opset=17)
    x, body = b.input("x", F, ["n", 2]), b.subgraph()
    graph = body.graph(body.Add(body.input("element", F, [None, 2]), body.input("whole", F, [2])))
    mapped = b.SequenceMap(b.SequenceConstruct(x, x) if listed else b.SplitToSequence(x), F([1, 2]), body=graph)
    check(model_of(b, b.ConcatFromSequence(mapped, axis=0), 2), tmp_path, opsets=(None, 13))


def test_known_optionals_vanish():
    b = Builder(opset=18)
    x = b.input("x", F, [2])
    full, empty = b.Optional(x), b.Optional(type=TENSOR)
    outputs = [b.Neg(b.OptionalGetElement(full)), *map(b.OptionalHasElement, (full, empty, x))]
    assert op_counts(check_onnx(model_of(b, outputs, 1, 0, 0, 0))) == {"Neg": 1}


def test_containers_in_the_interface(tmp_path):
    b = Builder(opset=18)
    sequence, maybe = b.input("sequence", SEQUENCE), b.input("maybe", helper.make_optional_type_proto(TENSOR))
    model = b.model(longer=b.SequenceInsert(sequence, F([1])), has=b.OptionalHasElement(maybe))
    written = mo.to_onnx(convert(model))
    assert [info.type for info in written.graph.input] == [info.type for info in model.graph.input]
    answer = run_onnxruntime(written, {"sequence": [F([2, 3])], "maybe": None})
    assert ([x.tolist() for x in answer["longer"]], answer["has"]) == ([[2, 3], [1]], False)
    with pytest.raises(Error, match="IR cannot hold a tensor of type sequence"):
        mo.save_model(convert(model), tmp_path / "model.xml")


def test_a_sequence_that_is_read_at_each_step_is_not_rebuilt_at_each():
    b = Builder(opset=17)
    x, sequence, reads = b.input("x", np.float32, [2]), b.SequenceEmpty(), []
    for step in range(40):
        x = b.Tanh(x)
        sequence = b.SequenceInsert(sequence, x, *([0] if step % 3 else []))
        reads.append(b.SequenceAt(sequence, step // 2))
    model, lists = b.model(y=b.Sum(*reads)), []
    with patch.object(SequenceConstruct, "prepare", lists.append):
        assert set(op_counts(check_onnx(model))) == {"Tanh", "Sum"}
    assert not lists


@pytest.mark.parametrize(("length", "shape"), [(1, (1, 3)), (2, None)])
def test_parts_of_a_repeated_length_of_1_have_a_shape(length, shape):
    b = Builder(opset=17)
    x, like = b.input("x", F, ["n", 3]), b.input("like", F, ["m"])
    parts = b.SplitToSequence(x, b.ConstantOfShape(b.Shape(like), value=np.int64([length])))
    model = model_of(b, [b.SequenceAt(parts, b.input("at", np.int64, []))], 2)
    feed = {"x": np.float32(np.arange(12).reshape(4, 3)), "like": np.zeros(4 // length, F), "at": np.array(1)}
    graph = check_onnx(model, feed)
    assert ("ConstantOfShape" in op_counts(graph)) == (shape is None)
    assert shape is None or convert(model).nodes_of(Result)[0].input(0).shape == shape
    check_ir(model, feed)
