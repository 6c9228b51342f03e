"""Examples for the rules of the front and middle stages."""

import numpy as np

from mo.builder import Builder
from unittests.extensions.middle import test_control_flow, test_lookups
from unittests.soundness.examples.making import EXAMPLES, cut, example, mapped, noise, simple

EXAMPLES |= {
    "drop_infinite_clip": simple(lambda b, x: b.Clip(x, -np.inf, np.inf), [2, 3]),
    "rejoin_split": simple(lambda b, x: b.Concat(*b.Split(x, [1, 2], axis=1), axis=1), [3, 3]),
    "slice_of_concat": simple(lambda b, x, y: b.Slice(b.Concat(x, y, axis=1), [2], [4], [1]), [4, 2], [4, 2]),
    "fuse_pad_into_pool": simple(lambda b, x: b.AveragePool(b.Pad(x, [0, 0, 1, 0, 0, 1]), kernel_shape=[2]), [1, 2, 4]),
    "fold_channel_order_into_conv": simple(
        lambda b, x: b.Conv(b.Gather(x, [1, 2, 0], axis=1), noise(2, 3, 1, 1)), [1, 3, 2, 2]
    ),
    "drop_unused_resize_inputs": simple(
        lambda b, x: b.Resize(x, np.zeros(0, np.float32), np.float32([1, 1, 2])), [1, 2, 3]
    ),
    "attributed_pad_to_pad": simple(lambda b, x: b.Pad(x, pads=[0, 1, 2, 0], value=1.5), [2, 3], opset=10),
    "drop_idle_captures": simple(lambda b, x: mapped(b, x, cut(b, x)), ["n", 3]),
    "one_hot_product_to_gather": (lambda: (test_lookups.embedding(), test_lookups.IDS), {}),
}


@example("apply_to_table")
def _():
    return test_lookups.embedding(after=lambda b, rows: b.Tanh(b.Add(rows, noise(1, 3)))), test_lookups.IDS


@example("inline_branch_of_needed_rank")
def _():
    b = Builder(opset=13)
    y = test_control_flow.needs_rank_1(b, b.Exp(test_control_flow.squeezed(b)))
    return test_control_flow.model_of(b, y, 1), {"x": noise(2, 1)}


@example("fold_constants")
def _():
    b = Builder(opset=19)
    x0 = b.input("x0", np.float32, [2, 3, 4])
    t = b.Size(x0)
    return b.model(y=t)


@example("merge_twins")
def _():
    b = Builder(opset=19)
    x0 = b.input("x0", np.float32, ["x0_0", "x0_1", "x0_2"])
    t = b.Flatten(x0, axis=-1)
    return b.model(y=t)


@example("inline_only_branch")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, [4])
    flag = b.input("flag", bool, [])
    body = b.subgraph()
    t = body.Reshape(x, np.array([3]))
    body2 = b.subgraph()
    t2 = body2.Exp(x)
    t3 = b.If(flag, then_branch=body.graph(t), else_branch=body2.graph(t2))
    return b.model(y=t3)


@example("inline_loop_without_repeats")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, [2])
    body = b.subgraph()
    body.input("turn", np.int64, [])
    go140654987165520 = body.input("go140654987165520", bool, [])
    state140654987165520_0 = body.input("state140654987165520_0", np.float32, [None])
    t = body.Identity(go140654987165520)
    t2 = body.Exp(state140654987165520_0)
    t3 = body.Neg(x)
    t4, t5 = b.Loop(np.int64(0), np.array(True, bool), x, body=body.graph(t, t2, t3), outputs=2)
    return b.model(y=t4, y1=t5)


@example("fill_in_final_shape")
def _():
    b = Builder(opset=17)
    b.input("x0", np.float32, ["n", "m"])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Shape(x1)
    t2 = b.ConstantOfShape(t, value=np.float32([2.0]))
    t3 = b.Shape(x1)
    t4 = b.Gather(t3, np.int64(0))
    t5 = b.Unsqueeze(t4, np.array([0]))
    t6 = b.Concat(np.array([1]), t5, axis=0)
    t7 = b.Reshape(t2, t6)
    return b.model(y=t7)


