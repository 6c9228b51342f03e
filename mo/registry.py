"""Finds ops, extractors, rows, rules and passes in folders of extensions: the built-in one, then a user's."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

from mo.extension_folders import ExtensionFolder, built_in_folder, check_extension_class, user_folders
from mo.front.common.replacement import FrontReplacementOp
from mo.front.extractor import FrontExtractorOp
from mo.middle.rules import Rule
from mo.ops import const, pad, parameter, result
from mo.ops.op import Op
from mo.passes import Pass, in_order
from mo.utils.error import Error, blame

T = TypeVar("T")
Extension = str | os.PathLike[str] | type
_ALWAYS = "ops", "front", "front/onnx", "middle", "back"
_FOUND_BY_CLASS = Op, Pass, FrontExtractorOp
_DECLARATIONS = "__declarations__"


def declare(row: object) -> None:
    """Attach a row to the module that is being imported, where a registry will find it."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
    frame.f_globals.setdefault(_DECLARATIONS, []).append(row)


class Registry:
    def __init__(self, extensions: Sequence[Extension] = ()) -> None:
        self.ops: dict[str, type[Op]] = {}
        self.rules: list[type[Rule]] = []
        self.tables: dict[object, Any] = {}  # What readers and writers derive from the declarations.
        self._found: list[tuple[int, Any]] = []  # Each with its folder's rank; the built-in one's is 0.
        self._passes: list[type[Pass]] | None = None
        self._loaded: set[str] = set()
        classes = [entry for entry in extensions if not isinstance(entry, str | os.PathLike)]
        paths = [os.fspath(entry) for entry in extensions if isinstance(entry, str | os.PathLike)]
        for entry in classes:
            check_extension_class(entry)
        self._folders: list[ExtensionFolder] = [built_in_folder(), *user_folders(paths)]
        self.has_user_code = bool(classes) or len(self._folders) > 1
        self._found += [(0, item) for module in (const, pad, parameter, result) for item in _declared_in(module)]
        self._found += [(len(self._folders), item) for item in classes]
        self.load(*_ALWAYS)

    def load(self, *subfolders: str) -> None:
        """Import subfolders, such as `back/ir`. Those of a format wait until that format is used."""
        if new := [name for name in subfolders if name not in self._loaded]:
            self._loaded.update(new)
            for rank, folder in enumerate(self._folders):
                items = _declared_in_folder(folder, new) if rank else _built_in(tuple(new))
                self._found += [(rank, item) for item in items]
            self._found.sort(key=lambda entry: entry[0])
            self.ops = {op.op: op for _, op in self.classes(Op) if op.op}
            rules = sorted(self.classes(Rule), key=lambda entry: (-entry[1].priority, -entry[0]))
            self.rules = [rule for _, rule in rules]
            self._passes = None
            self.tables.clear()

    def load_all_formats(self) -> None:
        self.load("front/nnef", "front/ir", "back/ir", "back/onnx")

    def classes(self, base: type[T]) -> list[tuple[int, type[T]]]:
        """Its subclasses in the order of loading, each with its folder's rank."""
        return [(rank, item) for rank, item in self._found if isinstance(item, type) and issubclass(item, base)]

    def rows(self, kind: type[T]) -> list[tuple[int, T]]:
        return [(rank, item) for rank, item in self._found if isinstance(item, kind)]

    @property
    def passes(self) -> list[type[Pass]]:
        """In the order in which they run. Rules are not among them: a `RulePass` runs those."""
        if self._passes is None:
            by_name: dict[str, type[Pass]] = {}
            by_op: dict[str, type[Pass]] = {}
            heirs: dict[type[Pass], type[Pass]] = {}
            for _, step in self.classes(Pass):
                if issubclass(step, FrontReplacementOp) and step.op:
                    if (old := by_op.get(step.op)) is not None and (step.enabled or step.__name__ == old.__name__):
                        heirs = {key: step if heir is old else heir for key, heir in heirs.items()} | {old: step}
                        del by_name[old.__name__]
                    if step.enabled or old is None or old in heirs:
                        by_op[step.op] = step
                if (twin := by_name.setdefault(step.__name__, step)) is not step:
                    raise Error(f"two passes have one name: {twin.names()[1]} and {step.names()[1]}. Rename one.")
            with blame("ordering the passes"):
                self._passes = in_order([step for step in by_name.values() if step.stage], heirs)
        return self._passes


@cache
def _built_in(subfolders: tuple[str, ...]) -> list[Any]:
    return _declared_in_folder(built_in_folder(), subfolders)


def _declared_in_folder(folder: ExtensionFolder, subfolders: Sequence[str]) -> list[Any]:
    return [item for module in folder.modules(subfolders) for item in _declared_in(module)]


def _declared_in(module: ModuleType) -> list[Any]:
    members, own = vars(module), module.__name__
    classes = [
        item for name, item in members.items() if isinstance(item, type) and item.__module__ == own and name[0] != "_"
    ]
    return [*(item for item in classes if issubclass(item, _FOUND_BY_CLASS)), *members.get(_DECLARATIONS, ())]
