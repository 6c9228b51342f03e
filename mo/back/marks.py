"""The mark by which mo knows the files that it wrote. No loader shows it, and saving the model again drops it.

It is in a model's main file, and holds two checksums: of that file, and of the files that go with it, if any.
"""

from __future__ import annotations

import os
import re
import zlib
from typing import BinaryIO

from mo.utils.varint import encode_varint

_XML_MARK = b'<?xml version="1.0"?>\n<!-- Written by mo: %08x %08x -->\n'
_XML_PATTERN = re.escape(_XML_MARK).replace(b"%08x", b"([0-9a-f]{8})")
UNMARKED_XML_HEAD = _XML_MARK % (0, 0)

# The checksums stand as values of `ir_version`, which protobuf overrides with the true one behind them. They are at
# the end, as OpenVINO refuses a file that repeats one of its first three fields.
_IR_VERSION_TAG = b"\x08"
_ONNX_PATTERN = rb"(\x08[\x80-\xff]{4}[\x10-\x1f])" * 2 + rb"\x08[\x80-\xff]{0,9}[\0-\x7f]\Z"
_TAIL_BYTES = 32

_BLOCK_BYTES, _SAMPLED_BLOCKS = 4096, 64


def mark_xml(xml: BinaryIO, weights: BinaryIO) -> None:
    """Finish a file that begins with `UNMARKED_XML_HEAD`."""
    mark = _XML_MARK % (_xml_checksum(xml), _sampled_checksum(weights))
    xml.seek(0)
    xml.write(mark)


def data_names(main: str, count: int) -> list[str]:
    """Of the files that hold an ONNX model's external data."""
    return [f"{main}.data-{idx + 1:05}-of-{count:05}" for idx in range(count)] if count > 1 else [f"{main}.data"]


def mark_onnx(model: BinaryIO, ir_version: int, *companions: BinaryIO) -> None:
    fields = _field(_sampled_checksum(model)), _field(sum(map(_sampled_checksum, companions)) % 2**32)
    model.seek(0, os.SEEK_END)
    model.write(b"".join(fields) + _IR_VERSION_TAG + encode_varint(ir_version))


def is_written_by_mo(path: str, main_path: str) -> bool:
    """Whether `path` is a main file as mo left it, or the file that mo wrote beside such a one."""
    if os.path.islink(path) or not os.path.isfile(path) or not os.path.isfile(main_path):
        return False
    try:
        with open(main_path, "rb") as main:
            if found := re.match(_XML_PATTERN, main.read(len(UNMARKED_XML_HEAD))):
                stated = [_field(int(text, 16)) for text in found.groups()]
                own = _xml_checksum(main)
            else:
                start = main.seek(max(main.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
                if not (found := re.search(_ONNX_PATTERN, main.read())):
                    return False
                stated, own = list(found.groups()), _sampled_checksum(main, start + found.start())
            return stated[0] == _field(own) and (path == main_path or stated[1] == _field(_joint_checksum(path)))
    except OSError:
        return False


def _joint_checksum(companion: str) -> int:
    """Of a file, or of all the shards that it is one of."""
    shard, total = re.fullmatch(r"(?s)(.*)\.data-\d{5}-of-(\d{5})", companion), 0
    for path in data_names(shard[1], int(shard[2])) if shard else [companion]:
        with open(path, "rb") as file:
            total += _sampled_checksum(file)
    return total % 2**32


def _field(checksum: int) -> bytes:
    return _IR_VERSION_TAG + encode_varint(1 << 32 | checksum)


def _xml_checksum(xml: BinaryIO) -> int:
    """Of every byte, as an editor keeps the comment."""
    xml.seek(len(UNMARKED_XML_HEAD))
    checksum = 0
    while block := xml.read(1 << 18):
        checksum = zlib.crc32(block, checksum)
    return checksum


def _sampled_checksum(file: BinaryIO, size: int | None = None) -> int:
    """Of the size and of blocks at even distances, so that large weights need not be read."""
    size = file.seek(0, os.SEEK_END) if size is None else size
    checksum = zlib.crc32(b"%d" % size)
    for offset in range(0, size, max(_BLOCK_BYTES, size // _SAMPLED_BLOCKS)):
        file.seek(offset)
        checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, size - offset)), checksum)
    return checksum
