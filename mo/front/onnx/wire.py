"""A scan of the protobuf wire format that cuts the weights out of a model, so that protobuf parses only the rest.

The data of each large tensor is replaced, in its own field, by a marker that says where in the file it lies. Protobuf's
rules for repeated and merged fields therefore apply to the markers just as they would to the data.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from mo.limits import MAX_SUBGRAPH_DEPTH
from mo.utils.varint import encode_varint

LARGE_BYTES = 1024

# A marker is a token, an offset and a length. The token is random, so that no model can hold it. All three are hex
# digits, which pass unchanged through float fields because they never spell a NaN.
_TOKEN = os.urandom(16).hex().encode()
MARKER_BYTES = len(_TOKEN) + 32

_VARINT, _FIXED64, _BYTES, _GROUP_START, _GROUP_END, _FIXED32 = range(6)
_LONGEST_HEADER = 20
_WINDOW_BYTES = 4096
_PROTOBUF_MAX_BYTES = 2**31 - 1

# For each message, the fields that lead to tensor data. The data itself is given by the size of its elements.
_ROUTES: dict[str, dict[int, str | int]] = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {4: 4, 9: 1, 10: 8},
}


class Span(NamedTuple):
    offset: int
    length: int


class WireError(Exception):
    """The bytes are no protobuf message. The argument is the offset at which that shows."""


class CutOffError(WireError):
    """A field of the model reaches past the end of the file. The argument is the size that the file should have."""


class TooDeepError(WireError):
    """Subgraphs are nested past the limit."""


class TooLargeError(WireError):
    """Even without its weights the model is more than protobuf can parse."""


def strip_weights(file: BinaryIO, size: int, large: int = LARGE_BYTES) -> bytes:
    """The serialized model in `file`, with a marker in place of any tensor data of more than `large` bytes."""
    scanner = _Scanner(file, large)
    if scanner.scan("model", 0, size, 0) > _PROTOBUF_MAX_BYTES:
        raise TooLargeError(size)
    return b"".join(piece if isinstance(piece, bytes) else scanner.read(piece) for piece in scanner.pieces)


def marked_span(data: bytes) -> Span | None:
    """The span that `data` stands for, if it is exactly one marker."""
    if len(data) == MARKER_BYTES and data.startswith(_TOKEN):
        return Span(int(data[-32:-16], 16), int(data[-16:], 16))
    return None


def has_marker(data: bytes) -> bool:
    return _TOKEN in data


def split_markers(data: bytes) -> Iterator[bytes | Span]:
    """The parts of a packed field that was written in several pieces."""
    first, *others = data.split(_TOKEN)
    yield first
    for part in others:
        yield Span(int(part[:16], 16), int(part[16:32], 16))
        yield part[32:]


def _decode_varint(window: bytes, index: int) -> tuple[int, int]:
    """A value and the index after it. Raises IndexError if it does not end."""
    value = 0
    for shift in range(0, 70, 7):
        byte = window[index]
        index += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, index
    raise IndexError


class _Scanner:
    """Reads through a small window, as a mapped file would count the weights beside each header as memory."""

    def __init__(self, file: BinaryIO, large: int) -> None:
        self.pieces: list[bytes | Span] = []
        self._file, self._large = file, large
        self._window, self._base = b"", 0

    def read(self, span: Span) -> bytes:
        self._file.seek(span.offset)
        data = self._file.read(span.length)
        if len(data) != span.length:
            raise CutOffError(span.offset + span.length)
        return data

    def scan(self, message: str, start: int, end: int, graphs: int) -> int:
        """Add the pieces of the message in start..end, which lies inside `graphs` graphs. Returns their size."""
        graphs += message == "graph"
        if graphs > MAX_SUBGRAPH_DEPTH + 1:
            raise TooDeepError(start)
        pieces, routes = self.pieces, _ROUTES[message]
        size, kept_from = end - start, start
        for number, length_at, content_at, field_end in self._large_fields(start, end, message == "model"):
            route, length = routes.get(number), field_end - content_at
            if route is None or (isinstance(route, int) and length % route):
                continue
            pieces += Span(kept_from, length_at - kept_from), b""
            length_slot = len(pieces) - 1
            if isinstance(route, int):
                pieces.append(b"%s%016x%016x" % (_TOKEN, content_at, length))
                new_length = MARKER_BYTES
            else:
                new_length = self.scan(route, content_at, field_end, graphs)
            pieces[length_slot] = header = encode_varint(new_length)
            size += len(header) + new_length - (field_end - length_at)
            kept_from = field_end
        if kept_from < end:
            pieces.append(Span(kept_from, end - kept_from))
        return size

    def _large_fields(self, position: int, end: int, outermost: bool) -> Iterator[tuple[int, int, int, int]]:
        """Each large field's number, and the offsets of its length, its content and its end."""
        window, base, large = self._window, self._base, self._large
        refill_after = base + len(window) - _LONGEST_HEADER
        open_groups = 0
        while position < end:
            if position > refill_after:
                self._file.seek(position)
                window = self._window = self._file.read(_WINDOW_BYTES)
                base = self._base = position
                refill_after = base + len(window) - _LONGEST_HEADER
            index = position - base
            try:
                tag = window[index]
                index += 1
                if tag > 0x7F:
                    tag, index = _decode_varint(window, index - 1)
                kind = tag & 7
                if tag < 8 or kind > _FIXED32:
                    raise WireError(position)
                if kind == _BYTES:
                    length, content = window[index], index + 1
                    if length > 0x7F:
                        length, content = _decode_varint(window, index)
                    position = base + content + length
                    if length > large and position <= end and not open_groups:
                        yield tag >> 3, base + index, base + content, position
                elif kind == _VARINT:
                    position = base + _decode_varint(window, index)[1]
                elif kind in (_FIXED32, _FIXED64):
                    position = base + index + (4 if kind == _FIXED32 else 8)
                else:
                    open_groups += 1 if kind == _GROUP_START else -1
                    if open_groups < 0:
                        raise WireError(position)
                    position = base + index
            except IndexError:
                if outermost and end - position < _LONGEST_HEADER:
                    raise CutOffError(end + 1) from None
                raise WireError(position) from None
        if position > end:
            raise CutOffError(position) if outermost else WireError(end)
