"""The program that calls the `nnef` package, whose C++ can crash or run on without end. See `khronos.py`.

It reads one pickled request from its standard input, and writes the answer to its standard output.
"""

from __future__ import annotations

import contextlib
import pickle
import re
import sys
from typing import Any


def _limit(name: str, amount: int) -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):  # Not every system has these limits.
        import resource

        resource.setrlimit(getattr(resource, name), (amount, amount))


def _parse(text: str, quant: str | None, own: list[str], kept: list[str], memory: int, most: int) -> Any:
    import nnef

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if type(value) is str:
            raise ValueError(f"the string {value!r} is used as a tensor")
        return aliases.get(value, str(value)) if isinstance(value, nnef.Identifier) else value

    _limit("RLIMIT_AS", memory)
    lowered = sorted({*own, *nnef.StandardOperations} - {*kept})
    try:
        graph = nnef.parse_string(text, quant, lowered=lowered)
    except nnef.Error as error:
        if not str(error):  # Early Python 3.11 drops a message that quotes a part of a character.
            nnef.parse_string(re.sub(r"[^\0-\x7f]", "$", text), quant, lowered=lowered)
        raise
    # The parser forgets a name that is only another's alias, as in `y = x;`, even if it is an output.
    aliases = {f"{name}_is_an_alias": name for name in graph.outputs if name not in graph.tensors}
    if aliases:
        end = [found.start() for found in re.finditer(r"""#.*|'[^']*'|"[^"]*"|}""", text) if found[0] == "}"][-1]
        copies = "".join(f"{copy} = copy({name});" for copy, name in aliases.items())
        graph = nnef.parse_string(text[:end] + copies + text[end:], quant, lowered=lowered)
    if len(graph.operations) > most:
        raise ValueError(f"it expands to more than {most} operations")
    operations = [
        (op.name, {key: plain(x) for key, x in op.inputs.items()}, dict(op.attribs), plain([*op.outputs.values()]))
        for op in graph.operations
    ]
    types = {aliases.get(name, name): tensor.dtype for name, tensor in graph.tensors.items()}
    schemes = {name: tensor.quantization for name, tensor in graph.tensors.items() if tensor.quantization}
    return graph.inputs, graph.outputs, operations, types, schemes


def _run(folder: str, lowered: list[str], inputs: list[Any]) -> Any:
    import nnef

    with nnef.Session(folder, lowered=lowered) as session:
        return session(*inputs)


def _main() -> None:
    sys.path[:] = pickle.load(sys.stdin.buffer)
    job, arguments = pickle.load(sys.stdin.buffer)
    _limit("RLIMIT_CORE", 0)
    answer: tuple[str | None, Any]
    try:
        answer = None, (_parse if job == "parse" else _run)(*arguments)
    except UnicodeDecodeError as error:  # Its message quotes a part of a character.
        answer = error.object.decode(errors="replace"), None
    except Exception as error:  # The package raises several types, plain Exception among them.
        answer = "it ran out of memory" if isinstance(error, MemoryError) else str(error), None
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
