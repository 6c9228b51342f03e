import numpy as np
import pytest

import mo
from extensions.ops.state import Assign
from mo.builder import Builder
from mo.middle.build import Build
from mo.passes import Pass
from unittests.conversion import newest_runnable_opset
from unittests.decoders import decoder, steps

pytestmark = pytest.mark.skipif(newest_runnable_opset() < 21, reason="the decoders are of opset 21")


def verified(model, path, **options):
    mo.save_model(mo.convert_model(model, **options), path, verify=True)


@pytest.mark.parametrize("style", ["spelled", "GroupQueryAttention"])
def test_a_decoder_there_and_back(tmp_path, style):
    verified(decoder(style), tmp_path / "first.xml", stateful=True)
    for name in "again.xml", "stateless.onnx":
        verified(tmp_path / "first.xml", tmp_path / name)
        assert (tmp_path / name).exists()


def test_a_given_prompt_is_continued(tmp_path):
    verified(decoder(), tmp_path / "model.xml", stateful=True, verify_inputs=next(steps([4], batch=2)))


def accumulator():
    b = Builder()
    total = b.Add(b.input("x", np.float32, ["n", 3]), b.input("sum", np.float32, ["n", 3]))
    return b.model(y=b.Tanh(total), next=total)


class HalveState(Pass):
    stage = "back"

    def find_and_replace_pattern(self, graph):
        for node in graph.nodes_of(Assign):
            with Build(graph):
                node.set_input(0, node.inputs[0] / 2)


@pytest.mark.parametrize(("model", "stateful"), [(accumulator(), "sum=next"), (decoder(), True)], ids=["sum", "cache"])
def test_a_fault_in_the_state_alone_is_found(tmp_path, model, stateful):
    verified(model, tmp_path / "right.xml", stateful=stateful)
    with pytest.raises(mo.Error, match=r"DIFFERS.*in step 2") as caught:
        verified(model, tmp_path / "wrong.xml", stateful=stateful, extensions=[HalveState])
    assert caught.value.exit_status == 3 and not (tmp_path / "wrong.xml").exists()


@pytest.mark.parametrize("loss", [{"compress_weights": "int8"}, {"precision": "fp16"}], ids=str)
def test_with_an_intended_loss(tmp_path, loss):
    verified(decoder(), tmp_path / "model.xml", stateful=True, **loss)
    assert (tmp_path / "model.xml").exists()
