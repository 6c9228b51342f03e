"""Every option, declared once for both the command line and the Python API. Nothing heavy is imported here."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

from mo.utils.error import UsageError

Options = Namespace  # Extensions find it as graph.graph["cmd_params"].
SWITCH_WORDS = "true", "false", "1", "0", "yes", "no"


def switch(value: Any) -> bool:
    if isinstance(value, bool) or str(value).lower() in SWITCH_WORDS:
        return str(value).lower() in ("true", "1", "yes")
    raise ValueError("it must be True or False")


def switch_or_name(value: Any) -> bool | str:
    try:
        return switch(value)
    except ValueError:
        return str(value)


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


def lower_case(value: Any) -> str:
    return str(value).lower()


def number(value: Any) -> float:
    try:
        return float(value)
    except (ValueError, TypeError):
        raise ValueError("it must be a number") from None


def whole_number(value: Any) -> int:
    if not re.fullmatch(r"\s*[-+]?[0-9]{1,30}\s*", str(value)):
        raise ValueError("it must be a whole number")
    return int(value)


def not_negative(kind: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        if not kind(value) >= 0:
            raise ValueError("it must not be negative")
        return kind(value)

    return parse


def positive(value: Any) -> int:
    if whole_number(value) < 1:
        raise ValueError("it must be positive")
    return int(value)


def batch_size(value: Any) -> int:
    try:
        return positive(value)
    except ValueError as error:
        raise ValueError(f"{error}. To leave the batch open, use --input_shape, as in [N,3,224,224]") from None


def byte_count(value: Any) -> int:
    found = re.fullmatch(r"\s*([0-9]{1,20}(?:\.[0-9]+)?)\s*(?:([kmgt])(i?))?b?\s*", str(value).lower())
    count = found and int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))
    if not count:
        raise ValueError("it must be a size such as 2GB, 500MB or 64MiB")
    return count


def path(value: Any) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise ValueError("it must be a path")
    return os.fsdecode(value)


def as_given(value: Any) -> Any:
    """For a value that can only be understood beside the model."""
    return value


def refused(instead: str) -> Callable[[Any], Any]:
    def parse(value: Any) -> None:
        if value:
            raise ValueError(f"mo does not support this flag. Instead, {instead}")

    return parse


def state_pairs(value: Any) -> bool | dict[str, str]:
    """A switch, or the names of inputs with those of the outputs that feed them in the next run."""
    if isinstance(value, bool) or str(value).lower() in SWITCH_WORDS:
        return switch(value)
    pairs = list(value.items()) if isinstance(value, dict) else [str(x).partition("=")[::2] for x in comma_list(value)]
    if not pairs or not all(isinstance(name, str) and name for pair in pairs for name in pair):
        raise ValueError("it must be pairs of an input and an output, as in state=next_state")
    if any(len(set(names)) < len(pairs) for names in zip(*pairs, strict=True)):
        raise ValueError("each name may be in one pair only")
    return dict(pairs)


def make_stateful(value: Any) -> Any:
    """Of Model Optimizer's transformations there is only this one."""
    import ast

    if not (found := re.fullmatch(r"\s*MakeStateful\[\s*param_res_names\s*=\s*(\{.*\})\s*\]\s*", str(value))):
        return refused("use --stateful for state, or apply openvino's own passes to the written model")(value)
    try:
        return state_pairs(ast.literal_eval(found[1]))
    except SyntaxError:
        raise ValueError("param_res_names must look like {'input':'output'}") from None


def file_stem(value: Any) -> str:
    name = path(value)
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

    @property
    def is_list(self) -> bool:
        """The command adds up what it is given several times."""
        return self.metavar is not None and (self.metavar == "LIST" or "," in self.metavar)


