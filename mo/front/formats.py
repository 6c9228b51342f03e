"""Tells the source formats apart. `mo.front.FORMAT.reader.read(source, graph)` fills an empty graph from each."""

from __future__ import annotations

import os
from typing import Any

_SUFFIXES = {"ir": (".xml",), "nnef": (".nnef", ".tgz", ".tar", ".tar.gz")}


def source_format(source: Any) -> str:
    """ONNX files go by any name, so that is what remains."""
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        if os.path.isfile(os.path.join(path, "graph.nnef")):
            return "nnef"
        for name, suffixes in _SUFFIXES.items():
            if path.lower().rstrip("/\\").endswith(suffixes):
                return name
    return "onnx"
