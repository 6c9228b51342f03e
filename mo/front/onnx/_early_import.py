"""Loads single modules of the onnx package without running its `__init__`, which imports far more than mo needs.

Neither the generated message classes nor the C++ extension may be loaded twice. So an import hook hands the modules
loaded here to a later `import onnx`, which then binds them to the package as it would any other.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

MESSAGES, EXTENSION = "onnx.onnx_ml_pb2", "onnx.onnx_cpp2py_export"


class _Handover:
    """A finder and loader through which each of its modules is loaded once, whoever asks first."""

    def __init__(self, specs: dict[str, ModuleSpec]) -> None:
        self._specs = specs
        self._lock = threading.RLock()
        self._modules: dict[str, ModuleType] = {}
        self._submodules: dict[str, dict[str, ModuleType]] = {}

    def load(self, name: str) -> ModuleType:
        with self._lock:
            if name not in self._modules:
                spec = self._specs[name]
                assert spec.loader is not None
                module = importlib.util.module_from_spec(spec)
                spec.loader.exec_module(module)
                # The extension registers its submodules, and importing one of those would then skip its parent.
                children = [child for child in list(sys.modules) if child.startswith(name + ".")]
                self._submodules[name] = {child: sys.modules.pop(child) for child in children}
                sys.modules.pop(name, None)
                self._modules[name] = module
            return self._modules[name]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._specs:
            return None
        return ModuleSpec(name, self, origin=self._specs[name].origin)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.load(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        module.__spec__ = self._specs[module.__name__]
        sys.modules.update(self._submodules[module.__name__])


def _install() -> _Handover | None:
    package = None if "onnx" in sys.modules else importlib.util.find_spec("onnx")
    if package is None or not package.submodule_search_locations:
        return None
    specs = {}
    for name in MESSAGES, EXTENSION:
        spec = PathFinder.find_spec(name, package.submodule_search_locations)
        if spec is None or spec.loader is None or spec.submodule_search_locations is not None:
            return None
        specs[name] = spec
    handover = _Handover(specs)
    sys.meta_path.insert(0, handover)
    return handover


_handover = _install()


def import_early(name: str) -> ModuleType:
    """`MESSAGES` or `EXTENSION`; or, for the messages, the onnx package if that is being imported anyway."""
    if _handover is not None and "onnx" not in sys.modules:
        return _handover.load(name)
    package = importlib.import_module("onnx")
    return package if name == MESSAGES else importlib.import_module(name)