@example("drop_implied_expand")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m"])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Shape(x0)
    t2 = b.Expand(x1, t)
    t3 = b.Sub(t2, x0)
    return b.model(y=t3)


@example("expand_last", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m"])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Shape(x0)
    t2 = b.Expand(x1, t)
    t3 = b.Div(np.float32(2.0), t2)
    t4 = b.Sub(t3, x0)
    return b.model(y=t4)


@example("merge_expands")
def _():
    b = Builder(opset=17)
    b.input("x0", np.float32, ["n", "m"])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Expand(x1, np.array([1, 3]))
    t2 = b.Expand(t, np.array([2, 1, 3]))
    return b.model(y=t2)


@example("make_expand_target_constant")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, [3, "k"])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Range(np.int64(0), t2, np.int64(1))
    t4 = b.Unsqueeze(t3, np.array([1]))
    t5 = b.Shape(x0)
    t6 = b.Gather(t5, np.int64(1))
    t7 = b.Range(np.int64(0), t6, np.int64(1))
    t8 = b.Unsqueeze(t7, np.array([0]))
    t9 = b.Max(t8, t4)
    t10 = b.Shape(t9)
    t11 = b.Expand(t8, t10)
    t12 = b.Unsqueeze(t11, np.array([-1]))
    t13 = b.Expand(t4, t10)
    t14 = b.Unsqueeze(t13, np.array([-1]))
    t15 = b.Concat(t12, t14, axis=-1)
    t16 = b.GatherND(x0, t15)
    t17 = b.Tanh(t16)
    return b.model(y=t17)


@example("gather_of_only_element", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 1])
    t = b.Gather(x0, np.int64(-1), axis=1)
    return b.model(y=t)


@example("fuse_affine_before_convolution")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, ["n", 4, 6, 6])
    t = b.Div(x, np.float32(3.0))
    t2 = b.Conv(t, noise(4, 2, 3, 3), np.float32([0.35, 0.82, 0.33, -1.3]), group=2)
    return b.model(y=t2)


@example("gather_in_order")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m"])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Range(np.int64(0), t2, np.int64(1))
    t4 = b.Unsqueeze(t3, np.array([1]))
    t5 = b.Shape(x0)
    t6 = b.Gather(t5, np.int64(1))
    t7 = b.Unsqueeze(t6, np.array([0]))
    t8 = b.Mul(t4, t7)
    t9 = b.Shape(x0)
    t10 = b.Gather(t9, np.int64(1))
    t11 = b.Range(np.int64(0), t10, np.int64(1))
    t12 = b.Unsqueeze(t11, np.array([0]))
    t13 = b.Add(t8, t12)
    t14 = b.Reshape(x0, np.array([-1]))
    t15 = b.Gather(t14, t13)
    t16 = b.Tanh(t15)
    return b.model(y=t16)


@example("gather_nd_in_order")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", "m"])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Range(np.int64(0), t2, np.int64(1))
    t4 = b.Unsqueeze(t3, np.array([1]))
    t5 = b.Shape(x0)
    t6 = b.Gather(t5, np.int64(1))
    t7 = b.Range(np.int64(0), t6, np.int64(1))
    t8 = b.Unsqueeze(t7, np.array([0]))
    t9 = b.Max(t4, t8)
    t10 = b.Shape(t9)
    t11 = b.Expand(t4, t10)
    t12 = b.Unsqueeze(t11, np.array([-1]))
    t13 = b.Expand(t8, t10)
    t14 = b.Unsqueeze(t13, np.array([-1]))
    t15 = b.Concat(t12, t14, axis=-1)
    t16 = b.GatherND(x0, t15)
    t17 = b.Tanh(t16)
    return b.model(y=t17)


