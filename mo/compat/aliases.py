"""Model Optimizer's module paths, in both spellings, for what lives elsewhere here.

The finder comes last in `sys.meta_path`, so it is only asked for modules that do not exist. Every conversion
imports this file: it must import nothing heavy.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

NEW_SPELLING = "openvino.tools.mo"

# An old module, and the op classes that it holds. They are looked up among all the built-in ops.
OPS = {
    "mo.ops.broadcast": "Broadcast",
    "mo.ops.clamp": "AttributedClamp Clamp",
    "mo.ops.concat": "Concat",
    "mo.ops.log_softmax": "LogSoftmax",
    "mo.ops.reshape": "Reshape",
    "mo.ops.shape": "Shape",
    "mo.ops.slice": "Slice",
    "mo.ops.softmax": "Softmax",
    "mo.ops.squeeze": "Squeeze",
    "mo.ops.strided_slice": "StridedSlice",
    "mo.ops.tile": "Tile",
    "mo.ops.unsqueeze": "Unsqueeze",
    "extensions.ops.activation_ops": (
        "Abs Acos Acosh Asin Asinh Atan Atanh Ceiling Cos Cosh Elu Erf Exp Floor HSigmoid HSwish LeakyReLU Log "
        "LogicalNot Mish ReLU ReLU6 Sigmoid Sign Sin Sinh SoftPlus SoftSign Swish Tan Tanh ThresholdedRelu"
    ),
    "extensions.ops.Cast": "Cast",
    "extensions.ops.ConvertLike": "ConvertLike",
    "extensions.ops.DetectionOutput": "DetectionOutput",
    "extensions.ops.fakequantize": "FakeQuantize",
    "extensions.ops.gather": "Gather",
    "extensions.ops.gelu": "GeLUOP",
    "extensions.ops.identity": "Identity",
    "extensions.ops.interpolate": "Interpolate",
    "extensions.ops.MatMul": "MatMul",
    "extensions.ops.mvn": "MVN",
    "extensions.ops.parameter": "Parameter",
    "extensions.ops.range": "Range",
    "extensions.ops.rank": "Rank",
    "extensions.ops.select": "Select",
    "extensions.ops.transpose": "Transpose",
}

# An old module, and the one that has its names. None is a package that only holds other aliases.
MODULES = {
    "extensions.front.pass_separator": "mo.passes",
    "extensions.middle.pass_separator": "mo.passes",
    "extensions.back.pass_separator": "mo.passes",
    "extensions.ops.ReduceOps": "extensions._reduce_ops",
    "mo.middle.passes": None,
    "mo.middle.passes.convert_data_type": "mo.compat.legacy",
    "mo.middle.passes.eliminate": "mo.compat.legacy",
    "mo.middle.passes.fusing": None,
    "mo.middle.passes.fusing.helpers": "mo.compat.legacy",
    "mo.utils.shape": "extensions._shape_nodes",
    "unit_tests": None,
    "unit_tests.utils": None,
    "unit_tests.utils.graph": "mo.utils.unittest.graph",
}


def is_new_spelling(name: str) -> bool:
    return f"{name}.".startswith(f"{NEW_SPELLING}.")


def old_spellings(name: str) -> list[str]:
    """The modules that one under `openvino.tools.mo` stands for: that of `mo`, that of `extensions`, or both."""
    from importlib.util import find_spec

    found = []
    for candidate in (package + name.removeprefix(NEW_SPELLING) for package in ("mo", "extensions")):
        try:
            if candidate in sys.modules or find_spec(candidate):
                found.append(candidate)
        except ModuleNotFoundError:
            pass
    return found


def new_spelling_module(name: str) -> ModuleType:
    """A module under `openvino.tools.mo`, made without importing openvino."""
    if not (targets := old_spellings(name)):
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    module = ModuleType(name)
    _forward(module, targets)
    return module


def _forward(alias: ModuleType, targets: list[str]) -> None:
    modules = [importlib.import_module(target) for target in targets]

    def find(name: str) -> Any:
        if name == "__all__":
            listed = (getattr(module, "__all__", None) or vars(module) for module in modules)
            return [key for names in listed for key in names if not key.startswith("_")]
        if not name.startswith("__"):
            for module in modules:
                found = getattr(module, name, find)
                if found is not find and getattr(found, "__name__", None) != f"{module.__name__}.{name}":
                    return found
            if is_new_spelling(alias.__name__) and old_spellings(inner := f"{alias.__name__}.{name}"):
                return new_spelling_module(inner)
        raise AttributeError(f"module {alias.__name__!r} has no attribute {name!r}")

    vars(alias)["__getattr__"] = find


def _fill_with_ops(alias: ModuleType) -> None:
    folder = importlib.import_module("extensions.ops").__path__[0]
    files = sorted(file for file in os.listdir(folder) if file.endswith(".py"))
    wanted = OPS[alias.__name__].split()
    paths = [f"extensions.ops.{file[:-3]}" for file in files if file != "__init__.py"]
    for path in ("mo.ops.parameter", *paths, "extensions._old_ops"):
        members = vars(importlib.import_module(path))
        vars(alias).update({x: members[x] for x in wanted if getattr(members.get(x), "__module__", None) == path})


def _stand_in_for_openvino(alias: ModuleType) -> None:
    def find(name: str) -> Any:
        if name.startswith("_") or name in ("tools", "mo"):
            raise AttributeError(name)
        raise ModuleNotFoundError("No module named 'openvino'", name="openvino")

    vars(alias)["__getattr__"] = find


def _new_spelling_is_being_imported() -> bool:
    """Python imports a module's parents first, and does not say why. A plain `import openvino` must still fail."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_name == "_find_and_load" and is_new_spelling(frame.f_locals.get("name", "")):
            return True
        frame = frame.f_back
    return False


class _Loader:
    def __init__(self, fill: Callable[[ModuleType], None]) -> None:
        self.exec_module = fill

    def create_module(self, spec: ModuleSpec) -> None:
        return None


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any
        if name in OPS:
            loader = _Loader(_fill_with_ops)
        elif name in MODULES:
            loader = _Loader(lambda alias: _forward(alias, list(filter(None, [MODULES[name]]))))
        elif is_new_spelling(name) and (targets := old_spellings(name)):
            loader = _Loader(lambda alias: _forward(alias, targets))
        elif name in ("openvino", "openvino.tools") and _new_spelling_is_being_imported():
            loader = _Loader(_stand_in_for_openvino)
        else:
            return None
        return ModuleSpec(name, loader, is_package=True)


def install() -> None:
    if _Finder not in sys.meta_path:  # type: ignore[comparison-overlap,unused-ignore]
        sys.meta_path.append(_Finder)
