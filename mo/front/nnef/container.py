"""The files of an NNEF model, in a folder or in a tar archive."""

from __future__ import annotations

import gzip
import os
import posixpath
import re
import shutil
import tarfile
import tempfile
import weakref
import zlib
from typing import Any, NamedTuple

from mo import limits
from mo.graph.arrays import SourceFile
from mo.utils.error import NO_ROOM, Error, ModelError, Refusal

_GRAPH = "graph.nnef"
_ARCHIVE_SUFFIX = re.compile(r"\.(tgz|tar|tar\.gz)$", re.IGNORECASE)


class Span(NamedTuple):
    """Where the bytes of one of the model's files are."""

    file: SourceFile
    offset: int
    size: int

    def read(self, count: int) -> bytes:
        with self.file.open(self.offset) as file:
            return file.read(min(count, self.size))


class Container:
    graph_file = _GRAPH

    def __init__(self, path: str) -> None:
        self.path = path
        self.files: dict[str, None] = {}  # Those on the disk that were read.

    @property
    def model_name(self) -> str:
        base = os.path.basename(os.path.abspath(self.path)) if self.graph_file == _GRAPH else self.graph_file
        return re.sub(r"(?i)(?<=.)\.nnef$", "", _ARCHIVE_SUFFIX.sub("", base))

    def find(self, name: str) -> Span | None:
        raise NotImplementedError

    def text(self, name: str) -> str | None:
        if (span := self.find(name)) is None:
            return None
        if span.size > limits.MAX_NNEF_TEXT_BYTES:
            raise Refusal(f"{name} in {self.path} is over {limits.MAX_NNEF_TEXT_BYTES} bytes. Store data in variables.")
        if b"\0" in (data := span.read(span.size)):
            raise ModelError(
                f"{name} in {self.path} is not NNEF text. Check that it was copied whole, or export it again."
            )
        return data.decode("utf-8-sig", errors="replace")


def open_container(source: Any) -> Container:
    if not isinstance(source, str | os.PathLike):
        raise ModelError("an NNEF model is read from a path: its folder, its graph.nnef, or a .tgz or .tar archive")
    path = os.fsdecode(source)
    try:
        if os.path.isdir(path):
            return _Folder(path, _GRAPH)
        if not os.path.isfile(path):
            raise ModelError(f"the model {path} does not exist, or is no file or folder. Check the path.")
        with open(path, "rb") as file:
            head = file.read(262)
        is_compressed = head.startswith(b"\x1f\x8b")
        if is_compressed or head.endswith(b"ustar") or _ARCHIVE_SUFFIX.search(path):
            return _Archive(path, is_compressed)
        return _Folder(os.path.dirname(path) or ".", os.path.basename(path))
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not a whole tar archive: {error}. Copy it, or pack it, again.") from None
    except OSError as error:
        if error.errno in NO_ROOM:
            raise ModelError(f"cannot unpack {path}: {error.strerror}. Free some disk space, or set TMPDIR.") from None
        raise ModelError(f"cannot read {path}: {error.strerror}") from None


class _Folder(Container):
    def __init__(self, path: str, graph_file: str) -> None:
        super().__init__(path)
        self.graph_file, self._root = graph_file, os.path.join(os.path.realpath(path), "")
        # A download cache links every file from one folder into another, so where the graph leads counts too.
        self._store = os.path.dirname(os.path.realpath(os.path.join(path, graph_file)))

    def find(self, name: str) -> Span | None:
        path = os.path.realpath(os.path.join(self._root, name))
        is_inside = os.path.normpath(os.path.join(self._root, name)).startswith(self._root)
        if not (path.startswith(self._root) or (is_inside and os.path.dirname(path) == self._store)):
            raise _outside(name, self.path)
        if not os.path.isfile(path):
            return None
        self.files[path] = None
        file = SourceFile(path)
        return Span(file, 0, file.size)


class _Archive(Container):
    """Members are read in place. None is ever written under its own name."""

    def __init__(self, path: str, is_compressed: bool) -> None:
        super().__init__(path)
        self.files[path] = None
        self._file = _decompressed(path) if is_compressed else SourceFile(path)
        self._members: dict[str, tarfile.TarInfo] = {}
        with tarfile.open(self._file.path, "r:") as archive:
            for count, member in enumerate(archive):
                if count >= limits.MAX_ARCHIVE_MEMBERS:
                    raise Refusal(f"{path} has more than {limits.MAX_ARCHIVE_MEMBERS} members. Pack the model alone.")
                self._members[self._inside(member.name, member.name)] = member
                if member.issym() or member.islnk():
                    base = posixpath.dirname(member.name) if member.issym() else ""
                    member.linkname = self._inside(posixpath.join(base, member.linkname), member.name)
        roots = [posixpath.dirname(name) for name in self._members if posixpath.basename(name) == _GRAPH]
        if len(roots) != 1 and "" not in roots:
            raise ModelError(
                f"{path} holds {len(roots)} files named {_GRAPH}, and must hold one. Pack one model's folder."
            )
        self._root = min(roots)

    def _inside(self, path: str, name: str) -> str:
        path = posixpath.normpath(path)
        if path.partition("/")[0] in ("", ".."):
            raise _outside(name, self.path)
        return path

    def find(self, name: str) -> Span | None:
        member = self._members.get(posixpath.join(self._root, self._inside(name, name)))
        if member is not None and (member.issym() or member.islnk()):
            member = self._members.get(member.linkname)
        if member is None:
            return None
        if not member.isfile() or member.issparse():
            raise ModelError(f"{name} in {self.path} is not a plain file. Pack the model again.")
        return Span(self._file, member.offset_data, member.size)


def _decompressed(path: str) -> SourceFile:
    """The plain archive, in a temporary folder that goes when the last tensor that lies in it does."""
    allowed = limits.FREE_UNPACKED_BYTES + limits.MAX_UNPACKED_RATIO * os.path.getsize(path)
    folder = tempfile.mkdtemp(prefix="mo-")
    try:
        with gzip.open(path) as source, open(os.path.join(folder, "model.tar"), "wb") as target:
            while data := source.read(1 << 20):
                if target.tell() + len(data) > allowed:
                    raise Refusal(f"{path} unpacks to more than {allowed} bytes. If you trust it, unpack it yourself.")
                target.write(data)
        file = SourceFile(target.name)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(file, shutil.rmtree, folder, ignore_errors=True)
    return file


def _outside(name: str, path: str) -> Error:
    return ModelError(f"{name!r} leads outside the model {path}. Put the file itself in the model's folder.")
