"""A model is refused if 32 bits may change it, and converts if it only does what is usual with ids and sizes."""

import numpy as np
import onnx.parser
import pytest

import mo
from unittests.conversion import check_ir, convert, feed_for

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 seven = {7}, int64 prime = {1000003},
    int64 huge = {9000000000}, int64 least = {-9223372036854775808}, int64[1] first = {0}, int64[1] second = {1},
    int64[1] end = {9223372036854775807}, int64[3] table = {5000000000, 6, 7}, float[3] row = {1, 2, 3},
    double tenth = {0.1}, double half = {0.5}, bool yes = {1}>"""
IDS = "int64[1,n] a, int64[1,n] b"


def parsed(inputs, output, nodes):
    header = '<ir_version: 9, opset_import: ["": 18]>'
    return onnx.parser.parse_model(f"{header} g ({inputs}) => ({output} y) {CONSTANTS} {{ {nodes} }}")


def looped(step, result="y", start="one"):
    body = f"b (int64 i, bool go, int64 s) => (bool on, int64 t) {{ on = Identity(go)  {step} }}"
    return f"{result} = Loop(trips, yes, {start}) <body = {body}>"


USUAL = {
    "positions": (IDS, "int64[1,n]", "c = CumSum(b, one)  d = Sub(c, one)  y = Mul(d, b)"),
    "lengths": (IDS, "int64[1,1]", "c = ReduceSum(b, second)  d = Div(c, two)  y = Add(d, one)"),
    "past and new length": ("int64 p, int64[1,n] b", "int64[1,1]", "c = ReduceSum(b, second)  y = Add(p, c)"),
    "next position": (IDS, "int64[1,n]", "y = Add(a, one)"),
    "ids and one more": ("int64[1,n] a, float[1,k] x", "int64[1,?]", "t = ArgMax<axis=1>(x)  y = Concat<axis=1>(a, t)"),
    "masked ids as indices": (IDS, "float[1,n]", "p = Mul(a, b)  d = Sub(p, two)  y = Gather(row, d)"),
    "a product as int32": (IDS, "int32[1,n]", "p = Mul(a, b)  y = Cast<to=6>(p)"),
    "distances": (IDS, "float[1,n]", "d = Sub(a, b)  m = Abs(d)  c = Min(m, seven)  y = Cast<to=1>(c)"),
    "a remainder of ids": (IDS, "int64[1,n]", "m = Mod(a, seven)  y = Mul(m, prime)"),
    "clipped ids": (IDS, "int64[1,n]", "m = Clip(a, zero, seven)  y = Mul(m, prime)"),
    "low bits": (IDS, "int64[1,n]", "p = Mul(a, prime)  y = BitwiseAnd(p, seven)"),
    "a size": ("float[n,m,300,300] x", "int64", "y = Size(x)"),
    "flat indices": (
        "float[n,k] x",
        "int64[2,?]",
        "i = NonZero(x)  s = Shape<start=1>(x)  r = Mul(i, s)  p = Add(r, i)  y = Mod(p, s)",
    ),
    "a float as a label": ("float[n] x", "int64[n]", "y = Cast<to=7>(x)"),
    "a counter": ("int64 trips", "int64", looped("t = Add(s, one)")),
    "a sum of trip numbers": ("int64 trips", "int64", looped("t = Add(s, i)")),
    "a state that is reduced": ("int64 trips", "int64", looped("p = Mul(s, seven)  t = Mod(p, prime)")),
    "a bound of a slice": (
        "float[n,m] x",
        "float[?,?]",
        "s = Shape<end=1>(x)  e = Concat<axis=0>(s, end)  z = Concat<axis=0>(first, second)  y = Slice(x, z, e)",
    ),
    "bounds beyond the data": (IDS, "int64[1,n]", "y = Clip(a, least, huge)"),
    "a comparison": (IDS, "bool[1,n]", "y = Less(a, huge)"),
    "masked max": (IDS, "bool[1,1]", "m = Less(a, b)  w = Where(m, a, least)  r = ReduceMax(w)  y = Less(r, one)"),
    "float64 as float32": ("double[n] x", "float[1,n]", "u = Unsqueeze(x, first)  y = Cast<to=1>(u)"),
    "float32 as float64": ("float[n] x", "double[n]", "c = Cast<to=11>(x)  y = Max(c, half)"),
}  # fmt: skip

REFUSED = {
    "a sum of inputs": (IDS, "int64[1,n]", "[it] y = Add(a, b)"),
    "a product of inputs": (IDS, "int64[1,n]", "[it] p = Mul(a, b)  y = Neg(p)"),
    "a hash": (IDS, "float[1,n]", "[it] p = Mul(a, prime)  m = Mod(p, two)  y = Gather(row, m)"),
    "a hash of int32": ("int32[n] x", "int64[n]", "a = Cast<to=7>(x)  [it] p = Mul(a, prime)  y = Mod(p, seven)"),
    "a hash of positions": (
        "float[n] x",
        "int64[n]",
        "n = Size(x)  r = Range(zero, n, one)  [it] p = Mul(r, prime)  y = Mod(p, seven)",
    ),
    "a hash of a size": ("float[n] x", "int64", "n = Size(x)  [it] p = Mul(n, prime)  y = Mod(p, seven)"),
    "a divided product": (IDS, "float[1,n]", "[it] p = Mul(a, b)  d = Div(p, prime)  y = Cast<to=1>(d)"),
    "products that cancel": (IDS, "float[1,n]", "[it] p = Mul(a, a)  q = Mul(b, b)  d = Sub(p, q)  y = Cast<to=1>(d)"),
    "a mean": (IDS, "int64[1,1]", "[it] y = ReduceMean(a, second)"),
    "a reduced product": (IDS, "int64[1,1]", "[it] y = ReduceProd(a, second)"),
    "uint32 as int64": ("uint32[n] x", "int64[n]", "[it] y = Cast<to=7>(x)"),
    "a factorial": ("int64 trips", "int64", looped("k = Add(i, one)  [it] t = Mul(s, k)")),
    "a state that doubles": ("int64 trips", "int64", looped("t = Add(s, s)")),
    "a product in a branch": (
        f"{IDS}, bool c",
        "int64[1,n]",
        """y = If(c) <then_branch = t () => (int64[1,n] p) { [it] p = Mul(a, b) },
                      else_branch = e () => (int64[1,n] q) { q = Neg(a) }>""",
    ),
    "a table": (IDS, "int64[1,n]", "y = Gather(table, a)"),
    "a large offset": (IDS, "int32[1,n]", "s = Add(a, huge)  y = Cast<to=6>(s)"),
    "a bound that is reached": (IDS, "int64[1,n]", "y = Max(a, huge)"),
    "float64 arithmetic": ("double[n] x", "float[n]", "[it] d = Sub(x, half)  y = Cast<to=1>(d)"),
    "a float64 comparison": ("double[n] x", "bool[1,n]", "u = Unsqueeze(x, first)  [it] y = Less(u, half)"),
    "moved float64": ("double[n] x", "double[1,n]", "[it] y = Unsqueeze(x, first)"),
    "a float64 result": ("float[n] x", "double[n]", "c = Cast<to=11>(x)  [it] y = Mul(c, c)"),
    "a float64 constant": ("float[n] x", "double[n]", "c = Cast<to=11>(x)  y = Max(c, tenth)"),
    "int32 as float64": ("int32[n] x", "double[n]", "[it] y = Cast<to=11>(x)"),
}  # fmt: skip


def named(inputs, output, nodes):
    """The node behind `[it]` gets that name."""
    model = parsed(inputs, output, nodes.replace("[it] ", ""))
    marked = nodes.partition("[it] ")[2].partition(" ")[0]
    graphs = [model.graph, *(entry.g for node in model.graph.node for entry in node.attribute)]
    for node in (node for graph in graphs for node in graph.node if node.output[0] == marked):
        node.name = "it"
    return model


@pytest.mark.parametrize("name", USUAL)
def test_converts_without_the_flag(name):
    check_ir(parsed(*USUAL[name]))


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused_but_for_the_flag(name, tmp_path):
    graph = convert(named(*REFUSED[name]))
    culprit = "'it'" if "[it]" in REFUSED[name][2] else ""
    with pytest.raises(mo.Error, match=f"^node {culprit}.*--allow_32_bits"):
        mo.save_model(graph, tmp_path / "model.xml")
    assert not list(tmp_path.iterdir())
    mo.to_onnx(graph)
    mo.save_model(graph, tmp_path / "model.xml", allow_32_bits=True)
    mo.save_model(convert(tmp_path / "model.xml"), tmp_path / "again.xml")


@pytest.mark.parametrize(
    ("output", "nodes"),
    [
        ("float[1,n]", "p = Mul(a, b)  q = Sub(one, p)  y = Cast<to=1>(q)"),
        ("float[1,1,n]", "p = Mul(a, prime)  u = Unsqueeze(p, first)  y = Cast<to=1>(u)"),
        ("bool[1,n]", "p = Mul(a, b)  y = Cast<to=9>(p)"),
        ("bool[1,n]", "p = Mul(a, b)  y = Greater(p, seven)"),
        ("float[1,n]", "i = Mod(a, two)  g = Gather(table, i)  y = Cast<to=1>(g)"),
    ],
)
def test_products_are_computed_in_floats(output, nodes):
    a = np.array([[65536, 1, 0, 50000, -2 * 10**9, 7]])
    check_ir(parsed(IDS, output, nodes), {"a": a, "b": np.abs(a)})


@pytest.mark.parametrize("limit", [2**63 - 1, -(2**63), 2**32 + 1, 2**31, 3, -1])
def test_fed_limits_are_clamped(limit):
    model = parsed("float[n] x, int64 e", "float[?]", "u = Unsqueeze(e, first)  y = Slice(x, second, u)")
    check_ir(model, feed_for(model, n=6) | {"e": np.array(limit)})


def test_a_fed_trip_count_is_clamped():
    body = "b (int64 i, bool go, int64 s) => (bool on, int64 t) { t = Add(s, two)  on = Less(t, seven) }"
    check_ir(parsed("int64 trips", "int64", f"y = Loop(trips, yes, one) <body = {body}>"), {"trips": np.array(2**40)})
