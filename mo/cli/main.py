"""The command line. It imports nothing heavy until there is work to do."""

from __future__ import annotations

import argparse
import gc
import os
import sys
import time
from collections.abc import Sequence
from typing import Any, NoReturn

from mo import __version__
from mo.options import FLAGS, SWITCH_WORDS, all_flags, make_options, state_pairs, switch, switch_or_name
from mo.utils.error import Error, UsageError, crash

_EXAMPLES = """\
examples:
  mo model.onnx                                   write model.xml and model.bin
  mo model.onnx -o lean.onnx                      write optimized ONNX
  mo model.onnx -o old --target_opset 13 --verify lower the opset, and check the results
  mo models -o converted                          convert every model in a folder
  mo model.onnx --extensions my_extensions        convert with your own ops and passes

exit status: 0 done, 1 the model cannot be converted, 2 wrong usage, 3 --verify found a difference,
             4 --verify was inconclusive
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See mo --help.")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def _format_args(self, action: argparse.Action, default_metavar: str) -> str:
        """A switch may be given True or False, as in Model Optimizer, but rarely is."""
        return "" if action.const is True else super()._format_args(action, default_metavar)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mo",
        usage="mo MODEL... [options]",
        description="Convert a model to OpenVINO IR or to lean ONNX.",
        epilog=_EXAMPLES,
        # argparse makes one for each flag that is added, and asking for the terminal's width imports much.
        formatter_class=lambda prog: _Formatter(prog, width=80),
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mo {__version__}")
    parser.add_argument("models", nargs="*", help=argparse.SUPPRESS)
    for title, flags in FLAGS.items():
        group = parser.add_argument_group(title)
        for flag in flags:
            names, text = (f"--{flag.name}", *flag.aliases), flag.help or argparse.SUPPRESS
            if flag.parse is switch:
                group.add_argument(*names, help=text, nargs="?", const=True)
            elif flag.parse is switch_or_name:
                group.add_argument(*names, help=text, nargs="?", const="True", metavar=flag.metavar)
            else:
                group.add_argument(*names, help=text, metavar=flag.metavar, action="append")
    parser.formatter_class = _Formatter
    return parser


def _parse(argv: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The models, and the other flags."""
    flags = all_flags()
    switches = {f"--{name}" for name, flag in flags.items() if flag.parse is switch}
    # A switch may be given a value, but must not take the model's path for one.
    words = [
        f"{word}=True" if word in switches and following.lower() not in SWITCH_WORDS else word
        for word, following in zip(argv, [*argv[1:], ""], strict=False)
    ]
    # One that may be given pairs is a switch without them.
    pairing = {f"--{name}" for name, flag in flags.items() if flag.parse is state_pairs}
    for idx, following in enumerate([*argv[1:], ""][: len(argv)]):
        takes_next = following.lower() in SWITCH_WORDS or ("=" in following and not following.startswith("-"))
        if words[idx] in pairing and not takes_next:
            words[idx] += "=True"
    given = vars(_parser().parse_intermixed_args(words))
    models = [*(given.pop("input_model") or ()), *given.pop("models")]
    for name, values in given.items():
        if isinstance(values, list):
            given[name] = ",".join(values) if flags[name].is_list else values[-1]
    return models, given


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    started, options = time.perf_counter(), None
    try:
        models, given = _parse(sys.argv[1:] if argv is None else argv)
        options = make_options(**given)
        from mo.cli.command import execute

        status = execute(models, options, started)
        print(end="", flush=True)
        return status
    except KeyboardInterrupt:
        print("mo: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        return 1
    except MemoryError:
        print("mo: error: out of memory. Close other programs, or use a larger machine.", file=sys.stderr)
        return 1
    except Exception as error:
        if options is not None and options.log_level in ("DEBUG", "NOTSET"):
            import traceback

            traceback.print_exc()
        known = error if isinstance(error, Error) else crash(error, "converting the model")
        print(f"mo: error: {known}", file=sys.stderr)
        return known.exit_status


def run() -> NoReturn:
    """The entry point of a process that does nothing else."""
    # A conversion frees little, so the collector would only walk a growing graph again and again.
    gc.disable()
    # numpy's BLAS would start a thread for each core on import, and folding has little use for them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = main()
    gc.freeze()  # Spares the last collection, at exit.
    sys.exit(status)
