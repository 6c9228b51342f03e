"""Output files that appear whole or not at all.

A run writes into a hidden folder of its own inside the output folder, so that publishing is only renaming:

    .mo-staging-*/lock    locked for as long as the run lives
    .mo-staging-*/new/    the files being written
    .mo-staging-*/old/    exists once publishing has begun, and takes the files that are being replaced
"""

from __future__ import annotations

import errno
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType, TracebackType
from typing import BinaryIO

from mo.utils.error import NO_ROOM, Error, Refusal

_PREFIX = ".mo-staging-"
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_TURN_SECONDS = 5
_START_SECONDS = 60


class Staging:
    """A context in which files are written for `folder`. `check` raises an error for a path that must stay."""

    def __init__(self, folder: str | os.PathLike[str], check: Callable[[str], None]) -> None:
        self._folder, self._check = os.fspath(folder), check
        self._root = os.path.join(self._folder, _PREFIX + os.urandom(6).hex())
        self._files: dict[str, BinaryIO] = {}
        self._made_folders: list[str] = []
        self._lock: BinaryIO | None = None
        self._handlers = ExitStack()
        self._holds_earlier_outputs = False

    def __enter__(self) -> Staging:
        try:
            unhandled = [number for number in _TERMINATING if signal.getsignal(number) == signal.SIG_DFL]
            self._handlers.enter_context(_handling(unhandled, _exit_on_signal))
            with _signals_deferred():
                self._make_root()
            with _turn_in(self._folder):
                self._lock = open(os.path.join(self._root, "lock"), "wb")
                _try_lock(self._lock.fileno())
                _clear_leftovers(self._folder, self._root)
        except BaseException as error:
            self._clean_up()
            if isinstance(error, OSError):
                raise self._explain(error) from None
            raise
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._clean_up()
        if isinstance(error, OSError):
            raise self._explain(error) from None

    def check(self, name: str) -> None:
        with _turn_in(self._folder):  # In the middle of another run's renames, its files would not look like mo's.
            self._check(self._target(name))

    def open(self, name: str) -> BinaryIO:
        """A new file that will be `folder/name`. Leave it open, and flush it for others to read it."""
        path = self.path(name)
        self.check(name)
        try:
            self._files[name] = open(path, "w+b")  # noqa: SIM115
        except OSError as error:
            raise self._explain(error, name) from None
        return self._files[name]

    def path(self, name: str) -> str:
        """Where `name` is until it is published, beside the other staged files."""
        if name in ("", ".", "..") or "\0" in name or os.path.basename(name) != name:
            raise Refusal(f"{name!r} cannot name an output file. Choose a plain name, without a folder.")
        return os.path.join(self._root, "new", name)

    def flush(self) -> None:
        for file in self._files.values():
            file.flush()

    def publish(self) -> list[str]:
        """Move the files into place in the order in which they were opened, and return their paths."""
        self.flush()
        for file in self._files.values():
            os.fsync(file.fileno())
            file.close()
        paths = list(map(self._target, self._files))
        with _turn_in(self._folder), _signals_deferred():
            for path in paths:
                self._check(path)
            self._swap()
        for folder in self._folder, *map(os.path.dirname, self._made_folders):
            _sync_folder(folder)
        self._made_folders.clear()
        return paths

    def _target(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _swap(self) -> None:
        """All old files leave before any new one comes, so the two are never seen together."""
        moves = [(self.path(name), self._target(name)) for name in self._files]
        old = os.path.join(self._root, "old")
        if len(moves) > 1:
            os.makedirs(old, exist_ok=True)
            replaced = [name for name in reversed(self._files) if os.path.lexists(self._target(name))]
            moves[:0] = [(self._target(name), os.path.join(old, name)) for name in replaced]
        done = []
        try:
            for source, target in moves:
                os.replace(source, target)
                done.append((source, target))
        except BaseException:
            self._holds_earlier_outputs = True  # If undoing fails as well, the next run must find them.
            for source, target in reversed(done):
                os.replace(target, source)
            self._holds_earlier_outputs = False
            raise

    def _make_root(self) -> None:
        folder = self._folder
        while folder and not os.path.lexists(folder) and folder not in self._made_folders:
            self._made_folders.append(folder)
            folder = os.path.dirname(folder)
        try:
            os.makedirs(os.path.join(self._root, "new"))
        except FileNotFoundError:  # Another run has failed just now, and removed the folder that it made.
            os.makedirs(os.path.join(self._root, "new"))

    def _clean_up(self) -> None:
        with self._handlers, _signals_deferred():
            for file in self._files.values():
                with suppress(OSError):
                    file.close()
            if self._lock is not None:
                self._lock.close()
            if not self._holds_earlier_outputs:
                _remove(self._root)
            for folder in self._made_folders:
                with suppress(OSError):
                    os.rmdir(folder)

    def _explain(self, error: OSError, name: str = "") -> Error:
        remedy = "Free some disk space, or choose" if error.errno in NO_ROOM else "Choose"
        place = self._target(name) if name else f"to {self._folder or '.'}"
        option = "--model_name" if name and error.errno in (errno.ENAMETOOLONG, errno.EINVAL) else "--output_dir"
        return Refusal(f"cannot write {place}: {error.strerror or error}. {remedy} another {option}.")


def _sync_folder(folder: str) -> None:
    with suppress(OSError), ExitStack() as stack:  # Windows and some file systems cannot.
        stack.callback(os.close, descriptor := os.open(folder or ".", os.O_RDONLY))
        os.fsync(descriptor)


def _clear_leftovers(folder: str, own_root: str) -> None:
    for name in _names_in(folder or "."):
        root = os.path.join(folder, name)
        if name.startswith(_PREFIX) and root != own_root:
            with suppress(OSError):
                if _is_abandoned(root, os.stat(own_root).st_uid):
                    _finish_publishing(root, folder)
                    _remove(root)


def _is_abandoned(root: str, owner: int) -> bool:
    parts = root, os.path.join(root, "new"), os.path.join(root, "old")
    status = os.lstat(root)
    if status.st_uid != owner or any(map(os.path.islink, parts)):
        return False
    lock = os.path.join(root, "lock")
    if not os.path.exists(lock):  # Its run is just starting, or was killed just then.
        return time.time() - status.st_mtime > _START_SECONDS
    if sys.platform == "win32":
        os.remove(lock)  # Windows refuses while the file is open.
        return True
    with open(lock, "r+b") as file:
        return _try_lock(file.fileno()) is True


def _finish_publishing(root: str, folder: str) -> None:
    """After a kill between two renames, complete the new set of files if there is room for it, or else the old."""
    if not os.path.isdir(os.path.join(root, "old")):
        return
    for part in "new", "old":
        names = _names_in(os.path.join(root, part))
        if not any(os.path.lexists(os.path.join(folder, name)) for name in names):
            for name in names:
                os.replace(os.path.join(root, part, name), os.path.join(folder, name))
            return


def _remove(root: str) -> None:
    for part in "old", "":  # While old/ exists, new/ counts as complete.
        shutil.rmtree(os.path.join(root, part), ignore_errors=True)


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _try_lock(descriptor: int) -> bool | None:
    """Whether the lock was free and is now held; None where the system or the file system has no such locks."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, BlockingIOError) else None
    return True


@contextmanager
def _turn_in(folder: str) -> Iterator[None]:
    """Keeps runs from renaming in one folder at once. The wait is bounded: the holder may be our own caller."""
    with ExitStack() as stack:
        with suppress(OSError):
            descriptor = os.open(folder or ".", os.O_RDONLY)
            stack.callback(os.close, descriptor)
            deadline = time.monotonic() + _TURN_SECONDS
            while _try_lock(descriptor) is False and time.monotonic() < deadline:
                time.sleep(0.005)
        yield


def _exit_on_signal(number: int, frame: FrameType | None) -> None:
    raise SystemExit(128 + number)


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(ValueError):  # Only the main thread can set handlers, and only it is interrupted.
            for number in numbers:
                if signal.getsignal(number) is not None:
                    stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def _signals_deferred() -> Iterator[None]:
    received: list[int] = []
    try:
        with _handling([signal.SIGINT, *_TERMINATING], lambda number, frame: received.append(number)):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)
