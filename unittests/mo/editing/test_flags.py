"""Each flag by numbers, in the real runtimes, against the source with the same edit made in numpy."""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, convert, op_counts, run_onnxruntime, run_openvino

RNG = np.random.default_rng(0)
KERNEL, BIAS, TABLE = (RNG.normal(size=shape).astype(np.float32) for shape in [(4, 3, 3, 3), (4, 1, 1), (2, 3)])
MEAN, SCALE = np.float32([10, 20, 30]).reshape(3, 1, 1), np.float32([2, 4, 5]).reshape(3, 1, 1)


def noise(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def network(batch="n", pads=0, image="image"):
    b = Builder(opset=17)
    features = b.Conv(b.input(image, np.float32, [batch, 3, "h", "w"]), KERNEL, pads=[pads] * 4, name="conv")
    shifted = b.Add(b.Tanh(features, name="squash"), b.constant(BIAS, name="bias"), name="shift")
    return b.model(y=b.Mul(shifted, b.input("gain", np.float32, []), name="amplify"), z=b.Neg(features))


def source(image, gain=2, **options):
    return run_onnxruntime(
        network(**options), {"image": np.ascontiguousarray(image), "gain": np.array(gain, np.float32)}
    )


@pytest.fixture(params=["ir", "onnx"])
def edited(request, command):
    """Converts with --verify, which must account for the edit too, and gives a function that runs the result."""

    def convert_with(*flags, model=None):
        outcome = command(model or network(), "--output_format", request.param, "--verify", "--check_graph", *flags)
        assert outcome.status == 0 and "passed" in outcome.out, outcome.err
        run, file = (run_openvino, "model.xml") if request.param == "ir" else (run_onnxruntime, "model.onnx")

        def run_on(feed):
            return run(command.output_dir / file, {name: np.asarray(value) for name, value in feed.items()})

        run_on.summary = outcome.out
        return run_on

    return convert_with


GAIN = {"gain": np.float32(2)}


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        (["--input_shape", "[2,3,5,6],[]"], "[2,3,5,6]"),
        (["--input", "image", "--input_shape", "( 2, 3, ?, -1 )"], "[2,3,?,?]"),
        (["--input", "image[batch 3 1..10 6..]"], "[batch,3,?,?]"),
        (["--input", "gain,image", "--input_shape", "[],[rows,3,5,..8]"], "[rows,3,5,?]"),
        (["--batch", "2"], "[2,3,h,w]"),
        (["--input", "image(2,3,5,6)", "--static_shape"], "[2,3,5,6]"),
    ],
)
def test_shapes(edited, flags, shown):
    run, image = edited(*flags), noise(2, 3, 5, 6)
    assert f"image: float32{shown}" in run.summary
    assert_close(run({"image": image, **GAIN}), source(image))


def test_a_fixed_batch_can_be_changed_and_follows_the_layout(edited):
    image = noise(5, 3, 4, 4)
    assert_close(edited("-b", 5, model=network(batch=1))({"image": image, **GAIN}), source(image))
    assert "[n,3,7,w]" in edited("-b", 7, "--layout", "image(hcnw)").summary


def test_ranges_reach_the_ir(command):
    command(network(), "--input", "image[1..4,3,..8,5..]")
    assert ElementTree.parse(command.output_dir / "model.xml").find(".//data").get("shape") == "1..4,3,0..8,5.."


@pytest.mark.parametrize("place", ["squash_out", "squash:0", "0:shift", "shift"])
def test_cutting_at_an_inner_tensor(edited, place):
    run, inner = edited("--input", place, "--output", "y"), noise(2, 4, 3, 3)
    assert "image" not in run.summary and f"{place}: float32[n,4,?,?]" in run.summary
    assert_close(run({place: inner, **GAIN}), {"y": (inner + BIAS) * 2})


def test_cutting_one_port_leaves_other_readers_alone(edited):
    image, inner = noise(1, 3, 5, 5), noise(1, 4, 3, 3)
    got = edited("--input", "0:squash[1,4,3,3]")({"0:squash": inner, "image": image, **GAIN})
    assert_close(got, {"y": (np.tanh(inner) + BIAS) * 2, "z": source(image)["z"]})


