"""Runs the command in this process, on a model that is saved for it."""

import textwrap
from typing import NamedTuple

import onnx
import pytest

from mo.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    def __init__(self, folder, capsys):
        self.folder, self.output_dir, self._capsys = folder, folder / "out", capsys

    def __call__(self, model, *flags):
        """`model` is a ModelProto, a path or None."""
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, self.folder / "model.onnx")
            model = self.folder / "model.onnx"
        source = [] if model is None else ["--input_model", model, "--output_dir", self.output_dir]
        return Outcome(main([str(word) for word in (*source, *flags)]), *self._capsys.readouterr())

    def written(self):
        return sorted(path.name for path in self.output_dir.glob("*"))

    def extension(self, path, code):
        """Write one module of a folder of extensions, and return the flags that load the folder."""
        file = self.folder / "mine" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(code))
        return "--extensions", self.folder / "mine"


@pytest.fixture
def command(tmp_path, capsys):
    return Command(tmp_path, capsys)
