"""Finds ops, extractors, rows, rules and passes in folders of extensions: the built-in one, then a user's."""

from __future__ import annotations

import inspect
import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any, TypeVar

from mo.front.common.replacement import FrontReplacementOp
from mo.front.extractor import FrontExtractorOp
from mo.loading.folders import (
    SHARED,
    ExtensionFolder,
    built_in_folder,
    check_extension,
    format_folders,
    user_folders,
)
from mo.middle.rules import Rule
from mo.ops import const, pad, parameter, result
from mo.ops.op import Op
from mo.passes import Pass, class_for, in_order
from mo.utils.error import Fault, blame

T = TypeVar("T")
Extension = str | os.PathLike[str] | object  # A folder, a class, an instance of a pass, or a row.
_FOUND_BY_CLASS = Op, Pass, FrontExtractorOp
_DECLARATIONS = "__declarations__"
_EVERY_OP = "<every op>"  # The subject of rules without a pattern.


def declare(row: T) -> T:
    """Attach a row to the module that is being imported, where a registry will find it. `extensions=` takes it too."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
    frame.f_globals.setdefault(_DECLARATIONS, []).append(row)
    return row


class Registry:
    """Answers come folder by folder, each with its folder's rank. The built-in folder's is 0."""

    def __init__(self, extensions: Sequence[Extension] = (), earlier: Registry | None = None) -> None:
        """The folders of an `earlier` one are not imported again, as a graph's nodes are of their classes."""
        self.tables: dict[object, Any] = {}  # What is derived from the declarations.
        self._passes: list[type[Pass]] | None = None
        self._items: list[tuple[int, Any]] = []
        self._places: dict[str, list[int]] = {}  # For each subject, which of the items are about it.
        self._loaded: set[str] = set()
        self._stand_ins: dict[type[Pass], type[Pass]] = {}  # For the classes of passes that are given as instances.
        self._given: list[object] = [*earlier._given] if earlier else []
        self._given += [x for x in extensions if not isinstance(x, str | os.PathLike) and x not in self._given]
        classes = self._declarations(self._given)
        paths = [os.fspath(entry) for entry in extensions if isinstance(entry, str | os.PathLike)]
        self._folders: list[ExtensionFolder] = [
            built_in_folder(),
            *user_folders(paths, earlier._folders[1:] if earlier else None),
        ]
        self.has_user_code = bool(classes) or len(self._folders) > 1
        self._modules = [(0, _declared_in(module)) for module in (const, pad, parameter, result)]
        self._modules.append((len(self._folders), classes))
        self.load(
            *dict.fromkeys([*SHARED, "front/onnx", *sorted(earlier._loaded if earlier else ())])
        )  # Those rows serve writing too.

    def _declarations(self, entries: Sequence[object]) -> list[Any]:
        found, counts = list[Any](), Counter[type]()
        for entry in entries:
            if isinstance(entry, Pass):
                counts[kind := type(entry)] += 1
                entry = class_for(entry, f"{kind.__name__}_{counts[kind]}" if counts[kind] > 1 else None)
                self._stand_ins.setdefault(kind, entry)
            # A reader's decorators leave their rows on the function.
            found += getattr(entry, "rows", [entry]) if inspect.isfunction(entry) else [entry]
        for entry in found:
            check_extension(entry)
        return found

    def load(self, *subfolders: str) -> None:
        """Add subfolders, such as `back/ir`. Those of a format wait until that format is used."""
        if new := [name for name in subfolders if name not in self._loaded]:
            self._loaded.update(new)
            for rank, folder in enumerate(self._folders):
                self._modules += [(rank, _declared_in(module)) for module in folder.modules(new)]
            modules = sorted(in_order_of_contents(self._modules), key=lambda entry: entry[0])
            self._items, self._places = [(rank, item) for rank, items in modules for item in items], {}
            for place, (_, item) in enumerate(self._items):
                for subject in {name.lower() for name in _subjects_of(item) if name}:
                    self._places.setdefault(subject, []).append(place)
            self._passes = None
            self.tables.clear()

    def load_all_formats(self) -> None:
        self.load(*format_folders())

    def unsearched_files(self) -> list[str]:
        if any(next(folder.unsearched_files(), None) for folder in self._folders[1:]):
            self.load_all_formats()  # They may be helpers that a format's modules import.
        return [path for folder in self._folders[1:] for path in folder.unsearched_files()]

    def about(self, *subjects: str) -> list[tuple[int, Any]]:
        """What is declared for ops or source operators of these names, in whatever case they are spelt."""
        if (found := self.tables.get(subjects)) is None:
            places = sorted({place for name in subjects for place in self._places.get(str(name).lower(), ())})
            found = self.tables[subjects] = [self._items[place] for place in places]
        return found

    def op(self, name: str) -> type[Op] | None:
        """The built-in op of this name, or else the last of the users'."""
        if (Op, name) not in self.tables:
            named = [(rank, op) for rank, op in classes_in(self.about(name), Op) if op.op == name]
            self.tables[Op, name] = (named[-1] if named[0][0] else named[0])[1] if named else None
        return self.tables[Op, name]  # type: ignore[no-any-return]

    def rules_for(self, op: type[Op] | None) -> list[type[Rule]]:
        """The rules that may apply to an op, in the order in which they are tried."""
        if (Rule, op) not in self.tables:
            rules = _by_priority(classes_in(self.about(op.op if op else "", _EVERY_OP), Rule))
            self.tables[Rule, op] = [x for x in rules if not x.patterns or any(root.op is op for root in x.patterns)]
        return self.tables[Rule, op]  # type: ignore[no-any-return]

    def classes(self, base: type[T]) -> list[tuple[int, type[T]]]:
        return classes_in(self._items, base)

    def rows(self, kind: type[T]) -> list[tuple[int, T]]:
        return rows_in(self._items, kind)

    @property
    def rules(self) -> list[type[Rule]]:
        return _by_priority(self.classes(Rule))

    @property
    def passes(self) -> list[type[Pass]]:
        """In the order in which they run. Rules are not among them: a `RulePass` runs those."""
        if self._passes is None:
            by_name: dict[str, type[Pass]] = {}
            by_op: dict[str, type[Pass]] = {}
            heirs: dict[type[Pass], type[Pass]] = {}
            for _, step in classes_in(self._items, Pass):
                if issubclass(step, FrontReplacementOp) and step.op:
                    if (old := by_op.get(step.op)) is not None and (step.enabled or step.__name__ == old.__name__):
                        heirs = {key: step if heir is old else heir for key, heir in heirs.items()} | {old: step}
                        del by_name[old.__name__]
                    if step.enabled or old is None or old in heirs:
                        by_op[step.op] = step
                if (twin := by_name.setdefault(step.__name__, step)) is not step:
                    raise Fault(f"two passes have one name: {twin.names()[1]} and {step.names()[1]}. Rename one.")
            with blame("ordering the passes"):
                self._passes = in_order([step for step in by_name.values() if step.stage], self._stand_ins | heirs)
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
    return [] if issubclass(item, Pass) else [getattr(item, name, None) for name in ("op", "onnx_op")]


def in_order_of_contents(modules: list[tuple[int, list[Any]]]) -> list[tuple[int, list[Any]]]:
    """By what they declare, so that nothing depends on what their files are called."""

    def names(items: list[Any]) -> list[str]:
        return [getattr(item, "__name__", None) or " ".join(map(str, _subjects_of(item))) for item in items]

    return sorted(modules, key=lambda entry: names(entry[1]))


def _declared_in(module: ModuleType) -> list[Any]:
    members, own = vars(module), module.__name__
    classes = [
        item for name, item in members.items() if isinstance(item, type) and item.__module__ == own and name[0] != "_"
    ]
    return [*(item for item in classes if issubclass(item, _FOUND_BY_CLASS)), *members.get(_DECLARATIONS, ())]
