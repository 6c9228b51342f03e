import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from mo.builder import Builder
from mo.utils.error import Error

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def start(opset=13, dtype=np.float32):
    b = Builder(opset=opset)
    return b, b.input("x", dtype, ["n", 3])


def run(model, **feeds):
    onnx.checker.check_model(model, full_check=True)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def op_types(model):
    return [node.op_type for node in model.graph.node]


def constant_dtypes(model):
    return [numpy_helper.to_array(tensor).dtype for tensor in model.graph.initializer]


def test_a_model_computes_what_was_written():
    b, x = start()
    y = b.Relu(b.Pad(x, [0, 1, 0, 1]))
    assert (y.dtype, y.shape[1]) == (np.float32, 5)
    model = b.model(y=y)
    assert op_types(model) == ["Pad", "Relu"]
    np.testing.assert_array_equal(run(model, x=X)[0], np.pad(X, [(0, 0), (1, 1)]).clip(0))


@pytest.mark.parametrize(("opset", "ir_version"), [(7, 4), (11, 6), (13, 7), (18, 8), (21, 10)])
def test_ir_version_matches_the_opset(opset, ir_version):
    b, x = start(opset)
    model = b.model(y=b.Add(x, 1))
    assert (model.ir_version, model.opset_import[0].version) == (ir_version, opset)
    np.testing.assert_array_equal(run(model, x=X)[0], X + 1)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int32, ml_dtypes.bfloat16])
def test_python_values_take_the_dtype_of_a_sibling(dtype):
    b, x = start(16, dtype)
    assert constant_dtypes(b.model(y=b.Where([True, False, True], 2, x))) == [np.bool_, dtype]


@pytest.mark.parametrize(
    ("make", "dtypes"),
    [
        (lambda b, x: b.Resize(x, None, [1, 2]), [np.float32]),
        (lambda b, x: b.Resize(x, [], [], [4, 6]), [np.float32, np.float32, np.int64]),
        (lambda b, x: b.Gather(x, 0), [np.int64]),
        (lambda b, x: b.Slice(x, [0], np.array([1], np.int32)), [np.int32, np.int32]),
        (lambda b, x: b.Range(0, 2.5, 1), [np.float32] * 3),
        (lambda b, x: b.QuantizeLinear(x, 1, 128), [np.float32, np.uint8]),
        (lambda b, x: b.QuantizeLinear(x, 1, -3), [np.float32, np.int8]),
        (lambda b, x: b.Identity(["a", "b"]), [object]),
        (lambda b, x: b.Identity(np.float64(1)), [np.float64]),
    ],
)
def test_python_values_without_a_sibling_take_a_natural_dtype(make, dtypes):
    b, x = start()
    assert constant_dtypes(b.model(y=make(b, x))) == dtypes


def test_attributes_take_the_types_of_the_schema():
    b, x = start()
    leaky = b.LeakyRelu(x, alpha=2, name="leaky")
    cast = b.Cast(b.Transpose(leaky, perm=np.array([1, 0])), to=np.int32)
    filled = b.ConstantOfShape([2], value=np.array([7], np.uint8))
    model = b.model(cast=cast, filled=filled, total=b.ReduceSum(x, keepdims=False, noop_with_empty_axes=None))
    assert (cast.dtype, cast.shape, filled.dtype) == (np.int32, (3, "n"), np.uint8)
    assert model.graph.node[0].name == "leaky"
    results = [result.tolist() for result in run(model, x=X)]
    assert results == [np.where(X < 0, 2 * X, X).T.tolist(), [7, 7], X.sum()]


@pytest.mark.parametrize(
    ("opset", "make", "count"),
    [
        (11, lambda b, x: b.Split(x, axis=1, split=[1, 2]), 2),
        (13, lambda b, x: b.Split(x, [1, 2], axis=1), 2),
        (13, lambda b, x: b.Split(x, axis=1, outputs=3), 3),
        (18, lambda b, x: b.Split(x, axis=1, outputs=3), 3),
        (18, lambda b, x: b.Split(x, axis=1, num_outputs=3), 3),
        (13, lambda b, x: b.TopK(x, [1]), 2),
        (13, lambda b, x: b.Dropout(x, outputs=2), 2),
    ],
)
def test_several_outputs_come_as_a_tuple(opset, make, count):
    b, x = start(opset)
    values = make(b, x)
    assert len(run(b.model(**{f"y{index}": value for index, value in enumerate(values)}), x=X)) == count


