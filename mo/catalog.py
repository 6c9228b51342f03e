"""Which ops each built-in module is about, so that a conversion imports only those that its model needs.

It is learnt by importing the modules once, and kept beside Python's bytecode until any source file changes.
"""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import cache_from_source


class Catalog(dict[str, frozenset[str]]):
    """From a module's name to its subjects. A file that is missing, stale or damaged gives an empty one."""

    def __init__(self, folder: str, *other_sources: str) -> None:
        self._path = cache_from_source(os.path.join(folder, "catalog.py")).removesuffix(".pyc")
        self._state = sorted(stamp for source in (folder, *other_sources) for stamp in _stamps(source))
        with suppress(OSError, EOFError, ValueError, TypeError), open(self._path, "rb") as file:
            state, entries = marshal.loads(file.read())
            if state == self._state:
                self.update(entries)
        self._saved = len(self)

    def save(self) -> None:
        if len(self) == self._saved or sys.dont_write_bytecode:
            return
        self._saved, unfinished = len(self), f"{self._path}.{os.urandom(6).hex()}"
        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(unfinished, "xb") as file:
                file.write(marshal.dumps((self._state, dict(self))))
            os.replace(unfinished, self._path)
        except OSError:  # Where it cannot be kept, every module is imported.
            with suppress(OSError):
                os.remove(unfinished)


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                with suppress(OSError):
                    status = entry.stat()
                    yield entry.path, status.st_size, status.st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir(follow_symlinks=False):
                yield from _stamps(entry.path)
