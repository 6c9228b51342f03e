"""What the converted model should give: the source's results, with the editing flags applied in numpy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import ModelProto

from mo.editing.record import Edits
from mo.graph.base import BaseGraph
from mo.utils.error import Refusal
from mo.verify.protos import copy_of, cut, part_runner, type_of
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal
from mo.verify.samples import Batches
from mo.verify.sources import source_of


class Reference:
    """Every right answer comes from here, by way of `source`."""

    def __init__(self, graph: BaseGraph) -> None:
        if graph.notes.source is None:
            raise Refusal("--verify needs a graph that was read from a model")
        self.source = source_of(graph)
        self.edits: Edits | None = graph.notes.edits
        self._model: ModelProto | None = None
        try:
            self._run = self.source.runner() if self.edits is None else self.showing(self.edits.outputs.values())
        except RuntimeRefusal as refusal:
            raise Refusal(f"the source model cannot be run, so leave out --verify. {refusal}") from None

    def run(self, feed: Feed) -> Feed:
        """From the converted model's inputs to the outputs that it should give."""
        batches = Batches(self.edits, feed)
        return batches.join_all([self.outputs_from(self._run(self.source_feed(each))) for each in batches.feeds])

    def showing(self, tensors: Iterable[str]) -> Runner:
        """From a `source_feed` to any of the source's tensors."""
        names, loaded = list(dict.fromkeys(tensors)), list[Runner]()
        cuts_a_port = self.edits is not None and any(feeding.reader for feeding in self.edits.inputs.values())
        if not cuts_a_port and (native := self.source.part_runner(names)):
            return native

        def run(values: Feed) -> Feed:
            if not loaded:
                loaded.append(part_runner(cut(self.model(values), {}, names)))
            return loaded[0](values)

        return run

    def model(self, values: Feed) -> ModelProto:
        """The part of the source that was converted. It takes its types from a `source_feed`."""
        if self._model is None:
            self._model = self.source.onnx if self.edits is None else _edited(self.source.onnx, self.edits, values)
        return self._model

    def source_feed(self, feed: Feed) -> Feed:
        """What the source must be fed for these inputs of the converted model."""
        if self.edits is None:
            return feed
        inputs = self.edits.inputs.items()
        return {name if each.reader else each.tensor: each.apply(feed.get(name)) for name, each in inputs}

    def in_source_terms(self, feed: Feed) -> tuple[ModelProto, Feed]:
        values = self.source_feed(Batches(self.edits, feed).feeds[0])
        return self.model(values), values

    def tensor_of(self, output: str) -> str:
        return self.edits.outputs[output] if self.edits else output

    def as_output(self, output: str, value: Any) -> Any:
        if self.edits is None:
            return value
        dtype, order = self.edits.output_types.get(output), self.edits.output_orders.get(output)
        value = value if dtype is None else value.astype(dtype)
        return value if order is None else value.transpose(order)

    def outputs_from(self, found: Feed) -> Feed:
        if self.edits is None:
            return found
        return {name: self.as_output(name, found[tensor]) for name, tensor in self.edits.outputs.items()}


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
    types = {name: type_of(value) for name, value in values.items() if isinstance(value, np.ndarray)}
    return cut(model, types, list(dict.fromkeys(edits.outputs.values())))
