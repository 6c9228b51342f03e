from collections import Counter

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from mo.cli.main import main
from mo.utils.error import UsageError
from unittests.conversion import assert_close, convert, op_counts, openvino_core, run_onnxruntime
from unittests.decoders import CACHES, LAYERS, compiled, decode_stateful, decode_stateless, decoder, steps

GQA = "GroupQueryAttention"
CHAT, BEAMS = [*steps([5, 1, 3, 1, 1])], [*steps([4, 1, 1, 1], batch=2, swap_at=2)]
PADDED = [*steps([6, 1, 1], batch=2, padding=3)]


def kernels(model):
    return Counter(op.rt_info["layerType"].astype(str) for op in model.get_runtime_model().get_ops())


def assert_same_logits(got, wanted):
    for step, (ours, right) in enumerate(zip(got, wanted, strict=True)):
        assert_close({step: ours}, {step: right}, 1e-2 if right.dtype == np.float16 else 2e-5)


def can_be_paged(xml):
    from openvino._offline_transformations import paged_attention_transformation

    try:
        paged_attention_transformation(openvino_core().read_model(xml))
    except RuntimeError:
        return False
    return True


@pytest.mark.parametrize(
    ("style", "options"),
    [
        ("spelled", {}),
        ("spelled", {"window": 3}),
        ("spelled", {"positions": False}),
        ("spelled", {"dtype": np.float16, "io_dtype": np.float32}),
        ("selected", {}),
        ("Attention", {}),
        ("Attention", {"masked": False, "positions": False}),
        (GQA, {}),
        (GQA, {"window": 3, "rotary_interleaved": 1}),
        (GQA, {"dtype": np.float16}),
        (GQA, {"softcap": 2.0, "sinks": True}),
        (GQA, {"softcap": 2.0, "dtype": np.float16}),
    ],
    ids=str,
)
def test_a_decoder_keeps_its_cache(tmp_path, style, options):
    model = decoder(style, **options)
    stateful = compiled(graph := convert(model, stateful=True), tmp_path)
    assert {port.any_name for port in stateful.inputs} == {"input_ids", "attention_mask", "position_ids", "beam_idx"}
    assert [port.any_name for port in stateful.outputs] == ["logits"]
    request = stateful.create_infer_request()
    for feeds in CHAT, BEAMS:
        wanted, state = [*decode_stateless(model, feeds)], {}
        assert_same_logits(decode_stateful(request, feeds), wanted)
        assert_same_logits([mo.evaluate(graph, feed, state)["logits"] for feed in feeds], wanted)

    # A padded row is as it would be alone, also where the source cannot pad.
    alone = [{name: x[:1, 3 * (x.shape[1] > 1) :] if x.ndim > 1 else x[:1] for name, x in f.items()} for f in PADDED]
    padded = [logits[:1, -3:] for logits in decode_stateful(request, PADDED)]
    assert_same_logits(padded, decode_stateless(model, alone))

    found, is_plain = kernels(stateful), "softcap" not in options
    assert found["RoPE"] == 2 * LAYERS
    assert (found["ScaledDotProductAttention"], found["Softmax"]) == ((LAYERS, 0) if is_plain else (0, LAYERS))
    assert can_be_paged(tmp_path / "model.xml") == (is_plain and "window" not in options)


@pytest.mark.parametrize("style", ["spelled", GQA])
@pytest.mark.parametrize("loss", [{"compress_weights": "int8"}, {"precision": "fp16"}], ids=str)
def test_smaller_weights_leave_the_cache_fused(tmp_path, style, loss):
    found = kernels(compiled(convert(decoder(style), stateful=True, **loss), tmp_path))
    assert (found["ScaledDotProductAttention"], found["RoPE"]) == (LAYERS, 2 * LAYERS)


def test_even_the_logits_of_padding_are_the_sources(tmp_path):
    request = compiled(convert(decoder(), stateful=True), tmp_path).create_infer_request()
    assert_same_logits(decode_stateful(request, PADDED), decode_stateless(decoder(), PADDED))


def test_grouped_attention_may_still_be_padded_on_the_right(tmp_path):
    feeds = [*steps([5, 1, 1], batch=2)]
    for feed in feeds:
        feed["attention_mask"][0, 2:5] = 0
        feed["position_ids"] = (feed["attention_mask"].cumsum(1) - 1)[:, -feed["input_ids"].shape[1] :].copy()
    model = decoder(GQA, window=3)
    got = decode_stateful(compiled(convert(model, stateful=True), tmp_path).create_infer_request(), feeds)
    assert_same_logits(*([logits[:, :2] for logits in each] for each in (got, decode_stateless(model, feeds))))


