"""Every option, declared once for both the command line and the Python API. Nothing heavy is imported here."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

from mo.utils.error import UsageError

Options = Namespace  # Extensions find it as graph.graph["cmd_params"].


def switch(value: Any) -> bool:
    if isinstance(value, bool) or str(value).lower() in ("true", "false", "1", "0", "yes", "no"):
        return str(value).lower() in ("true", "1", "yes")
    raise ValueError("it must be True or False")


def comma_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        for choice in choices:
            if str(value).lower() == choice.lower():
                return choice
        raise ValueError(f"it must be one of {', '.join(choices)}")

    return parse


def not_negative(kind: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        if not kind(value) >= 0:
            raise ValueError("it must not be negative")
        return kind(value)

    return parse


def file_stem(value: Any) -> str:
    name = os.fspath(value)
    if not name or os.path.basename(name) != name:
        raise ValueError("it must be a file name without a folder. Give the folder with --output_dir")
    return str(name)


class Flag(NamedTuple):
    """`parse` takes the command line's text or a Python value, and raises ValueError with the reason."""

    name: str
    help: str | None  # None keeps it out of --help.
    parse: Callable[[Any], Any] = switch
    default: Any = None
    metavar: str | None = None
    aliases: tuple[str, ...] = ()


LOG_LEVELS = "CRITICAL", "ERROR", "WARN", "WARNING", "INFO", "DEBUG", "NOTSET"

FLAGS: dict[str, list[Flag]] = {
    "Input and output": [
        Flag("input_model", "the model to convert", os.fspath, None, "PATH", ("-m", "-w")),
        Flag("output_dir", "where to write (default: the current folder)", os.fspath, ".", "DIR", ("-o",)),
        Flag("model_name", "the stem of the files (default: the input's)", file_stem, None, "NAME", ("-n",)),
        Flag("output_format", "OpenVINO IR (the default) or ONNX", one_of("ir", "onnx"), None, "ir|onnx"),
        Flag("target_opset", "write ONNX at this opset (default: the source's)", int, None, "N"),
        Flag("external_data", "put ONNX weights in NAME.onnx.data, even under 2 GB", default=False),
    ],
    "Passes and extensions": [
        Flag("extensions", "folders with your own ops, extractors and passes", comma_list, (), "DIR[,DIR]"),
        Flag("disable_passes", "passes and rules to skip, by name or pattern", comma_list, (), "NAME[,NAME]"),
        Flag("enable_passes", "passes and rules to run that are off by default", comma_list, (), "NAME[,NAME]"),
        Flag("disable_fusing", "keep ops apart", default=False),
        Flag("list_passes", "print every pass and rule in order, and exit", default=False),
        Flag("list_ops", "print each ONNX operator with its opsets and targets, and exit", default=False),
    ],
    "Checking": [
        Flag("verify", "run the source and the result, and write only if they agree", default=False),
        Flag("verify_inputs", "the inputs to verify with (default: generated)", lambda x: x, None, "FILE.npz"),
        Flag("verify_seed", "the seed of generated inputs (default: 0)", not_negative(int), 0, "N"),
        Flag("verify_tolerance", "the relative error allowed (default: by type)", not_negative(float), None, "X"),
        Flag("verify_dir", "on a difference, save a minimal model and inputs here", os.fspath, None, "DIR"),
        Flag("check_graph", "check the graph and its facts after every pass", default=False),
    ],
    "Messages": [
        Flag("log_level", "INFO names each pass, and DEBUG each rewrite", one_of(*LOG_LEVELS), "ERROR", "LEVEL"),
        Flag("silent", "print nothing but errors", default=False),
    ],
}


def all_flags() -> dict[str, Flag]:
    return {flag.name: flag for flags in FLAGS.values() for flag in flags}


def make_options(base: Options | None = None, /, **given: Any) -> Options:
    """Parse and check options, on top of the defaults or of earlier ones. None stands for not given."""
    flags = all_flags()
    options = Options(**(vars(base) if base else {name: flag.default for name, flag in flags.items()}))
    for name, value in given.items():
        if name not in flags:
            import difflib

            nearest = difflib.get_close_matches(name, flags, 1)
            raise UsageError(f"there is no option {name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else ""))
        if value is not None:
            try:
                setattr(options, name, flags[name].parse(value))
            except (ValueError, TypeError) as error:
                raise UsageError(f"--{name} cannot be {value!r}: {error}") from None
    if any(value is not None for name, value in given.items() if name.startswith("verify_")):
        options.verify = given.get("verify") is None or options.verify
    for_onnx = [name for name in ("target_opset", "external_data") if getattr(options, name)]
    if for_onnx and options.output_format == "ir":
        raise UsageError(f"--{for_onnx[0]} is for ONNX output, so it cannot go with --output_format ir")
    return options


def output_format(options: Options) -> str:
    """IR, unless an option says or implies otherwise."""
    return options.output_format or ("onnx" if options.target_opset is not None or options.external_data else "ir")
