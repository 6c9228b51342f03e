"""The short form of a rewrite: `@rule(pattern)` or `@lowering(Op)` on a function that returns the replacement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, ClassVar

from mo.graph.base import BaseGraph
from mo.middle.driver import run_rules
from mo.middle.inference import refresh
from mo.ops.op import Op
from mo.ops.pattern import OpPattern, Output, Roots, as_roots, constant, either, optional, scalar, weights
from mo.passes import Pass
from mo.utils.error import Fault

__all__ = ["Priority", "Rule", "RulePass", "constant", "either", "lowering", "optional", "rule", "scalar", "weights"]

# A rule's group says when it runs. See extensions/*/stages.py for the passes that run them.
GROUPS = {
    "front": "turns a source format's forms into internal ops, before any fact is known",
    "fold": "replaces what is known with constants",
    "clean": "removes nodes and makes no new kind of op, so it is safe after lowering",
    "simplify": "makes the graph smaller, for any target",
    "fuse": "merges an op into its neighbour, for any target",
    "target_fuse": "makes an op that only some targets have",
    "shrink": "saves nodes in ways that would hide the patterns of fusions",
    "lower": "restates a node that the target cannot take",
    "tune": "improves a lowered graph for its target, making only nodes that it can take",
}


class Priority(IntEnum):
    """At one node, the rules of higher priority are tried first. Among equals, a file's go in their order."""

    FOLD = 100  # Nothing is gained by rewriting what is known.
    BYPASS = 60  # A node that only passes its input on.
    MERGE_TWINS = 50
    DROP = 10  # A node that does nothing in this place.
    REPAIR = 3  # Brings a node into the form that the other rules expect.
    EARLIEST = 2  # Before the early ones.
    EARLY = 1  # A special case, or a cheaper form, before the general one.
    NORMAL = 0
    LATE = -1  # A general form, for what the others decline.
    LATEST = -2
    CAST_AROUND = -5  # An op that only lacks a type is better cast around than spelled out.
    SPELL_OUT = -6
    EXPAND = -10  # ONNX's own function body.


class Rule(Pass):
    """What `@rule` makes. The pipeline runs rules in groups; `find_and_replace_pattern` runs one alone."""

    function: ClassVar[Callable[..., Any]]
    patterns: ClassVar[tuple[OpPattern | Roots, ...]]  # With none, the rule is tried on every node.
    group: ClassVar[str]
    priority: ClassVar[int]
    _entries: ClassVar[list[Any]]  # What the driver has worked out about the patterns.

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        if self.group != "front":
            refresh(graph)
        run_rules(graph, lambda op: [type(self)], infer=self.group != "front")


def rule(
    *patterns: OpPattern | Output | type[Op] | Sequence[OpPattern | Output],
    group: str = "simplify",
    priority: int = 0,
    enabled: bool = True,
    fusing: bool | None = None,
) -> Callable[[Callable[..., Any]], type[Rule]]:
    """Declare a rewrite that is tried wherever one of the patterns, or ops, matches.

    The function's parameters name what it needs: `build`, the pattern's leaves, the root's inputs and
    attributes, or the root `node`. It returns the tensor or array that replaces the root's output, a list
    of them for several outputs, or None to decline. Asking for a fact that is not known declines too.
    A list of patterns is one with several roots: the function returns a tensor for each, and `node` is the first.
    At one node, rules of higher priority go first, then users' rules, then in the order of declaration.
    """
    if group not in GROUPS:
        raise Fault(f"{group!r} is not a group of rules. Choose from: {', '.join(GROUPS)}")
    roots = tuple(root for entry in patterns for root in as_roots(entry))

    def declare(function: Callable[..., Any]) -> type[Rule]:
        members = {
            "__module__": function.__module__ or "__main__",
            "__doc__": function.__doc__,
            "function": staticmethod(function),
            "patterns": roots,
            "group": group,
            "priority": priority,
            "enabled": enabled,
            "fusing": group.endswith("fuse") if fusing is None else fusing,
        }
        return type(function.__name__, (Rule,), members)

    return declare


def lowering(*patterns: OpPattern | type[Op], priority: int = 0) -> Callable[[Callable[..., Any]], type[Rule]]:
    """Like `rule`, but only tried on a node that the target cannot take. Its result is lowered in turn."""
    return rule(*patterns, group="lower", priority=priority)


class RulePass(Pass):
    """Runs the rules of some groups together, until none applies."""

    groups: ClassVar[tuple[str, ...]] = ()
    optimizes = True
    run_not_recursively = True  # The driver visits bodies itself.

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        context = graph.context
        settled = context.memo.get((RulePass, graph), ())
        run_rules(graph, context.rules(self.groups, graph), infer=self.stage != "front", settled=settled)
        context.memo[RulePass, graph] = self.groups
