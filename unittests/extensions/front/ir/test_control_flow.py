import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from unittests.extensions.front.ir.models import check, constant, floats, save


def parameter(*shape, dtype=np.float32):
    return ops.parameter(list(shape), dtype)


@pytest.mark.parametrize(
    ("start", "stride", "size", "end"), [(0, 1, 1, -1), (-1, -1, 1, 0), (0, 2, 2, -1), (-1, -2, 2, 0)]
)
def test_tensor_iterator_slices_carries_and_joins(tmp_path, start, stride, size, end):
    x, first, factor = parameter(2, 6, 3), parameter(2, size, 3), parameter(3)
    part, state, inner_factor = parameter(2, size, 3), parameter(2, size, 3), parameter(3)
    total = ops.result(ops.tanh(state * inner_factor + part))
    other = ops.result(ops.reduce_sum(part, [1]))
    layer = ops.tensor_iterator()
    layer.set_body(ov.Model([total, other], [part, state, inner_factor]))
    layer.set_sliced_input(part, x.output(0), start, stride, size, end, 1)
    layer.set_merged_input(state, first.output(0), total.output(0))
    layer.set_invariant_input(inner_factor, factor.output(0))
    outputs = [
        layer.get_concatenated_slices(total.output(0), start, stride, size, end, 1),
        layer.get_iter_value(other.output(0), -1),
        layer.get_iter_value(total.output(0), -1),
    ]
    feed = {"x0": floats(2, 6, 3), "x1": floats(2, size, 3), "x2": floats(3)}
    assert check(save(tmp_path, outputs, [x, first, factor]), feed)["Loop"] == 1


def test_loop_ends_by_its_count_or_by_its_condition(tmp_path):
    trips, x = parameter(1, dtype=np.int32), parameter(1, 2)
    number, state = parameter(1, dtype=np.int64), parameter(1, 2)
    grown = ops.result(state + ops.convert(number, "f32"))
    proceed = ops.result(ops.less(number, constant([3])))
    layer = ops.loop(trips, constant(True))
    layer.set_function(ov.Model([grown, proceed], [number, state]))
    layer.set_special_body_ports([0, 1])
    layer.set_merged_input(state, x.output(0), grown.output(0))
    outputs = [
        layer.get_iter_value(grown.output(0), -1),
        layer.get_concatenated_slices(grown.output(0), 0, 1, 1, -1, 0),
    ]
    layer.validate_and_infer_types()
    feeds = ({"x0": np.int32([count]), "x1": floats(1, 2)} for count in (2, 9, -1))
    check(save(tmp_path, outputs, [trips, x]), *feeds)


def test_if_maps_each_branch_by_itself(tmp_path):
    flag, a, b = parameter(dtype=bool), parameter(2), parameter(2)
    then_a, else_a, else_b = parameter(2), parameter(2), parameter(2)
    then_results = [ops.result(ops.relu(then_a)), ops.result(ops.exp(then_a))]
    else_results = [ops.result(else_a - else_b), ops.result(ops.abs(else_b))]
    layer = ops.if_op(flag)
    layer.set_then_body(ov.Model(then_results, [then_a]))
    layer.set_else_body(ov.Model(else_results, [else_b, else_a]))
    layer.set_input(a.output(0), then_a, else_a)
    layer.set_input(b.output(0), None, else_b)
    outputs = [layer.set_output(*pair) for pair in zip(then_results, else_results[::-1], strict=True)]
    feeds = ({"x0": np.array(value), "x1": floats(2), "x2": floats(2, seed=1)} for value in (True, False))
    assert check(save(tmp_path, outputs, [flag, a, b]), *feeds)["If"] == 1
