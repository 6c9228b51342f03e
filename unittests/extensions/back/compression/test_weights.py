import gc
import tempfile
from itertools import pairwise

import numpy as np
import onnx
import pytest

import mo
from extensions.back.compression.weights import compressing, matrix
from mo.builder import Builder
from mo.graph.arrays import FileArray, SourceFile
from unittests import decoders
from unittests.conversion import convert, feed_for, op_counts, openvino_core, run_onnxruntime
from unittests.extensions.back.compression.common import TARGETS, Written, normal, relative_error, run

every_target = pytest.mark.parametrize("target", TARGETS)
LOSS = {"int8": 0.02, "int4": 0.2}


def layers(*sizes, dtype=np.float32, first=None):
    b = Builder(17)
    y = b.input("x", dtype, ["n", 3, sizes[0]])
    for index, shape in enumerate(pairwise(sizes)):
        weights = normal(*shape, seed=index, dtype=dtype) if first is None or index else first
        y = b.Tanh(b.MatMul(y, weights, name=f"/layers.{index}/MatMul"))
    return b.model(y=y)


def language_model(tie="transposed copy", words=512, hidden=128):
    """A few channels of its embedding are far larger than the rest, as in trained models."""
    b, table = Builder(18), normal(words, hidden) * 4
    table[:, ::32] *= 25
    shared = b.constant(table)
    x = b.Gather(shared, b.input("ids", np.int64, ["n", "length"]))
    h = b.LayerNormalization(x, 1 + normal(hidden), normal(hidden, seed=1))
    gate, up = (b.MatMul(h, normal(hidden, 192, seed=seed)) for seed in (1, 2))
    inner = b.MatMul(b.Mul(b.Sigmoid(gate), up), normal(192, hidden))
    head = table.T.copy() if tie == "transposed copy" else b.Transpose(shared)
    last = b.LayerNormalization(b.Add(x, inner), 1 + normal(hidden, seed=2))
    return b.model(logits=b.MatMul(last, head), inner=inner)


TOKENS = {"ids": np.arange(200).reshape(2, 100) * 2}


@every_target
@pytest.mark.parametrize(("mode", "share"), [("int8", 0.29), ("int4", 0.18)])
def test_products_shrink_and_lose_little(tmp_path, target, mode, share):
    written = Written(layers(256, 256, 256, 16), tmp_path, target, compress_weights=mode, verify=True)
    assert 1e-4 < written.error() < LOSS[mode]
    assert written.size < share * written.source.ByteSize()
    if target != "ir":
        assert op_counts(written.proto)["MatMulNBits" if target == "onnx" else "DequantizeLinear"] == 3
        assert any(node.domain for node in written.proto.graph.node) == (target == "onnx")


def test_openvino_runs_the_weights_compressed(tmp_path):
    written = Written(language_model(), tmp_path, "ir", compress_weights="int4")
    runtime = openvino_core().compile_model(written.path, "CPU").get_runtime_model()
    kernels = [x for x in runtime.get_ops() if x.get_rt_info()["layerType"].astype(str) == "FullyConnected"]
    assert sorted(x.get_input_element_type(1).get_type_name() for x in kernels) == ["u4", "u4", "u4", "u8"]


@every_target
@pytest.mark.parametrize(("length", "group"), [(100, 64), (75, 25), (33, 64), (96, 16), (512, 512), (130, 1)])
def test_any_size_goes_with_any_group(tmp_path, target, length, group):
    written = Written(layers(length, 41, 16), tmp_path, target, compress_weights="int4", group_size=group, verify=True)
    assert written.error() < LOSS["int4"]


@pytest.mark.parametrize(("mode", "length", "group"), [("int4", 96, 48), ("int8", 100, 10)])
def test_groups_that_openvino_errs_on(tmp_path, mode, length, group):
    model, feed = layers(length, 40, 16), {"x": normal(1, 3, length)}
    assert Written(model, tmp_path, "ir", compress_weights=mode, group_size=group).error(feed) < LOSS[mode]
    blocked = mo.to_onnx(convert(model, compress_weights=mode, group_size=group, standard_ops=True))
    assert Written(blocked, tmp_path, "ir").error(feed) < 1e-5


