"""Neighbouring layers that some release of OpenVINO merges or drops wrongly, unless mo keeps them apart."""

import numpy as np
import pytest
from onnx import numpy_helper, shape_inference

import mo
from unittests.conversion import check_ir, convert, feed_for, openvino_core, run_openvino
from unittests.extensions.back.ir.texts import parsed

LAST = 2**63 - 1


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def case(inputs, body, feed=None, opset=20, **constants):
    """A model whose outputs are y and z, with inputs for it."""
    model = parsed(f"({inputs}) => () {{ {body} }}", opset)
    for name, value in constants.items():
        array = np.asarray(value)
        model.graph.initializer.append(
            numpy_helper.from_array(np.float32(array) if array.dtype == float else array, name)
        )
    model.graph.output.extend(x for x in shape_inference.infer_shapes(model).graph.value_info if x.name in ("y", "z"))
    return model, feed_for(model) | {name: np.asarray(value) for name, value in (feed or {}).items()}


def halves(body, x, **constants):
    feed = {"x": np.full((1, 2, 2), x, np.float16)}
    return case("float16[1,2,2] x", body, feed, **{name: np.float16(value) for name, value in constants.items()})


ATTENTION = "t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v)"
HALVES = "a, b = Split<axis=1, num_outputs=2>(x)"
FILTERS = {"u": normal(2, 2, 1, 1), "v": -normal(2, 2, 1, 1)[::-1]}


def grouped(first="a", second="b", axis=1, before="x = Identity(image)", shape="1,4,2,2"):
    body = f"{before}  {HALVES}  c = Conv({first}, u)  d = Conv({second}, v)  y = Concat<axis={axis}>(c, d)"
    return case(f"float[{shape}] image", body, **FILTERS)


def reordered(move, between="Identity(t)", order=(1, 2, 0)):
    body = f"{move}  s = {between}  y = Conv(s, w)"
    return case("float[1,3,2,2] x", body, order=order, w=normal(2, 3, 1, 1), slopes=normal(3, 1, 1))


def convolved_beside(shape, sizes, term_shape, term_sizes, op="Add"):
    inputs, feed = f"float[{shape}] x, float[{term_shape}] term", {"x": normal(*sizes), "term": -normal(*term_sizes)}
    return case(inputs, f"c = Conv(x, u, bias)  y = {op}(term, c)", feed, u=FILTERS["u"], bias=[0.5, 1.0])


def chained(tail):
    body = f"p = Gemm(x, u, b)  r = Relu(p)  q = Gemm(r, u, b)  {tail}"
    return case("float[3,16] x", body, u=normal(16, 16), b=normal(16))


def gru_cell(one=1.0, kept="h", bias=(1, 6)):
    body = f"""c = Concat<axis=1>(x, h)  m = Gemm<transB=1>(c, u)  a = Add(m, b)  s = Sigmoid(a)
        reset, update = Split<axis=1, num_outputs=2>(s)  r = Mul(reset, h)  d = Concat<axis=1>(x, r)
        n = Gemm<transB=1>(d, v)  t = Tanh(n)  rest = Sub(one, update)  p = Mul(rest, t)  q = Mul(update, {kept})
        y = Add(p, q)"""
    return case("float[2,3] x, float[2,3] h", body, u=normal(6, 6), v=normal(3, 6), b=normal(*bias), one=one)


def joint_lstm_cell(gates):
    body = f"""j = Concat<axis=1>(x, h)  m = MatMul(j, u)  a = Add(m, b)  {gates} = Split<axis=1, num_outputs=4>(a)
        keep = Sigmoid(i)  fresh = Tanh(g)  biased = Add(f, one)  forget = Sigmoid(biased)  show = Sigmoid(o)
        p = Mul(keep, fresh)  q = Mul(forget, c)  z = Add(p, q)  t = Tanh(z)  y = Mul(t, show)"""
    return case("float[2,3] x, float[2,3] h, float[2,3] c", body, u=normal(6, 12), b=normal(12), one=1.0)


def lstm_cell_by_gates(h, c):
    body, weights = "", {}
    for n, op in enumerate(["Sigmoid", "Tanh", "Sigmoid", "Sigmoid"]):
        weights |= {f"u{n}": normal(3, 3) + n, f"v{n}": normal(3, 3) - n, f"b{n}": normal(3) * (n + 1)}
        body += f"m{n} = MatMul(x, u{n})  n{n} = MatMul(h, v{n})  a{n} = Add(m{n}, b{n})  e{n} = Add(a{n}, n{n})"
        body += f"  g{n} = {op}(e{n})  "
    body += "p = Mul(g0, g1)  q = Mul(g2, c)  z = Add(p, q)  t = Tanh(z)  y = Mul(t, g3)"
    return case(f"float[2,3] x, float[{h},3] h, float[{c},3] c", body, **weights)


def returned_and_transposed(returned, shape, order, reader, **weights):
    body = f"t = Tanh(x)  z = {returned}  p = Transpose<perm={order}>(t)  {reader}"
    return case(f"float[{shape}] x", body, **weights)