@pytest.mark.parametrize("style", ["spelled", GQA])
def test_stateful_ir_is_read_again(tmp_path, style):
    model = decoder(style)
    mo.save_model(convert(model, stateful=True), tmp_path / "first.xml")
    graph, wanted = convert(tmp_path / "first.xml"), [*decode_stateless(model, BEAMS)]
    again = compiled(graph, tmp_path)
    assert_same_logits(decode_stateful(again.create_infer_request(), BEAMS), wanted)
    assert (kernels(again)["ScaledDotProductAttention"], kernels(again)["RoPE"]) == (LAYERS, 2 * LAYERS)
    assert can_be_paged(tmp_path / "model.xml")

    stateless = mo.to_onnx(graph)
    assert [info.name for info in stateless.graph.input][3:] == [*CACHES]
    assert [info.name for info in stateless.graph.output] == ["logits", *CACHES.values()]
    assert_same_logits(decode_stateless(stateless, BEAMS), wanted)


def recurrence(state_shape=("n", 3), dtype=np.float32):
    b = Builder()
    x, state, history = b.input("x", dtype, ["n", 3]), b.input("h", dtype, state_shape), b.input("xs", dtype, [None, 3])
    total = b.Add(b.Add(state, state), x)
    return b.model(y=b.Add(total, b.ReduceSum(history, [0])), next_h=total, next_xs=b.Concat(history, x, axis=0))


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(
    "flags",
    [
        ["--stateful", "h=next_h,xs=next_xs"],
        ["--stateful", "h=next_h", "--stateful=xs=next_xs"],
        ["--transform", "MakeStateful[param_res_names={'h':'next_h', 'xs': 'next_xs'}]"],
    ],
)
def test_any_state_by_name(tmp_path, flags, dtype):
    onnx.save(model := recurrence(dtype=dtype), tmp_path / "source.onnx")
    assert main([*flags, str(tmp_path / "source.onnx"), "-o", str(tmp_path / "model.xml")]) == 0
    request = openvino_core().compile_model(tmp_path / "model.xml", "CPU").create_infer_request()
    for batch in 2, 1:
        request.reset_state()
        state = {"h": np.zeros((batch, 3), dtype), "xs": np.zeros((0, 3), dtype)}
        for x in np.arange(9 * batch, dtype=dtype).reshape(3, batch, 3):
            wanted = run_onnxruntime(model, {"x": x, **state})
            state = {name: wanted[f"next_{name}"] for name in state}
            np.testing.assert_array_equal(request.infer({"x": x})["y"], wanted["y"])


def test_bitwise_masks_of_another_exporter_reach_onnx(tmp_path):
    import openvino
    from openvino import opset13

    a, c = (opset13.parameter([4], bool, name=name) for name in "ac")
    y = opset13.bitwise_xor(opset13.bitwise_and(a, opset13.bitwise_not(c)), opset13.bitwise_or(a, c))
    openvino.save_model(openvino.Model([y], [a, c]), tmp_path / "source.xml")
    feed = {"a": np.array([0, 0, 1, 1], bool), "c": np.array([0, 1, 0, 1], bool)}
    (found,) = run_onnxruntime(mo.to_onnx(convert(tmp_path / "source.xml")), feed).values()
    assert found.tolist() == [False, True, False, True]


def test_without_the_flag_a_note_names_it(tmp_path, capsys):
    onnx.save(decoder(), source := tmp_path / "source.onnx")
    for flags, is_noted in ([], True), (["--stateful"], False), (["--output_format", "onnx"], False):
        assert main([*flags, str(source), "-o", str(tmp_path / "out")]) == 0
        assert ("--stateful" in capsys.readouterr().err) == is_noted


def joined_batch_and_heads():
    b = Builder()
    new = b.Reshape(b.input("x", np.float32, ["n", 2, 1, 4]), [-1, 1, 4])
    extended = b.Concat(b.input("past", np.float32, ["rows", "t", 4]), new, axis=1)
    return b.model(y=b.Relu(extended), present=extended)


