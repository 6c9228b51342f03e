"""One real model, from the Hugging Face Hub, through the command and the real runtimes."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from unittests.conversion import assert_close, run_onnxruntime, run_openvino


@pytest.fixture(scope="module")
def minilm():
    try:
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")


@pytest.mark.parametrize(
    ("flags", "file", "run"),
    [((), "model.xml", run_openvino), (("--target_opset", 20), "model.onnx", run_onnxruntime)],
    ids=["ir", "onnx"],
)
def test_minilm(command, minilm, flags, file, run):
    assert command(minilm, *flags).status == 0
    for shape in (2, 9), (1, 30):
        ids = np.random.default_rng(0).integers(1000, 20000, shape)
        feed = {"input_ids": ids, "attention_mask": np.int64(ids > 4000), "token_type_ids": np.zeros_like(ids)}
        assert_close(run(command.output_dir / file, feed), run_onnxruntime(minilm, feed), 1e-4)