def normalized(epsilon, weight, centered="Identity(x)"):
    body = f"""mean = ReduceMean(x, axis)  c = {centered}  p = Pow(c, two)  s = ReduceMean(p, axis)  e = Add(s, epsilon)
        r = Sqrt(e)  n = Div(c, r)  w = Mul(n, weight)  y = Softmax<axis=0>(w)"""
    return case("float[3,1] x", body, axis=[0 if "Sub" in centered else -1], two=2.0, epsilon=epsilon, weight=weight)


SWISH = "m = Mul(x, beta)  s = Sigmoid(m)  y = Mul(x, s)"
SHUFFLE = "r = Reshape(x, parts)  t = Transpose<perm={}>(r)  y = Reshape(t, whole)"

# By the rule that each needs.
MERGES = {
    "copy_shared_image_before_repeats": [
        case(f"float[{shape}] x", body.format(f"y = {spread}"), to=to, w=normal(16, 1, 1))
        for shape, to, body in [
            ("2,16,2,2", [1, 1, 3, 3], "p = MaxPool<kernel_shape=[2,2]>(x)  z = Tanh(p)  {}"),
            ("2,16,1", [1, 1, 3], "p = Conv<group=16>(x, w)  {}  z = MaxPool<kernel_shape=[2], pads=[1,1]>(p)"),
            ("2,16,2,2", [1, 1, 3, 3], "p = MaxPool<kernel_shape=[2,2]>(x)  z = Concat<axis=3>(p, p)  {}"),
        ]
        for spread in ("Expand(p, to)", "Tile(p, to)", "Concat<axis=2>(p, p, p)")
    ]
    + [
        case("float[1,1,3,5] x", f"p = MaxPool<kernel_shape=[2,2]>(x)  {readers}", to=[1, 3, 1, 1])
        for spread in ("Expand(p, to)", "Concat<axis=1>(p, p)")
        for readers in (f"y = {spread}  z = Tanh(p)", f"z = Tanh(p)  y = {spread}")
    ],
    "fence_kept_size_beside_free_sizes": [
        case("float[a,b] x, float[4,3] rest", "y = Concat<axis=1>(x, rest)", {"x": normal(*shape)})
        for shape in [(4, 2), (1, 0)]
    ],
    "spell_out_copies_beside_free_sizes": [
        case("float[a,b,c] x", "y = Reshape(x, to)", {"x": normal(*shape)}, to=to)
        for shape, to in [((2, 3, 4), [0, 3, 0]), ((3, 0, 0), [0, 3, 0]), ((0, 5, 7), [0, 3, 2])]
    ],
    "keep_axes_of_empty_batch": [
        case(
            "float[n,2,5,m] x",
            "c = ConvTranspose<group=2>(x, w)  y = ReduceSum<keepdims=0>(c, axes)",
            {"x": normal(0, 2, 5, 5)},
            w=normal(2, 1, 3, 3),
            axes=axes,
        )
        for axes in ([0], [0, 1], [0, 1, 2, 3])
    ],
    "fence_few_channels_from_sum": [
        case("float[n,2,2,1] x", "c = Conv<pads=[1,0,1,0]>(x, w)  y = Sub(c, x)", w=normal(2, 2, 3, 1)),
        case("float[n,1,3] x", "c = Conv<pads=[1,1]>(x, w)  y = Sub(c, x)", w=normal(1, 1, 3)),
        case(
            "float[n,1,2,2] x",
            "c = Conv<pads=[1,1,1,1]>(x, w)  d = Conv(x, u)  y = Add(c, d)",
            w=normal(4, 1, 3, 3),
            u=normal(4, 1, 1, 1),
        ),
    ],
    "fence_sum_of_single_pixels": [
        case(
            "float[n,8,1,1] x",
            f"c = Conv(x, w)  t = Tanh(x)  s = Add(c, t)  y = {op}(s, v)",
            {"x": normal(1, 8, 1, 1)},
            w=normal(8, 8, 1, 1),
            v=normal(8, 1, 1),
        )
        for op in ("Add", "Mul", "PRelu")
    ],
    "fence_cast_from_search": [
        case("float[4] x", "c = Cast<to=6>(x)  y = NonZero(c)", {"x": np.float32([0.5, 1, 0, -0.25])})
    ],
    "fence_new_axis_from_gather": [
        case("float[n,m] x", "u = Unsqueeze(x, axis)  y = Gather<axis=1>(u, twice)", axis=[1], twice=[0, 0])
    ],
    "fence_broadcast_from_squeeze": [
        case(
            "float[n,m,k] x, float[p,1] other",
            "u = Unsqueeze(x, second)  v = Unsqueeze(other, first)  s = Add(u, v)  y = Squeeze(s, second)",
            {"x": normal(3, 3, 3), "other": normal(3, 1)},
            first=[0],
            second=[1],
        )
    ],
    "fence_pad_from_blocks": [
        case(
            "float[2,3,2,2] x",
            "t = Transpose<perm=[1,0,2,3]>(x)  p = Pad(t, pads)  s = SpaceToDepth<blocksize=2>(p)  y = Reshape(s, to)",
            pads=[0, 0, 0, 2, 0, 0, 2, 0],
            to=[8, 3, 2, 2],
        )
    ],
    "fence_regrouped_batch": [
        case("float[n,4,2,2] x", SHUFFLE.format([0, 2, 1, 3]), parts=[1, -1, 2, 4], whole=[-1, 4, 2, 2]),
        case(
            "float[n,6,2,2] x",
            SHUFFLE.format([0, 1, 4, 2, 5, 3]),
            {"x": normal(2, 6, 2, 2)},
            parts=[-1, 1, 2, 2, 2, 2],
            whole=[-1, 1, 4, 4],
        ),
    ],
    "fence_product_from_unflattening": [
        case(
            "float[5,3] a, float[2,3,4] x",
            """t = Transpose<perm=[1,2,0]>(x)  f = Reshape(t, flat)  m = MatMul(a, f)  r = Reshape(m, to)
            y = Transpose<perm=[2,0,1]>(r)""",
            flat=[3, 8],
            to=[5, 2, 4],
        )
    ],
    "state_lengths_of_parts": [
        case("float[1,2,2,2] x", f"{HALVES}  y = Concat<axis=2>(a, a, b, b)"),
        case(
            "float[3,2,4] x",
            f"{HALVES}  c = Squeeze(a, axis)  d = Squeeze(b, axis)  y = Concat<axis=-1>(c, d)",
            axis=[1],
        ),
        reordered("r, g, b = Split<axis=1, num_outputs=3>(x)  t = Concat<axis=1>(b, g, r)", "PRelu(t, slopes)"),
        gru_cell(one=2.0),
        gru_cell(kept="x"),
        gru_cell(bias=(6,)),
        joint_lstm_cell("i, f, g, o"),
        joint_lstm_cell("o, g, f, i"),
    ],
    "count_reordered_axis_from_end": [
        reordered("t = Gather<axis=1>(x, order)", "PRelu(t, slopes)", order=(2, 1, 0)),
        reordered("t = Gather<axis=1>(x, order)", "Tanh(t)"),
    ],
    "fence_convolutions_from_groups": [
        grouped("b", "a"),
        grouped("b", "b"),
        grouped(axis=2),
        case(
            "float[2,4,2,n] x",
            f"{HALVES}  c = Conv(a, u, bias)  d = Conv(b, v)  j = Concat<axis=2>(c, d)  y = Reciprocal(j)",
            {"x": normal(2, 4, 2, 3)},
            bias=[0.0, 0.0],
            **FILTERS,
        ),
    ],
    "fence_convolution_from_broadcast_term": [
        convolved_beside("n,2,3,5", (4, 2, 3, 5), "1,2,3,5", (1, 2, 3, 5)),
        convolved_beside("n,2,3,5", (4, 2, 3, 5), "1,2,3,5", (1, 2, 3, 5), "Sub"),
        convolved_beside("n,2,3,5", (1, 2, 3, 5), "2,2,3,5", (2, 2, 3, 5)),
        convolved_beside("2,2,3,5", (2, 2, 3, 5), "m,2,3,5", (1, 2, 3, 5)),
        convolved_beside("n,2,3,5", (2, 2, 3, 5), "n,2,h,w", (2, 2, 1, 1)),
    ],
    "fence_operand_from_chain": [
        chained("y = Sub(q, x)"),
        chained("e = Tanh(x)  y = Add(q, e)"),
        chained("y = Mish(q)"),
        chained("z = Neg(q)  e = Tanh(x)  y = Add(e, q)"),
        chained("c = Less(x, b)  y = Where(c, q, x)"),
    ],
    "fence_product_from_conversion": [
        case("float[2,4] x", f"p = MatMul(x, u)  r = Relu(p)  q = MatMul(r, u)  {tail}", u=3 * normal(4, 4))
        for tail in ("y = Cast<to=6>(q)", "c = Cast<to=7>(q)  y = Transpose(c)")
    ],
    "fence_open_scores_from_fixed_mask": [
        case(
            f"float[{shape}] q, float[?,?,32] k, float[?,32,?] v",
            "p = MatMul(q, k)  s = Mul(p, mask)  a = Softmax(s)  b = Relu(a)  y = MatMul(b, v)",
            {"q": normal(3, 5, 16), "k": normal(3, 16, 32), "v": normal(3, 32, 16)},
            mask=normal(3, 5, 32),
        )
        for shape in ("?,?,?", "3,?,?")
    ],
    "fence_open_product_from_broadcast": [
        case(
            "float[?,?] x, float[?,?] k, bool[3,3] kept",
            "p = Gemm<transB=1>(x, k)  e = Where(kept, p, low)  y = Softmax(e)",
            low=-30.0,
        )
    ],
    "fence_channels_from_product": [
        case(
            "float[n,4,4,3] x",
            "p = MatMul(x, w)  e = Expand(p, to)  y = Sub(e, each)",
            w=normal(3, 4),
            to=[3, 4, 4, 4],
            each=normal(4, 1, 1),
        ),
        case(
            "float[n,8,m,2] x, float[n,8,2,8] k",
            "f = MatMul(k, w)  p = MatMul(x, f)  y = Mul(p, each)",
            w=normal(8, 8),
            each=normal(1, 8, 1, 1),
        ),
    ],
    "fence_factor_from_overflow": [
        case(
            "float[4] x",
            "s = Sub(one, x)  t = Add(s, one)  y = Mul(t, lowest)",
            {"x": np.float32([2, 2, 1.5, 2])},
            one=1.0,
            lowest=-3e38,
        ),
        halves("t = Mul(x, a)  y = Mul(t, a)", 1e-3, a=900),
        halves("t = Div(x, a)  y = Div(t, a)", 6e4, a=900),
        halves("t = MatMul(x, a)  y = Mul(t, b)", 1e-3, a=np.eye(2) * 900, b=900),
        halves("t = Conv(x, a)  y = Mul(t, b)", 6e4, a=np.eye(2)[..., None] / 900, b=1e-4),
    ],
    "fence_factor_from_weights": [halves("t = Mul(x, b)  y = Conv(t, a)", 1e-3, a=np.eye(2)[..., None] * 900, b=900)],
    "narrow_infinite_doubles": [
        case(
            "float[3] x, bool[3] c",
            "d = Cast<to=11>(x)  low = Cast<to=11>(none)  w = Where(c, d, low)  y = Cast<to=1>(w)",
            {"c": [True, False, True]},
            none=-np.inf,
        )
    ],
    "fence_constant_heads": [
        case(f"float[2,3,{rows},8] q, float[2,3,6,8] {fed}", ATTENTION, **{fixed: normal(2, 3, 6, 8)})
        for rows in (4, "n")
        for fed, fixed in ("kv", "vk")
    ],
    "multiply_by_column": [
        case("float[3] x", "p = MatMul(k, x)  y = Mul(p, s)", k=normal(*shape), s=normal(3))
        for shape in ((3, 3), (6, 3, 3))
    ],
    "fence_scale_from_product_of_row": [
        case(f"float[4] v, float[{batch},4,4,4] x", "p = MatMul(v, x)  y = Mul(p, s)", s=normal(4, 1, 1))
        for batch in (1, 4)
    ],
    "rescale_extreme_divisor": [
        halves("y = Div(x, a)", 1e-3, a=[2e-6, 3]),
        case("float[2] x", "y = Div(x, a)", {"x": np.float32([0, 1e-30])}, a=1e-40),
        case("float[2] x", "y = Div(x, a)", {"x": np.float32([-3e38, 1])}, a=[-3e38, 2]),
    ],
    "fence_broadcast_gate": [lstm_cell_by_gates(h=1, c=2), lstm_cell_by_gates(h=2, c=1)],
    "fence_widening_swish": [
        case("float[3,1] x", SWISH, beta=np.full((1, 4), 1.5)),
        case("float[3] x, float[1] beta", SWISH),
    ],
    "fence_norm_from_widening": [
        normalized(0.5, np.full((1, 4), 3.0)),
        normalized(np.full((1, 4), 0.5), 3.0, "Sub(x, mean)"),
    ],
    "fence_output_from_transpose": [
        returned_and_transposed("Flatten(t)", "2,4,4,8", [0, 3, 1, 2], "y = Conv(p, w)", w=normal(8, 8, 1, 1)),
        returned_and_transposed("Concat<axis=0>(t, x)", "2,4,8", [0, 2, 1], "y = Conv(p, w)", w=normal(8, 8, 1)),
        returned_and_transposed(
            "Flatten(t)", "2,2,3", [0, 1, 2], "all, y = RNN<hidden_size=3>(p, w, w)", w=normal(1, 3, 3)
        ),
    ],
    "fence_broadcast_rotation": [
        case(
            "float[6,1,1,4] x, float[6,1,1,4] cosine, float[6,1,1,4] sine",
            """low, high = Split<axis=3>(x, halves)  n = Neg(low)  t = Concat<axis=-1>(n, high)
            p = Mul(x, cosine)  q = Mul(t, sine)  y = Add(p, q)""",
            halves=[2, 2],
        )
    ],
    "fence_scale_from_convolution": [
        case(
            f"float[{shape}] x",
            f"t = Mul(x, scale)  s = {step}(t)  y = Conv(s, w)",
            feed,
            scale=normal(1, 3, 1, 1),
            w=normal(2, 3, 1, 1),
        )
        for shape, feed in (("1,1,4,4", None), ("4,4", None), ("1,c,4,4", {"x": normal(1, 1, 4, 4)}))
        for step in ("Identity", "Neg")
    ],
    "slice_before_pointwise_convolution": [
        case("float[1,4,4,4] x", f"{HALVES}  z = Neg(a)  r = {step}  y = Conv<strides=[2,2]>(r, u)", one=1.0, **FILTERS)
        for step in ("Relu(b)", "Clip(b, one)")
    ],
    "shift_sizes_that_a_concat_equates": [
        case(
            "float[a,b,c] x, float[d,e,f] like",
            """r = ReduceSum<keepdims=0>(x, last)  to = Shape(like)  t = Reshape<allowzero=1>(r, to)
            y = Concat<axis=2>(t, x)""",
            {"x": normal(0, 5, 4), "like": normal(0, 5, 4)},
            last=[2],
        ),
    ],
    "make_single_number_scalar": [
        case("float[n,3] x, float[2] k", "t = Transpose(x)  y = Add(t, two)  z = Concat<axis=0>(two, k)", two=[2.0])
    ],
    "fence_sizes_moved_unseen": [
        case(
            "float[a,2,b,c] x",
            """first = Shape<end=1>(x)  last = Shape<start=2>(x)  sizes = Concat<axis=0>(first, middle, last)
            padded = Pad(sizes, pads)  to = Slice(padded, one, six)  y = Reshape<allowzero=1>(x, to)""",
            {"x": normal(2, 2, 0, 2)},
            middle=[1, 2],
            pads=[1, 0],
            one=[1],
            six=[6],
        )
    ],
    "fence_zero_beside_kept_size": [
        case(
            "float[a,2,b,c] x",
            """first = Shape<end=1>(x)  last = Shape<start=2>(x)  to = Concat<axis=0>(first, middle, last)
            y = Reshape<allowzero=1>(x, to)""",
            {"x": normal(2, 2, 0, 2)},
            middle=[1, 2],
        )
    ],
    "fence_pool_from_activation": [
        case("float[1,8,6,6] x", f"c = Conv(x, w)  p = MaxPool<kernel_shape=[2,2]>(c)  {step}", w=normal(8, 8, 1, 1))
        for step in ("y = HardSwish(p)", "s = Sigmoid(p)  y = Mul(p, s)", "y = Abs(p)", "f = Flatten(p)  y = Abs(f)")
    ],
    "copy_single_open_channel": [
        case(
            "float[n,3,h,w] x",
            f"t = ConvTranspose(x, k)  y = {step}",
            {"x": normal(8, 3, 4, 1)},
            k=normal(3, 1, 1, 1),
            pads=[0, 0, 1, 2, 0, 0, 1, 2],
        )
        for step in ("Pad(t, pads)", "Concat<axis=3>(t, t)")
    ],
    # Only older releases need the rest.
    "fence_single_bias_from_product": [
        case(
            "float[n,1,2,8,8] x",
            "p = MatMul(x, w)  s = Mul(p, scale)  y = Add(s, bias)",
            w=normal(8, 8),
            scale=np.full([1] * 5, 0.75),
            bias=np.full([1] * 5, 0.5),
        )
    ],
    "fence_mask_from_second_mask": [
        case(
            "float[n,2,m,4] q, float[n,2,4,4] k, bool[4] padding, bool[m,4] causal",
            """p = MatMul(q, k)  a = Where(padding, p, low)  b = Where(causal, a, low)  s = Softmax(b)  r = Relu(s)
            y = MatMul(r, k)""",
            low=-30.0,
        )
    ],
    "fence_square_queries": [
        case(
            "float[1,2,8,8] q, float[1,32,2,8] k, float[1,2,32,8] v",
            f"t = Transpose<perm=[0,2,3,1]>(k)  p = MatMul(q, t)  s = Softmax(p)  r = {step}(s)  y = MatMul(r, v)",
        )
        for step in ("Identity", "Relu")
    ],
    "fence_pair_from_extreme": [
        case("float[n] a, float[1] b", "c = Concat<axis=0>(a, b)  y = ReduceLogSumExp(c)"),
        case("float[2,3] a, float[2,3] b", "c = Concat<axis=1>(a, b)  y = ReduceLogSumExp(c, axis)", axis=[1]),
    ],
    "fence_split_axis_from_reduction": [
        case("float[2,6] x", "r = Reshape(x, to)  y = ReduceSum<keepdims=0>(r, axis)", to=[2, 1, 3, 2], axis=[axis])
        for axis in (0, 3)
    ],
    "fence_reduction_from_reshape": [
        case("float[n,3,4] x", "r = ReduceMean<keepdims=0>(x, axis)  y = Reshape(r, column)", axis=[1], column=[-1, 1])
    ],
    "widen_bounds_of_two_slices": [
        case(
            "float[4,4] x, int32[1] start",
            "a = Slice(x, start, end, first)  y = Slice(a, one, three, one)",
            {"start": np.int32([1])},
            end=np.int32([3]),
            first=np.int32([0]),
            one=[1],
            three=[3],
        )
    ],
    "hide_sizes_from_abs": [
        case(
            "float[n,m] x",
            "s = Shape(x)  a = Sub(zero, s)  b = Sub(less, a)  f = Cast<to=1>(b)  y = Abs(f)",
            {"x": normal(1, 4)},
            zero=0,
            less=-2,
        )
    ],
    "fence_float_cast": [
        case(
            "float16[1,2,4,4] x",
            "c = Conv(x, u)  d = Cast<to=1>(c)  p = MaxPool<kernel_shape=[2,2]>(d)  y = Abs(p)",
            {"x": np.float16(np.round(normal(1, 2, 4, 4) * 4))},
            u=np.float16([1, -2, 3, -1]).reshape(2, 2, 1, 1),
        )
    ],
    "fence_scale_from_fed_matrix": [
        case("float[1,2,2] x, float[2,2] m", "p = MatMul(x, m)  y = Mul(p, k)", k=[-0.75, 2])
    ],
    "fence_widening_scale_from_convolution": [
        case(
            "float[8,1,3,6] x",
            "c = Conv(x, u)  s = Mul(k, c)  n = Sub(zeros, s)  y = Conv(n, v)",
            u=normal(1, 1, 1, 1),
            k=normal(3, 1, 1),
            zeros=np.zeros((3, 1)),
            v=normal(2, 3, 1, 1),
        )
    ],
    "fence_large_shift": [
        *(
            case(
                "float[n,2] x",
                f"c = Sub(one, x)  m = Mul(c, low)  {tail}",
                {"x": np.ones((2, 2), np.float32)},
                one=1.0,
                low=low,
                bias=[0, 0.0123],
                slight=0.0123,
            )
            for low in (-1e9, -100.0)
            for tail in ("y = Add(m, bias)", "t = Transpose(m)  y = Add(t, slight)")
        ),
        case("float[2] x", "c = Sub(x, far)  y = Mul(c, k)", {"x": np.float32([1e6 + 1, 1e6 + 2])}, far=1e6, k=0.3),
    ],
    "fence_part_from_compressed_table": [
        case(
            "int32[8] x",
            "a, b = Split<num_outputs=2>(x)  t = DequantizeLinear<axis=0>(codes, scales, zeros)  y = Gather(t, b)",
            {"x": np.arange(8, dtype=np.int32)},
            codes=(normal(8, 600) * 20 + 100).astype(np.uint8),
            scales=np.linspace(0.1, 0.8, 8),
            zeros=np.arange(8, dtype=np.uint8),
        )
    ],
    "hide_bound_of_sliced_axis": [
        case(
            "float[n] x, int64[1] start",
            """a = Slice(x, first, last, axis, step)  b = Slice(a, start, end)  m = Shape(a)  k = Shape(b)
            both = Concat<axis=0>(k, m)  y = Expand(one, both)""",
            {"x": normal(4), "start": [1]},
            first=[first],
            last=[last],
            step=[step],
            axis=[0],
            end=[LAST],
            one=1.0,
        )
        for first, last, step in ((0, 2, 1), (-1, -3, -1))
    ],
}


