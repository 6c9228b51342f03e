"""mo converts models to OpenVINO IR and to lean ONNX, and is a framework for rewriting their graphs."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from mo.compat import aliases
from mo.utils.error import Error, Fault, ModelError, Refusal

if TYPE_CHECKING:
    from mo.api import convert_model, load_model, optimize, save_model, to_onnx
    from mo.graph.graph import Graph
    from mo.middle.evaluation import evaluate

__version__ = "0.1.0"
__all__ = [
    "Error",
    "Fault",
    "Graph",
    "ModelError",
    "Refusal",
    "convert_model",
    "evaluate",
    "load_model",
    "optimize",
    "save_model",
    "to_onnx",
]

# Imported on first use, so that `mo --help` needs no numpy.
_MODULE_OF = {
    "evaluate": "mo.middle.evaluation",
    "Graph": "mo.graph.graph",
    "convert_model": "mo.api",
    "load_model": "mo.api",
    "optimize": "mo.api",
    "save_model": "mo.api",
    "to_onnx": "mo.api",
}

aliases.install()


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'mo' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)
