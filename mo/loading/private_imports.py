"""Imports a user's folder as a package that belongs to one conversion.

The package gets a name that nothing else has, so folders of the same name, or one called `extensions`, cannot
clash. Its modules get their own `__import__`, under which the folder still answers to the name that it has on disk.
"""

from __future__ import annotations

import builtins
import importlib
import itertools
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, resolve_name, spec_from_file_location
from types import CodeType, ModuleType
from typing import Any

from mo.compat.aliases import is_new_spelling, new_spelling_module

_serials = itertools.count(1)
_packages: dict[str, PrivatePackage] = {}


class PrivatePackage:
    def __init__(self, path: str, siblings: Sequence[PrivatePackage]) -> None:
        """`siblings` are the same conversion's folders, which may import from each other."""
        self.path, self.siblings = path, siblings
        self.public_name = os.path.basename(path).replace(".", "_")
        self.name = f"_{next(_serials)}__mo__{self.public_name}"
        self.builtins = {**vars(builtins), "__import__": self._import}
        _packages[self.name] = self
        if _Finder not in sys.meta_path:  # type: ignore[comparison-overlap,unused-ignore]
            sys.meta_path.insert(0, _Finder)

    def drop(self) -> None:
        del _packages[self.name]
        for name in list(sys.modules):
            if name.partition(".")[0] == self.name:
                sys.modules.pop(name, None)

    def locate(self, name: str) -> str | None:
        """The file or folder of a module, by either of its names."""
        path = os.path.join(self.path, *name.split(".")[1:])
        if "." in name and os.path.isfile(f"{path}.py") and f"{os.path.basename(path)}.py" in _beside(path):
            return f"{path}.py"
        return path if os.path.isdir(path) else None

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        importer = (globals or {}).get("__name__")
        if level:
            name = resolve_name("." * level + name, globals["__package__"]).replace(self.name, self.public_name, 1)
        if fromlist and is_new_spelling(name):
            return new_spelling_module(name)  # Importing the real openvino first would only take time.
        top, dot, rest = name.partition(".")
        namesakes = [package for package in (self, *self.siblings) if package.public_name == top]
        for package in namesakes:
            # A module that imports its own name means the built-in one that it extends.
            if package.locate(name) and (private := package.name + dot + rest) != importer:
                return builtins.__import__(private, None, None, fromlist)
        if namesakes and not _exists(top):
            raise ModuleNotFoundError(f"No module named {name!r} in {namesakes[0].path}", name=name)
        found = builtins.__import__(name, globals, locals, fromlist)
        return importlib.import_module(namesakes[0].name) if namesakes and not fromlist else found

    def attribute_of(self, package: str, name: str) -> Any:
        """What a package lacks is a submodule of it, or belongs to the installed package of the same name."""
        public = package.replace(self.name, self.public_name, 1)
        if not name.startswith("__"):
            if self.locate(f"{package}.{name}"):
                return importlib.import_module(f"{package}.{name}")
            if _exists(f"{public}.{name}"):
                return importlib.import_module(f"{public}.{name}")
            if _exists(public):
                return getattr(importlib.import_module(public), name)
        raise AttributeError(f"module {public!r} has no attribute {name!r}")


def _beside(path: str) -> list[str]:
    """The exact names, as the file system may ignore their case."""
    return os.listdir(os.path.dirname(path))


def _exists(name: str) -> bool:
    try:
        return name in sys.modules or find_spec(name) is not None
    except ModuleNotFoundError:
        return False


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Always from the source: cached bytecode would litter the folder, and miss an edit within the same second."""
        source = self.get_data(self.path) if os.path.isfile(self.path) else b""
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        name, members = module.__name__, vars(module)
        package = _packages[name.partition(".")[0]]
        members["__builtins__"] = package.builtins
        if "__path__" in members:
            members["__getattr__"] = lambda attribute: package.attribute_of(name, attribute)
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package = _packages.get(name.partition(".")[0])
        if package is None or (place := package.locate(name)) is None:
            return None
        file = os.path.join(place, "__init__.py") if os.path.isdir(place) else place
        folders = None if file == place else [place]
        return spec_from_file_location(name, file, loader=_Loader(name, file), submodule_search_locations=folders)
