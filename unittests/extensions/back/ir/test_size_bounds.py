"""Sizes for which OpenVINO works out wrong or harmful bounds, unless mo hides them."""

import pytest

from unittests.conversion import check_ir
from unittests.extensions.back.ir.test_false_merges import LAST, case, normal

NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "less": -1, "less2": -2, "far": LAST, "back": -LAST}
LISTS = {name: [number] for name, number in NUMBERS.items()}
ROWS = "s = Shape(x)  n = Gather(s, zero)"


def sized(body, shape="a,b", **numbers):
    constants = {name: [number] for name, number in (NUMBERS | numbers).items() if name in body}
    return case(f"float[{shape}] x", body, {"x": normal(1, 1)}, **constants)[0]


def check(model, *shapes):
    return check_ir(model, *({"x": normal(*shape)} for shape in shapes))


@pytest.mark.parametrize(
    "cuts",
    [
        "l = Slice(x, less, far)  t = Slice(l, one, far)",
        "l = Slice(x, zero, one)  t = Slice(l, one, less2, zero, three)",
        "l = Slice(x, less2, far)  e = Slice(l, zero, less2)  t = Concat<axis=0>(e, e)",
        f"{ROWS}  m = Neg(n)  t = Slice(x, m, zero)",
        "l = Slice(x, less2, far)  s = Shape(l)  n = Gather(s, zero)  k = Div(n, three)  t, i = TopK<axis=0>(l, k)",
        f"""{ROWS}  e = Equal(n, zero)  c = Cast<to=7>(e)  f = Equal(c, three)  k = Cast<to=7>(f)
        m = Gather(s, one)  to = Concat<axis=0>(m, k)  t = ConstantOfShape(to)""",
        f"{ROWS}  k = Sub(n, n)  t, i = TopK<axis=0>(x, k)",
    ],
)
def test_a_size_that_is_always_zero_leaves_the_other_one(cuts):
    check(sized(f"{cuts}  y = Unsqueeze(t, zero)"), (5, 4), (1, 2), (2, 3))


def test_a_resize_may_always_leave_nothing():
    body = "l = Slice(x, zero, one, two)  r = Resize(l, , scales)  y = Unsqueeze(r, zero)"
    feed = {"x": normal(1, 1, 3, 4)}
    check_ir(*case("float[1,1,a,b] x", body, feed, zero=[0], one=[1], two=[2], scales=[1, 1, 0.5, 1]))


@pytest.mark.parametrize(
    "cut", ["Slice(x, less2, less2, zero, less)", "Slice(x, back, back, zero, less2)", "Slice(x, three, m, zero, less)"]
)
def test_a_backward_slice_is_not_taken_for_empty(cut):
    body = f"s = Shape(x)  n = Gather(s, one)  m = Neg(n)  t = {cut}  y = Unsqueeze(t, zero)"
    check(sized(body), (1, 2), (5, 7), (5, 1))


@pytest.mark.parametrize(
    ("start", "end", "step"), [(0, 2**30, 1), (-LAST, LAST, 2), (-1, -LAST - 1, -2), (1 - 2**31, 2**31 - 1, 2)]
)
def test_a_far_bound_does_not_overflow_when_parts_are_joined(start, end, step):
    body = """t = Slice(x, start, end, one, step)  c = Concat<axis=1>(t, t)  u = Slice(c, less2, one, one)
        y = Concat<axis=1>(u, c)"""
    check(sized(body, start=start, end=end, step=step), (2, 1), (2, 3))


def repeated(count):
    return sized(f"""t = Slice(x, zero, three)  s = Shape(t)  n = Gather(s, zero)  k = {count}
        repeats = Concat<axis=0>(one, k)  y = Tile(t, repeats)""")


def filled(cut):
    body = f"""t = {cut}  s = Shape(t)  n = ReduceProd(s)  to = Concat<axis=0>(one, n)
        r = ConstantOfShape(to)  y = Concat<axis=1>(r, r)"""
    return case("float[a,b] x", body, {"x": normal(2, 3)}, origin=[0, 0], corner=[2**16] * 2, one=[1])[0]


MOVED = "s = Shape(x)  n = Gather(s, one)  to = Concat<axis=0>(n, less)  y = Reshape(x, to)"


# A model for each rule, and the shapes to run it on.
def stretched(count):
    expanded = f"{ROWS}  k = {count}  to = Concat<axis=0>(k, one)  e = Expand(x, to)"
    return sized(f"{expanded}  q = Shape(e)  y = ConstantOfShape(q)  z = Neg(e)")


def tiled_by_chosen_sizes():
    body = """b = Shape<start=1, end=2>(x)  c = Shape<start=2, end=3>(x)  d = Shape<start=3>(x)  n = Neg(c)
        f = Cast<to=9>(d)  w = Where(f, one, c)  l = LessOrEqual(n, w)  k = Cast<to=7>(l)  e = Max(k, b)
        amounts = Concat<axis=0>(e, zero, zero, zero, zero, zero, zero, zero)  p = Pad(x, amounts)  s = Shape(p)
        cell = Slice(x, corner, ones)  y = Tile(cell, s)"""
    numbers = {"zero": [0], "one": [1], "corner": [0] * 4, "ones": [1] * 4}
    return case("float[a,b,c,d] x", body, {"x": normal(1, 1, 1, 1)}, **numbers)[0]


