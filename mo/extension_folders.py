"""Imports the modules of a folder of extensions."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType

from mo.utils.error import blame


class ExtensionFolder:
    def __init__(self, path: str, package: str) -> None:
        self.path, self.package = path, package

    def modules(self, subfolders: Sequence[str]) -> Iterator[ModuleType]:
        for subfolder in subfolders:
            folder = os.path.join(self.path, subfolder)
            for file in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
                stem, suffix = os.path.splitext(file)
                is_test = stem.startswith("test_") or stem.endswith("_test") or stem == "conftest"
                if suffix == ".py" and stem != "__init__" and "." not in stem and not is_test:
                    with blame(f"loading {os.path.join(folder, file)}"):
                        module = importlib.import_module(".".join((self.package, *subfolder.split("/"), stem)))
                    yield module


def built_in_folder() -> ExtensionFolder:
    """It is found beside `mo`, as the current directory may hold another package of the same name."""
    path = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "extensions")
    if "extensions" not in sys.modules:
        spec = importlib.util.spec_from_file_location("extensions", os.path.join(path, "__init__.py"))
        assert spec is not None
        sys.modules.setdefault("extensions", importlib.util.module_from_spec(spec))
    return ExtensionFolder(path, "extensions")


def user_folders(paths: Sequence[str]) -> list[ExtensionFolder]:
    if not paths:
        return []
    raise NotImplementedError