def test_shapes_follow_constant_nodes_and_unknown_dimensions_stay_unnamed():
    b, x = start()
    assert b.Reshape(x, b.Constant(value=[3, 2])).shape == (3, 2)
    assert b.NonZero(x).shape == (2, None)


def test_identity_is_added_only_where_a_rename_cannot_serve():
    b, x = start()
    y = b.Neg(x)
    model = b.model(x=x, first=y, after=b.Abs(y), second=y, copy=x, fixed=b.constant(1.5))
    assert op_types(model) == ["Neg", "Abs", "Identity", "Identity"]
    for result, expected in zip(run(model, x=X), [X, -X, abs(X), -X, X, 1.5], strict=True):
        np.testing.assert_array_equal(result, expected)


def test_model_leaves_the_builder_unchanged_and_builders_share_nothing():
    (b, x), (other, other_x) = start(), start()
    y, other_y = b.Add(x, 1), other.Add(other_x, 1)
    assert b.model(a=y, b=y).graph.node[0].output == ["a"]
    assert b.model(y=y) == other.model(y=other_y)


def test_nested_bodies_read_outer_values_that_are_renamed():
    b, x = start()
    step = b.Abs(x)
    body = b.subgraph()
    index, proceed = body.input("i", np.int64, []), body.input("proceed", bool, [])
    total = body.input("total", np.float32, ["n", 3])
    first, later = body.subgraph(), body.subgraph()
    term = body.If(body.Equal(index, 0), then_branch=first.graph(step), else_branch=later.graph(later.Mul(step, 2)))
    final, indices = b.Loop(3, True, x, body=body.graph(proceed, body.Add(total, term), index))
    assert final.shape == ("n", 3)
    results = run(b.model(step=step, final=final, indices=indices), x=X)
    np.testing.assert_array_equal(results[1], X + 5 * abs(X))
    assert results[2].tolist() == [0, 1, 2]


def test_sequences_pass_between_nodes():
    b, x = start()
    np.testing.assert_array_equal(run(b.model(y=b.SequenceAt(b.SequenceConstruct(x, b.Neg(x)), 1)), x=X)[0], -X)


def test_unknown_rank_stays_unknown():
    b = Builder()
    y = b.Relu(b.input("x", np.float32, None))
    graph = b.model(y=y).graph
    assert y.shape is None
    assert not any(info.type.tensor_type.HasField("shape") for info in (*graph.input, *graph.output))


def test_custom_nodes_import_their_domain():
    b, x = start()
    y = b.Neg(b.declare(b.custom("FastGelu", x, domain="com.microsoft"), np.float32, x.shape))
    assert y.shape == ("n", 3)
    assert run(b.model(y=y), x=X)[0].shape == X.shape


def test_an_unchecked_builder_makes_invalid_models():
    b = Builder(check=False)
    model = b.model(y=b.Add(b.input("x", np.float32, [2]), np.zeros(3, np.int8)))
    with pytest.raises(onnx.shape_inference.InferenceError, match="Add"):
        onnx.shape_inference.infer_shapes(model, strict_mode=True)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: b.Gelu(x), r"opset=20"),
        (lambda b, x: b.ReLu(x), "did you mean Relu"),
        (lambda b, x: b.Relu(x, 1), "too many inputs"),
        (lambda b, x: b.Relu(x, alpha=1.0), "Relu.*alpha"),
        (lambda b, x: b.Concat(x, x), "axis"),
        (lambda b, x: b.Concat([x, x], axis=0), "separate arguments"),
        (lambda b, x: b.Add(x, [1, 2], name="sum"), "Add 'sum' at opset 13"),
        (lambda b, x: b.Add(x, np.int8(1)), "Add"),
        (lambda b, x: b.Reshape(x, [1.5]), "does not fit int64"),
        (lambda b, x: b.Split(x), "outputs=N"),
        (lambda b, x: b.Neg(start()[1]), "another builder"),
        (lambda b, x: b.constant(1, name="x"), "already in use"),
        (lambda b, x: b.subgraph().input("x", np.float32, []), "already in use"),
        (lambda b, x: b.input("z", "real", []), "not an ONNX element type"),
        (lambda b, x: b.model(), "needs an output"),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing_behind(mistake, message):
    b, x = start()
    with pytest.raises(Error, match=message):
        mistake(b, x)
    graph = b.model(x=x).graph
    assert (len(graph.node), len(graph.initializer), len(graph.input)) == (0, 0, 1)