@pytest.mark.parametrize(
    ("model", "feed"),
    [pytest.param(*each, id=f"{name}-{idx}") for name, cases in MERGES.items() for idx, each in enumerate(cases)],
)
def test_the_results_are_the_source_s(model, feed):
    check_ir(model, feed)


@pytest.mark.parametrize("step", ["i = ArgMax(x)", "c = Cast<to=2>(x)  z, i = Split<num_outputs=2>(c)"])
def test_one_of_several_results_is_cast_to_bool(step):
    check_ir(*case("float[2,2] x", f"{step}  y = Cast<to=9>(i)", {"x": np.float32([[1, 2], [3, 0]])}))


def test_a_later_part_of_a_split_is_convolved_in_groups():
    check_ir(*grouped(before="z, x = Split<num_outputs=2>(image)", shape="2,4,2,2"))


@pytest.mark.parametrize("step", ["Gather(table, kept)", "Concat<axis=0>(kept, table)"])
def test_indices_behind_a_suppression_may_be_negative(step):
    body = f"""found = NonMaxSuppression(boxes, scores, most)  kept = Gather<axis=1>(found, last)  places = {step}
        y = Gather(x, places)"""
    feed = {"boxes": np.float32([[[0, 0, 1, 1], [0, 2, 1, 3]]])}
    check_ir(*case("float[1,2,4] boxes, float[1,1,2] scores, float[5] x", body, feed, most=[9], last=2, table=[-1, -2]))


