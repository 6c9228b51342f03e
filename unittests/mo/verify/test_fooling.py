"""Wrong conversions that a plain comparison of outputs would pass, and right ones that it would fail."""

import numpy as np
import onnx
import pytest

import mo
from extensions.ops.elementwise import Erf, Floor, Round, Sin, Tanh
from extensions.ops.random_numbers import RandomNormalLike
from mo.builder import Builder
from mo.middle.rules import rule
from mo.utils.error import Inconclusive, VerificationError
from mo.verify.comparison import difference
from unittests.conversion import convert

FORMATS = ["ir", "onnx"]
SIN_AS_TANH = """
    from extensions.ops.elementwise import Tanh
    from extensions.ops.elementwise import Sin
    from mo.middle.rules import rule

    @rule(Sin.of("x"))
    def sin_as_tanh(build, x):
        return build(Tanh, x)
"""


@rule(Sin.of("x"))
def sin_as_tanh(build, x):
    return build(Tanh, x)


@rule(Erf.of("x"))
def erf_as_tanh(build, x):
    return build(Tanh, x)


def weights(*shape, seed=0):
    return (np.random.default_rng(seed).normal(size=shape) / shape[0] ** 0.5).astype(np.float32)


def branch(b, condition, then, otherwise):
    yes, no = b.subgraph(), b.subgraph()
    return b.If(condition, then_branch=yes.graph(then(yes)), else_branch=no.graph(otherwise(no)))


def quantized(b, x, scale=0.02):
    return b.DequantizeLinear(b.QuantizeLinear(x, np.float32(scale), np.int8(0)), np.float32(scale), np.int8(0))


def beside_a_mask(b, x):
    return b.Add(b.Sin(x), np.float32([0, *[-1e9] * 7]))


def beside_coordinates(b, x):
    return b.Concat(b.Mul(b.Add(x, 2), 1e5), b.Sin(b.ReduceMean(x, axes=[1])), axis=1)


def beside_ordinary_numbers(b, x):
    return b.Concat(x, b.Mul(b.Sin(x), 1e-5), axis=1)


def zero_on_small_inputs(b, x):
    return b.Sin(b.Relu(b.Sub(x, 30)))


def partly_zero_on_small_inputs(b, x):
    return b.Add(x, b.Sin(b.Relu(b.Sub(x, 8))))


def empty_on_small_inputs(b, x):
    flat = b.Reshape(x, [-1])
    return b.Sin(b.Compress(flat, b.Greater(flat, 500), axis=0))


def nan_on_small_inputs(b, x):
    return b.Sin(b.Sqrt(b.Sub(x, 20)))


def behind_a_flag(b, x):
    return branch(b, b.input("flag", bool, []), lambda c: c.Neg(x), lambda c: c.Sin(x))


def behind_a_code(b, x):
    return branch(b, b.Equal(b.input("rate", np.int64, []), 8000), lambda c: c.Sin(x), lambda c: c.Neg(x))


def behind_two_conditions(b, x):
    flag, large = b.input("flag", bool, []), b.Greater(b.ReduceMin(x, keepdims=0), 900)
    return branch(b, flag, lambda c: branch(c, large, lambda d: d.Sin(x), lambda d: d.Abs(x)), lambda c: c.Neg(x))


def behind_a_size(b, x):
    return branch(b, b.Greater(b.Gather(b.Shape(x), 0), 100), lambda c: c.Sin(x), lambda c: c.Neg(x))


def behind_a_size_of_one(b, x):
    return b.Where(b.Equal(b.Gather(b.Shape(x), 0), 1), b.Sin(x), x)


def behind_a_size_of_zero(b, x):
    return b.Mul(b.Sin(b.input("z", np.float32, [8])), b.Cast(b.Equal(b.Size(x), 0), to=np.float32))


def behind_unequal_sizes_of_one_name(b, x):
    other = b.input("z", np.float32, ["n", 8])
    return b.Where(b.Equal(b.Size(x), b.Size(other)), x, b.Sin(x))


def with_a_little_noise(b, x):
    return b.Add(b.Sin(x), b.Mul(b.RandomNormalLike(x, scale=2.0), 1e-3))


def with_noise_in_a_branch(b, x):
    return branch(b, b.input("flag", bool, []), lambda c: c.Sin(c.RandomUniformLike(x, low=-2.0)), lambda c: c.Neg(x))


def with_dropout(b, x):
    return b.Add(b.Dropout(b.Sin(x), np.float32(0.25), np.bool_(True)), b.Bernoulli(b.Sigmoid(x)))


def with_sampling(b, x):
    return b.Add(b.Sin(x), b.Cast(b.Multinomial(x, sample_size=8), to=np.float32))


def before_a_choice(b, x):
    return b.ArgMax(b.Add(b.Neg(b.Sin(b.Tanh(x))), np.float32([0, 9, *[0] * 6])), axis=1)