@every_target
@pytest.mark.parametrize("tie", ["transposed copy", "Transpose"])
def test_tied_weights_are_stored_once_in_8_bits(tmp_path, target, tie):
    written = Written(language_model(tie), tmp_path, target, compress_weights="int4", verify_inputs=TOKENS)
    table, others = 512 * 128, 3 * 128 * 192
    assert table + others / 2 < written.size < 1.4 * table + others * 0.65
    assert written.error(TOKENS) < LOSS["int4"]


def test_made_up_tokens_show_which_channels_matter(tmp_path, monkeypatch):
    measured = Written(language_model(), tmp_path, "ir", compress_weights="int4").error(TOKENS)
    monkeypatch.setattr(compressing, "activation_sizes", lambda *_: {})
    assert measured < 0.8 * Written(language_model(), tmp_path, "ir", compress_weights="int4").error(TOKENS)


def test_balancing_beats_plain_rounding(tmp_path):
    weights = normal(128, 128)
    weights[::16] *= 20
    b = Builder(17)
    y = b.MatMul(b.input("x", np.float32, [64, 128]), weights)
    model = b.model(y=y, z=b.MatMul(b.Tanh(y), normal(128, 8)))
    feed = feed_for(model)
    groups = weights.reshape(2, 64, 128)
    low, step = groups.min(1, keepdims=True), np.ptp(groups, axis=1, keepdims=True) / 15
    plain = (np.rint((groups - low) / step) * step + low).reshape(128, 128)
    got = run(Written(model, tmp_path, "ir", compress_weights="int4").path, feed)["y"]
    assert relative_error(got, feed["x"] @ weights) < 0.7 * relative_error(feed["x"] @ plain, feed["x"] @ weights)


def test_factors_go_into_norms_and_products(tmp_path):
    assert op_counts(Written(language_model(), tmp_path, "onnx", compress_weights="int4").proto)["Mul"] == 3


@every_target
def test_a_norm_that_others_read_keeps_its_values(tmp_path, target):
    b = Builder(17)
    h = b.LayerNormalization(b.input("x", np.float32, [4, 64]), 1 + normal(64))
    model = b.model(h=h, y=b.MatMul(b.Tanh(b.MatMul(h, normal(64, 64))), normal(64, 16)))
    written, feed = Written(model, tmp_path, target, compress_weights="int4", verify=True), feed_for(model)
    assert relative_error(run(written.path, feed)["h"], mo.evaluate(convert(model), feed)["h"]) < 1e-6


def gemm(b, x):
    return b.Gemm(x, normal(48, 64), normal(48), alpha=0.5, beta=2.0, transB=1)


def both_ways(b, x):
    weights = b.constant(normal(64, 64))
    return b.Gemm(b.Tanh(b.MatMul(x, weights)), weights, transB=1)


def in_branches(b, x):
    weights, yes, no = b.constant(normal(64, 48)), b.subgraph(), b.subgraph()
    branches = yes.graph(yes.MatMul(x, weights)), no.graph(no.MatMul(no.Neg(x), weights))
    return b.If(b.input("flag", bool, []), then_branch=branches[0], else_branch=branches[1])


READERS = {
    "gemm": gemm,
    "transposed input": lambda b, x: b.Gemm(x, normal(16, 200), transA=1),
    "weights first": lambda b, x: b.MatMul(normal(200, 16), x),
    "stack": lambda b, x: b.MatMul(x, normal(3, 64, 20)),
    "vector": lambda b, x: b.Unsqueeze(b.MatMul(b.ReduceMax(x, axes=[0], keepdims=0), normal(64, 48)), [0]),
    "both ways": both_ways,
    "branches": in_branches,
    "conv": lambda b, x: b.Conv(b.Reshape(x, [1, 16, 8, 8]), normal(24, 16, 3, 3), normal(24)),
    "grouped conv": lambda b, x: b.Conv(b.Reshape(x, [1, 16, 8, 8]), normal(48, 8, 3, 3), group=2),
}


