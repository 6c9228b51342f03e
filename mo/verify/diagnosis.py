"""Says who is to blame for a difference: a pass, a rule, the reader or the runtime."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np

from mo import pipeline
from mo.context import Context, Observer
from mo.formats import FORMATS, Format
from mo.graph.base import BaseGraph
from mo.middle.evaluation import Values
from mo.middle.rules import Rule
from mo.ops.parameter import interface_name
from mo.ops.result import add_result
from mo.utils.error import Error
from mo.verify.comparison import default_tolerance, difference
from mo.verify.culprit import Culprit, Follower, Found, PieceFollower
from mo.verify.protos import cut, run_part
from mo.verify.reduction import save_smallest_case
from mo.verify.reference import Reference
from mo.verify.runtimes import Feed
from mo.verify.written import written_as, written_at


def diagnose(graph: BaseGraph, reference: Reference, follower: Follower) -> list[str]:
    options, feed, runtime = graph.context.options, follower.feed, written_as(_format(graph)).title
    piece = follower if isinstance(follower, PieceFollower) else None
    try:
        again = convert_again(graph, graph.notes.source, [follower])
        culprit = piece.place._replace(difference=None) if piece else _first_in_runtime(again, follower.values, feed)
        lines = [f"The converted graph is right when mo computes it: only {runtime} differs."]
        if graph.notes.edited_by_caller:
            lines = [
                f"The graph was right after the conversion: either the edits made to it since, or {runtime}, differ."
            ]
    except Found as found:
        culprit = found.culprit
        if culprit.step is None:
            culprit = piece.place if piece else _first_as_read(follower, reference, feed)
            lines = [
                "The graph differs as it is read, before any pass: an extractor, or the source's runtime, is at fault."
            ]
        else:
            kind = "rule" if issubclass(culprit.step, Rule) else "pass"
            lines = [f"The {kind} {culprit.step.__name__} changed the results. {culprit.step.remedy()}"]
    except Error as error:
        culprit, lines = Culprit(None), [f"The passes could not be followed: {error}"]
    if culprit.node:
        lines.append(f"The first to differ is {culprit.node}{f': {culprit.difference}' if culprit.difference else ''}")
    elif culprit.difference:
        lines.append(str(culprit.difference))
    if options.verify_dir is None:
        return [*lines, "--verify_dir DIR saves a minimal model and inputs that show this."]

    def shows_fault(model: Any, inputs: Feed) -> bool:
        right = run_part(model, inputs)
        got = _run(convert_again(graph, model, [], edits=False), inputs)
        limit = options.verify_tolerance
        return any(
            difference(got.get(key), x).relative > (default_tolerance(x) if limit is None else limit)
            for key, x in right.items()
        )

    return [*lines, save_smallest_case(graph, reference, feed, culprit.tensor_names, shows_fault)]


def is_due_to_a_rule(graph: BaseGraph, follower: Follower) -> bool:
    """Or to an extractor. Neither may change any tensor's value, while a pass answers only for the outputs."""
    try:
        convert_again(graph, graph.notes.source, [follower])
    except Found as found:
        return found.culprit.step is None or issubclass(found.culprit.step, Rule)
    except Error:
        pass
    return False


def _format(graph: BaseGraph) -> Format:
    assert graph.context.target is not None
    return FORMATS[graph.context.target.format]


def convert_again(graph: BaseGraph, source: Any, observers: Sequence[Observer], edits: bool = True) -> BaseGraph:
    context = Context(graph.context.options, graph.context.registry)
    context.observers += observers
    context.applies_edits = edits
    again = pipeline.read(source, context, type(graph))
    pipeline.optimize(again)
    pipeline.lower(again, _format(graph).name)
    again.context.observers.clear()
    return again


def _run(graph: BaseGraph, feed: Feed) -> Feed:
    assert graph.context.target is not None
    with tempfile.TemporaryDirectory() as folder:
        path = pipeline.write(graph, graph.context.target, folder, "model")[0]
        return written_at(os.fspath(path)).as_it_is()(
            {interface_name(node): feed[interface_name(node)] for node in graph.inputs}
        )


def _first_in_runtime(graph: BaseGraph, values: Values, feed: Feed) -> Culprit:
    """Run the model once more with every tensor as an output."""
    tensors = [
        x for node in graph.ordered() for x in node.outputs if x.consumers and isinstance(values.get(x), np.ndarray)
    ]
    probes = {graph.unique_id(f"probe {idx}"): x for idx, x in enumerate(tensors) if x.node.op != "Parameter"}
    for name, tensor in probes.items():
        add_result(tensor, name)
    with contextlib.suppress(Error):
        assert graph.context.target is not None
        graph.context.target.refuse_unsupported(graph)  # An output that is read now may need another form.
        got = _run(graph, feed)
        for name, tensor in probes.items():
            if (found := difference(got.get(name), values[tensor])).relative > default_tolerance(values[tensor]):
                return Culprit(None, tensor.node.describe(), found, tensor.names)
    return Culprit(None)


def _first_as_read(follower: Follower, reference: Reference, feed: Feed) -> Culprit:
    with contextlib.suppress(Error, KeyError):
        model, feed = reference.in_source_terms(feed)
        produced = {name for node in model.graph.node for name in node.output}
        right = run_part(cut(model, {}, [name for name, *_ in follower.as_read if name in produced]), feed)
        for name, node, value in follower.as_read:
            if name in right and (found := difference(value, right[name])).relative > default_tolerance(value):
                return Culprit(None, node, found, [name])
    return Culprit(None)
