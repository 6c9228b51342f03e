"""Models saved as text: protobuf's JSON and text formats, and ONNX's own syntax."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from itertools import accumulate
from typing import BinaryIO

from onnx import ModelProto, parser

from mo.limits import MAX_SUBGRAPH_DEPTH
from mo.utils.error import ModelError

_HEAD_BYTES = 1 << 16
_MODEL_FIELDS = "ir_version|opset_import|producer_name|producer_version|model_version|doc_string|metadata_props|graph"

# JSON spends five brackets on each level of subgraphs, and the other formats fewer.
_MAX_BRACKETS = 5 * MAX_SUBGRAPH_DEPTH + 20


def parse_text(file: BinaryIO, label: str) -> ModelProto | None:
    """The model in `file`, or None if that does not begin like any text format."""
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    # Windows PowerShell writes redirected output as UTF-16.
    encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    beginning = re.sub(r"(?m)^[ \t]*#.*", "", head.decode(encoding, "replace")).lstrip()
    for name, pattern, parse in _FORMATS:
        if re.match(pattern, beginning):
            file.seek(0)
            try:
                text = file.read().decode(encoding)
                _check_nesting(text)
                model = parse(text)
            except Exception as error:  # Each parser has its own errors, and lets out those of protobuf and C++ too.
                detail = error.args[0] if error.args and isinstance(error.args[0], bytes) else str(error)
                reason = detail.decode(errors="replace") if isinstance(detail, bytes) else detail
                raise ModelError(
                    f"{label} is not a valid ONNX model in {name}: {' '.join(reason.split())[:300]}"
                ) from None
            if not model.HasField("graph"):
                raise ModelError(f"{label} is an ONNX model in {name}, but has no graph")
            return model
    return None


def _check_nesting(text: str) -> None:
    """The parsers recurse, and the one in C++ would crash the process."""
    tokens = re.findall(r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|#.*|([][(){}])""", text)
    if max(accumulate(1 if token in "[({" else -1 for token in tokens if token), default=0) > _MAX_BRACKETS:
        raise ValueError(f"it is nested too deeply; the limit is {MAX_SUBGRAPH_DEPTH} levels of subgraphs")


def _parse_json(text: str) -> ModelProto:
    from google.protobuf import json_format

    return json_format.Parse(text, ModelProto())


def _parse_textproto(text: str) -> ModelProto:
    from google.protobuf import text_format

    return text_format.Parse(text, ModelProto())


_FORMATS: tuple[tuple[str, str, Callable[[str], ModelProto]], ...] = (
    ("JSON", r'(?s)\{.*?"(ir_?[vV]ersion|opset_?[iI]mport|graph|op_?[tT]ype)"\s*:', _parse_json),
    ("protobuf's text format", rf"({_MODEL_FIELDS})\s*[:{{<]", _parse_textproto),
    ("ONNX's textual syntax", rf"<\s*({_MODEL_FIELDS}|domain)\s*:", parser.parse_model),
)