@every_target
@pytest.mark.parametrize("reader", READERS)
def test_each_way_to_read_weights(tmp_path, target, reader):
    b = Builder(17)
    y = b.Tanh(READERS[reader](b, b.input("x", np.float32, [16, 64])))
    model = b.model(y=b.MatMul(y, normal(y.shape[-1], 2)), hidden=y)
    written = Written(model, tmp_path, target, compress_weights="int4", verify=True)
    feed = feed_for(model)
    error = relative_error(run(written.path, feed)["hidden"], run_onnxruntime(model, feed)["hidden"])
    assert 1e-4 < error < LOSS["int8" if "conv" in reader else "int4"]
    assert written.size < 0.55 * model.ByteSize()


@every_target
@pytest.mark.parametrize("group", [None, 24])
def test_tables_take_negative_and_single_indices(tmp_path, target, group):
    b = Builder(17)
    table = b.constant(normal(50, 40))
    model = b.model(y=b.Gather(table, b.input("i", np.int64, ["n"])), z=b.Gather(table, b.input("j", np.int32, [])))
    feed = {"i": np.array([0, -1, 49, -50]), "j": np.array(-3, np.int32)}
    written = Written(model, tmp_path, target, compress_weights="int8", group_size=group, verify_inputs=feed)
    assert 1e-4 < written.error(feed) < LOSS["int8"]


@every_target
def test_float16_weights(tmp_path, target):
    model = layers(128, 64, 16, dtype=np.float16)
    written = Written(model, tmp_path, target, compress_weights="int4", verify=True)
    assert 0.01 < written.error() < LOSS["int4"] and written.size < 0.45 * model.ByteSize()


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_scales_that_float16_cannot_hold(tmp_path, factor):
    b = Builder(17)
    y = b.MatMul(b.input("x", np.float32, [4, 128]), normal(128, 64) * np.float32(factor))
    written = Written(b.model(y=b.MatMul(b.Relu(y), normal(64, 8))), tmp_path, "ir", compress_weights="int4")
    assert written.stored()["u4"] >= 128 * 64 and written.error() < LOSS["int4"]


def test_zeros_stay_zeros(tmp_path):
    weights = normal(128, 64)
    weights[:64], weights[:, 5] = 0, 0
    written = Written(layers(128, 64, 16, first=weights), tmp_path, "ir", compress_weights="int4")
    assert not run(written.path, {"x": np.tile(np.arange(128) < 64, (1, 3, 1)).astype(np.float32)})["y"].any()
    assert written.error() < LOSS["int4"]


def test_weights_that_are_not_finite_stay_and_so_does_their_input(tmp_path):
    b, odd = Builder(17), normal(64, 32, seed=1)
    odd[3, 4] = np.inf
    h = b.LayerNormalization(b.input("x", np.float32, [4, 64]), 1 + normal(64))
    y = b.Add(b.MatMul(h, normal(64, 32)), b.Tanh(b.MatMul(h, odd)))
    written = Written(b.model(y=b.MatMul(y, normal(32, 2))), tmp_path, "ir", compress_weights="int4", verify=True)
    assert written.stored()["f32"] >= odd.size and written.error() < LOSS["int4"]


def test_what_is_no_layers_weights_stays(command):
    b = Builder(17)
    counts, shared = b.constant(normal(40, 20) * 100), b.constant(normal(32, 32))
    x = b.input("x", np.float32, [32, 32])
    whole = b.Cast(b.Gather(counts, b.input("i", np.int64, [5])), to=np.int32)
    model = b.model(whole=whole, y=b.Add(b.MatMul(x, shared), shared))
    assert "found no float weights" in command(model, "--compress_weights", "int8").err


@pytest.mark.parametrize("pattern", ["/layers.1/MatMul", "layers.1", "*s.1/*"])
def test_keep_precision(tmp_path, pattern):
    stored = Written(layers(64, 32, 48, 16), tmp_path, "ir", compress_weights="int4", keep_precision=pattern).stored()
    assert stored["f32"] >= 32 * 48 and 64 * 32 <= stored["u4"] < 64 * 32 + 100 and stored["u8"] >= 48 * 16