DOUBLED = "j = Concat<axis=0>(x, x)  to = Concat<axis=0>(n, zero)  y = Reshape(j, to)"
BOUNDED = {
    "hide_bounds_from_arithmetic": (filled("Slice(x, origin, corner)"), [(2, 3)]),
    "hide_bounds_of_shape": (repeated("Sub(n, one)"), [(5, 2), (2, 2), (1, 3)]),
    "drop_sign_of_divisor": (repeated("Mod<fmod=1>(n, less2)"), [(5, 2), (2, 2), (1, 3)]),
    "cut_to_none_after_ranking": (sized(f"{ROWS}  k = Div(n, three)  y, z = TopK<axis=0>(x, k)"), [(7, 2), (2, 2)]),
    "add_axis_to_reshaped_constant": (sized("s = Shape(x)  y = Reshape(table, s)", table=[1.5, 2.5]), [(0, 0), (2, 1)]),
    "state_stretched_sizes": (stretched("Add(n, two)"), [(1, 4), (1, 1)]),
    "pick_sizes_one_by_one": (tiled_by_chosen_sizes(), [(4, 1, 3, 1)]),
    "create_reshaped_emptiness": (sized(f"{ROWS}  {DOUBLED}", "a,0"), [(2, 0), (0, 0)]),
    "fence_moved_size_beside_the_rest": (sized(MOVED, "1,b"), [(1, 3), (1, 0)]),
}


@pytest.mark.parametrize("rule", BOUNDED)
def test_computed_sizes_are_the_source_s(rule):
    model, shapes = BOUNDED[rule]
    check(model, *shapes)


@pytest.mark.parametrize("count", ["Max(n, three)", "Mul(n, n)", "Min(n, one)"])
def test_an_open_size_is_stretched_or_kept(count):
    check(stretched(count), (1, 2), (3, 2) if count != "Mul(n, n)" else (0, 2))


def test_a_bounded_difference_may_be_a_zero_that_copies():
    body = (
        f"{ROWS}  l = Max(n, one)  m = Min(l, three)  k = Sub(m, two)  to = Concat<axis=0>(k, less)  y = Reshape(x, to)"
    )
    check(sized(body), (2, 3), (5, 3))


def test_an_expand_to_another_shape_needs_no_select():
    model, _ = case("float[a,b] x, float[n,m] o", "s = Shape(o)  y = Expand(x, s)")
    assert "Select" not in check_ir(model, {"x": normal(1, 3), "o": normal(2, 3)})


@pytest.mark.parametrize("reader", ["ConstantOfShape(to)", "Tile(x, to)"])
@pytest.mark.parametrize(
    ("count", "shape"),
    [("k = Sub(n, three)", "[1..8,2]"), ("l = Max(n, one)  m = Min(l, five)  k = Sub(three, m)", None)],
)
def test_a_bounded_size_may_seem_negative(count, shape, reader):
    model = sized(f"{ROWS}  {count}  to = Concat<axis=0>(k, one)  y = {reader}", "a,2", five=5)
    check_ir(model, {"x": normal(3, 2)}, {"x": normal(5 if shape else 1, 2)}, input_shape=shape)


def test_a_reshape_of_a_hidden_size_still_finds_the_rest():
    body = """b = Slice(x, less, back, one, less2)  e = Slice(b, one, one)  s = Shape(e)  n = Gather(s, one)
        to = Concat<axis=0>(zero, one, n)  y = Reshape(e, to)"""
    check(sized(body), (2, 5), (3, 1))


def test_a_size_that_only_openvino_finds_fixed_sizes_a_slice():
    body = "p = Pad(x, amounts)  l = Slice(p, less2, far, one, three)  y = Slice(l, less2, five, one)"
    check(case("float[2,b] x", body, {"x": normal(2, 1)}, amounts=[0, 1, 0, 0], five=[5], **LISTS)[0], (2, 6), (2, 0))


def test_a_size_that_only_openvino_takes_from_a_list_of_lengths_sizes_a_slice():
    body = """t = Slice(x, zero, three)  r = ReverseSequence<batch_axis=0, time_axis=1>(t, lengths)
        l = Slice(r, less2, far)  y = Slice(l, start, far)"""
    feed = {"x": normal(2, 3), "start": [1]}
    check_ir(*case("float[a,3] x, int64[1] start", body, feed, lengths=[3, 2], **LISTS))


def test_a_hidden_size_is_still_known_to_be_small():
    body = """t = Slice(x, zero, three)  s = Shape(t)  n = Gather(s, zero)  c = Concat<axis=0>(n, one)  m = ReduceSum(c)
        d = Concat<axis=0>(m, two)  k = ReduceSum(d)  repeats = Concat<axis=0>(one, k)  y = Tile(t, repeats)"""
    check(sized(body), (5, 2), (1, 3))


@pytest.mark.parametrize(
    "body",
    [
        "l = Slice(x, less2, far)  y = Slice(l, one, far)",
        "y = Slice(x, less, back, zero, less)",
        "y = Slice(x, many, far)",
        "s = Shape(x)  n = Gather(s, one)  m = Neg(n)  y = Slice(x, m, far)",
        f"{ROWS}  k = Min(n, three)  y, z = TopK<axis=0>(x, k)",
    ],
)
def test_ordinary_sizes_stay_in_sight(body):
    layers = check(sized(body, many=4096), (5, 2))
    assert (layers["Roll"], layers["Slice"]) == (0, body.count("Slice"))
