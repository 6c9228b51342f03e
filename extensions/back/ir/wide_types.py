"""OpenVINO's CPU plugin computes int64 as int32 and float64 as float32. A model that this may change is refused."""

from __future__ import annotations

from extensions.back.compression.passes import CompressWeights
from extensions.back.ir.integer_readers import InFloats, clamp_fed_limits, misreads
from extensions.back.ir.wide_floats import maker_of_returned_digits, reader_of_fed_digits
from extensions.back.ir.wide_integers import Extents
from extensions.back.stages import Lower
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.ops.parameter import interface_name
from mo.ops.result import Result
from mo.passes import BackFinish, Pass, placed
from mo.utils.error import Error, Refusal


@placed(after=[BackFinish, CompressWeights], before=[Lower])
class FitInto32Bits(Pass):
    """Refuses a model whose 64-bit values OpenVINO would change, unless --allow_32_bits is given."""

    stage, required, run_not_recursively = "back", True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if graph.notes.source_format == "ir":  # The source is computed in 32 bits too.
            return
        extents = Extents(graph)
        found, in_floats = list(misreads(graph, extents)), InFloats(extents)
        restated = {reader for reader in dict.fromkeys(entry.reader for entry in found) if in_floats.restate(reader)}
        for part in graph.with_bodies() if found else ():
            part.remove_unused()
        if not graph.context.options.allow_32_bits:
            for reader, culprit, is_tolerated in found:
                if reader.alive and reader not in restated and not is_tolerated:
                    needs = "" if reader is culprit else f", and {_named(reader)} needs all its bits"
                    raise _refusal(f"{culprit.describe()} may give an integer beyond int32{needs}")
            if node := reader_of_fed_digits(graph):
                raise _refusal(f"{node.describe()} needs all the digits of a float64 input")
            if node := maker_of_returned_digits(graph, extents):
                raise _refusal(f"{node.describe()} gives a float64 output more digits than float32 has")
        clamp_fed_limits(graph)


def _named(node: Node) -> str:
    return f"the output {interface_name(node)!r}" if node.definition is Result else node.describe()


def _refusal(cause: str) -> Error:
    return Refusal(
        f"{cause}, but OpenVINO computes in 32 bits. "
        "Pass --allow_32_bits if that is enough for your data, or use --output_format onnx."
    )
