"""--verify_dir: cuts the source down to the few nodes that still show a fault."""

from __future__ import annotations

import contextlib
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
from onnx import ModelProto

from mo.back.onnx.files import write_proto
from mo.back.outputs import write_outputs
from mo.back.publish import Staging
from mo.front.onnx.types import type_proto
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.utils.error import Error
from mo.verify.protos import cut, reads_of, run_part, with_weights
from mo.verify.reference import Reference
from mo.verify.runtimes import Feed

_DEPTHS = 1, 2, 3, 4, 6, 8, 12, 16, 32, 64
_MAX_ENDS = 4


def save_smallest_case(
    graph: BaseGraph,
    reference: Reference,
    feed: Feed,
    tensor_names: Sequence[str],
    shows_fault: Callable[[ModelProto, Feed], bool],
) -> str:
    """Each piece is converted and run, so what is saved is known to show the fault. Returns a line for the user."""
    model, inputs = reference.in_source_terms(feed)
    model = with_weights(model)
    with contextlib.suppress(Error, KeyError):  # The whole model is the fallback.
        for piece, values in _pieces(model, inputs, tensor_names):
            with contextlib.suppress(Error):
                if shows_fault(piece, values):
                    model, inputs = piece, values
                    break

    def write(staging: Staging, stem: str) -> None:
        _save_arrays(arrays := staging.open(f"{stem}_inputs.npz"), inputs)
        write_proto(staging.open(f"{stem}.onnx"), model, arrays)

    folder = graph.context.options.verify_dir
    inputs_path, model_path = write_outputs(graph, folder, "fault", ".onnx", write, derived=True)
    count = sum(node.op_type != "Constant" for node in model.graph.node)
    return f"Saved a model of {count} nodes that shows this: --input_model {model_path} --verify_inputs {inputs_path}"


def _pieces(model: ModelProto, feed: Feed, tensor_names: Sequence[str]) -> Iterator[tuple[ModelProto, Feed]]:
    """Ever larger pieces that end at, or just behind, the tensor that differs."""
    producers = {name: node for node in model.graph.node for name in node.output if node.op_type != "Constant"}
    ends = [name for name in dict.fromkeys(tensor_names) if name in producers][:_MAX_ENDS]
    for depth in _DEPTHS:
        for end in ends:
            inside, edge = set(), {end}
            for _ in range(depth):
                inside |= edge
                edge = {name for each in edge for name in reads_of(producers[each]) if name in producers} - inside
            values = {**feed, **run_part(cut(model, {}, [*sorted(edge), end]), feed)}
            piece = cut(model, {name: values[name] for name in sorted(edge)}, [end])
            piece.graph.output[0].type.CopyFrom(type_proto(Facts(values[end].dtype, (None,) * values[end].ndim)))
            yield piece, {info.name: values[info.name] for info in piece.graph.input}


def _save_arrays(file: BinaryIO, arrays: Feed) -> None:
    """As numpy.savez does, which would take an input called `file` for its own argument."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
