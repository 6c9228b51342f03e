"""Constants that stay in their file, or stay uncomputed, until somebody asks for their elements."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO, TypeAlias

import numpy as np

from mo.graph.dtypes import STRING, Array, DType, byte_size, describe
from mo.utils.error import Fault, ModelError, Refusal

_BLOCK_BYTES = 1 << 20


class LazyArray:
    """An array's dtype and shape, with a way to get its elements. Nothing is kept after use."""

    depth = 0  # of the uncomputed arrays behind this one
    arguments: Sequence[Constant] = ()

    def __init__(self, dtype: DType, shape: Sequence[int]) -> None:
        self.dtype, self.shape = dtype, tuple(shape)
        self.size = math.prod(self.shape)

    def load(self) -> Array:
        raise NotImplementedError

    def blocks(self) -> Iterator[Array]:
        """The elements in order, as flat arrays."""
        yield _flat(self.load())

    def write(self, file: BinaryIO) -> None:
        for block in self.blocks():
            file.write(pack(block))

    def reshape(self, shape: Sequence[int]) -> LazyArray:
        return ComputedArray(self.dtype, shape, lambda array: array.reshape(shape), [self])


Constant: TypeAlias = Array | LazyArray


class SourceFile:
    """A file that holds weights. It is opened for each use, and must not change in between."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.realpath(path)
        self.accept_changes()

    def accept_changes(self) -> None:
        status = os.stat(self.path)
        self.size, self._stamp = status.st_size, _stamp(status)

    def open(self, offset: int) -> BinaryIO:
        try:
            file = open(self.path, "rb")  # noqa: SIM115
        except OSError as error:
            raise ModelError(f"cannot read the weights in {self.path}: {error.strerror}") from None
        status = os.fstat(file.fileno())
        if _stamp(status) != self._stamp:
            file.close()
            raise Refusal(f"{self.path} changed after the model was read. Convert the model again.")
        file.seek(offset)
        return file


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """A program can set the time of modification back, as `cp -p` does, but not that of the last change."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


class FileArray(LazyArray):
    """A span of a file, little-endian and packed."""

    def __init__(self, dtype: DType, shape: Sequence[int], source: SourceFile, offset: int) -> None:
        super().__init__(dtype, shape)
        self.source, self.offset = source, offset

    def _read(self, file: BinaryIO, count: int) -> Array:
        data = np.empty(byte_size(self.dtype, count), np.uint8)
        if file.readinto(data) != data.size:  # type: ignore[attr-defined]
            raise ModelError(f"{self.source.path} ends in the middle of a tensor")
        return unpack(data, self.dtype, count)

    def load(self) -> Array:
        with self.source.open(self.offset) as file:
            return self._read(file, self.size).reshape(self.shape)

    def head(self, count: int) -> Array:
        with self.source.open(self.offset) as file:
            return self._read(file, min(count, self.size))

    def spans(self, starts: Iterable[int], count: int) -> Iterator[Array]:
        """So many elements from each of these places on. For types of whole bytes."""
        with self.source.open(self.offset) as file:
            for start in starts:
                file.seek(self.offset + start * self.dtype.itemsize)
                yield self._read(file, count)

    def blocks(self, step: int = 0) -> Iterator[Array]:
        step = step or _BLOCK_BYTES // self.dtype.itemsize
        with self.source.open(self.offset) as file:
            for start in range(0, self.size, step):
                yield self._read(file, min(step, self.size - start))

    def write(self, file: BinaryIO) -> None:
        left = stored_bytes(self)
        with self.source.open(self.offset) as source:
            copied = _copy_in_kernel(source, file, self.offset, left)
            source.seek(self.offset + copied)
            left -= copied
            while left:
                if not (data := source.read(min(left, _BLOCK_BYTES))):
                    raise ModelError(f"{self.source.path} ends in the middle of a tensor")
                left -= file.write(data)

    def reshape(self, shape: Sequence[int]) -> LazyArray:
        return FileArray(self.dtype, shape, self.source, self.offset)


