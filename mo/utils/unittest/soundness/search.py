"""Tries new graphs, and changes those on which the rule fired: its mistakes lie beside what it gets right."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from random import Random
from typing import Any

import numpy as np

from mo import pipeline
from mo.context import Context
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32
from mo.graph.graph import Graph
from mo.graph.port import Tensor
from mo.loading.registry import Registry
from mo.middle.inference import refresh
from mo.options import make_options
from mo.passes import Pass, class_for
from mo.utils.unittest.rewrites import pass_class
from mo.utils.unittest.soundness.choices import Choices, Record
from mo.utils.unittest.soundness.draft import Draft, new_graph
from mo.utils.unittest.soundness.listing import listing
from mo.utils.unittest.soundness.trials import Outcome, Trials
from mo.utils.unittest.soundness.varying import Example

_PATIENCE = 400
_SHRINKING_ROUNDS = 5
_Origin = tuple[Example | None, Record]


class NeverFired(AssertionError):
    pass


def assert_sound(
    step: type[Pass] | Pass | str, examples: Any = (), *, trials: int = 1000, seed: int = 0, **options: Any
) -> int:
    """Assert that a rule, a lowering or a pass keeps the results of every graph on which it is made to fire.

    The graphs are grown from its pattern, and varied from the `examples`: a model or graph, or a list of those and of
    pairs `(model, inputs)`. The options are `convert_model`'s; `output_format` or `target_opset` allows only that
    target. A failure shows the smallest graph that was found. Returns the number of graphs on which it fired.
    """
    __tracebackhide__ = True
    context = Context(make_options(**options), None if options.get("extensions") else _built_in_registry())
    context.registry.load_all_formats()
    kind = class_for(step) if isinstance(step, Pass) else pass_class(step, new_graph(context))
    runner, random = Trials(kind, context), Random(seed)
    is_one = not isinstance(examples, list | tuple) or (len(examples) == 2 and isinstance(examples[1], Mapping))
    given = [_example(entry, runner) for entry in ([examples] if is_one else examples)]
    fired, valid = 0, 0
    for example, outcome in _search(runner, given, random, trials):
        fired, valid = fired + outcome.fired, valid + 1
        if outcome.difference:
            raise AssertionError(_report(kind, _shrunk(runner, example, outcome, random)))
    if not fired:
        tried = (
            f"on {valid} graphs" if valid else f"as no valid graph was found ({runner.obstacle or 'it has no pattern'})"
        )
        raise NeverFired(
            f"{kind.__name__} never fired, {tried}. Give it a model on which it fires, to be varied: "
            f"assert_sound({kind.__name__}, examples=[model])"
        )
    return fired


@cache
def _built_in_registry() -> Registry:
    return Context().registry


def _example(entry: Any, runner: Trials) -> Example:
    model, inputs = entry if isinstance(entry, tuple) else (entry, {})
    if isinstance(model, BaseGraph):
        graph = model.clone()
    else:
        graph = pipeline.read(model, Context(runner.context.options, runner.context.registry), Graph)
    if graph.stage == "front" and runner.group != "front":
        pipeline.run_stage(graph, "front")
    for part in graph.with_bodies():
        part.stage = part.stage if part.has_facts else "middle"
        part.maybe_unused.update(dict.fromkeys(part.handles.values()))
        part.remove_unused()
    refresh(graph)
    return Example(graph, inputs)


def _search(
    runner: Trials, examples: Sequence[Example], random: Random, trials: int
) -> Iterator[tuple[Example | None, Outcome]]:
    """Where the rule has hardly fired, it goes on for longer."""
    starts: list[Example | None] = [*examples, *[None] * (max(len(examples) // 2, 1) if runner.patterns else 0)]
    # By kind of graph, so that a rare kind is changed as often as a common one.
    hits: dict[Any, list[_Origin]] = {}
    misses: dict[Any, list[_Origin]] = {}
    fired = 0
    for count in range(max(3 * trials, _PATIENCE) if starts else 0):
        if count >= trials and fired >= trials // 5:
            return
        if (pool := hits or misses) and count >= 2 * len(examples) and random.random() < (0.65 if hits else 0.3):
            example, record = random.choice(random.choice(list(pool.values())))
            record = _changed(record, random)
        else:
            example, record = starts[count % len(starts)], {"target": random.random()}
        choices = Choices(None if example else random, record)
        if draft := runner.draft(choices, example):
            outcome = runner.run(draft, choices)
            fired += outcome.fired
            # An example that has changed too much stops being one.
            if not example or sum(map(bool, outcome.record.values())) < 7:
                kind = tuple((x.node.op, x.facts.dtype, x.facts.shape and len(x.shape)) for x in _tensors(draft))
                (hits if outcome.fired else misses).setdefault(kind, []).append((example, outcome.record))
            yield example, outcome


def _tensors(draft: Draft) -> list[Tensor]:
    return [tensor for tensor in draft.values if tensor.node.alive]


def _changed(record: Record, random: Random) -> Record:
    keys = random.sample(list(record), min(len(record), random.choice((1, 2, 2, 3, 1 + len(record) // 8))))
    return record | {key: random.random() for key in keys}


def _size(draft: Draft, record: Record) -> tuple[float, ...]:
    tensors = _tensors(draft)
    given = [value for x in tensors if not x.node.inputs and isinstance(value := draft.values[x], np.ndarray)]
    return (
        sum(node.op not in ("Const", "Parameter") for node in draft.graph.ordered()),
        sum(value.size + value.ndim for value in given),
        sum(not isinstance(dim, int) for x in tensors for dim in x.facts.shape or ()),
        sum(x.facts.dtype != FLOAT32 for x in tensors) + len(draft.graph.inputs),
        sum(len(str(value.tolist())) for value in given if value.size < 100),
        sum(map(bool, record.values())),
    )


def _shrunk(runner: Trials, example: Example | None, best: Outcome, random: Random) -> Outcome:
    """Makes each decision plainer in turn, and changes some at random, until a round of that gains nothing."""
    size: tuple[float, ...] = (math.inf,)
    for _ in range(_SHRINKING_ROUNDS):
        before, record = size, best.record
        changes = [{}, *({key: x * share} for share in (0, 0.4, 0.7) for key, x in record.items() if x)]
        changes += [{key: random.random()} for key in record] if example else []
        changes += [dict(_changed(record, random).items() - record.items()) for _ in range(30)]
        for change in changes:
            choices = Choices(None if example else random, best.record | change)
            if (draft := runner.draft(choices, example)) and (smaller := _size(draft, choices.record)) < size:
                if (found := runner.run(draft, choices)).difference:
                    best, size = found, smaller
        if size[:4] == before[:4]:
            break
    return best


def _report(step: type[Pass], outcome: Outcome) -> str:
    assert outcome.difference
    target = f" The target was {outcome.target.title}." if outcome.target else ""
    code = listing(outcome.graph, outcome.difference.feed, step)
    return f"{step.__name__} {outcome.difference.text.rstrip('.')}.{target} The smallest example found:\n\n{code}"