def test_a_spared_node_stays_so_when_it_is_fused(tmp_path):
    b = Builder(17)
    y = b.Conv(b.input("x", np.float32, [1, 16, 5, 5]), normal(8, 16, 3, 3), name="stem")
    y = b.BatchNormalization(y, *(1 + normal(8, seed=seed) ** 2 for seed in range(4)), name="norm")
    assert Written(b.model(y=y), tmp_path, "ir", compress_weights="int8", keep_precision="stem").error() < 1e-5


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--compress_weights int3", "one of int8, int4"),
        ("--group_size 32", "does nothing without --compress_weights"),
        ("--keep_precision layers.0", "does nothing without"),
        ("--compress_weights int4 --group_size 0", "positive"),
        ("--compress_weights int4 --keep_precision layer", "matches no node"),
    ],
)
def test_mistakes(command, flags, cause):
    outcome = command(layers(64, 16), *flags.split())
    assert outcome.status and cause in outcome.err and not command.written()


def test_the_summary(command):
    out = command(layers(128, 64, 16), "--compress_weights", "int4", "--verify").out
    assert "Weights  36.0 KiB -> 5." in out and "error in /layers.0/MatMul (4 bits)" in out
    assert "y passed" in out and "Loss     y cosine 0.99" in out


def test_a_stateful_decoder(tmp_path):
    model, feeds = decoders.decoder(), list(decoders.steps([5, 1, 1]))
    stateless = mo.to_onnx(convert(model, compress_weights="int8", standard_ops=True))
    request = decoders.compiled(convert(model, compress_weights="int8", stateful=True), tmp_path).create_infer_request()
    assert 'element_type="u8"' in (tmp_path / "model.xml").read_text()
    for got, wanted in zip(
        decoders.decode_stateful(request, feeds), decoders.decode_stateless(stateless, feeds), strict=True
    ):
        assert relative_error(got, wanted) < 0.05


@pytest.mark.parametrize("by_column", [False, True])
def test_a_matrix_in_a_file_is_read_in_pieces(tmp_path, monkeypatch, by_column):
    monkeypatch.setattr(matrix, "_PANEL", 70 * 64)
    monkeypatch.setattr(matrix, "_STRIP", 1)
    (tmp_path / "weights").write_bytes(b"head" + (stored := normal(70, 150)).tobytes())
    held = matrix.Matrix(FileArray(stored.dtype, stored.shape, SourceFile(tmp_path / "weights"), 4), by_column)
    strips = [strip for _, strip in held.strips()]
    assert len(strips) > 2 and np.array_equal(np.concatenate(strips, 1), stored if by_column else stored.T)


def test_a_loaded_graph_is_compressed_when_it_is_saved():
    graph = mo.load_model(layers(64, 16))
    assert op_counts(mo.to_onnx(graph, compress_weights="int8"))["MatMulNBits"] == 1
    assert op_counts(mo.to_onnx(graph, precision="fp16"))["Cast"] == 2


def test_no_temporary_file_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    mo.to_onnx(convert(layers(64, 16), compress_weights="int8"))
    gc.collect()
    assert not list(tmp_path.iterdir())


