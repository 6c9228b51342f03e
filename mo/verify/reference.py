"""What the converted model should give: the source's results, with the editing flags applied in numpy."""

from __future__ import annotations

from functools import partial

import numpy as np
from onnx import ModelProto

from mo.editing.record import Edits
from mo.front.onnx.types import type_proto
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.utils.error import Refusal
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal, onnxruntime_runner
from mo.verify.samples import by_sample
from mo.verify.sources import copy_of, cut, source_of


class Reference:
    def __init__(self, graph: BaseGraph) -> None:
        if graph.notes.source is None:
            raise Refusal("--verify needs a graph that was read from a model")
        self.source = source_of(graph)
        self._edits: Edits | None = graph.notes.edits
        try:
            self._run = self.source.runner() if self._edits is None else self._edited_runner(self._edits)
        except RuntimeRefusal as refusal:
            raise Refusal(f"the source model cannot be run, so leave out --verify. {refusal}") from None

    def run(self, feed: Feed) -> Feed:
        """From the converted model's inputs to the outputs that it should give."""
        return self._run(feed)

    def nudged(self, seed: int) -> Runner:
        """Like `run`, with the source's weights moved by a rounding error."""
        return self._runner(self.source.nudged(seed))

    def in_source_terms(self, feed: Feed) -> tuple[ModelProto, Feed]:
        """The part of the source that was converted, and what it must be fed for these inputs."""
        if self._edits is None:
            return self.source.onnx, feed
        values = _source_feed(self._edits, feed)
        return _edited(self.source.onnx, self._edits, values), values

    def _edited_runner(self, edits: Edits) -> Runner:
        run = self.source.part_runner(list(dict.fromkeys(edits.outputs.values())))
        if run is None or any(feeding.reader for feeding in edits.inputs.values()):
            return self._runner(self.source.onnx)
        return by_sample(edits, lambda feed: _converted_outputs(edits, run(_source_feed(edits, feed))))

    def _runner(self, model: ModelProto) -> Runner:
        if self._edits is None:
            return onnxruntime_runner(model)
        return by_sample(self._edits, partial(_run_edited, model, self._edits, {}))


def _source_feed(edits: Edits, feed: Feed) -> Feed:
    return {
        name if feeding.reader else feeding.tensor: feeding.apply(feed.get(name))
        for name, feeding in edits.inputs.items()
    }


def _edited(model: ModelProto, edits: Edits, values: Feed) -> ModelProto:
    readers = {name: feeding for name, feeding in edits.inputs.items() if feeding.reader}
    if readers:
        model = copy_of(model)
    for name, feeding in readers.items():
        assert feeding.reader is not None
        node = next(node for node in model.graph.node if feeding.reader[0] in node.output)
        ports = [idx for idx, source in enumerate(node.input) if source == feeding.tensor]
        if not ports:
            raise Refusal(f"--verify cannot find the input {name!r} in the source. Cut at a tensor's name instead.")
        node.input[feeding.reader[1] if feeding.reader[1] in ports else ports[0]] = name
    types = {name: type_proto(Facts(value.dtype)) for name, value in values.items() if isinstance(value, np.ndarray)}
    return cut(model, types, list(dict.fromkeys(edits.outputs.values())))


def _run_edited(model: ModelProto, edits: Edits, loaded: dict[str, Runner], feed: Feed) -> Feed:
    values = _source_feed(edits, feed)
    if not loaded:
        part = _edited(model, edits, values)
        run, used = onnxruntime_runner(part), [info.name for info in part.graph.input]
        loaded["run"] = lambda given: run({name: given[name] for name in used})
    return _converted_outputs(edits, loaded["run"](values))


def _converted_outputs(edits: Edits, found: Feed) -> Feed:
    outputs = {name: found[tensor] for name, tensor in edits.outputs.items()}
    outputs |= {name: outputs[name].astype(dtype) for name, dtype in edits.output_types.items()}
    return outputs | {name: outputs[name].transpose(order) for name, order in edits.output_orders.items()}
