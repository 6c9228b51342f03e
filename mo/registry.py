"""Finds ops, extractors, rows, rules and passes in folders of extensions: the built-in one, then a user's."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from types import ModuleType
from typing import Any, TypeVar

from mo.catalog import Catalog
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
_EVERY_OP, _PASSES = "<every op>", "<passes>"  # The subjects of rules without a pattern, and of passes.


def declare(row: object) -> None:
    """Attach a row to the module that is being imported, where a registry will find it."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
    frame.f_globals.setdefault(_DECLARATIONS, []).append(row)


class _Part:
    """What one module declares. If its subjects are known already, it is not imported until one is asked about."""

    def __init__(self, read: Callable[[], Iterable[Any]], subjects: frozenset[str] | None = None) -> None:
        self._read = read
        self.subjects = frozenset[str]().union(*(own for _, own in self.items)) if subjects is None else subjects

    @cached_property
    def items(self) -> list[tuple[Any, set[str]]]:
        return [(item, {name.lower() for name in _subjects_of(item) if name}) for item in self._read()]


class Registry:
    """Answers come in the order of loading, each with its folder's rank. The built-in folder's is 0."""

    def __init__(self, extensions: Sequence[Extension] = ()) -> None:
        self.tables: dict[object, Any] = {}  # What is derived from the declarations.
        self._passes: list[type[Pass]] | None = None
        self._places: dict[str, list[int]] = {}  # For each subject, which of the parts have it.
        self._loaded: set[str] = set()
        classes = [entry for entry in extensions if not isinstance(entry, str | os.PathLike)]
        paths = [os.fspath(entry) for entry in extensions if isinstance(entry, str | os.PathLike)]
        for entry in classes:
            check_extension_class(entry)
        self._folders: list[ExtensionFolder] = [built_in_folder(), *user_folders(paths)]
        self.has_user_code = bool(classes) or len(self._folders) > 1
        own = [item for module in (const, pad, parameter, result) for item in _declared_in(module)]
        self._parts = [(0, _Part(lambda: own)), (len(self._folders), _Part(lambda: classes))]
        self.load(*_ALWAYS)

    def load(self, *subfolders: str) -> None:
        """Add subfolders, such as `back/ir`. Those of a format wait until that format is used."""
        if new := [name for name in subfolders if name not in self._loaded]:
            self._loaded.update(new)
            self._parts += [(0, part) for part in _built_in(tuple(new))]
            for rank, folder in enumerate(self._folders[1:], 1):
                self._parts += [(rank, _part(module)) for _, module in folder.modules(new)]
            self._parts.sort(key=lambda entry: entry[0])
            self._places = {}
            for place, (_, part) in enumerate(self._parts):
                for subject in part.subjects:
                    self._places.setdefault(subject, []).append(place)
            self._passes = None
            self.tables.clear()

    def load_all_formats(self) -> None:
        self.load("front/nnef", "front/ir", "back/ir", "back/onnx")

    # These import only the modules that have something to say.

    def about(self, *subjects: str) -> list[tuple[int, Any]]:
        """What is declared for these ops or source operators, in whatever case their names are spelt."""
        if (found := self.tables.get(subjects)) is None:
            wanted = {str(name).lower() for name in subjects}
            places = sorted({place for name in wanted for place in self._places.get(name, ())})
            parts = map(self._parts.__getitem__, places)
            found = [(rank, item) for rank, part in parts for item, own in part.items if not wanted.isdisjoint(own)]
            self.tables[subjects] = found
        return found

    def op(self, name: str) -> type[Op] | None:
        if (Op, name) not in self.tables:
            self.tables[Op, name] = {op.op: op for _, op in classes_in(self.about(name), Op)}.get(name)
        return self.tables[Op, name]  # type: ignore[no-any-return]

    def rules_for(self, op: str) -> list[type[Rule]]:
        """The rules that may apply to an op, in the order in which they are tried."""
        if (Rule, op) not in self.tables:
            self.tables[Rule, op] = _by_priority(classes_in(self.about(op, _EVERY_OP), Rule))
        return self.tables[Rule, op]  # type: ignore[no-any-return]

    # These import everything.

    def classes(self, base: type[T]) -> list[tuple[int, type[T]]]:
        return classes_in(self._everything(), base)

    def rows(self, kind: type[T]) -> list[tuple[int, T]]:
        return rows_in(self._everything(), kind)

    @property
    def rules(self) -> list[type[Rule]]:
        return _by_priority(self.classes(Rule))

    def _everything(self) -> list[tuple[int, Any]]:
        return [(rank, item) for rank, part in self._parts for item, _ in part.items]

    @property
    def passes(self) -> list[type[Pass]]:
        """In the order in which they run. Rules are not among them: a `RulePass` runs those."""
        if self._passes is None:
            by_name: dict[str, type[Pass]] = {}
            by_op: dict[str, type[Pass]] = {}
            heirs: dict[type[Pass], type[Pass]] = {}
            # A user's names are checked against those of all rules too.
            for _, step in classes_in(self._everything() if self.has_user_code else self.about(_PASSES), Pass):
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


def classes_in(found: Iterable[tuple[int, Any]], base: type[T]) -> list[tuple[int, type[T]]]:
    return [(rank, item) for rank, item in found if isinstance(item, type) and issubclass(item, base)]


def rows_in(found: Iterable[tuple[int, Any]], kind: type[T]) -> list[tuple[int, T]]:
    return [(rank, item) for rank, item in found if isinstance(item, kind)]


def _by_priority(rules: list[tuple[int, type[Rule]]]) -> list[type[Rule]]:
    return [rule for _, rule in sorted(rules, key=lambda entry: (-entry[1].priority, -entry[0]))]


def _subjects_of(item: Any) -> Iterable[str | None]:
    if not isinstance(item, type):
        return getattr(item, "subjects", ())
    if issubclass(item, Rule):
        return [pattern.op.op for pattern in item.patterns] or [_EVERY_OP]
    return [_PASSES] if issubclass(item, Pass) else [getattr(item, name, None) for name in ("op", "onnx_op")]


def _part(module: Callable[[], ModuleType], subjects: frozenset[str] | None = None) -> _Part:
    return _Part(lambda: _declared_in(module()), subjects)


@cache
def _catalog() -> tuple[Catalog, bool]:
    """And whether to save it: modules that were imported earlier may be older than their files."""
    is_fresh = not any(name.startswith("extensions.") for name in list(sys.modules))
    return Catalog(built_in_folder().path, os.path.dirname(__file__)), is_fresh


@cache
def _built_in(subfolders: tuple[str, ...]) -> list[_Part]:
    catalog, is_fresh = _catalog()
    parts = {name: _part(module, catalog.get(name)) for name, module in built_in_folder().modules(subfolders)}
    catalog.update({name: part.subjects for name, part in parts.items()})
    if is_fresh:
        catalog.save()
    return list(parts.values())


def _declared_in(module: ModuleType) -> list[Any]:
    members, own = vars(module), module.__name__
    classes = [
        item for name, item in members.items() if isinstance(item, type) and item.__module__ == own and name[0] != "_"
    ]
    return [*(item for item in classes if issubclass(item, _FOUND_BY_CLASS)), *members.get(_DECLARATIONS, ())]