def nncf_like(folder, kind, groups, by_column=False, zero_point="each", tied=False):
    """An IR as NNCF writes it: narrow constants, dequantized in float16."""
    import openvino as ov
    import openvino.opset13 as ops

    rng, kind = np.random.default_rng(0), getattr(ov.Type, kind)
    low, count = -kind.is_signed() * 2 ** (kind.bitwidth - 1), 2**kind.bitwidth
    shape, each = ((40, groups, 96 // groups), (40, groups, 1)) if groups > 1 else ((40, 96), (40, 1))
    shape, each = ((*x[1:], 40) for x in (shape, each)) if by_column else (shape, each)

    def codes(size):
        values = rng.integers(low, low + count, size).ravel().tolist()
        return ops.convert(ov.op.Constant(kind, ov.Shape(size), values), "f16")

    steps = codes(shape)
    if zero_point:
        shift = {"each": codes(each), "one": codes([1]), "half": ops.constant(np.full(each, 7.5, np.float16))}
        steps = ops.subtract(steps, shift[zero_point])
    weights = ops.multiply(steps, (2.0 ** rng.integers(-8, -4, each)).astype(np.float16))
    weights = ops.convert(ops.reshape(weights, [96, 40] if by_column else [40, 96], False), "f32")
    source = ops.parameter([3], np.int64, name="x") if tied else ops.parameter([3, 96], np.float32, name="x")
    y = ops.matmul(ops.gather(weights, source, 0) if tied else source, weights, False, not by_column)
    y.output(0).set_names({"y"})
    ov.save_model(ov.Model([y], [source]), folder / "source.xml", compress_to_fp16=False)
    return folder / "source.xml", {"x": np.array([0, 39, 7]) if tied else normal(3, 96)}


@pytest.mark.parametrize("standard", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        {"kind": "u4", "groups": 3},
        {"kind": "i4", "groups": 3, "zero_point": None},
        {"kind": "u4", "groups": 3, "by_column": True, "zero_point": "one"},
        {"kind": "u4", "groups": 3, "tied": True},
        {"kind": "u8", "groups": 1, "tied": True},
        {"kind": "i8", "groups": 1, "zero_point": None},
    ],
    ids=str,
)
def test_a_compressed_ir_stays_compressed_in_onnx(tmp_path, form, standard):
    source, feed = nncf_like(tmp_path, **form)
    mo.save_model(convert(source, standard_ops=standard), path := tmp_path / "model.onnx")
    counts = op_counts(onnx.load(path))
    assert bool(counts["DequantizeLinear"]) == standard
    assert counts["MatMulNBits"] == (not standard and form["kind"][1] == "4")
    assert sum(len(x.raw_data) for x in onnx.load(path).graph.initializer) < 40 * 96 * int(form["kind"][1]) / 8 + 1500
    assert relative_error(run(path, feed)["y"], run(source, feed)["y"]) < 1e-5


@pytest.mark.parametrize(("kind", "groups"), [("u4", 3), ("u8", 1)])
def test_a_compressed_ir_gets_the_fast_kernels_on_request(tmp_path, kind, groups):
    source, feed = nncf_like(tmp_path, kind, groups, tied=True)
    mo.save_model(convert(source, compress_weights="int4", verify=True), path := tmp_path / "model.onnx")
    (product,) = (node for node in onnx.load(path).graph.node if node.op_type == "MatMulNBits")
    assert {x.name: x.i for x in product.attribute}.items() >= {"bits": int(kind[1]), "accuracy_level": 4}.items()
    assert relative_error(run(path, feed)["y"], run(source, feed)["y"]) < 0.02


def test_a_zero_point_between_codes_is_left_as_arithmetic(tmp_path):
    source, feed = nncf_like(tmp_path, "u4", 3, zero_point="half")
    mo.save_model(convert(source), path := tmp_path / "model.onnx")
    assert "MatMulNBits" not in op_counts(onnx.load(path))
    assert relative_error(run(path, feed)["y"], run(source, feed)["y"]) < 1e-5


@every_target
def test_verify_finds_a_fault_that_is_smaller_than_the_loss(tmp_path, monkeypatch, target):
    right = compressing.as_gemm
    monkeypatch.setattr(compressing, "as_gemm", lambda node, product: right(node, product) * 1.01)
    with pytest.raises(mo.Error, match="its own rounded weights"):
        Written(layers(128, 64, 16), tmp_path, target, compress_weights="int4", verify=True)


def test_verify_still_blames_a_wrong_rule(command):
    code = """
        from extensions.ops.elementwise import Erf, Tanh
        from mo.middle.rules import rule

        @rule(Tanh)
        def nearly(build, x):
            return build(Erf, x)
    """
    outcome = command(layers(64, 16), "--compress_weights", "int4", "--verify", *command.extension("middle/a.py", code))
    assert outcome.status == 3 and "The rule nearly changed the results" in outcome.err
