"""Finds the data of tensors that is kept beside the model, and makes sure that a model reads nothing else."""

from __future__ import annotations

import os
import stat

from onnx import TensorProto

from mo.front.onnx.tensors import TensorError
from mo.graph.arrays import SourceFile


class ExternalData:
    """The weight files of the model at `model_path`. Each one is added to `files` when it is first used."""

    def __init__(self, model_path: str | None, files: list[str]) -> None:
        self._model_path, self._files = model_path, files
        self._sources: dict[str, SourceFile] = {}

    def locate(self, tensor: TensorProto, needed: int) -> tuple[SourceFile, int]:
        """The file and the offset at which the `needed` bytes of `tensor` lie."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = os.fsdecode(entries.get("location", ""))
        if not location or "\0" in location:
            raise TensorError("is marked as external data, but names no file. Export the model again.")
        offset, length = _byte_count(entries, "offset"), _byte_count(entries, "length")
        if length and length != needed:
            raise TensorError(
                f"declares {length:,} bytes of external data in '{location}', but its type and shape take {needed:,}. "
                "Export the model again."
            )
        if (source := self._sources.get(location)) is None:
            source = self._sources[location] = self._open(location)
        if offset + needed > source.size:
            raise TensorError(
                f"needs {needed:,} bytes at offset {offset:,} of '{location}', but that file is too short: it has "
                f"{source.size:,} bytes. It is truncated or from another export; copy or download it again."
            )
        return source, offset

    def _open(self, location: str) -> SourceFile:
        path = self._find(location)
        try:
            if not stat.S_ISREG(os.stat(path).st_mode):
                raise TensorError(f"keeps its external data in '{location}', which is not a regular file")
            source = SourceFile(path)
            with open(path, "rb") as file:
                head = file.read(64)
        except OSError as error:
            raise TensorError(f"keeps its external data in {path}, which cannot be read: {error.strerror}") from None
        if head.startswith(b"version https://git-lfs"):
            raise TensorError(
                f"keeps its external data in '{location}', which is a Git LFS pointer and not the weights. "
                "Run `git lfs pull` in its repository."
            )
        self._files.append(path)
        return source

    def _find(self, location: str) -> str:
        if self._model_path is None:
            raise TensorError(
                f"keeps its external data in '{location}', but a model in memory has no folder to look in. "
                "Pass the model's path, or load its external data first."
            )
        # A download cache links the model and its weights from one folder into another, so both folders count.
        given = os.path.realpath(os.path.dirname(self._model_path))
        folders = given, os.path.dirname(os.path.realpath(self._model_path))
        for folder in folders:
            for spelling in location, location.replace("\\", "/"):
                path = os.path.join(folder, spelling)
                real = os.path.realpath(path)
                if not any(_is_within(real, allowed) for allowed in folders):
                    raise TensorError(
                        f"keeps its external data in '{location}', which leads outside the model's folder, to {real}. "
                        f"Put the file itself in {given}, and refer to it by a relative path."
                    )
                # `real` may exist where `path` does not, as resolving passes over missing folders and loops of links.
                if os.path.exists(path):
                    return path
        raise TensorError(
            f"keeps its external data in '{location}', which was not found in {given}. "
            "Copy that file along with the model."
        )


def _is_within(path: str, folder: str) -> bool:
    return os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(os.path.join(folder, "")))


def _byte_count(entries: dict[str, str], key: str) -> int:
    text = entries.get(key, "").strip() or "0"
    if not (text.isascii() and text.isdigit() and len(text) <= 20):
        raise TensorError(f"has the external data {key} {text[:40]!r}, which is not a number of bytes")
    return int(text)