_EDITING = "Editing the model"
_WITHOUT_EFFECT = (
    "use_legacy_frontend",
    "use_new_frontend",
    "progress",
    "stream_output",
    "keep_shape_ops",
    "disable_resnet_optimization",
    "disable_gfusing",
    "enable_concat_optimization",
    "move_to_preprocess",
    "disable_weights_compression",
    "generate_deprecated_IR_V7",
)
_EXCLUSIVE = (
    ("batch", "input_shape"),
    ("scale", "scale_values"),
    ("layout", "source_layout"),
    ("layout", "target_layout"),
)
PRECISIONS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}
LOG_LEVELS = "CRITICAL", "ERROR", "WARN", "WARNING", "INFO", "DEBUG", "NOTSET"

FLAGS: dict[str, list[Flag]] = {
    "Input and output": [
        Flag(
            "input_model",
            "a model or a folder of them, also without the flag; may be repeated",
            path,
            None,
            "PATH",
            ("-m", "-w"),
        ),
        Flag("output_dir", "the folder to write in, or a FILE.xml or FILE.onnx", path, ".", "PATH", ("-o",)),
        Flag("model_name", "the stem of the files (default: the input's)", file_stem, None, "NAME", ("-n",)),
        Flag("output_format", "OpenVINO IR (the default) or ONNX", lower_case, None, "ir|onnx"),
        Flag("target_opset", "write ONNX at this opset (default: the source's)", whole_number, None, "N"),
        Flag("standard_ops", "write ONNX without ONNX Runtime's or others' own operators", default=False),
        Flag("external_data", "put ONNX weights in NAME.onnx.data, even under 2 GB", default=False),
        Flag("max_shard_size", "split that into files of at most this size, such as 2GB", byte_count, None, "SIZE"),
        Flag(
            "stateful", "keep a decoder's cache inside the IR; IN=OUT,... pairs any", state_pairs, False, "IN=OUT,..."
        ),
        Flag("allow_32_bits", "write IR even where OpenVINO's 32 bits may change 64-bit values", default=False),
        Flag("assume_vnni", "keep all 8-bit products on integers, which errs on x86 without VNNI", default=False),
    ],
    "Smaller models": [
        Flag("compress_weights", "round weights to 8 or 4 bits", one_of("int8", "int4"), None, "int8|int4"),
        Flag("group_size", "weights that share a scale (default: 64 in int4, a row in int8)", positive, None, "N"),
        Flag("precision", "compute in this type where it is safe", one_of(*PRECISIONS), None, "fp16|bf16|fp32"),
        Flag("keep_precision", "nodes that those flags spare, by name or pattern", comma_list, (), "NAME[,NAME]"),
        Flag("compress_to_fp16", "store float32 weights as float16, and compute as before", default=False),
    ],
    _EDITING: [
        Flag("input", "choose, cut at, retype or freeze inputs: name[shape]{type}->value", as_given, None, "LIST"),
        Flag(
            "output",
            "the outputs, in order, each as name or name{type}; inner tensors cut the model",
            as_given,
            None,
            "LIST",
        ),
        Flag("add_output", "make these tensors outputs too", as_given, None, "LIST"),
        Flag("rename", "rename inputs and outputs", as_given, None, "OLD=NEW,..."),
        Flag("dims", "set the inputs' dimensions by name, such as batch=1,seq=1..128", as_given, None, "NAME=SIZE,..."),
        Flag(
            "input_shape", "such as [1,3,224,224] or [batch,3,?,1..512]; one for each input", as_given, None, "SHAPES"
        ),
        Flag("batch", "set the batch dimension", batch_size, None, "N", ("-b",)),
        Flag("freeze_placeholder_with_value", "make inputs constants", as_given, None, "NAME->VALUE"),
        Flag("mean_values", "subtract from each channel: [a,b,c] or name[a,b,c]", as_given, None, "VALUES", ("-ms",)),
        Flag("scale_values", "then divide each channel", as_given, None, "VALUES"),
        Flag("scale", "or divide every float input by one number", number, None, "X", ("-s",)),
        Flag("reverse_input_channels", "take BGR where the model takes RGB, or the reverse"),
        Flag("layout", "such as nchw, or name(nchw->nhwc): the model's, then the new", as_given, None, "LAYOUTS"),
        Flag("source_layout", "the model's layouts alone", as_given, None, "LAYOUTS"),
        Flag("target_layout", "the new layouts alone", as_given, None, "LAYOUTS"),
    ],
    "Model Optimizer's flags": [
        Flag("framework", "the source's format (default: by the file)", lower_case, None, "FORMAT"),
        Flag("data_type", "FP16 is --compress_to_fp16", one_of("FP16", "half", "FP32", "float"), "FP32", "FP16|FP32"),
        Flag("static_shape", "note any input that is not static; known shapes are always folded", default=False),
        *(Flag(name, None) for name in _WITHOUT_EFFECT),
        Flag("finegrain_fusing", None, refused("use --disable_fusing, or name rules in --disable_passes")),
        Flag("transform", None, make_stateful),
        Flag("transformations_config", None, refused("write the replacement as a pass, and load it with --extensions")),
    ],
    "Passes and extensions": [
        Flag("extensions", "folders with your own ops, extractors and passes", comma_list, (), "DIR[,DIR]"),
        Flag("disable_passes", "passes and rules to skip, by name or pattern", comma_list, (), "NAME[,NAME]"),
        Flag("enable_passes", "passes and rules to run that are off by default", comma_list, (), "NAME[,NAME]"),
        Flag("disable_fusing", "keep ops apart", default=False),
        Flag("list_passes", "print every pass and rule in order, and exit", default=False),
        Flag("list_ops", "print ONNX's operators, or one op in full, and exit", switch_or_name, False, "NAME"),
        Flag("why", "say why these rules did not fire", comma_list, (), "RULE[,RULE]"),
    ],
    "Checking": [
        Flag("verify", "run the source and the result, and write only if they agree", default=False),
        Flag("verify_inputs", "the inputs to verify with (default: generated)", as_given, None, "FILE.npz"),
        Flag("verify_seed", "the seed of generated inputs (default: 0)", not_negative(whole_number), 0, "N"),
        Flag("verify_tolerance", "the relative error allowed (default: by type)", not_negative(number), None, "X"),
        Flag("verify_dir", "on a difference, save a minimal model and inputs here", path, None, "DIR"),
        Flag("check_graph", "check the graph and its facts after every pass", default=False),
    ],
    "Seeing": [
        Flag("info", "print the model's inputs, outputs, opsets, ops and sizes, and exit", default=False),
        Flag("diff", "compare with another model by structure; exit 0 only if equal", path, None, "OTHER"),
        Flag("dump_passes", "save the graph after each pass that changed it, for Netron", path, None, "DIR"),
        Flag("report", "write a page about what the conversion did", path, None, "FILE.html"),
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
    if given.get("transform"):
        if given.get("stateful"):
            raise UsageError("--transform cannot go with --stateful. Choose one.")
        options.stateful = options.transform
    for first, second in _EXCLUSIVE:
        if getattr(options, first) is not None and getattr(options, second) is not None:
            raise UsageError(f"--{first} cannot go with --{second}. Choose one.")
    if given.get("data_type") is not None:
        wants_half = options.data_type in ("FP16", "half")
        if given.get("compress_to_fp16") is not None and options.compress_to_fp16 != wants_half:
            raise UsageError(f"--data_type {options.data_type} contradicts --compress_to_fp16. Choose one.")
        options.compress_to_fp16 = wants_half
    return options


def check_before_writing(options: Options) -> None:
    """In Python, these options may come with different calls."""
    if options.group_size and not options.compress_weights:
        raise UsageError("--group_size does nothing without --compress_weights. Add that, or leave it out.")
    if options.keep_precision and not (options.compress_weights or options.precision):
        raise UsageError("--keep_precision does nothing without --compress_weights or --precision. Add one of them.")


def has_edits(options: Options) -> bool:
    return any((value := getattr(options, flag.name)) is not None and value is not False for flag in FLAGS[_EDITING])