def before_coarse_codes(b, x):
    return quantized(b, b.Add(b.Mul(b.Sin(b.Tanh(x)), 1e-3), b.Sign(x)), scale=0.5)


def before_half_precision(b, x):
    return b.Cast(b.Add(b.Mul(b.Sin(b.Tanh(x)), 1e-2), x), to=np.float16)


def before_a_sensitive_step(b, x):
    return b.Cos(b.Mul(b.MatMul(b.Sin(x), weights(8, 8)), 1e5))


HIDING_PLACES = [
    *(beside_a_mask, beside_coordinates, beside_ordinary_numbers),
    *(zero_on_small_inputs, partly_zero_on_small_inputs, empty_on_small_inputs, nan_on_small_inputs),
    *(behind_a_flag, behind_a_code, behind_two_conditions, behind_a_size),
    *(behind_a_size_of_one, behind_a_size_of_zero, behind_unequal_sizes_of_one_name),
    *(with_a_little_noise, with_noise_in_a_branch, with_dropout, with_sampling),
    *(before_a_choice, before_coarse_codes, before_half_precision, before_a_sensitive_step),
]


def model_of(make, shape=("n", 8), opset=17):
    b = Builder(opset=opset)
    y = make(b, b.input("x", np.float32, list(shape)))
    return b.model(y=y)


@pytest.fixture(params=FORMATS)
def verify(request, tmp_path):
    """Gives the exit status and the message."""

    def run(model, *rules, **options):
        path = tmp_path / ("out.xml" if request.param == "ir" else "out.onnx")
        try:
            mo.save_model(convert(model, extensions=list(rules), verify=True, **options), path)
        except VerificationError as error:
            return error.exit_status, str(error)
        return 0, ""

    return run


IN_IR_TOO = behind_a_size_of_zero, with_a_little_noise, with_noise_in_a_branch, with_dropout, with_sampling
in_onnx_only = pytest.mark.parametrize("verify", ["onnx"], indirect=True)


@pytest.mark.parametrize(
    ("verify", "make"), [*(("onnx", x) for x in HIDING_PLACES), *(("ir", x) for x in IN_IR_TOO)], indirect=["verify"]
)
def test_a_wrong_rule_is_found_and_named_wherever_it_hides(verify, make):
    assert verify(model_of(make)) == (0, "")
    status, said = verify(model_of(make), sin_as_tanh)
    assert status == 3 and "sin_as_tanh changed the results" in said, said


def never_finite(b, x):
    return b.Sin(b.Sqrt(b.Sub(b.Tanh(x), 2)))


def never_any(b, x):
    flat = b.Reshape(b.Tanh(x), [-1])
    return b.Sin(b.Compress(flat, b.Greater(flat, 2), axis=0))


def never_other_than_zero(b, x):
    return b.Sin(b.Relu(b.Sub(b.Tanh(x), 2)))


def never_taken(b, x):
    return branch(b, b.Greater(b.ReduceMax(b.Tanh(x), keepdims=0), 2), lambda c: c.Sin(x), lambda c: c.Neg(x))


@in_onnx_only
@pytest.mark.parametrize(
    ("make", "words"),
    [(never_finite, "NaN"), (never_any, "empty"), (never_other_than_zero, "zero"), (never_taken, "then branch")],
)
def test_what_no_input_shows_is_inconclusive(verify, make, words):
    status, said = verify(model_of(make), sin_as_tanh)
    assert status == 4 and words in said and "--verify_inputs" in said, said


def test_inconclusive_publishes_nothing_even_when_silent(command, tmp_path):
    outcome = command(model_of(never_finite), "--verify", "--silent", *command.extension("middle/a.py", SIN_AS_TANH))
    assert outcome.status == 4 and "inconclusive" in outcome.err and command.written() == []
    with pytest.raises(Inconclusive):
        mo.to_onnx(convert(model_of(never_finite)), verify=True)


@in_onnx_only
def test_given_inputs_must_give_content_too(verify):
    assert verify(model_of(zero_on_small_inputs), verify_inputs={"x": np.ones((2, 8))})[0] == 4
    assert verify(model_of(zero_on_small_inputs), verify_inputs={"x": 31 + weights(2, 8)})[0] == 0


@in_onnx_only
def test_an_output_that_no_values_can_change_needs_no_content(verify):
    assert verify(model_of(lambda b, x: b.ConstantOfShape(b.Shape(x)))) == (0, "")


def test_the_parameters_of_a_random_op_count(verify):
    @rule(RandomNormalLike)
    def forget_scale(build, data, scale):
        return build(RandomNormalLike, data) if scale != 1 else None

    assert verify(model_of(with_a_little_noise), forget_scale)[0] == 3


def test_draws_are_shared_at_an_old_opset(verify):
    assert verify(model_of(with_a_little_noise, opset=9)) == (0, "")
    assert verify(model_of(with_a_little_noise, opset=9), sin_as_tanh)[0] == 3


