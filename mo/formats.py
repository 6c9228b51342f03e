"""The formats that mo reads and writes. Each part of one is named here, and imported when it is used."""

from __future__ import annotations

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from mo.utils.error import UsageError

if TYPE_CHECKING:
    from mo.options import Options


class Format(NamedTuple):
    """Its rows and passes are in the folders `front/NAME` and `back/NAME` of the extensions."""

    name: str
    suffixes: tuple[str, ...]  # The first is that of the main file.
    reader: str  # Fills an empty graph from a source.
    source: str  # For --verify: the `Source` that runs one.
    target: str | None = None
    writer: str | None = None  # Writes a lowered graph's files, the main one last.
    runtime: str | None = None  # For --verify: the `Written` that runs those.
    marker: str | None = None  # A folder that holds this file is a model.
    options: tuple[str, ...] = ()  # The flags that are for this target alone, and so imply it.

    def load(self, part: str) -> Any:
        return resolve_name(getattr(self, part))


FORMATS = {
    entry.name: entry
    for entry in (
        Format(
            "ir",
            (".xml",),
            reader="mo.front.ir.reader:read",
            source="mo.verify.ir_source:IRSource",
            target="mo.back.ir.target:IRTarget",
            writer="mo.back.ir.writer:write_ir",
            runtime="mo.verify.written:WrittenIR",
            options=("stateful",),
        ),
        Format(
            "onnx",
            (".onnx",),
            reader="mo.front.onnx.reader:read",
            source="mo.verify.sources:OnnxSource",
            target="mo.back.onnx.target:OnnxTarget",
            writer="mo.back.onnx.files:write_model",
            runtime="mo.verify.written:WrittenOnnx",
            options=("target_opset", "standard_ops", "external_data", "max_shard_size"),
        ),
        Format(
            "nnef",
            (".nnef", ".tgz", ".tar", ".tar.gz"),
            reader="mo.front.nnef.reader:read",
            source="mo.verify.nnef_source:NnefSource",
            marker="graph.nnef",
        ),
    )
}
TARGETS = {name: entry for name, entry in FORMATS.items() if entry.target}  # The first is the default.


def source_format(source: Any, options: Options) -> Format:
    """ONNX files go by any name, so that is what remains."""
    if options.framework:
        return _named(options.framework, FORMATS, "framework")
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        for entry in FORMATS.values():
            is_marked = entry.marker and os.path.isfile(os.path.join(path, entry.marker))
            if is_marked or path.lower().rstrip("/\\").endswith(entry.suffixes):
                return entry
    return FORMATS["onnx"]


def output_format(options: Options) -> Format:
    chosen = _named(options.output_format, TARGETS, "output_format") if options.output_format else None
    for entry in TARGETS.values():
        for flag in (flag for flag in entry.options if getattr(options, flag)):
            if chosen not in (None, entry):
                raise UsageError(
                    f"--{flag} is for {entry.name.upper()} output, so it cannot go with --output_format {chosen.name}"
                )
            chosen = entry
    return chosen or next(iter(TARGETS.values()))


def format_of_output(path: str) -> Format:
    for entry in TARGETS.values():
        if path.endswith(entry.suffixes[0]):
            return entry
    known = ", or ".join(f"in {entry.suffixes[0]} for {name.upper()}" for name, entry in TARGETS.items())
    raise UsageError(f"cannot tell the format of {os.path.basename(path)!r}. End the name {known}.")


def _named(name: str, known: dict[str, Format], flag: str) -> Format:
    if name not in known:
        raise UsageError(f"--{flag} cannot be {name!r}: it must be one of {', '.join(known)}")
    return known[name]
