"""The written model in its real runtime. Every run of it goes through `Written`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import onnx

from mo.formats import Format, format_of_output
from mo.verify import draws
from mo.verify.protos import graphs_in
from mo.verify.runtimes import Runner, onnxruntime_runner, openvino_module, openvino_runner, read_ir, refusing, require


def fed(name: str) -> str:
    """The input that takes the place of a tensor at which the model is cut."""
    return f"{name}/fed"


class Written:
    """Each format names its subclass in `mo.formats`."""

    title: ClassVar[str]
    package: ClassVar[str]

    def __init__(self, path: str, streams: Mapping[str, str] | None = None, may_round: bool = False) -> None:
        self.path, self.may_round = path, may_round  # Whether an `accuracy_level` is heeded.
        self.streams = streams or {}  # By the name of each random node, the draws that it is to take.

    def as_it_is(self) -> Runner:
        """The file untouched, with random draws of the runtime's own."""
        raise NotImplementedError

    def runner(self) -> Runner:
        return self.opened([], {}) if self.streams else self.as_it_is()

    def tensor_names(self) -> set[str]:
        """Of the tensors that are computed outside bodies."""
        raise NotImplementedError

    def opened(self, shown: Sequence[str], cuts: Mapping[str, onnx.TypeProto]) -> Runner:
        """The `shown` tensors are outputs too. What reads one of the `cuts` reads the input `fed(name)` instead."""
        raise NotImplementedError


class WrittenIR(Written):
    title, package = "OpenVINO", "openvino"

    def as_it_is(self) -> Runner:
        return openvino_runner(self.path)

    def tensor_names(self) -> set[str]:
        given = "Constant", "Parameter", "Result"
        nodes = (node for node in read_ir(self.path).get_ops() if node.get_type_name() not in given)
        return {name for node in nodes for port in node.outputs() for name in port.names}

    def opened(self, shown: Sequence[str], cuts: Mapping[str, onnx.TypeProto]) -> Runner:
        openvino, op, model = require("openvino"), openvino_module("op"), read_ir(self.path)
        draws.fix_in_ir(model, self.streams)
        nodes = (node for node in model.get_ops() if node.get_type_name() != "Result")
        ports = {name: port for node in nodes for port in node.outputs() for name in port.names}
        results, parameters = list(model.get_results()), list(model.get_parameters())
        outputs = {name for port in model.outputs for name in port.names}
        for name in cuts:
            port = ports[name]
            parameters.append(op.Parameter(port.get_element_type(), port.get_partial_shape()))
            parameters[-1].output(0).set_names({fed(name)})
            for reader in port.get_target_inputs():
                if reader.get_node().get_type_name() != "Result":
                    reader.replace_source_output(parameters[-1].output(0))
        results += [op.Result(ports[name]) for name in shown if name not in outputs]
        return openvino_runner(refusing(self.title, lambda: openvino.Model(results, model.get_sinks(), parameters)))


class WrittenOnnx(Written):
    title, package = "ONNX Runtime", "onnxruntime"

    def as_it_is(self) -> Runner:
        return onnxruntime_runner(self.path, may_round=self.may_round)

    @cached_property
    def _bytes(self) -> bytes:
        with open(self.path, "rb") as file:
            return file.read()

    def tensor_names(self) -> set[str]:
        return {name for node in onnx.load_from_string(self._bytes).graph.node for name in node.output}

    def opened(self, shown: Sequence[str], cuts: Mapping[str, onnx.TypeProto]) -> Runner:
        model = draws.fixed_in_onnx(onnx.load_from_string(self._bytes), lambda node: self.streams.get(node.name))
        for node in (node for graph in graphs_in(model.graph) for node in graph.node):
            node.input[:] = [fed(name) if name in cuts else name for name in node.input]
        for name, kind in cuts.items():
            model.graph.input.add(name=fed(name), type=kind)
        outputs = {info.name for info in model.graph.output}
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in shown if name not in outputs)
        return onnxruntime_runner(model, os.path.dirname(self.path), self.may_round)


def written_as(output_format: Format) -> type[Written]:
    kind: type[Written] = output_format.load("runtime")
    return kind


def written_at(path: str, streams: Mapping[str, str] | None = None, may_round: bool = False) -> Written:
    return written_as(format_of_output(path))(path, streams, may_round)
