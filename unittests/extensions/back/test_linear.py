"""MatMul and Gemm on every target, and what they take in there."""

import numpy as np
import pytest

import mo
from extensions.back.fusions import linear as rules
from mo.builder import Builder
from mo.utils.error import Error
from mo.utils.unittest.rewrites import assert_rewrites
from unittests.conversion import check_both, check_ir, check_onnx, convert, feed_for, op_counts, run_reference
from unittests.extensions.back.single_node import check_node, fed
from unittests.extensions.back.spellings import model_of, random


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("a", "b"),
    [([3], [3]), ([3], [2, 3, 4]), ([2, 4, 3], [3]), ([2, 1, 4, 3], [5, 3, 2]), ([0, 3], [3, 2]), ([2, 0], [0, 3])],
)
def test_matmul(a, b, dynamic):
    check_node("MatMul", fed(random(*a), dynamic), fed(random(*b), dynamic))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("shapes", [([2, 3], [4, 3, 2]), ([3], [2, 3, 4]), ([2, 3], [3])])
def test_integer_matmul_is_exact_beyond_float32(dtype, shapes):
    a, b = ((random(*shape) * 9999).astype(dtype) for shape in shapes)
    check_node("MatMul", fed(a), fed(b))


@pytest.mark.parametrize("opset", [7, 11, 13])
@pytest.mark.parametrize(
    "attributes", [{}, {"alpha": 0.5, "beta": -2.0}, {"beta": 0.0}, {"transA": 1}, {"transA": 1, "transB": 1}]
)
def test_gemm(opset, attributes):
    check_node("Gemm", fed(random(3, 3), True), random(3, 3, seed=1), random(3, 1), opset=opset, **attributes)


def test_gemm_of_any_rank_is_lowered_for_earlier_opsets():
    model = model_of(lambda b, x: b.Gemm(x, random(5, 4), random(5), transA=1, transB=1), ["n", 4, 3], opset=29)
    feed = feed_for(model)
    check_both(model, feed, opsets=[13], wanted=run_reference(model, feed))


def test_weights_without_rows():
    check_ir(
        model_of(lambda b, x: b.Gemm(x, random(0, 4), random(4)), ["n", 0]), wanted={"y0": np.tile(random(4), (3, 1))}
    )


def test_bias_that_adds_an_axis():
    check_ir(model_of(lambda b, x: b.Add(b.MatMul(x, random(3, 4)), random(1, 1, 4)), ["n", 3]))


def test_product_of_mismatched_shapes_is_refused():
    model = model_of(lambda b, x: b.MatMul(x, random(3, 2)), [2, 3])
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 4
    with pytest.raises(Error, match="4 and 3 must be equal"):
        convert(model)


def check_rule(rule, before, after, *shapes, **options):
    model = model_of(before, *shapes, **options)
    assert_rewrites(rule, model, after and model_of(after, *shapes, **options), output_format="onnx")
    check_both(model)


W = random(3, 4)


@pytest.mark.parametrize("shape", [[], [4], [1, 4]])
def test_matmul_and_add_become_gemm(shape):
    bias = random(*shape)
    check_rule(
        rules.fuse_matmul_and_add, lambda b, x: b.Add(bias, b.MatMul(x, W)), lambda b, x: b.Gemm(x, W, bias), ["n", 3]
    )


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda b, x: b.Add(b.MatMul(x, W), random(4)), [2, "n", 3]),
        (lambda b, x: b.Add(b.MatMul(x, W), random(1, 1, 4)), [2, 3]),
        (lambda b, x: b.Add(b.MatMul(x, W), random(3, 4)), ["n", 3]),
        (lambda b, x: (y := b.MatMul(x, W), b.Add(y, random(4))), [2, 3]),
        (lambda b, x: b.Add(b.MatMul(x, b.DequantizeLinear(W.astype(np.int8), np.float32(2))), random(4)), [2, 3]),
    ],
    ids=["batched", "higher rank", "may widen", "also an output", "dequantized"],
)
def test_matmul_and_add_stay_apart(function, shape):
    assert_rewrites(rules.fuse_matmul_and_add, model_of(function, shape), None, output_format="onnx")


def test_integers_do_not_become_gemm():
    model = model_of(lambda b, x: b.Add(b.MatMul(x, x), x), [2, 2], dtype=np.int32)
    assert op_counts(check_onnx(model)) == {"MatMul": 1, "Add": 1}


def test_gemm_takes_transposes_a_bias_and_a_scale():
    def function(b, x, y, z):
        return b.Div(b.Add(b.MatMul(b.Transpose(x), b.Transpose(y, perm=[1, 0])), z), 4)

    for opset in 7, 13:
        model = model_of(function, [3, 2], [4, 3], [2, 4], opset=opset)
        assert op_counts(check_onnx(model)) == {"Gemm": 1}
    assert check_ir(model)["Transpose"] == 0


@pytest.mark.parametrize(("order", "left"), [([0, 2, 1], 0), ([1, 0, 2], 1)])
def test_only_ir_transposes_batches_in_matmul(order, left):
    model = model_of(lambda b, x, y: b.MatMul(x, b.Transpose(y, perm=order)), [3, 3, 3], [3, 3, 3])
    assert check_ir(model)["Transpose"] == left
    assert op_counts(mo.to_onnx(convert(model))) == {"Transpose": 1, "MatMul": 1}


def test_transposed_product_stays_matmul_where_gemm_needs_a_bias():
    model = model_of(lambda b, x, y: b.MatMul(x, b.Transpose(y)), [2, 3], [4, 3], opset=9)
    assert op_counts(check_onnx(model)) == {"Transpose": 1, "MatMul": 1}


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize(
    ("declared", "given"), [(["n", 4], [2, 4]), ([1, "n", 4], [1, 2, 4]), (["n", 2, 4], [1, 2, 4])]
)
def test_one_matrix_against_a_stack_of_weights(declared, given, quantized):
    b, w = Builder(13), random(3, 4, 5)
    stack = b.DequantizeLinear((w * 20).astype(np.int8), np.float32(0.05)) if quantized else w
    check_ir(b.model(y=b.MatMul(b.input("x", np.float32, declared), stack)), {"x": random(*given)})


@pytest.mark.parametrize(("shape", "stack"), [([3, "n", 4], 3), (["n", 2, 4], 1), (["n", 1, 2, 4], 3)])
def test_other_stacks_of_weights_keep_their_rank(shape, stack):
    b = Builder(13)
    assert check_ir(b.model(y=b.MatMul(b.input("x", np.float32, shape), random(stack, 4, 5)))) == {"MatMul": 1}