def noise_with(op, number):
    return case("float[n] x", f"noise = RandomUniformLike(x)  y = {op}(noise, number)", number=number)


@pytest.mark.parametrize(("op", "number", "low", "high"), [("Mul", -2.0, -2, 0), ("Add", 2.0**30, 2**30, 2**30)])
def test_a_number_reverses_or_swamps_the_range_of_noise(op, number, low, high, tmp_path):
    xml = mo.save_model(convert(noise_with(op, number)[0]), tmp_path / "model.xml")[0]
    y = run_openvino(xml, {"x": normal(1000)})["y"]
    assert (y.min(), y.max()) == pytest.approx((low, high), abs=0.1)


def test_only_the_end_of_a_slice_has_a_known_length():
    check_ir(*case("float[5] x, int64[k] start", "y = Slice(x, start, end)", {"start": [1]}, end=[4]))


def test_only_openvino_knows_that_a_sliced_axis_is_empty():
    body = "a = Slice(x, last, end)  b = Slice(a, before, last)  y = Slice(b, far, four)"
    check_ir(*case("float[n,m] x", body, {"x": normal(4, 4)}, last=[-1], end=[LAST], before=[-2], far=[-9], four=[4]))


def test_nothing_is_sliced_from_a_start_that_comes_at_run_time():
    body = "sizes = Shape(x)  y = Slice(sizes, start, end)"
    check_ir(*case("float x, int64[1] start", body, {"start": [0]}, end=[4]))


