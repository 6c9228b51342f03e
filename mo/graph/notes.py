"""What mo notes about a node or a graph. An op's own attributes are elsewhere, so they may have any name."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from onnx import ModelProto, NodeProto, ValueInfoProto

    from mo.editing.record import Edits
    from mo.front.ir.notes import IRNotes
    from mo.front.nnef.document import Operation
    from mo.front.onnx.mapping import Row
    from mo.front.onnx.notes import Notes
    from mo.graph.dtypes import DType
    from mo.graph.facts import Facts
    from mo.graph.node import Node

# The inputs of a stateful decoder, as OpenVINO GenAI names them.
BEAMS, MASK, POSITIONS, TOKENS = "beam_idx", "attention_mask", "position_ids", "input_ids"


class Classic(NamedTuple):
    """What Model Optimizer states for each node. Here an op's class does, unless an extension says otherwise."""

    type: str | None = None  # The IR layer, for an op without a `layer` row.
    version: str | None = None
    infer: Callable[[Node], Any] | None = None
    type_infer: Callable[[Node], Any] | None = None


class StatePair(NamedTuple):
    """An input of a model without state, and the output that is fed to it in the next run."""

    input: str
    output: str
    dtype: DType
    growing_axis: int | None = None  # It starts with a size of 0.
    beam_axis: int | None = None  # `beam_idx` reorders it.
    variable_id: str | None = None  # If it is not both names, one after the other.

    @property
    def variable(self) -> str:
        return self.variable_id or self.input + self.output


@dataclass(slots=True, eq=False, repr=False)
class NodeNotes:
    """A copy of a node starts with a copy of them."""

    classic: Classic = field(default=Classic())
    origin: Node | None = None  # The source model's node that this one stands for, if a rule made it.
    failure: str | None = None  # Why it cannot run, in a branch that may never be taken.
    is_sink: bool = False  # The source gave it no outputs, so it is there for an effect.
    is_spare: bool = False  # Nothing in the source reads it. It counts as a sink until the graph is optimized.
    unconnected_by: str | None = None  # The front pass that left an input open, which a later one may yet connect.
    keeps_precision: bool = False  # --keep_precision names it, or a node that it took the place of.
    meets_ties: bool = False  # A quantizer whose input often lies midway between two codes.
    loosely_typed: bool = False  # A Const that was made by hand takes the type of its fellow operands.

    # Of a node that owns bodies.
    bodies: tuple[str, ...] = ()  # The attributes that hold them.
    own_inputs: int | None = None  # The inputs from here on are what they capture.

    # Of a node as it was read.
    pb: NodeProto | None = None
    as_read: Mapping[str, Any] | None = None  # Its attributes then, where `pb` may be written back.
    overridden_by: str | None = None  # The user's extractor that read a standard operator.
    default_dtypes: Callable[[Node], Sequence[Any] | None] | None = None  # That operator's, if its op states none.
    read_by: Row | None = None
    nnef: Operation | None = None

    # Of an op that mo does not know.
    is_foreign: bool = False
    refusal: str | None = None
    declared_facts: Sequence[Facts] = ()

    # Of a Parameter or a Result.
    declared: ValueInfoProto | None = None
    layer_info: Element | None = None  # The `rt_info` of its layer in an IR, and that of its port.
    port_info: Element | None = None
    given_facts: Facts | None = None  # What a body's owner passes in.
    opened_axes: tuple[int, ...] = ()  # Those that had a fixed size before the editing flags.


@dataclass(slots=True, eq=False, repr=False)
class GraphNotes:
    """A body starts with a copy of those of the graph around it."""

    name: str | None = None

    source: Any = None  # What was read: a path, bytes or a ModelProto.
    source_format: str | None = None
    source_files: Sequence[str] = ()
    source_opset: int | None = None
    source_operators: set[str] = field(default_factory=set)
    opset_imports: Mapping[str, int] = field(default_factory=dict)
    default_name: str | None = None  # For the output, where the source's path does not give it.
    frozen_inputs: Sequence[str] = ()  # Initializers that the source also lists as inputs.
    onnx_header: ModelProto | None = None
    onnx_notes: Notes | None = None
    ir_notes: IRNotes | None = None

    is_quantized: bool = False  # For IR: some graph of the model has a FakeQuantize.
    is_body: bool = False
    is_conditional: bool = False  # It may never run, so a node in it that cannot is no fault of the model.
    fixed_point: tuple[list[Facts], list[Facts], int] | None = None  # A loop's first and widest states, and a count.

    edits: Edits | None = None
    states: Sequence[StatePair] = ()  # What became variables, or was made of them.
    added_inputs: Sequence[str] = ()  # By --stateful.
    runtime_options: Mapping[str, str] = field(default_factory=dict)  # Defaults for the runtime that loads the result.
    is_as_loaded: bool = False  # No pass has optimized it.
    converted_version: list[int] | None = None
    edited_by_caller: bool = False
    spared_patterns: Sequence[str] = ()  # Those of --keep_precision that have found their nodes.
    half_weights: bool = False
    was_compressed: bool = False  # The source holds weights as codes.
    unnamed_inner_dims: bool = False