def _copy_in_kernel(source: BinaryIO, target: BinaryIO, offset: int, count: int) -> int:
    """Copy as much as the system will without passing it through this process. Returns how much that was."""
    if not hasattr(os, "copy_file_range") or count < 1 << 16:
        return 0
    target.flush()
    start, done = target.tell(), 0
    try:
        while done < count and (
            step := os.copy_file_range(source.fileno(), target.fileno(), count - done, offset + done, start + done)
        ):
            done += step
    except OSError:
        pass  # The plain copy takes over, and meets the error again if it is a real one.
    target.seek(start + done)
    return done


class ComputedArray(LazyArray):
    """`function(*arguments)`, computed at each use, so that only one large result is in memory at a time."""

    def __init__(
        self, dtype: DType, shape: Sequence[int], function: Callable[..., Array], arguments: Sequence[Constant]
    ) -> None:
        super().__init__(dtype, shape)
        self.function, self.arguments = function, arguments
        self.depth = 1 + sum(argument.depth for argument in arguments if isinstance(argument, LazyArray))

    def load(self) -> Array:
        with np.errstate(all="ignore"):
            array = np.asarray(self.function(*map(load, self.arguments)), self.dtype)
        if array.shape != self.shape:
            raise Fault(f"a folded constant has shape {list(array.shape)}, but {list(self.shape)} was inferred")
        return array


