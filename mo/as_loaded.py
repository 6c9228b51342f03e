"""A graph as its file has it: inferred, but not optimized. It is what `load_model` gives."""

from __future__ import annotations

from mo import pipeline
from mo.back.target import Target
from mo.graph.base import BaseGraph
from mo.graph.facts import NOTHING_KNOWN
from mo.limits import FOLD_GROWTH_BYTES, FREE_FOLD_GROWTH_BYTES
from mo.middle.driver import run_rules
from mo.middle.inference import refresh
from mo.middle.rules import RulePass
from mo.ops.const import add_constant
from mo.passes import Pass
from mo.utils.error import Refusal


def finish_reading(graph: BaseGraph) -> None:
    """Run only what the facts depend on."""
    context = graph.context
    pipeline.run_stage(graph, "front", lambda step: step.finishes_reading)
    rules = context.rules(["front"], graph)
    for part in graph.with_bodies():
        _restore_node_names(part)
        for node in part.handles.values():
            if node.definition and node.definition.interim:
                node.notes.classic = node.notes.classic._replace(infer=node.definition.infer)
            if node.notes.pb is not None and not node.consumers() and not node.has_effect:
                node.notes.is_sink = node.notes.is_spare = True
    run_rules(graph, lambda op: [rule for rule in rules(op) if rule.finishes_reading], infer=False)
    pipeline.run_stage(graph, "middle", lambda step: step.required and step.is_built_in())
    context.growth_allowance = FOLD_GROWTH_BYTES
    graph.notes.is_as_loaded = True


def _restore_node_names(graph: BaseGraph) -> None:
    """In a file, a node may share its name with an input or a weight. Those are known by their tensors' names."""
    holders = {node.name: node for op in ("Parameter", "Const") for node in graph.nodes_of(op) if not node.notes.pb}
    for node in graph.ordered():
        if node.notes.pb is not None and (holder := holders.pop(node.notes.pb.name, None)):
            graph.set_name(holder, graph.unique_id(holder.name))
            graph.set_name(node, node.notes.pb.name)


def rewind(graph: BaseGraph) -> None:
    """Take a graph back to the front stage, where only constants have facts."""
    for part in graph.with_bodies():
        part.stage, part.notes.fixed_point, part.notes.is_as_loaded = "front", None, False
        for node in part.handles.values():
            if node.notes.is_spare:
                node.notes.is_sink = node.notes.is_spare = False
                part.maybe_unused[node] = None
            if node.op != "Const":
                node.notes.given_facts = None
                part.touch(node)
                for tensor in node.outputs if node.notes.classic.infer else ():
                    tensor.facts = NOTHING_KNOWN
            if node.definition and node.definition.interim:
                node.notes.classic = node.notes.classic._replace(infer=None)
        part.remove_unused()


def lower(graph: BaseGraph, output_format: str) -> tuple[BaseGraph, Target]:
    """Bring a loaded graph into a form that the target can take, changing as little as possible."""
    context = graph.context
    target = pipeline.aim_at(graph, output_format)
    if target.is_like_source and not (context.options.compress_weights or context.options.precision):
        try:
            return _lower_new_nodes(graph.clone(), target)
        except Refusal as refusal:
            context.notice(f"not every node could be kept as it was, since {refusal}")
    context.target, context.keeps_nodes = None, False
    rewind(graph)
    pipeline.run_stage(graph, "front", _is_built_in)
    try:
        plain = graph.clone()
        pipeline.run_stage(plain, "middle", lambda step: step.required and step.is_built_in())
        return plain, pipeline.lower(plain, output_format, _serves_writing)
    except Refusal:
        context.target = None  # Some nodes have a form only once what surrounds them is simplified.
    context.memo.clear()
    pipeline.run_stage(graph, "middle", _is_built_in)
    target = pipeline.lower(graph, output_format, _is_built_in)
    context.notice(f"{target.title} cannot hold the graph as it was loaded, so it was optimized")
    return graph, target


def _is_built_in(step: type[Pass]) -> bool:
    return step.is_built_in()


def _serves_writing(step: type[Pass]) -> bool:
    return step.is_built_in() and not (issubclass(step, RulePass) and "lower" not in step.groups)


def _lower_new_nodes(graph: BaseGraph, target: Target) -> tuple[BaseGraph, Target]:
    """The target takes what was read from it, but perhaps not what the caller has added."""
    graph.context.keeps_nodes = True
    before = {node for part in graph.with_bodies() for node in part.handles.values()}
    for part in graph.with_bodies():
        part.stage = "back"
    run_rules(graph, graph.context.rules(["lower"], graph))
    for part in graph.with_bodies():
        for tensor in [x for node in part.ordered() if node not in before and node.op != "Const" for x in node.outputs]:
            if (
                value := tensor.facts.value
            ) is not None and value.size * value.dtype.itemsize <= FREE_FOLD_GROWTH_BYTES:
                tensor.move_consumers(add_constant(part, value, f"{tensor.node.name}/value"))
        part.remove_unused()
    refresh(graph)
    pipeline.run_stage(graph, "back", lambda step: step.is_built_in() and step.compresses)
    target.refuse_unsupported(graph)
    return graph, target
