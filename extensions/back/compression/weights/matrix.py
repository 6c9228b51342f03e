"""Reads weights a piece at a time, and keeps what they were rounded to on disk."""

from __future__ import annotations

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mo.graph import arrays
from mo.graph.arrays import CastArray, Constant, FileArray, SourceFile
from mo.graph.dtypes import FLOAT32, Array, DType, byte_size
from mo.utils.error import Refusal

_PANEL = 1 << 22  # Elements that are read at once,
_STRIP = 1 << 17  # and that are worked on at once, so that they stay in the cache.


class Matrix(NamedTuple):
    """Weights as a row for each output channel. `value` is of rank 2, and holds them so or `by_column`."""

    value: Constant
    by_column: bool

    @property
    def rows(self) -> int:
        return self.value.shape[self.by_column]

    @property
    def length(self) -> int:
        return self.value.shape[not self.by_column]

    def strips(self) -> Iterator[tuple[int, Array]]:
        """The first row of each few, and those rows as the columns of a float32 array."""
        value = self.value if _is_in_file(self.value) else arrays.load(self.value)
        many, few = (max(size // self.length, 32) for size in (_PANEL, _STRIP))
        for start in range(0, self.rows, many):
            panel = Matrix(value, self.by_column).panel(start, min(start + many, self.rows))
            for offset in range(0, panel.shape[1], few):
                yield start + offset, panel[:, offset : offset + few].astype(FLOAT32, copy=False)

    def panel(self, start: int, stop: int) -> Array:
        """These rows, as columns."""
        value = self.value
        if not _is_in_file(value):
            whole = arrays.load(value)
            return (whole if self.by_column else whole.T)[:, start:stop]
        if isinstance(value, CastArray):
            return Matrix(value.original, self.by_column).panel(start, stop).astype(value.dtype)
        assert isinstance(value, FileArray)
        width, count = value.dtype.itemsize, stop - start
        if not self.by_column:
            offset = value.offset + start * self.length * width
            return FileArray(value.dtype, (count, self.length), value.source, offset).load().T
        if count == self.rows:
            return value.load()
        panel = np.empty((self.length, count), value.dtype)
        with value.source.open(0) as file:
            for index, line in enumerate(panel.view(np.uint8)):
                file.seek(value.offset + (index * self.rows + start) * width)
                file.readinto(line)  # type: ignore[attr-defined]
        return panel

    def take(self, rows: Array) -> Array:
        held = self if _is_in_file(self.value) else self._replace(value=arrays.load(self.value))
        found = [held.panel(row, row + 1)[:, 0] for row in rows.reshape(-1).tolist()]
        return np.array(found, self.value.dtype).reshape(*rows.shape, self.length)


def _is_in_file(value: Constant) -> bool:
    stored = value.original if isinstance(value, CastArray) else value
    return isinstance(stored, FileArray) and stored.dtype.itemsize > 1


class Scratch:
    """A temporary file that several threads fill. It lasts as long as any constant that lies in it."""

    def __init__(self) -> None:
        try:
            descriptor, self._path = tempfile.mkstemp(prefix="mo-weights-")
        except OSError as error:
            raise _no_room(error) from None
        os.close(descriptor)
        self._size, self._lock, self.source = 0, threading.Lock(), SourceFile(self._path)
        weakref.finalize(self.source, os.remove, self._path)

    def reserve(self, dtype: DType, *shape: int) -> FileArray:
        """It can be read after `finish`."""
        with self._lock:
            array = FileArray(dtype, shape, self.source, self._size)
            self._size += arrays.stored_bytes(array)
        return array

    def fill(self, array: FileArray, start: int, elements: Array) -> None:
        try:
            with open(self._path, "r+b") as file:
                file.seek(array.offset + byte_size(array.dtype, start))
                arrays.write(elements, file)
        except OSError as error:
            raise _no_room(error) from None

    def store(self, elements: Array) -> FileArray:
        array = self.reserve(elements.dtype, *elements.shape)
        self.fill(array, 0, elements)
        return array

    def finish(self) -> None:
        self.source.accept_changes()


def _no_room(error: OSError) -> Refusal:
    return Refusal(f"cannot keep the compressed weights in a temporary file: {error.strerror}. Set TMPDIR.")
