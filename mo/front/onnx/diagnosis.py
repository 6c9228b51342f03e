"""Says what a file is, and what to do about it, once it has turned out to be no readable ONNX model."""

from __future__ import annotations

import os
import re
from typing import BinaryIO

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto

from mo.front.onnx import wire
from mo.limits import MAX_SUBGRAPH_DEPTH

_HEAD_BYTES = 1 << 16
_MAX_PROBED_BYTES = 1 << 28

_AGAIN = "Download or copy it again."
_UNPACK = "Unpack it, and convert the model inside."
_FROM_TORCH = "Load it in PyTorch and export the model with torch.onnx.export."
_FROM_TENSORFLOW = "Export it to ONNX first, for example with tf2onnx."
_FROM_FRAMEWORK = "Export the model to ONNX from the framework that it was made with."
_TEXT_START = rb"(\xef\xbb\xbf)?\s*"

# How a file begins, what it then is, and the remedy. The first row that matches wins.
_SIGNATURES = (
    (rb"version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull` in its repository to fetch the model."),
    (rb"[./]*(\.git/)?annex/objects/", "a git-annex pointer", "Run `git annex get` on it to fetch the model."),
    (rb"PK\x03\x04.*(data|constants)\.pkl", "a PyTorch checkpoint (a zip archive)", _FROM_TORCH),
    (rb"PK\x03\x04.*(model\.weights\.h5|keras_version)", "a Keras model (a zip archive)", _FROM_TENSORFLOW),
    (rb"PK\x03\x04.{26}[ -~]*\.npy|\x93NUMPY", "a file of NumPy arrays", _FROM_FRAMEWORK),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
    (rb"\x1f\x8b", "a gzip archive", _UNPACK),
    (rb"BZh[1-9]", "a bzip2 archive", _UNPACK),
    (rb"\xfd7zXZ", "an xz archive", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!", "a 7-Zip or RAR archive", _UNPACK),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb'.{4}\0{4}\{\s*"', "a safetensors file, which holds only weights", _FROM_FRAMEWORK),
    (rb"\x80[\x02-\x05]", "a Python pickle, such as an older PyTorch checkpoint", _FROM_FRAMEWORK),
    (rb"\x89HDF", "an HDF5 file, such as a Keras model", _FROM_TENSORFLOW),
    (rb"GGUF", "a GGUF file", "Export the model that it was made from to ONNX."),
    (rb".{4}TFL3", "a TensorFlow Lite (TFLite) model", _FROM_TENSORFLOW),
    (rb".{4}ORTM", "a model in ONNX Runtime's own ORT format", "Convert the .onnx file that it was made from."),
    (rb".{4}ET\d\d", "an ExecuTorch program", _FROM_FRAMEWORK),
    (rb"\x89PNG|\xff\xd8\xff|GIF8", "an image", "Check the path."),
    (rb"\x08\x01\x12.*(serving_default|saver_filename|VarHandleOp)", "a TensorFlow SavedModel", _FROM_TENSORFLOW),
    (
        rb"\n.{1,5}\n.{2,200}\x12(\x0bPlaceholder|\x05Const|\x04NoOp|\x0bVarHandleOp|\nVariableV2)"
        rb'|\s*node\s*\{\s*name:[^\n]*\s*op:\s*"',
        "a TensorFlow graph (GraphDef)",
        _FROM_TENSORFLOW,
    ),
    (
        _TEXT_START + rb"(?i:<(!doctype html|html|head|body|!--))",
        "an HTML web page",
        "Download the file itself (the raw or download link), signing in first if the site asks for it.",
    ),
    (_TEXT_START + rb"(<\?xml[^>]*>\s*)?<net\b", "an OpenVINO IR model", "Give it the suffix .xml, beside its .bin."),
    (_TEXT_START + rb"<\?xml", "an XML document, perhaps a server's error message", _AGAIN),
    (
        _TEXT_START + rb'(\{\s*["}]|\[\s*[-"{\[\]\d])',
        "a JSON file without a graph, such as a configuration",
        "Look for a .onnx file beside it.",
    ),
)


def explain_path(path: str, error: OSError | None) -> str:
    """Why `path` could not be opened as a file; without an error, it is something other than a file."""
    if "\0" in path:
        return f"{path!r} is not a valid path"
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        if os.path.islink(path):
            return f"{path} is a link to {os.readlink(path)}, which does not exist. {_AGAIN}"
        if "://" in path:
            return f"{path} does not exist as a file. Download the model first, and give its path."
        return f"{path} does not exist. {_suggest(os.path.dirname(path)) or 'Check the path.'}"
    if error is not None:
        return f"cannot read {path}: {error.strerror or error}"
    if os.path.isdir(path):
        return f"{path} is a directory, not a model file. {_suggest(path) or 'There is no .onnx file in it.'}"
    return f"{path} is not a regular file. Save the model to a file first."


def _suggest(folder: str) -> str:
    try:
        names = sorted(name for name in os.listdir(folder or ".") if name.lower().endswith(".onnx"))
    except OSError:
        return ""
    return f"Did you mean {' or '.join(os.path.join(folder, name) for name in names[:3])}?" if names else ""


def explain_content(file: BinaryIO, size: int) -> str:
    """What is wrong with the content of `file`, as the rest of a sentence that begins with its name."""
    if not size:
        return f"is empty (0 bytes). {_AGAIN}"
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    # ir_version comes first, and then the tag of another field of a model.
    like_model = re.match(rb"\x08([\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]|.?\Z)", head, re.DOTALL) is not None
    for pattern, kind, remedy in _SIGNATURES:
        if (not like_model or pattern.startswith(rb"\x08")) and re.match(pattern, head, re.DOTALL):
            return f"is not an ONNX model but {kind}. {remedy}"
    if not head.strip(b"\0"):
        return f"is not an ONNX model: it begins with nothing but zeros, as an unfinished download does. {_AGAIN}"
    if not re.search(rb"[\0-\x08\x0e-\x1a]", head):
        return f"is not an ONNX model but text, which begins {head.decode(errors='replace').strip()[:60]!r}."
    if size <= _MAX_PROBED_BYTES and (part := _part_of_model(file)):
        return part
    return _explain_damage(file, size, like_model)


def _part_of_model(file: BinaryIO) -> str | None:
    file.seek(0)
    data = file.read()
    tensor, graph = TensorProto(), GraphProto()
    for message in tensor, graph:
        try:
            message.ParseFromString(data)
        except (DecodeError, UnicodeDecodeError):
            message.Clear()
    if tensor.data_type and any(field.name.endswith("_data") for field, _ in tensor.ListFields()):
        return "is not an ONNX model but a single tensor (TensorProto), such as a test input. Look for a .onnx file."
    if graph.output and graph.node and graph.node[0].op_type:
        return "is not an ONNX model but a bare graph (GraphProto). Wrap it with onnx.helper.make_model."
    return None


def _explain_damage(file: BinaryIO, size: int, like_model: bool) -> str:
    try:
        # Look into small messages too, as they can be nested just as deeply.
        model = ModelProto.FromString(wire.strip_weights(file, size, large=0))
    except wire.TooDeepError:
        return (
            f"has subgraphs nested more than {MAX_SUBGRAPH_DEPTH} deep, which is the limit. "
            "Export it with fewer If, Loop or Scan nodes inside one another."
        )
    except (wire.WireError, DecodeError, UnicodeDecodeError) as error:
        if not like_model:
            return "is not an ONNX model, nor any other format that mo recognizes. Check the path."
        if isinstance(error, wire.TooLargeError):
            return "holds over 2 GiB besides its raw weights, which protobuf cannot read. Save it with external data."
        if isinstance(error, wire.CutOffError):
            return f"is truncated: it has {size:,} bytes, and should have at least {error.args[0]:,}. {_AGAIN}"
        place = f" near byte {error.args[0]:,}" if isinstance(error, wire.WireError) else ""
        return f"begins like an ONNX model, but is corrupt{place}. {_AGAIN} A transfer in text mode does this too."
    if not model.HasField("graph"):
        return "has no graph: it is truncated, or not an ONNX model but some other protobuf file."
    if not model.graph.output and not model.graph.node:
        return "has an empty graph, with no nodes and no outputs. Export the model again."
    return f"has no opset_import, which comes at the end of a model, so it may be truncated. {_AGAIN}"
