"""Converts several models at once, each in a process of its own, so that no failure stops the others."""

from __future__ import annotations

import multiprocessing
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from mo.cli.conversion import convert, read
from mo.cli.paths import is_folder_of_models, models_in
from mo.options import Options, make_options
from mo.seeing.census import op_counts
from mo.seeing.text import format_bytes, printable
from mo.session import new_context
from mo.utils.error import Error, UsageError, crash

_FOR_ONE_MODEL = "model_name", "diff", "report", "dump_passes", "verify_dir"


class _Outcome(NamedTuple):
    status: int
    line: str
    notices: Sequence[str] = ()


def convert_several(paths: Sequence[str], options: Options) -> int:
    """Returns the highest of their exit statuses."""
    if flag := next((flag for flag in _FOR_ONE_MODEL if getattr(options, flag) is not None), None):
        name = "the name of an output file" if flag == "model_name" else f"--{flag}"
        raise UsageError(f"{name} is for one model, and not for several or a folder of them. Leave it out.")
    new_context(options)  # A fault in the flags or extensions is told once.
    folders = _output_folders(paths, options.output_dir)
    jobs = [make_options(options, input_model=model, output_dir=folder) for model, folder in folders.items()]
    statuses = []
    for job, (status, line, notices) in _outcomes(jobs):
        statuses.append(status)
        model = printable(job.input_model)
        for notice in () if options.silent else notices:
            print(f"mo: note: {model}: {notice}", file=sys.stderr)
        if status:
            print(f"mo: error: {model}: {line}", file=sys.stderr, flush=True)
        elif not options.silent:
            print(f"{model}{line}", flush=True)
    if not (options.silent or options.info):
        print(f"Converted {statuses.count(0)} of {len(jobs)} models")
    return max(statuses)


def _output_folders(paths: Sequence[str], output_dir: str) -> dict[str, str]:
    """For each model. Those of a folder keep their subfolders, as do files that would share a name."""
    inner: dict[str, str] = {}
    for path in paths:
        if not is_folder_of_models(path):
            inner[os.path.normpath(path)] = "."
        elif found := list(models_in(path, output_dir)):
            inner |= {os.path.normpath(model): os.path.relpath(os.path.dirname(model), path) for model in found}
        else:
            raise UsageError(f"the folder {path} holds no model. Give a model's file, or a folder of such files.")

    def clashing() -> list[str]:
        names = {model: (folder, os.path.basename(model).split(".")[:-1] or model) for model, folder in inner.items()}
        counts = Counter(map(str, names.values()))
        return [model for model, name in names.items() if counts[str(name)] > 1]

    if models := clashing():
        parents = [os.path.dirname(os.path.abspath(model)) for model in models]
        inner |= {x: os.path.relpath(y, os.path.commonpath(parents)) for x, y in zip(models, parents, strict=True)}
    if models := clashing():
        raise UsageError(f"{' and '.join(models[:2])} would be written under one name. Convert them in two calls.")
    return {model: os.path.normpath(os.path.join(output_dir, folder)) for model, folder in inner.items()}


def _outcomes(jobs: Sequence[Options]) -> Iterator[tuple[Options, _Outcome]]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    waiting, sources = list(reversed(jobs)), [job.input_model for job in jobs]
    running: dict[Any, tuple[Options, multiprocessing.Process]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < cores:
                ours, theirs = multiprocessing.Pipe(duplex=False)
                process = multiprocessing.Process(target=_work, args=(waiting[-1], sources, theirs))
                process.start()
                theirs.close()
                running[ours] = waiting.pop(), process
            for ours in wait(running):  # type: ignore[assignment]
                job, process = running.pop(ours)
                try:
                    outcome = ours.recv()
                except EOFError:
                    outcome = _Outcome(1, "its process was killed, perhaps for lack of memory. Convert it alone.")
                process.join()
                yield job, outcome
    finally:
        for _, process in running.values():
            process.terminate()


def _work(options: Options, sources: Sequence[str], pipe: Connection) -> None:
    try:
        pipe.send(_converted(options, sources))
    except Exception as error:
        known = error if isinstance(error, Error) else crash(error, "converting the model")
        pipe.send(_Outcome(known.exit_status, str(known)))
    except KeyboardInterrupt:
        pass  # The command says so.


def _converted(options: Options, sources: Sequence[str]) -> _Outcome:
    started, graph = time.perf_counter(), read(new_context(options))
    if options.info:
        from mo.seeing.info import describe_model

        return _Outcome(0, f"\n{describe_model(graph)}")
    graph.notes.source_files = [*graph.notes.source_files, *sources]  # None of them may be replaced.
    before = op_counts(graph, as_read=True).total()
    files = convert(graph)[1]
    size, seconds = format_bytes(sum(map(os.path.getsize, files))), time.perf_counter() - started
    figures = f"{before} -> {op_counts(graph).total()} ops, {size}{', verified' * options.verify}, {seconds:.2f} s"
    return _Outcome(0, f" -> {printable(files[0])} ({figures})", graph.context.notices)
