"""What the paths on the command line stand for."""

from __future__ import annotations

import os
from collections.abc import Iterator

from mo.back.marks import is_written_by_mo
from mo.formats import FORMATS, TARGETS
from mo.options import Options, make_options
from mo.utils.error import UsageError


def with_output_file(options: Options) -> Options:
    """A suffix in --output_dir or --model_name names the main file, and so the format."""
    folder, name, flag = options.output_dir, options.model_name, "--model_name"
    if _target_of(folder) and not os.path.isdir(folder):
        if name is not None:
            raise UsageError(f"-o names the file {folder}, so it cannot go with --model_name. Leave that out.")
        (folder, name), flag = os.path.split(folder), "-o"
    if name is None or (target := _target_of(name)) is None:
        return options
    if options.output_format not in (None, target):
        raise UsageError(f"{flag} names the file {name}, which contradicts --output_format {options.output_format}")
    return make_options(options, output_dir=folder or ".", model_name=os.path.splitext(name)[0], output_format=target)


def _target_of(path: str) -> str | None:
    suffix = os.path.splitext(path)[1].lower()
    return next((name for name, entry in TARGETS.items() if suffix == entry.suffixes[0]), None)


def is_folder_of_models(path: str) -> bool:
    markers = (entry.marker for entry in FORMATS.values() if entry.marker)
    return os.path.isdir(path) and not any(os.path.lexists(os.path.join(path, marker)) for marker in markers)


def models_in(folder: str, output_dir: str) -> Iterator[str]:
    """At any depth, but for hidden ones and for what an earlier run has made of them."""
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    paths = [os.path.join(folder, name) for name in names]
    files = [path for path in paths if _is_model(path)]
    originals = {_stem(path) for path in files if not is_written_by_mo(path, path)}
    yield from (path for path in files if _stem(path) not in originals or not is_written_by_mo(path, path))
    for inner in filter(is_folder_of_models, paths):
        if not os.path.islink(inner) and os.path.realpath(inner) != os.path.realpath(output_dir):
            yield from models_in(inner, output_dir)


def _stem(path: str) -> str:
    return os.path.basename(path).rpartition(".")[0].partition("_converted")[0]


def _is_model(path: str) -> bool:
    if os.path.isdir(path):
        return not is_folder_of_models(path)
    if path.lower().endswith(".xml") and os.path.isfile(path):
        with open(path, "rb") as file:
            return b"<net" in file.read(4096)
    return path.lower().endswith((".onnx", ".nnef.tgz", ".nnef.tar", ".nnef.tar.gz"))