def plain():
    b = Builder()
    return b.model(y=b.Relu(b.input("x", np.float32, [3])))


@pytest.mark.parametrize(
    ("model", "stateful", "kind", "said"),
    [
        (plain(), True, mo.Refusal, "found no cache"),
        (plain(), "x=y", mo.Refusal, "no output left"),
        (joined_batch_and_heads(), True, mo.Refusal, "--stateful past=present"),
        (recurrence(), "h=nothing", UsageError, "no output of the model. Those are: y, next_h"),
        (recurrence(), "h", UsageError, "pairs of an input and an output"),
        (recurrence(), "h=next_h,xs=next_h", UsageError, "one pair only"),
        (recurrence([3]), "h=next_h", UsageError, "cannot be fed"),
        (recurrence(["m", 3]), "h=next_h", mo.Refusal, "nothing tells the size of its axis 0"),
    ],
    ids=lambda value: "" if isinstance(value, onnx.ModelProto) else None,
)
def test_refusals(model, stateful, kind, said):
    with pytest.raises(kind, match=said):
        convert(model, stateful=stateful)


def test_caches_that_grow_apart_are_not_taken_for_equally_long():
    b = Builder()
    x = b.input("x", np.float32, ["n", "s", 2])
    short, long = (b.input(name, np.float32, ["n", "t", 2]) for name in ("short", "long"))
    lengths = b.Concat(b.Shape(short), b.Shape(long), axis=0)
    window = b.Slice(b.Concat(short, x, axis=1), [-3], [2**62], [1])
    graph, state = convert(b.model(y=lengths, a=window, c=b.Concat(long, x, axis=1)), stateful=True), {}
    assert op_counts(graph)["Assign"] == 2
    found = [mo.evaluate(graph, {"x": np.ones((1, 2, 2)), "beam_idx": [0]}, state)["y"] for _ in range(3)]
    assert found[-1].tolist() == [1, 3, 2, 1, 4, 2]


def attention_behind_where(keys):
    b, rng = Builder(23), np.random.default_rng(0)
    x, other = (b.input(name, np.float32, ["n", "s", 16]) for name in ("x", "other"))
    pasts = [b.input(name, np.float32, ["n", 2, "t", 8]) for name in ("old_k", "old_v")]
    weights = rng.normal(size=(3, 16, 16)).astype(np.float32)
    q, k, v = (b.MatMul(other if keys == "other" and i == 1 else x, w) for i, w in enumerate(weights))
    k = b.Div(k, b.ReduceL2(k, [2])) if keys == "of unit length" else k
    k = b.RMSNormalization(k, weights[0, 0]) if keys == "normalized" else k
    q, k, v = (b.Transpose(b.Reshape(y, [0, 0, 2, 8]), perm=[0, 2, 1, 3]) for y in (q, k, v))
    k, v = b.Concat(pasts[0], k, axis=2), b.Concat(pasts[1], v, axis=2)
    scores = b.Where(b.input("seen", bool, ["n", 1, 1, "all"]), b.MatMul(q, b.Transpose(k, perm=[0, 1, 3, 2])), -np.inf)
    return b.model(y=b.MatMul(b.Softmax(scores), v), new_k=k, new_v=v)


@pytest.mark.parametrize(
    ("keys", "is_fused"), [("plain", True), ("normalized", True), ("other", False), ("of unit length", False)]
)
def test_a_hidden_key_that_is_not_finite_stays_hidden(tmp_path, keys, is_fused):
    model = attention_behind_where(keys)
    stateful = compiled(convert(model, stateful=True), tmp_path)
    assert kernels(stateful)["ScaledDotProductAttention"] == is_fused
    for hidden in 0, np.nan:
        x, other = np.random.default_rng(1).normal(size=(2, 1, 3, 16)).astype(np.float32)
        x[0, 0], other[0, 0] = hidden, np.nan
        feed, empty = (
            {"x": x, "other": other, "seen": np.arange(3).reshape(1, 1, 1, 3) > 0},
            np.zeros((1, 2, 0, 8), "f"),
        )
        wanted = run_onnxruntime(model, feed | {"old_k": empty, "old_v": empty})["y"]
        assert np.isfinite(wanted).all() == (hidden == 0)
        got = stateful.create_infer_request().infer(feed | {"beam_idx": np.zeros(1, np.int32)})["y"]
        np.testing.assert_allclose(got, wanted, atol=1e-4)
