"""Examples for the rules of the front and middle stages."""

import numpy as np

from mo.builder import Builder
from unittests.extensions.middle import test_control_flow, test_lookups
from unittests.soundness.examples.making import (
    EXAMPLES,
    branches,
    cut,
    example,
    example_of,
    mapped,
    noise,
    simple,
    size,
)

EXAMPLES |= {
    "fold_constants": simple(lambda b, x: b.Size(x), [2, 3, 4], opset=19),
    "merge_twins": simple(lambda b, x: b.Flatten(x, axis=-1), ["l", "m", "n"], opset=19),
    "drop_implied_expand": simple(lambda b, x, y: b.Sub(b.Expand(y, b.Shape(x)), x), ["n", "m"], ["n", 1]),
    "expand_last": simple(
        lambda b, x, y: b.Sub(b.Div(2, b.Expand(y, b.Shape(x))), x), ["n", "m"], ["n", 1], target_opset=17
    ),
    "merge_expands": simple(lambda b, x: b.Expand(b.Expand(x, [1, 3]), [2, 1, 3]), ["n", 1]),
    "gather_of_only_element": simple(lambda b, x: b.Gather(x, -1, axis=1), ["n", 1], target_opset=17),
    "fuse_affine_before_convolution": simple(
        lambda b, x: b.Conv(b.Div(x, 3), noise(4, 2, 3, 3), noise(4), group=2), ["n", 4, 6, 6], opset=13
    ),
    "drop_infinite_clip": simple(lambda b, x: b.Clip(x, -np.inf, np.inf), [2, 3]),
    "rejoin_split": simple(lambda b, x: b.Concat(*b.Split(x, [1, 2], axis=1), axis=1), [3, 3]),
    "slice_for_none_of_the_top": simple(lambda b, x: b.TopK(x, b.Sub([1], [1]), outputs=2), ["n", 3]),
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


def positions(b, x, axis):
    """Along one axis of a matrix, in a shape that broadcasts with it."""
    return b.Unsqueeze(b.Range(0, size(b, x, axis), 1), [1 - axis])


def grid(b, rows, columns):
    shape = b.Shape(b.Max(rows, columns))
    return b.Concat(*(b.Unsqueeze(b.Expand(x, shape), [-1]) for x in (rows, columns)), axis=-1)


@example_of("make_expand_target_constant", [3, "k"])
def _(b, x):
    return b.Tanh(b.GatherND(x, grid(b, positions(b, x, 1), positions(b, x, 0))))


@example_of("gather_nd_in_order", ["n", "m"])
def _(b, x):
    return b.Tanh(b.GatherND(x, grid(b, positions(b, x, 0), positions(b, x, 1))))


@example_of("gather_in_order", ["n", "m"])
def _(b, x):
    starts = b.Mul(positions(b, x, 0), b.Unsqueeze(size(b, x, 1), [0]))
    return b.Tanh(b.Gather(b.Reshape(x, [-1]), b.Add(starts, positions(b, x, 1))))


@example_of("scatter_of_slice_to_select", ["n", 4], ["n", 1])
def _(b, x, updates):
    return b.ScatterND(x, grid(b, positions(b, x, 0), np.array([[0]])), updates)


@example_of("fill_in_final_shape", ["n", 1])
def _(b, x):
    filled = b.ConstantOfShape(b.Shape(x), value=np.float32([2]))
    return b.Reshape(filled, b.Concat([1], b.Unsqueeze(size(b, x, 0), [0]), axis=0))


@example_of("inline_only_branch", [4], (bool, []), opset=13)
def _(b, x, flag):
    return branches(b, flag, lambda yes: [yes.Reshape(x, [3])], lambda no: [no.Exp(x)])


@example_of("trim_if", [2], (bool, []), opset=13, fed={"x1": True})
def _(b, x, flag):
    sine, same = b.Sin(x), b.Identity(x)
    first, _, last = branches(
        b,
        flag,
        lambda yes: [yes.Add(x, same), yes.Cos(sine), yes.Identity(x)],
        lambda no: [no.Neg(x), no.Exp(x), no.Identity(same)],
        outputs=3,
    )
    return b.Mul(first, last)


def loop_body(b, *shapes):
    """The body, its condition, and its states."""
    body = b.subgraph()
    body.input("turn", np.int64, [])
    proceed = body.Identity(body.input("proceed", bool, []))
    return body, proceed, *(body.input(f"state{idx}", np.float32, shape) for idx, shape in enumerate(shapes))


@example_of("inline_loop_without_repeats", [2], opset=13)
def _(b, x):
    body, proceed, state = loop_body(b, [None])
    return b.Loop(0, True, x, body=body.graph(proceed, body.Exp(state), body.Neg(x)))


@example_of("trim_loop", [], [], (np.int64, []), opset=13, fed={"x2": 3})
def _(b, x, start, trips):
    body, proceed, total, last = loop_body(b, [], [])
    results = body.Add(total, last), body.Reshape(total, body.Shape(x)), body.Add(total, total)
    return b.Loop(trips, True, start, b.Exp(x), body=body.graph(proceed, *results))


@example_of("merge_scales_and_shifts", ["n", 4, 6, 6], opset=13, target_opset=13)
def _(b, x):
    by_channel = np.float32([2.2, 1.68, 2.75, 3.42]).reshape(4, 1, 1)
    return b.Sub(b.Div(b.Add(b.Mul(x, by_channel), 2), 5), by_channel)


@example_of("transpose_without_reshapes", [2, 3, 4, 5], target_opset=17)
def _(b, x):
    return b.Reshape(b.Transpose(b.Reshape(x, [6, 4, 5]), perm=[0, 2, 1]), [2, 3, 5, 4])


@example_of("split_of_concat", ["l", "m", "n"], (np.int64, [4]), opset=19, target_opset=11, fed={"x1": [1, -1, 2, 1]})
def _(b, x, amounts):
    return b.Pad(x, amounts, None, [-1, 0], mode="wrap")


@example_of("siblings_to_split", ["n", 4, 4], opset=7, target_opset=11)
def _(b, x):
    part = b.Slice(b.Slice(x, starts=[1], ends=[4], axes=[1]), starts=[0], ends=[2], axes=[2])
    return b.Slice(part, starts=[0], ends=[1], axes=[1]), b.Slice(part, starts=[1], ends=[3], axes=[1])