def test_a_transposed_tensor_is_reduced_to_a_scalar_in_two_steps():
    body = "t = Transpose(x)  r = ReduceSum<keepdims=0>(t, first)  y = ReduceSum<keepdims=0>(r, first)"
    check_ir(*case("float[n,m] x", body, first=[0]))


def test_a_transposed_tensor_is_also_joined():
    body = "t = Tanh(x)  c = Concat<axis=0>(t, x)  z = Relu(c)  p = Transpose<perm=[0,2,1]>(t)  y = Conv(p, w)"
    check_ir(*case("float[2,4,8] x", body, w=normal(8, 8, 1)))


def test_a_bias_of_zeros_does_not_hide_a_normalization():
    body = """s = Mul(x, x)  m = ReduceMean(s, last)  a = Add(m, tenth)  r = Sqrt(a)  d = Div(x, r)  e = Sub(d, zeros)
        y = Mul(e, weight)"""
    check_ir(*case("float[4,3,4] x", body, last=[-1], tenth=0.1, zeros=np.zeros(4), weight=normal(1, 1, 1, 4)))


def test_an_epsilon_adds_an_axis_to_a_normalization():
    body = """s = Mul(x, x)  m = ReduceMean(s, first)  a = Add(m, small)  r = Sqrt(a)  i = Div(one, r)  t = Mul(i, x)
        u = Mul(t, s)  y = Add(x, u)  z = Mul(m, r)"""
    check_ir(*case("float[n] x", body, first=[0], small=[[0.25]], one=1.0))


