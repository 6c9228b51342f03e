"""Which files an output may replace, and the name that it takes where it may not."""

from __future__ import annotations

import itertools
import os
import stat
from collections.abc import Callable, Iterable

from mo.back.marks import is_written_by_mo
from mo.back.publish import Staging
from mo.graph.base import BaseGraph
from mo.utils.error import Refusal


class _NameTaken(Exception):
    """Why a name that mo derived must give way."""


def write_outputs(
    graph: BaseGraph, folder: str, stem: str, suffix: str, write: Callable[[Staging, str], object], *, derived: bool
) -> list[str]:
    """Publish the files that `write` makes for a stem, and return their paths. `suffix` is the main file's.

    A stem that mo has `derived` replaces only what mo wrote, and otherwise gives way to a variant.
    """
    name, attempts, first_obstacle = stem, itertools.count(1), None

    def check(path: str) -> None:
        if not derived:
            check_replaceable(graph, path)
        elif reason := _reason_to_keep(graph, path):
            raise _NameTaken(f"{path} {reason}")
        elif os.path.lexists(path) and not is_written_by_mo(path, os.path.join(folder, name + suffix)):
            raise _NameTaken(f"{path} exists and is not as mo wrote it")

    while True:
        try:
            with Staging(folder, check) as staging:
                staging.check(name + suffix)
                write(staging, name)
                paths = staging.publish()
        except _NameTaken as obstacle:
            first_obstacle, number = first_obstacle or str(obstacle), next(attempts)
            name = f"{stem}_converted" if number == 1 else f"{stem}_converted_{number}"
        else:
            if first_obstacle:
                graph.context.notice(f"the output is named {name + suffix}, as {first_obstacle}")
            return paths


def check_replaceable(graph: BaseGraph, path: str, written: Iterable[str] = ()) -> None:
    """For a name that the user gave. `written` has the files that this conversion has published."""
    if reason := _reason_to_keep(graph, path, written):
        raise Refusal(f"cannot write {path}, as it {reason}. Choose another name or folder.")


def _reason_to_keep(graph: BaseGraph, path: str, written: Iterable[str] = ()) -> str | None:
    if not os.path.exists(path):
        return None
    if _is_among(path, [*graph.notes.source_files, graph.context.options.verify_inputs]):
        return "is a file of the source, which mo never overwrites"
    if _is_among(path, written):
        return "is a file of the converted model"
    if not stat.S_ISREG(mode := os.stat(path).st_mode):
        return "is a folder" if stat.S_ISDIR(mode) else "is not a regular file"
    return None if mode & 0o222 else "is read-only"  # Renaming over a file does not ask for its permissions.


def _is_among(path: str, others: Iterable[object]) -> bool:
    files = (other for other in others if isinstance(other, str | os.PathLike) and os.path.exists(other))
    return any(os.path.samefile(path, file) for file in files)
