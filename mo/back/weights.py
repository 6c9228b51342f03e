"""Streams weights into a file. Meanwhile one thread computes the next folded one, and another syncs what is written."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, BinaryIO

from mo.graph import arrays
from mo.graph.arrays import ComputedArray, Constant, ElementwiseArray

if TYPE_CHECKING:
    from mo.context import Context

_LEAST_BYTES, _MOST_BYTES = 512 << 10, 24 << 20  # Less is not worth a thread, and more would add to the peak memory.
_SYNCED_FROM_BYTES, _SYNC_PAUSE_SECONDS = 8 << 20, 0.003


def write_weights(file: BinaryIO, entries: Sequence[tuple[bytes, Constant]], context: Context) -> None:
    """Each entry is a constant, and the padding or header that goes before it."""
    done, total = 0, sum(arrays.stored_bytes(value) for _, value in entries)
    computations = (_Computation(value) for _, value in entries if _is_computed_ahead(value))
    running = next(computations, None)
    with _synced_meanwhile(file.fileno()) if total >= _SYNCED_FROM_BYTES else nullcontext():
        for head, value in entries:
            if running is not None and running.value is value:
                value, running = running.result(), next(computations, None)
            file.write(head)
            arrays.write(value, file)
            done += arrays.stored_bytes(value)
            context.progress("Writing weights", done, total)


@contextmanager
def _synced_meanwhile(descriptor: int) -> Iterator[None]:
    """Publishing waits for the disk, so the disk may as well start now."""
    finished, errors = threading.Event(), list[OSError]()

    def sync() -> None:
        try:
            while not finished.wait(_SYNC_PAUSE_SECONDS):
                os.fsync(descriptor)
        except OSError as error:  # The system reports it once, so the sync before publishing would succeed.
            errors.append(error)

    thread = threading.Thread(target=sync)
    with suppress(RuntimeError):
        thread.start()
    try:
        yield
    finally:
        finished.set()
        if thread.is_alive():
            thread.join()
    if errors:
        raise errors[0]


def _is_computed_ahead(value: Constant) -> bool:
    if isinstance(value, ElementwiseArray) and value.streams:
        return False
    return isinstance(value, ComputedArray) and _LEAST_BYTES <= arrays.working_bytes(value) <= _MOST_BYTES


class _Computation(threading.Thread):
    """If it fails, or the system allows no thread, the result is the lazy value: writing that reports any error."""

    def __init__(self, value: Constant) -> None:
        super().__init__()
        self.value = self._result = value
        with suppress(RuntimeError):
            self.start()

    def run(self) -> None:
        with suppress(Exception):
            (self._result,) = arrays.blocks(self.value)

    def result(self) -> Constant:
        if self.is_alive():
            self.join()
        return self._result