def test_outputs_are_chosen_and_ordered(edited):
    run, image = edited("--output", "z, squash, conv_out"), noise(1, 3, 5, 5)
    features = -source(image)["z"]
    assert_close(run({"image": image}), {"z": -features, "squash": np.tanh(features), "conv_out": features})
    assert run.summary.index("z:") < run.summary.index("squash:") < run.summary.index("conv_out:")


@pytest.mark.parametrize("flags", [["--input", "gain->0.5"], ["--freeze_placeholder_with_value", "gain->0.5"]])
def test_freezing(edited, flags):
    image = noise(1, 3, 5, 5)
    assert_close(edited(*flags)({"image": image}), source(image, gain=0.5))


def test_freezing_lists_and_flags(edited):
    b = Builder(opset=17)
    shaped = b.Reshape(b.input("x", np.float32, [6]), b.input("size", np.int64, [2]))
    model = b.model(y=b.Where(b.input("keep", bool, []), shaped, 0.0))
    x = noise(6)
    assert_close(edited("--input", "size[2]{I32}->[3 2],keep->True", model=model)({"x": x}), {"y": x.reshape(3, 2)})


def test_an_initializer_can_stay_an_input_even_for_a_body(edited):
    b = Builder(opset=17)
    x, table = b.input("x", np.float32, [2, 3]), b.constant(TABLE, name="table")
    yes, no = b.subgraph(), b.subgraph()
    chosen = b.If(b.input("add", bool, []), then_branch=yes.graph(yes.Add(x, table)), else_branch=no.graph(no.Neg(x)))
    feed = {"x": noise(2, 3), "table": noise(2, 3), "add": True}
    assert_close(edited("--input", "table", model=b.model(y=chosen))(feed), {"y": feed["x"] + feed["table"]})


@pytest.mark.parametrize("pads", [0, 1])
def test_all_preprocessing_together_whatever_the_order_of_flags(edited, pads):
    flags = "--scale_values", "image(2, 4, 5)", "--layout", "image(NCHW->nhwc),y([n,c,h,w]->[n,h,w,c])"
    run = edited(
        *flags, "--reverse_input_channels", "-ms", "image[10,20,30]", "--input", "image{U8}", model=network(pads=pads)
    )
    image = RNG.integers(0, 40, (2, 5, 6, 3), np.uint8)
    wanted = source((image.transpose(0, 3, 1, 2)[:, ::-1] - MEAN) / SCALE, pads=pads)
    assert_close(run({"image": image, **GAIN}), {"y": wanted["y"].transpose(0, 2, 3, 1), "z": wanted["z"]}, 1e-4)


def test_scale_divides_every_float_input(edited):
    image = noise(1, 3, 5, 5)
    assert_close(edited("--scale", 4)({"image": image, **GAIN}), source(image / 4, gain=0.5))


def test_source_and_target_layouts_with_unnamed_axes(edited):
    image = noise(2, 5, 6, 3)
    run = edited("--source_layout", "image(nc...)", "--target_layout", "image(n??c)")
    assert_close(run({"image": image, **GAIN}), source(image.transpose(0, 3, 1, 2)))


@pytest.mark.parametrize(("pads", "left"), [(0, 0), (1, 1)])
def test_preprocessing_folds_into_the_convolution_where_that_is_exact(pads, left):
    options = {"mean_values": {"image": [10, 20, 30]}, "scale_values": {"image": [2, 4, 5]}}
    graph = convert(network(pads=pads), reverse_input_channels=True, **options)
    assert op_counts(graph).total() == op_counts(convert(network())).total() + left


@pytest.mark.parametrize("spelling", ["a,b:0[1]", "'a,b:0[1]'", r"a\,b:0\[1]"])
def test_names_with_commas_colons_and_brackets(spelling):
    graph = convert(network(image="a,b:0[1]"), input=f"{spelling}[1,3,4,4],gain->1")
    assert [node.outputs[0].shape for node in graph.inputs] == [(1, 3, 4, 4)]