def layers(step):
    def make(b, x):
        for seed in range(4):
            hidden = step(b, b.MatMul(step(b, x), step(b, weights(64, 64, seed=seed))))
            x = b.Add(x, b.Mul(hidden, b.Erf(hidden)))
        return x

    return make


def dynamically_quantized(b, x):
    codes, scale, zero = b.DynamicQuantizeLinear(x)
    return b.DequantizeLinear(codes, scale, zero)


def in_half_precision(b, x):
    x = b.Cast(x, to=np.float16)
    for seed in range(4):
        x = b.Add(x, b.Erf(b.MatMul(x, weights(64, 64, seed=seed).astype(np.float16))))
    return b.Cast(x, to=np.float32)


@pytest.mark.parametrize("make", [layers(quantized), layers(dynamically_quantized), in_half_precision])
def test_coarse_models_are_held_to_what_each_piece_computes(verify, make):
    model = model_of(make, (256, 64))
    assert verify(model) == (0, "")
    status, said = verify(model, erf_as_tanh)
    assert status == 3 and "erf_as_tanh changed the results" in said and "(Erf)" in said, said


@in_onnx_only
def test_a_little_half_precision_does_not_loosen_the_rest(verify):
    def make(b, x):
        half = b.Cast(b.Exp(b.Cast(b.Tanh(x), to=np.float16)), to=np.float32)
        return b.Add(b.Add(half, x), b.Mul(b.Sin(b.Tanh(x)), 1e-2))

    assert verify(model_of(make)) == (0, "")
    assert verify(model_of(make), sin_as_tanh)[0] == 3


@in_onnx_only
def test_codes_may_differ_only_at_ties(verify):
    def rounding_from(least):
        @rule(Round.of("x"))
        def round_by_floor(build, x):
            return build(Floor, x + (1 - least))

        return round_by_floor

    model, inputs = model_of(lambda b, x: b.Round(x), (64, 64)), {"x": 10 * weights(64, 64) + 20}
    inputs["x"][0, 0] = 20.50002
    assert verify(model, rounding_from(0.50004), verify_inputs=inputs) == (0, "")
    assert verify(model, rounding_from(0.51), verify_inputs=inputs)[0] == 3


def test_pieces_follow_a_new_batch_size(verify):
    def make(b, x):
        rows = b.Reshape(b.Transpose(x, perm=[1, 0, 2]), [-1, 64])
        return b.Transpose(b.Reshape(layers(quantized)(b, rows), [16, -1, 64]), perm=[1, 0, 2])

    model = model_of(make, (2, 16, 64))
    assert verify(model, batch=3) == (0, "")
    status, said = verify(model, erf_as_tanh, batch=3)
    assert status == 3 and "erf_as_tanh" in said and "in the piece that ends at 'y'" not in said, said


def test_pieces_of_an_ir_come_from_openvino(verify, tmp_path):
    mo.save_model(convert(model_of(before_coarse_codes)), source := tmp_path / "source.xml")
    assert verify(source) == (0, "")
    assert verify(source, sin_as_tanh)[0] == 3


def test_a_pass_may_move_a_factor_past_a_name(command):
    code = """
        from mo.middle.replacement import MiddleReplacementPattern

        class MoveFactor(MiddleReplacementPattern):
            def find_and_replace_pattern(self, graph):
                for name, factor in ("first", 2), ("second", 0.5):
                    port = graph.get_op_nodes(name=name)[0].in_port(1)
                    port.data.set_value(port.data.get_value() * factor)
    """

    def make(b, x):
        hidden = b.Relu(b.MatMul(x, weights(8, 8), name="first"))
        return quantized(b, b.MatMul(hidden, weights(8, 8, seed=1), name="second"))

    outcome = command(model_of(make), "--verify", *command.extension("middle/move.py", code))
    assert outcome.status == 0 and "pieces" in outcome.out, outcome.err


def test_agreeing_pieces_do_not_excuse_a_runtime_that_errs_on_the_whole(monkeypatch, tmp_path):
    from mo.verify.written import WrittenOnnx

    right = WrittenOnnx.as_it_is
    monkeypatch.setattr(WrittenOnnx, "as_it_is", lambda self: lambda feed: {"y": right(self)(feed)["y"] * 1.2})
    with pytest.raises(VerificationError, match="Every piece agrees") as caught:
        mo.save_model(convert(model_of(layers(quantized), (256, 64))), tmp_path / "y.onnx", verify=True)
    assert caught.value.exit_status == 3


def test_pieces_of_a_model_with_external_data(tmp_path):
    mo.save_model(convert(model_of(layers(quantized), (4, 64))), tmp_path / "y.onnx", verify=True, external_data=True)
    assert onnx.load(tmp_path / "y.onnx").graph.node and (tmp_path / "y.onnx.data").exists()


def test_small_sums_are_not_held_to_their_own_size():
    wanted = np.random.default_rng(0).normal(size=10_000).astype(np.float32)
    assert difference(wanted + np.float32(1e-6), wanted).relative < 1e-5
