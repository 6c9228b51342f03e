"""Everything that a model says besides its computation."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import mo
from unittests.conversion import convert

TEXT = """<ir_version: 10, opset_import: ["": 18], producer_name: "maker", domain: "org.x", model_version: 3>
net (float[n,2] x, bool c, seq(float[2]) s) => (float[n,600] y, int64 count) <float[n,2] a, float[n,600] p> {
  [first] a = LeakyRelu <alpha = 0.5> (x)
  [border] p = Pad(a, amounts)
  [branch] b = If(c) <
    then_branch = yes () => (float[n,600] t) <float[n,600] u> { [inner] u = Add(p, large)  [last] t = Tanh(u) },
    else_branch = no () => (float[n,600] e) { [other] e = Abs(p) }>
  [scaled] y = Mul(b, small)
  [length] count = SequenceLength(s)
}"""
WEIGHTS = {"amounts": np.int64([0, 0, 0, 598]), "large": np.arange(600, dtype=np.float32), "small": np.float32([3])}


def parts(message, path=""):
    """Every message within one, by a path of names."""
    yield path, message
    for field, value in message.ListFields():
        if field.message_type and field.name not in ("metadata_props", "opset_import"):
            for index, entry in enumerate([value] if hasattr(value, "ListFields") else value):
                yield from parts(entry, f"{path}/{field.name}:{getattr(entry, 'name', index)}")


def notes(model):
    fields = "doc_string", "denotation", "metadata_props"
    return {
        (path, name): str(getattr(part, name))
        for path, part in parts(model)
        for name in fields
        if getattr(part, name, "")
    }


@pytest.fixture
def source():
    model = onnx.parser.parse_model(TEXT)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in WEIGHTS.items())
    for path, part in parts(model):
        for name in "doc_string", "denotation":
            if hasattr(part, name) and not path.endswith("amounts"):  # A rewrite makes Pad's list anew.
                setattr(part, name, f"{name} of {path}")
        if hasattr(part, "metadata_props") and not path.endswith("amounts"):
            part.metadata_props.add(key="place", value=path)
    return model


@pytest.mark.parametrize("options", [{}, {"target_opset": 13}, {"external_data": True}])
def test_every_note_stays_with_what_it_is_about(source, tmp_path, options):
    mo.save_model(convert(source), tmp_path / "m.onnx", **options)
    written = onnx.load(tmp_path / "m.onnx")
    onnx.checker.check_model(written, full_check=True)
    assert notes(written) == notes(source)
    assert (written.producer_name, written.domain, written.model_version, written.graph.name) == (
        "maker",
        "org.x",
        3,
        "net",
    )


def test_denotations_follow_a_change_of_layout(source):
    old = source.graph.input[0].type.tensor_type.shape.dim
    new = mo.to_onnx(convert(source, layout="x(nc->cn)")).graph.input[0].type.tensor_type.shape.dim
    assert list(new) == list(old)[::-1]


def test_quantization_annotations_keep_the_constants_that_they_name(source):
    source.graph.initializer.append(numpy_helper.from_array(np.float32(0.125), "step"))
    for name in "a", "gone", "y":
        annotation = source.graph.quantization_annotation.add(tensor_name=name)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="step")
        annotation.quant_parameter_tensor_names.add(key="ZERO_POINT_TENSOR", value="small")
    graph = mo.to_onnx(convert(source)).graph
    assert list(graph.quantization_annotation) == source.graph.quantization_annotation[::2]
    stored = [
        (tensor.name, numpy_helper.to_array(tensor).tolist())
        for tensor in graph.initializer
        if len(tensor.raw_data) == 4
    ]
    assert stored == [("small", [3]), ("step", 0.125)]


def test_device_configurations_are_kept(source):
    source.configuration.add(name="pair", num_devices=2)
    source.graph.node[0].device_configurations.add(configuration_id="pair").sharding_spec.add(tensor_name="x")
    written = mo.to_onnx(convert(source))
    assert written.configuration == source.configuration
    assert written.graph.node[0].device_configurations == source.graph.node[0].device_configurations


def test_training_info_is_not_dropped_in_silence(source):
    source.training_info.add()
    assert any("training_info" in notice for notice in convert(source).context.notices)