@pytest.mark.parametrize(
    "options",
    [
        {"input": {"image": [2, 3, None, "w"]}},
        {"input": ("image", [2, 3, -1, "w"], np.float32)},
        {"input": [("image", (2, 3, None, "w")), "gain"]},
        {"input_shape": [[2, 3, None, "w"], []]},
        {"input": ["image"], "input_shape": [2, 3, (1, 9), "w"]},
    ],
)
def test_python_values(options):
    assert convert(network(), **options).inputs[0].outputs[0].describe() == "float32[2,3,?,w]"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--input", "imgae"], "'image'"),
        (["--output", "Squash_ouT"], "'squash_out'"),
        (["--mean_values", "imag[1,2,3]"], "'image'"),
        (["--input", "amplify"], "0:amplify"),
        (["--input", "image[1,3"], "closing ]"),
        (["--input", "image{f31}"], "not a type"),
        (["--input", "image[1,3,x-y,4]"], "not a dimension"),
        (["--input", "image[1,3,4,4]", "--batch", "2"], "cannot go with"),
        (["--input_shape", "[1,3,4,4]"], "1 shapes"),
        (["--batch", "0"], "positive"),
        (["--scale", "2", "--scale_values", "[2]"], "cannot go with"),
        (["--scale", "0"], "cannot be 0"),
        (["--mean_values", "image[1,2]"], "2 values"),
        (["--input", "image[1,3,4,3]", "--reverse_input_channels"], "--layout"),
        (["--layout", "image(nchw->nhw)"], "3 axes"),
        (["--layout", "image(nchw->nhwd)"], "differ in axes"),
        (["--target_layout", "image(nhwc)"], "--source_layout"),
        (["--input", "gain->[1 2]"], "do not fill"),
        (["--transform", "LowLatency2"], "does not support"),
        (["--data_type", "FP32", "--compress_to_fp16"], "contradicts"),
    ],
)
def test_mistakes_are_explained(command, flags, words):
    outcome = command(network(), *flags)
    assert outcome.status == 2 and words in outcome.err and command.written() == []


def test_old_flags_are_accepted(command):
    flags = "--use_legacy_frontend", "--progress", "--keep_shape_ops", "--framework", "ONNX", "--silent", "False"
    assert command(network(), *flags, "--compress_to_fp16=False", "--data_type", "float").status == 0


def test_edits_are_not_taken_when_saving(tmp_path):
    with pytest.raises(mo.Error, match="convert_model"):
        mo.save_model(convert(network()), tmp_path / "model.xml", batch=2)


@pytest.mark.parametrize("flags", [["--compress_to_fp16"], ["--data_type", "fp16"]])
def test_half_precision_halves_the_weights_and_keeps_the_interface(edited, command, flags):
    b, weights, x = Builder(opset=17), noise(256, 256), noise(2, 256)
    run = edited(*flags, model=b.model(y=b.MatMul(b.input("x", np.float32, [2, 256]), weights)))
    assert_close(run({"x": x}), {"y": x @ weights}, 2e-3)
    assert max(path.stat().st_size for path in command.output_dir.iterdir()) < weights.nbytes * 0.51


@pytest.mark.parametrize(
    ("op", "value"), [("Mul", 1e5), ("Add", 1e-10), ("Sub", 4097.0), ("Div", 1e-7), ("Less", 0.1), ("MatMul", 1e-9)]
)
def test_half_precision_leaves_alone_what_it_would_ruin(command, op, value):
    b, values = Builder(opset=17), np.full((8, 8), value, np.float32)
    model = b.model(y=getattr(b, op)(b.input("x", np.float32, [8, 8]), values))
    assert "1 constant stays float32" in command(model, "--compress_to_fp16", "--output_format", "onnx").err
    (stored,) = onnx.load(command.output_dir / "model.onnx").graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(stored), values)
