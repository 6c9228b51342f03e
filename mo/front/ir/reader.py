"""Reads OpenVINO IR into a graph. Nodes are inferred as they are made, so that rows can ask for types and ranks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from onnx import ModelProto

from mo import __version__
from mo.front.ir.document import Endpoint, Net, SourceLayer, element_type, load_xml
from mo.front.ir.interface import declared_shape, interface_names
from mo.front.ir.notes import IRNotes
from mo.front.ir.rows import attribute, readings
from mo.front.ir.weights import Weights
from mo.graph.base import BaseGraph
from mo.graph.facts import NOTHING_KNOWN, Facts, Unknown
from mo.graph.notes import NodeNotes
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import InvalidNode, infer_node
from mo.ops.parameter import Parameter
from mo.ops.result import add_result
from mo.options import has_edits
from mo.utils.error import Error, ModelError, Refusal, UsageError, blame, placed


def read(source: Any, graph: BaseGraph) -> None:
    if not isinstance(source, str | os.PathLike):
        raise UsageError("OpenVINO IR is read from files. Give the path of the .xml.")
    path, context = os.fsdecode(source), graph.context
    root = load_xml(path)
    net = Net(root)
    if not net.results:
        raise ModelError(f"{path} has no Result layer, so the model has no outputs. Export it again.")
    weights = context.memo[Weights] = Weights(path)
    graph.notes.name, graph.notes.source_files = root.get("name"), [path, *filter(os.path.isfile, [weights.path])]
    graph.notes.ir_notes = IRNotes(root)
    if header := _header(root):
        graph.notes.onnx_header = header
    is_edited = has_edits(context.options) or context.keeps_nodes  # A loaded graph may be edited later.
    input_names, output_names = interface_names(net)
    inputs = {
        layer.id: _add_input(graph, layer, name, is_edited)
        for layer, name in zip(net.parameters, input_names, strict=True)
    }
    with Build(graph) as build:
        outputs = read_layers(build, net, inputs)
    for layer, name in zip(net.results, output_names, strict=True):
        result = add_result(outputs[layer.id], name)
        producer, idx = layer.sources[layer.input_ids[0]]
        result.notes.port_info = net.layers[producer].outputs[idx].element.find("rt_info")
        result.notes.layer_info = layer.element.find("rt_info")
    del context.memo[Weights]
    if is_edited:
        _forget_facts(graph)
    else:
        graph.remove_unused()  # What rows have restated.


def read_layers(build: Build, net: Net, inputs: Mapping[int, Tensor]) -> dict[int, Tensor]:
    """Add the layers of the model or of a body. Takes the Parameters' tensors and gives the Results', by layer id."""
    if missing := [layer for layer in net.parameters if layer.id not in inputs]:
        raise ModelError(f"its port map gives nothing to {missing[0]}")
    tensors: dict[Endpoint, Tensor] = {(layer_id, 0): tensor for layer_id, tensor in inputs.items()}
    for layer in net.ordered():
        if layer.type not in ("Parameter", "Result"):
            build.prefix, build.added = f"{layer.name}/", []
            outputs = _read_layer(build, layer, [tensors[layer.sources[port]] for port in layer.input_ids])
            if outputs and outputs[0] and outputs[0].node in build.added:
                build.graph.offer_name(outputs[0].node, layer.name)
            for idx, (port, tensor) in enumerate(zip(layer.outputs, outputs, strict=False)):
                if tensor is not None:
                    tensors[layer.id, idx], tensor.names = tensor, (*tensor.names, *port.names)
    return {layer.id: tensors[layer.sources[layer.input_ids[0]]] for layer in net.results}


def _read_layer(build: Build, layer: SourceLayer, inputs: list[Tensor]) -> Sequence[Tensor | None]:
    context, remedy = build.graph.context, "Export the model again"
    row = readings(context.registry).get((layer.type.lower(), layer.version))
    try:
        if layer.type in ("Const", "Constant"):
            found = build.constant(context.memo[Weights].constant(layer), name=layer.name)
        elif row is not None:
            remedy = "Check how it was exported, or read it by a row of your own, with --extensions"
            with blame(f"reading {layer}"):
                found = _unless_unknown(row.read, build, layer, inputs)
        else:
            return _add_unknown(build, layer, inputs)
        outputs = list(found) if isinstance(found, list | tuple) else [found]
        if lacking := [idx for idx in layer.used_outputs if idx >= len(outputs) or outputs[idx] is None]:
            raise ModelError(f"its output {min(lacking)} is used, but it has no such output")
    except Error as error:
        if error is context.memo.get(_read_layer):  # It names a layer of a body already.
            raise
        cause = ModelError(error.cause) if isinstance(error, InvalidNode) else error
        context.memo[_read_layer] = failure = placed(cause, f"{layer} cannot be read", remedy)
        raise failure from error
    return outputs


def _unless_unknown(read: Any, build: Build, layer: SourceLayer, inputs: list[Tensor]) -> Any:
    try:
        return read(build, layer, inputs)
    except Unknown:
        given = ", ".join(source.describe() for source in inputs)
        raise Refusal(
            f"mo needs a rank, a size or a value that is only known at run time. Its inputs are {given}"
        ) from None


def _add_unknown(build: Build, layer: SourceLayer, inputs: list[Tensor]) -> list[Tensor]:
    """It may yet be cut off or replaced. The target refuses all that are left, together."""
    graph = build.graph
    # Patterns in Model Optimizer's style go by names, and must not take it for the op of this one.
    op = f"{layer.version}::{layer.type}" if graph.context.registry.op(layer.type) else layer.type
    notes = NodeNotes(
        is_foreign=True,
        is_sink=not layer.outputs,
        refusal=f"mo does not know the layer {layer.type} of version {layer.version!r}. Add it with --extensions.",
        declared_facts=[port.stated_facts() for port in layer.outputs],
        as_read=dict(layer.data),
    )
    node = graph.new_node(op, None, layer.name, layer.data, notes, inputs, len(layer.outputs))
    infer_node(node)
    return list(node.outputs)


def any_size(facts: Facts) -> Facts:
    """Only the type and the rank, for an input whose sizes may change."""
    return Facts(facts.dtype, facts.shape and (None,) * len(facts.shape))  # type: ignore[arg-type]


def _add_input(graph: BaseGraph, layer: SourceLayer, name: str, is_edited: bool) -> Tensor:
    try:
        dtype, (shape, bounds) = element_type(attribute(layer, "element_type", str)), declared_shape(layer)
    except Error as error:
        raise ModelError(f"the input {name!r} cannot be read: {error}. Export the model again.") from None
    attrs = {"tensor_name": name, "data_type": dtype, "shape": shape, "dim_bounds": bounds}
    node = Parameter.add_to(graph, (), attrs, name=name)
    node.notes.port_info = layer.outputs[0].element.find("rt_info")
    node.notes.layer_info = layer.element.find("rt_info")
    if is_edited:  # An editing flag may change the sizes, so no row must rely on them.
        node.notes.given_facts = any_size(Facts(dtype, shape))
    infer_node(node)
    tensor = node.outputs[0]
    tensor.names = tuple(dict.fromkeys((name, *layer.outputs[0].names)))
    return tensor


def _header(root: Element) -> ModelProto | None:
    """The metadata that the model brought from its framework."""
    entries = [entry for entry in root.iterfind("rt_info/framework/*") if "value" in entry.attrib]
    if not entries:
        return None
    header = ModelProto(producer_name="mo", producer_version=__version__)
    for key, value in {entry.get("name", entry.tag): entry.attrib["value"] for entry in entries}.items():
        header.metadata_props.add(key=key, value=value)
    return header


def _forget_facts(graph: BaseGraph) -> None:
    for part in graph.with_bodies():
        part.notes.fixed_point = None
        for node in part.ordered():
            if node.op != "Const":
                node.notes.given_facts = None
                part.stale[node] = None
                for tensor in node.outputs:
                    tensor.facts = NOTHING_KNOWN
