"""For --verify: an IR's right answers come from OpenVINO."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from mo.front.ir.document import Net, load_xml
from mo.front.ir.interface import interface_names
from mo.verify import draws, sources
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal, openvino_model, openvino_module, read_ir, refusing, require


class IRSource(sources.Source):
    """Inputs and outputs are matched by position, as the tensors of older files have no names."""

    def __init__(self, model: Any) -> None:
        super().__init__(os.fsdecode(model))
        self._inputs, self._outputs = interface_names(Net(load_xml(self.model)))

    def runner(self) -> Runner:
        compiled = openvino_model(self._read())
        return lambda feed: _run(compiled, [feed[name] for name in self._inputs], self._outputs)

    def part_runner(self, outputs: Sequence[str]) -> Runner:
        def run(feed: Feed) -> Feed:
            part = refusing("OpenVINO", lambda: self._part(feed, outputs))
            return _run(openvino_model(part), list(feed.values()), outputs)

        return run

    def tensor_names(self) -> set[str]:
        return super().tensor_names() & set(self._ports(self._read()))

    def streams(self) -> list[str]:
        return draws.generator_names(read_ir(self.model))

    def _read(self) -> Any:
        draws.fix_in_ir(model := read_ir(self.model), {})
        return model

    def _ports(self, model: Any) -> dict[str, Any]:
        nodes = model.get_ordered_ops()
        ports = {node.friendly_name: node.output(0) for node in nodes}
        ports |= {
            name: port
            for node in nodes
            if node.type_info.name != "Result"
            for port in node.outputs()
            for name in port.names
        }
        ports |= dict(zip(self._outputs, (result.input_value(0) for result in model.results), strict=True))
        return ports | dict(zip(self._inputs, model.inputs, strict=True))

    def _part(self, feed: Feed, outputs: Sequence[str]) -> Any:
        """The model from the tensors of the feed, in their shapes, to some others."""
        openvino, model = require("openvino"), self._read()
        ports = self._ports(model)
        if missing := [name for name in (*feed, *outputs) if name not in ports]:
            raise RuntimeRefusal(f"it has no tensor {missing[0]!r}. Cut at a tensor's name instead.")
        results = [openvino_module("op").Result(ports[name]) for name in outputs]
        parameters = [openvino_module("opset13").parameter(list(value.shape), value.dtype) for value in feed.values()]
        for name, parameter in zip(feed, parameters, strict=True):
            for reader in ports[name].get_target_inputs():
                reader.replace_source_output(parameter.output(0))
        part = openvino.Model(results, parameters)
        part.validate_nodes_and_infer_types()
        return part


def _run(compiled: Any, inputs: list[Any], outputs: Sequence[str]) -> Feed:
    answer = refusing("OpenVINO", lambda: compiled(inputs))
    return {name: np.array(answer[port]) for name, port in zip(outputs, compiled.outputs, strict=True)}
