"""Real models, and where each comes from."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple


class Hub(NamedTuple):
    """An ONNX file on Hugging Face."""

    repository: str
    file: str
    needs = ("huggingface_hub",)

    def write(self, target: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(self.repository, self.file), target)


class Wheel(NamedTuple):
    """An ONNX file that a model's makers ship in their Python package, which is downloaded but not installed."""

    requirement: str
    file: str
    needs = ("pip",)

    def write(self, target: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:", "--dest", folder]
            subprocess.run([sys.executable, "-m", "pip", "download", *options, self.requirement], check=True)
            with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                (member,) = (name for name in wheel.namelist() if Path(name).name == self.file)
                target.write_bytes(wheel.read(member))


class Export(NamedTuple):
    """A transformers model, exported by PyTorch with a dynamic batch (and, for text, length)."""

    repository: str
    input_shape: tuple[int, ...]
    needs = ("torch", "transformers", "onnxscript")

    def write(self, target: Path) -> None:
        import torch
        import transformers

        class HiddenState(torch.nn.Module):
            def __init__(self, network: torch.nn.Module) -> None:
                super().__init__()
                self.network = network

            def forward(self, x: torch.Tensor) -> torch.Tensor:
                return self.network(x).last_hidden_state

        network = transformers.AutoModel.from_pretrained(self.repository, dtype=torch.float32)
        network.config.use_cache = False
        if network.config.is_encoder_decoder:
            network = network.get_encoder()
        is_text = network.main_input_name == "input_ids"
        sample = torch.ones(self.input_shape, dtype=torch.int64 if is_text else torch.float32)
        torch.onnx.export(
            HiddenState(network).eval(),
            (sample,),
            target,
            dynamic_shapes=({0: "batch", 1: "length"} if is_text else {0: "batch"},),
            external_data=False,
            optimize=False,
            verbose=False,
        )


class Built(NamedTuple):
    """A language model, as ONNX Runtime's builder exports it."""

    repository: str
    precision: str
    needs = ("onnxruntime_genai", "onnx_ir", "torch", "transformers")

    def write(self, target: Path) -> None:
        from huggingface_hub import snapshot_download

        checkpoint = snapshot_download(self.repository, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            builder = sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu", "-p", self.precision
            places = "-i", checkpoint, "-o", folder, "-c", folder
            subprocess.run([*builder, *places, "--extra_options", "hf_token=false"], check=True, stdout=sys.stderr)
            Path(folder, "model.onnx.data").replace(target.with_name("model.onnx.data"))
            Path(folder, "model.onnx").replace(target)


LANGUAGE_MODELS = {f"smollm2-{x}": Built("HuggingFaceTB/SmolLM2-135M-Instruct", x) for x in ("fp32", "int4")}

# The inputs for which ones will not do.
INPUTS = {
    "piper-vits": {"input": [range(1, 33)], "input_lengths": [32], "scales": [0, 1, 0]},
    "silero-vad": {"input": [[0.1] * 576] * 2, "state": [[[0] * 128] * 2] * 2, "sr": 16000},
}

MODELS: dict[str, Hub | Wheel | Export] = {
    "distilgpt2": Export("distilbert/distilgpt2", (2, 16)),
    "magika": Wheel("magika==1.0.3", "model.onnx"),
    "minilm": Hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-int8": Hub("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "ocr-detect": Wheel("rapidocr-onnxruntime==1.4.4", "ch_PP-OCRv4_det_infer.onnx"),
    "piper-vits": Hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "resnet50": Export("microsoft/resnet-50", (2, 3, 224, 224)),
    "silero-vad": Wheel("silero-vad==6.2.3", "silero_vad.onnx"),
    "vit-base": Export("google/vit-base-patch16-224", (2, 3, 224, 224)),
    "whisper-encoder": Export("openai/whisper-tiny", (2, 80, 3000)),
    "xlm-roberta": Export("FacebookAI/xlm-roberta-base", (2, 16)),
}


def fetch(name: str, cache: Path) -> Path | None:
    """The model's file, made on first use. None if that takes a package that is not installed."""
    source, target = (MODELS | LANGUAGE_MODELS)[name], cache / name / "model.onnx"
    if not target.exists():
        if missing := [package for package in source.needs if find_spec(package) is None]:
            print(f"{name} is left out; it needs: pip install {' '.join(missing)}", file=sys.stderr)
            return None
        print(f"fetching {name}", file=sys.stderr)
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_name("unfinished.onnx")
        source.write(unfinished)
        unfinished.replace(target)
    return target
