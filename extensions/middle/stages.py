"""The built-in passes of the middle stage. A user's passes run between Simplify and Fuse, unless they say otherwise."""

from __future__ import annotations

from extensions.common.open_inputs import separate_dimensions
from mo.graph import dtypes
from mo.graph.arrays import stored_bytes
from mo.graph.base import BaseGraph
from mo.graph.node import Node
from mo.limits import FOLD_GROWTH_SHARE
from mo.middle.inference import infer_graph
from mo.middle.rules import RulePass
from mo.passes import MiddleFinish, MiddleStart, Pass, PostMiddleStart, PreMiddleStart, placed
from mo.utils.error import Fault


@placed(before=[PreMiddleStart])
class Infer(Pass):
    """Infers the dtype, shape and value of every tensor."""

    stage, required, run_not_recursively = "middle", True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        separate_dimensions(graph)
        for part in graph.with_bodies():
            part.remove_unused()
            for node in part.stale:
                if node.notes.classic.infer is None and node.definition is not None and not graph.context.keeps_nodes:
                    raise Fault(
                        f"{node.describe()} is {node.op}, which has no inference. Enable the pass that replaces it."
                    )
        infer_graph(graph)
        for result in graph.outputs:
            _check_declared_type(result)
        values = (value for node in graph.nodes_of("Const") if (value := node.outputs[0].facts.value) is not None)
        graph.context.growth_allowance += int(FOLD_GROWTH_SHARE * sum(map(stored_bytes, values)))
        if frozen := graph.notes.frozen_inputs:
            names = ", ".join(map(repr, frozen[:3])) + (f" and {len(frozen) - 3} more" if len(frozen) > 3 else "")
            graph.context.notice(
                f"initializers that are also listed as inputs became constants: {names}. --input keeps one as an input."
            )


def _check_declared_type(result: Node) -> None:
    source, declared = result.input(0), result.notes.declared
    if source is None or declared is None or not (extractor := source.node.notes.overridden_by):
        return
    node, code, dtype = source.node, declared.type.tensor_type.elem_type, source.facts.dtype
    is_as_read = all(node.attributes.get(key) is value for key, value in (node.notes.as_read or {}).items())
    if code and dtype is not None and dtype != dtypes.from_onnx(code) and is_as_read and node.graph.notes.edits is None:
        if node.notes.pb is not None and declared.name in node.notes.pb.output:
            raise Fault(
                f"{extractor} makes {node.describe()} give {dtype}, but the model declares its output "
                f"{declared.name!r} as {dtypes.from_onnx(code)}. Mend that extractor, or its op's type."
            )


@placed(after=[PreMiddleStart], before=[MiddleStart])
class Simplify(RulePass):
    """Folds constants, and removes and merges what need not be computed."""

    stage, groups = "middle", ("fold", "clean", "simplify")


@placed(after=[MiddleFinish], before=[PostMiddleStart])
class Fuse(RulePass):
    """Merges ops into their neighbours."""

    stage, groups = "middle", (*Simplify.groups, "fuse")
