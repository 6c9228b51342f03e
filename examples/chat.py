"""Converts an ONNX decoder and chats with it. Needs openvino-genai, openvino-tokenizers and transformers."""

import argparse
import shutil
import sys
from pathlib import Path

import mo


def convert(model: Path, tokenizer: Path, folder: Path) -> None:
    """Fill a folder as OpenVINO GenAI expects it."""
    import openvino
    from openvino_tokenizers import convert_tokenizer
    from transformers import AutoTokenizer

    mo.save_model(mo.convert_model(model, stateful=True), folder / "openvino_model.xml")
    parts = convert_tokenizer(AutoTokenizer.from_pretrained(tokenizer), with_detokenizer=True)
    for name, part in zip(("tokenizer", "detokenizer"), parts, strict=True):
        openvino.save_model(part, folder / f"openvino_{name}.xml")
    for settings in tokenizer.glob("generation_config.json"):
        shutil.copy(settings, folder)


def chat(folder: Path) -> None:
    import openvino_genai

    pipeline, history = openvino_genai.LLMPipeline(folder, "CPU"), openvino_genai.ChatHistory()
    print("Ask something. The end of the input ends the chat.")
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        answer = pipeline.generate(history, max_new_tokens=128).texts[0]
        history.append({"role": "assistant", "content": answer})
        print(answer, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a decoder with past keys and values")
    parser.add_argument("--tokenizer", type=Path, help="the folder of its tokenizer (default: the model's)")
    parser.add_argument("--folder", type=Path, default=Path("chat"), help="where to write (default: chat)")
    arguments = parser.parse_args()
    convert(arguments.model, arguments.tokenizer or arguments.model.parent, arguments.folder)
    chat(arguments.folder)
