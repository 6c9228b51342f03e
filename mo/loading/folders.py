"""Imports the modules of a folder of extensions."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from mo.front.extractor import FrontExtractorOp
from mo.ops.op import Op
from mo.passes import Pass
from mo.utils.error import UsageError, blame

if TYPE_CHECKING:
    from mo.loading.private_imports import PrivatePackage

_ENTRY_POINTS = "mo.extensions"
# The folders that every conversion searches. Any other in the built-in front/ or back/ is a format's.
SHARED = "ops", "ops/microsoft", "front", "middle", "back", "back/fusions", "back/compression", "back/microsoft"
_BUILT_IN = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))), "extensions")
_LAYOUT = "ops/, front/, front/onnx/, middle/ or back/"


@cache
def format_folders() -> list[str]:
    inner = (f"{stage}/{name}" for stage in ("front", "back") for name in os.listdir(os.path.join(_BUILT_IN, stage)))
    return sorted(name for name in inner if name not in SHARED and _stems(os.path.join(_BUILT_IN, name)))


@cache
def format_names() -> frozenset[str]:
    return frozenset(name.partition("/")[2] for name in format_folders())


class ExtensionFolder:
    private: PrivatePackage | None = None

    def __init__(self, path: str, package: str) -> None:
        self.path, self.package = path, package

    def modules(self, subfolders: Sequence[str]) -> Iterator[ModuleType]:
        for subfolder in subfolders:
            for stem in _stems(os.path.join(self.path, subfolder)):
                with blame(f"loading {os.path.join(self.path, subfolder, stem)}.py"):
                    module = importlib.import_module(f"{self.package}.{subfolder.replace('/', '.')}.{stem}")
                yield module

    def unsearched_files(self) -> Iterator[str]:
        """The modules in subfolders that are not searched, unless another has imported them."""
        searched = {*SHARED, *format_folders()}
        for folder, inner, _ in os.walk(self.path):
            inner[:] = sorted(name for name in inner if name.isidentifier())
            name = os.path.relpath(folder, self.path).replace(os.sep, "/")
            for stem in _stems(folder) if name not in (".", *searched) else ():
                if f"{self.package}.{name.replace('/', '.')}.{stem}" not in sys.modules:
                    yield os.path.join(folder, f"{stem}.py")


def _stems(folder: str) -> list[str]:
    """The modules directly in a folder, but for tests."""
    stems = [file[:-3] for file in sorted(os.listdir(folder)) if file.endswith(".py")] if os.path.isdir(folder) else []
    return [
        stem
        for stem in stems
        if not (stem in ("__init__", "conftest") or "." in stem or stem.startswith("test_") or stem.endswith("_test"))
    ]


def built_in_folder() -> ExtensionFolder:
    """It is found beside `mo`, as the current directory may hold another package of the same name."""
    if "extensions" not in sys.modules:
        spec = importlib.util.spec_from_file_location("extensions", os.path.join(_BUILT_IN, "__init__.py"))
        assert spec is not None
        sys.modules.setdefault("extensions", importlib.util.module_from_spec(spec))
    return ExtensionFolder(_BUILT_IN, "extensions")


def user_folders(paths: Sequence[str], earlier: Sequence[ExtensionFolder] | None = None) -> list[ExtensionFolder]:
    """What installed packages offer, then the given folders. Those are imported afresh, and dropped with the result."""
    folders = _installed() if earlier is None else list(earlier)
    if not paths:
        return folders
    import weakref

    from mo.loading.private_imports import PrivatePackage

    packages: list[PrivatePackage] = [folder.private for folder in folders if folder.private]
    seen = {os.path.realpath(path) for path in (built_in_folder().path, *(package.path for package in packages))}
    for path in paths:
        if os.path.realpath(path) not in seen:
            seen.add(os.path.realpath(path))
            _check(path)
            packages.append(package := PrivatePackage(os.path.abspath(path), packages))
            folders.append(ExtensionFolder(package.path, package.name))
            folders[-1].private = package
            weakref.finalize(folders[-1], package.drop)
    return folders


def _check(path: str) -> None:
    if not os.path.isdir(path):
        problem = "is not a folder" if os.path.exists(path) else "does not exist"
        raise UsageError(f"--extensions names {path!r}, which {problem}. Give the folder that holds {_LAYOUT}.")
    if not any(_stems(os.path.join(path, subfolder)) for subfolder in (*SHARED, *format_folders())):
        raise UsageError(f"--extensions names {path!r}, which has no extensions. Put the .py files in its {_LAYOUT}.")


class _InstalledModule(ExtensionFolder):
    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def modules(self, subfolders: Sequence[str]) -> Iterator[ModuleType]:
        if "ops" in subfolders:
            yield self.module

    def unsearched_files(self) -> Iterator[str]:
        return iter(())


def _installed() -> list[ExtensionFolder]:
    """An entry point names a package that is laid out like a folder of extensions, a module, or a class."""
    if not any(map(_may_offer_extensions, sys.path)):
        return []
    from importlib.metadata import entry_points

    folders: list[ExtensionFolder] = []
    for entry in sorted(entry_points(group=_ENTRY_POINTS), key=lambda entry: (entry.name, entry.value)):
        with blame(f"loading the installed extension {entry.name} = {entry.value}"):
            found = entry.load()
        if not isinstance(found, ModuleType):
            check_extension(found)
            found, members = ModuleType(entry.module), {"__declarations__": [found]}
            vars(found).update(members)
        folders.append(_InstalledModule(found))
        folders += [ExtensionFolder(path, found.__name__) for path in vars(found).get("__path__", ())]
    return folders


def _may_offer_extensions(place: str) -> bool:
    """Importing importlib.metadata takes as long as converting a small model, so this looks first."""
    try:
        names = os.listdir(place or ".")
    except OSError:
        return False
    for name in names:
        if name.endswith((".dist-info", ".egg-info")):
            try:
                with open(os.path.join(place, name, "entry_points.txt"), "rb", buffering=0) as file:
                    if f"[{_ENTRY_POINTS}]".encode() in file.read():
                        return True
            except OSError:
                pass
    return False


def check_extension(entry: object) -> None:
    if not (issubclass(entry, Op | Pass | FrontExtractorOp) if isinstance(entry, type) else hasattr(entry, "subjects")):
        raise UsageError(
            f"{entry!r} is no extension. Give a folder, a rule, a row, a pass, or the class of an op or extractor."
        )