@example("scatter_of_slice_to_select")
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, ["n", 4])
    x1 = b.input("x1", np.float32, ["n", 1])
    t = b.Shape(x0)
    t2 = b.Gather(t, np.int64(0))
    t3 = b.Range(np.int64(0), t2, np.int64(1))
    t4 = b.Unsqueeze(t3, np.array([1]))
    t5 = b.Max(t4, np.array([[0]]))
    t6 = b.Shape(t5)
    t7 = b.Expand(t4, t6)
    t8 = b.Unsqueeze(t7, np.array([-1]))
    t9 = b.Expand(np.array([[0]]), t6)
    t10 = b.Unsqueeze(t9, np.array([-1]))
    t11 = b.Concat(t8, t10, axis=-1)
    t12 = b.ScatterND(x0, t11, x1, reduction="none")
    return b.model(y=t12)


@example("trim_if")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, [2])
    flag = b.input("flag", bool, [])
    t = b.Sin(x)
    t2 = b.Identity(x)
    body = b.subgraph()
    t3 = body.Add(x, t2)
    t4 = body.Cos(t)
    t5 = body.Identity(x)
    body2 = b.subgraph()
    t6 = body2.Neg(x)
    t7 = body2.Exp(x)
    t8 = body2.Identity(t2)
    t9, _t10, t11 = b.If(flag, then_branch=body.graph(t3, t4, t5), else_branch=body2.graph(t6, t7, t8), outputs=3)
    t12 = b.Mul(t9, t11)
    return b.model(y=t12), {"flag": True}


@example("trim_loop")
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, [])
    p = b.input("p", np.float32, [])
    trips = b.input("trips", np.int64, [])
    t = b.Exp(x)
    body = b.subgraph()
    body.input("turn", np.int64, [])
    go140339394228880 = body.input("go140339394228880", bool, [])
    state140339394228880_0 = body.input("state140339394228880_0", np.float32, [])
    state140339394228880_1 = body.input("state140339394228880_1", np.float32, [])
    t2 = body.Identity(go140339394228880)
    t3 = body.Add(state140339394228880_0, state140339394228880_1)
    t4 = body.Shape(x)
    t5 = body.Reshape(state140339394228880_0, t4)
    t6 = body.Add(state140339394228880_0, state140339394228880_0)
    t7, t8, t9 = b.Loop(trips, np.array(True, bool), p, t, body=body.graph(t2, t3, t5, t6), outputs=3)
    return b.model(y=t7, y1=t8, y2=t9), {"trips": 3}


@example("merge_scales_and_shifts", target_opset=13)
def _():
    b = Builder(opset=13)
    x = b.input("x", np.float32, ["n", 4, 6, 6])
    t = b.Mul(x, np.float32([[[2.2]], [[1.68]], [[2.75]], [[3.42]]]))
    t2 = b.Add(t, np.float32(2.0))
    t3 = b.Div(t2, np.float32(5.0))
    t4 = b.Sub(t3, np.float32([[[2.2]], [[1.68]], [[2.75]], [[3.42]]]))
    return b.model(y=t4)


@example("transpose_without_reshapes", target_opset=17)
def _():
    b = Builder(opset=17)
    x0 = b.input("x0", np.float32, [2, 3, 4, 5])
    t = b.Reshape(x0, np.array([6, 4, 5]))
    t2 = b.Transpose(t, perm=[0, 2, 1])
    t3 = b.Reshape(t2, np.array([2, 3, 5, 4]))
    return b.model(y=t3)


@example("split_of_concat", target_opset=11)
def _():
    b = Builder(opset=19)
    x0 = b.input("x0", np.float32, ["x0_0", "x0_1", "x0_2"])
    x1 = b.input("x1", np.int64, [4])
    t = b.Pad(x0, x1, None, np.array([-1, 0]), mode="wrap")
    return b.model(y=t), {"x1": [1, -1, 2, 1]}


@example("siblings_to_split", target_opset=11)
def _():
    b = Builder(opset=7)
    x0 = b.input("x0", np.float32, ["n", 4, 4])
    t = b.Slice(x0, starts=[1], ends=[4], axes=[1])
    t2 = b.Slice(t, starts=[0], ends=[2], axes=[2])
    t3 = b.Slice(t2, starts=[0], ends=[1], axes=[1])
    t4 = b.Slice(t2, starts=[1], ends=[3], axes=[1])
    return b.model(y=t3, y1=t4)