def test_a_slope_has_an_open_size():
    body = "p = MatMul(x, w)  slope = Max(least, each)  y = PRelu(p, slope)"
    feed = {"least": np.float32([-9])}
    check_ir(*case("float[2,4,4,3] x, float[4,1,1] each, float[n] least", body, feed, w=normal(3, 4)))


def test_boxes_have_an_open_number_of_corners():
    feed = {"boxes": np.float32([[[0, 0, 1, 1], [0, 2, 1, 3]]])}
    check_ir(
        *case("float[a,b,c] boxes, float[1,1,2] scores", "y = NonMaxSuppression(boxes, scores, most)", feed, most=[9])
    )


def test_a_widened_single_channel_is_tiled():
    body = "e = Expand(x, to)  y = Tile(e, twice)  z = Neg(e)"
    check_ir(*case("float[n,1,m,4] x", body, {"x": normal(1, 1, 3, 4)}, to=[3, 1, 3, 4], twice=[2, 2, 1, 1]))


def test_a_computed_choice_follows_attention():
    body = """p = Gemm<transB=1>(x, x)  r = Relu(p)  s = Softmax(r)  a = MatMul(s, x)  c = Less(k, zero)
        e = Where(c, a, x)  y = Gemm<transB=1>(e, e)"""
    check_ir(*case("float[2,5] x, float[2,5] k", body, zero=0.0))