class ElementwiseArray(ComputedArray):
    """Of a function that broadcasts as numpy does. It is written some rows at a time."""

    @property
    def streams(self) -> bool:
        return describe(self.dtype).bits >= 8 and all(map(_has_rows, filter(self._is_cut, self.arguments)))

    def _is_cut(self, argument: Constant) -> bool:
        return len(argument.shape) == len(self.shape) and argument.shape[0] > 1

    def rows(self, step: int) -> Iterator[Array]:
        parts = [_rows(x, step) if self._is_cut(x) else itertools.repeat(load(x)) for x in self.arguments]
        for _ in range(0, self.shape[0], step):
            with np.errstate(all="ignore"):
                block = np.asarray(self.function(*map(next, parts)), self.dtype)
            yield block

    def blocks(self) -> Iterator[Array]:
        if not self.streams:
            return super().blocks()
        return map(_flat, self.rows(max(_BLOCK_BYTES * self.shape[0] // stored_bytes(self), 1)))


def _has_rows(constant: Constant) -> bool:
    if isinstance(constant, FileArray):
        return describe(constant.dtype).bits >= 8
    return constant.streams if isinstance(constant, ElementwiseArray) else isinstance(constant, np.ndarray)


def _rows(constant: Constant, step: int) -> Iterator[Array]:
    """So many of its rows at a time."""
    if isinstance(constant, FileArray):
        width = constant.size // constant.shape[0]
        return (block.reshape(-1, *constant.shape[1:]) for block in constant.blocks(step * width))
    if isinstance(constant, ElementwiseArray):
        return constant.rows(step)
    return (load(constant)[start : start + step] for start in range(0, constant.shape[0], step))


class CastArray(LazyArray):
    """Another array in a different dtype, converted block by block."""

    def __init__(self, dtype: DType, original: Constant) -> None:
        super().__init__(dtype, original.shape)
        self.original, self.arguments = original, [original]
        self.depth = 1 + getattr(original, "depth", 0)

    def load(self) -> Array:
        return load(self.original).astype(self.dtype)

    def blocks(self) -> Iterator[Array]:
        return (block.astype(self.dtype) for block in blocks(self.original))

    def reshape(self, shape: Sequence[int]) -> LazyArray:
        return CastArray(self.dtype, self.original.reshape(shape))


def is_stored_narrower(constant: Constant | None) -> bool:
    """Whether its file holds it in a narrower type. Scaled, it would no longer fit that."""
    return isinstance(constant, CastArray) and constant.original.dtype.itemsize < constant.dtype.itemsize


def load(constant: Constant) -> Array:
    return constant.load() if isinstance(constant, LazyArray) else constant


def read_only(array: Array) -> Array:
    """A view, so that whoever else holds the array may still write to it."""
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array


def blocks(constant: Constant) -> Iterator[Array]:
    return constant.blocks() if isinstance(constant, LazyArray) else iter([_flat(constant)])


def write(constant: Constant, file: BinaryIO) -> None:
    if isinstance(constant, LazyArray):
        constant.write(file)
    else:
        file.write(pack(constant))


def stored_bytes(constant: Constant) -> int:
    return byte_size(constant.dtype, constant.size)


def working_bytes(constant: Constant) -> int:
    """At most what loading it holds in memory: the result, its arguments, and theirs."""
    arguments = constant.arguments if isinstance(constant, LazyArray) else ()
    return constant.size * constant.dtype.itemsize + sum(map(working_bytes, arguments))


def _flat(array: Array) -> Array:
    """Contiguous. A transposed matrix is copied in strips, which fit the cache and so take a third of the time."""
    if array.ndim != 2 or array.flags.c_contiguous or not array.flags.f_contiguous or min(array.shape) < 256:
        return np.ascontiguousarray(array).reshape(-1)
    copy = np.empty(array.shape, array.dtype)
    for start in range(0, array.shape[1], 32):
        copy[:, start : start + 32] = array[:, start : start + 32]
    return copy.reshape(-1)


def pack(array: Array) -> memoryview:
    """An array's bytes as files hold them: types under 8 bits share bytes, lowest bits first."""
    data: Array = _flat(array).view(np.uint8)
    if (bits := describe(array.dtype).bits) == 4:
        low, high = data[::2] & 15, data[1::2] << 4
        low[: high.size] |= high
        data = low
    elif bits < 8:
        data = np.packbits(np.unpackbits(data[:, None], axis=1, count=bits, bitorder="little"), bitorder="little")
    return data.data


def unpack(data: Array, dtype: DType, count: int) -> Array:
    """The inverse of `pack`: a flat array from uint8 data."""
    if (bits := describe(dtype).bits) == 4:
        data = np.stack([data & 15, data >> 4], -1).reshape(-1)[:count]
    elif bits < 8:
        spread = np.unpackbits(data, count=count * bits, bitorder="little").reshape(count, bits)
        data = np.packbits(spread, axis=1, bitorder="little").reshape(count)
    return data.view(dtype)


def reinterpreted(data: Constant, dtype: DType, shape: Sequence[int]) -> Constant:
    """Bytes as the narrower elements that they hold. Those in a file are still copied without being read."""
    if isinstance(data, FileArray):
        return FileArray(dtype, shape, data.source, data.offset)

    def elements(array: Array) -> Array:
        return unpack(_flat(array), dtype, math.prod(shape)).reshape(shape)

    return ComputedArray(dtype, shape, elements, [data]) if isinstance(data, LazyArray) else elements(data)


def tile(matrix: Array | FileArray, rows: range, columns: range) -> Array:
    """A part of a matrix, without reading the rest."""
    if isinstance(matrix, np.ndarray):
        return matrix[rows.start : rows.stop, columns.start : columns.stop]
    width = matrix.shape[1]
    if len(columns) == width:
        return next(matrix.spans([rows.start * width], len(rows) * width)).reshape(len(rows), width)
    return np.stack(list(matrix.spans((row * width + columns.start for row in rows), len(columns))))


class ConstantPool:
    """Maps constants with the same dtype, shape and bits to one object, reading as little as it can."""

    _HEAD = 256

    def __init__(self) -> None:
        self._by_head: dict[object, list[Constant]] = {}
        self._by_digest: dict[object, Constant] = {}
        self._seen: dict[int, tuple[Constant, Constant]] = {}

    def canonical(self, constant: Constant) -> Constant:
        if (seen := self._seen.get(id(constant))) is None:
            seen = self._seen[id(constant)] = constant, self._find(constant)
        return seen[1]

    def _find(self, constant: Constant) -> Constant:
        if isinstance(constant, FileArray):
            head = constant.head(self._HEAD)
        elif isinstance(constant, LazyArray) or constant.dtype == STRING:
            return constant
        else:
            head = constant if constant.size <= self._HEAD else constant.flat[: self._HEAD]
        alike = self._by_head.setdefault((constant.dtype, constant.shape, head.tobytes()), [constant])
        if constant.size <= self._HEAD or (alike and alike[0] is constant):
            return alike[0]
        if alike:  # The first of its kind was let off hashing until a second one came.
            self._by_content(alike.pop())
        return self._by_content(constant)

    def _by_content(self, constant: Constant) -> Constant:
        import hashlib

        digest = hashlib.sha256()
        for block in blocks(constant):
            digest.update(np.ascontiguousarray(block).view(np.uint8).data)
        return self._by_digest.setdefault((constant.dtype, constant.shape, digest.digest()), constant)