def test_a_scale_fixes_an_open_size_behind_attention():
    body = "t = Transpose<perm=[0,1,3,2]>(x)  p = MatMul(x, t)  s = Softmax(p)  a = MatMul(s, x)  y = Mul(a, scale)"
    check_ir(*case("float[n,4,m,32] x", body, {"x": normal(1, 4, 2, 32)}, scale=normal(2, 32)))


def test_a_search_that_gives_up_takes_the_exact_form():
    chain = "  ".join(f"t{idx + 1} = Sin(t{idx})" for idx in range(300))
    body = f"{HALVES}  z = Neg(a)  t0 = Relu(b)  {chain}  y = Conv<strides=[2,2]>(t300, u)"
    assert check_ir(*case("float[1,4,4,4] x", body, **FILTERS))["Slice"] == 1


def test_a_scale_for_each_head_follows_attention():
    body = """t = Transpose<perm=[0,1,3,2]>(x)  p = MatMul(x, t)  s = Softmax(p)  v = MatMul(x, w)  a = MatMul(s, v)
        y = Mul(a, each)"""
    check_ir(*case("float[n,3,3,3] x", body, w=normal(3, 3), each=normal(1, 3, 1, 1)))


def test_the_first_part_of_a_split_precedes_a_strided_convolution():
    body = "a, b = Split<num_outputs=2>(x)  n = Neg(a)  s = Add(n, b)  y = Conv<strides=[3,3]>(s, w)"
    check_ir(*case("float[4,3,3,3] x", body, w=normal(2, 3, 1, 1)))
    body = "a, b = Split<num_outputs=2>(x)  z = Tanh(b)  n = Neg(a)  s = Add(n, k)  y = Conv<strides=[3,3]>(s, w)"
    check_ir(*case("float[4,3,3,3] x, float[?,?,?,?] k", body, {"k": normal(2, 3, 3, 3)}, w=normal(2, 3, 1, 1)))


def test_a_residual_of_the_same_shape_has_no_fence():
    assert "Maximum" not in check_ir(*case("float[n,2,h,w] x", "c = Conv(x, u)  y = Add(c, x)", **FILTERS))


def test_a_relu_behind_a_pool_has_no_fence():
    body = "c = Conv(x, u)  p = MaxPool<kernel_shape=[2,2]>(c)  y = Relu(p)"
    assert "Maximum" not in check_ir(*case("float[1,2,4,4] x", body, **FILTERS))


def test_true_groups_are_left_to_openvino():
    assert "Maximum" not in check_ir(*grouped())


def test_the_parts_of_an_open_axis_are_joined_again():
    model = parsed(
        "(float[1,n,2,2] x) => (float[1,?,?,2] y) { a, b = Split<axis=1>(x)  y = Concat<axis=2>(a, a, b, b) }", 13
    )
    check_ir(model, feed_for(model, n=2), feed_for(model, n=4))


@pytest.mark.parametrize("dtype", ["uint8", "float"])
def test_the_nearest_channel_is_taken(dtype):
    body = "s = Slice(x, start, end, axis)  t = Transpose<perm=[0,3,1,2]>(s)  y = Resize(t, , scales)"
    check_ir(*case(f"{dtype}[1,4,4,3] x", body, start=[0], end=[2], axis=[3], scales=[1, 2.0, 2, 2]))


def test_blocks_of_an_open_size_are_resized():
    body = "c = Conv(x, u)  b = SpaceToDepth<blocksize=2>(c)  y = Resize(b, , scales)"
    check_ir(*case("float[n,2,h,w] x", body, {"x": normal(3, 2, 4, 6)}, scales=[1, 1, 2, 2.0], **FILTERS))


def test_a_mish_scales_the_scores_of_attention():
    body = "p = MatMul(x, u)  m = Mish(k)  g = Mul(m, p)  s = Softmax(g)  y = MatMul(s, u)"
    check_ir(*case("float[4,4] x, float[4,4] k", body, u=normal(4, 4)))


def test_an_empty_broadcast_may_lose_its_other_reader():
    body = """n = Shape<start=2>(x)  to = Concat<axis=0>(n, one, n)  c = ConstantOfShape(to)  s = Sub(two, c)
        y = Max(x, s)  a = Abs(c)  e = Slice(a, none, last, one)  z = Slice(e, last, far, one, last)"""
    model, feed = case("float[d,?,d] x", body, {"x": normal(1, 2, 1)}, one=[1], two=2.0, none=[0], last=[-1], far=[-3])
    check_ir(model, feed, {"x": normal(0, 2, 0)})


def test_a_split_may_not_know_how_many_lengths_it_gets():
    check_ir(*case("float[2,6] x, int64[n] lengths", "y, z = Split<axis=1>(x, lengths)", {"lengths": [2, 4]}))


@pytest.mark.parametrize(("shape", "order", "axis"), [("4,3,1", "2,1,0", 2), ("3,1,2,4", "2,0,3,1", 0)])
def test_a_transposed_axis_of_size_one_stays_in_its_place(shape, order, axis):
    body = f"t = Transpose<perm=[{order}]>(x)  y = ReduceMean<keepdims=0>(t, axes)"
    check_ir(*case(f"float[{shape}] x", body, axes=[axis]))


@pytest.mark.parametrize("other", ["fed", "fixed"])
def test_a_convolved_part_is_joined_with_an_input_or_a_constant(other):
    body = f"{HALVES}  c = Conv(a, u)  y = Concat<axis=1>(c, {other})"
    check_ir(*case("float[1,4,2,2] x, float[1,2,2,2] fed", body, fixed=normal(1, 2, 2, 2), u=FILTERS["u"]))


def test_a_scale_is_not_handed_back_to_a_row_s_product():
    body = "p = MatMul(v, x)  q = MatMul(k, p)  y = Mul(q, s)"
    check_ir(*case("float[4] v, float[4,4,4,4] x", body, k=normal(4, 4), s=normal(4, 1, 1)))


@pytest.mark.parametrize(
    ("first", "to", "second"),
    [(np.float16, 1, np.float32), (np.float32, 10, np.float16), (np.float64, 11, np.float64)],
)
def test_a_second_bias_behind_a_cast_leaves_the_first(first, to, second):
    weights = {"u": np.ones((2, 2), first), "b": np.array([1, -0.75], first), "c": np.array([0.75, -0.5], second)}
    given, made = ({np.float16: "float16", np.float32: "float", np.float64: "double"}[x] for x in (first, second))
    model = parsed(f"""({given}[n,m,2] x) => ({made}[n,m,2] y) {{
        p = MatMul(x, u)  q = Sub(p, b)  r = Cast<to={to}>(q)  y = Add(r, c) }}""")
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    check_ir(model, {"x": np.ones((2, 3, 2), first)}, allow_32_bits=True)


def test_a_new_order_of_channels_is_not_followed_through_forks(tmp_path):
    """OpenVINO's work would double at each fork, so the axis is checked before the model is compiled."""
    forks = "".join(f"t{idx} = Mul(x{idx}, x{idx})  x{idx + 1} = Min(t{idx}, x{idx})  " for idx in range(40))
    model, feed = case("float[1,3,2] x", f"x0 = Gather<axis=1>(x, order)  {forks}  y = Neg(x40)", order=[2, 0, 1])
    mo.save_model(mo.convert_model(model), tmp_path / "model.xml")
    (gather,) = (
        op for op in openvino_core().read_model(tmp_path / "model.xml").get_ops() if op.get_type_name() == "Gather"
    )
    assert gather.input_value(2).get_node().data < 0
    check_ir(model, feed)
