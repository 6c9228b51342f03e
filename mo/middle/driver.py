"""Runs rules from a worklist until none applies. An edit puts only its neighbourhood back on the list."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mo.graph.arrays import Constant, stored_bytes
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts, Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import FREE_FOLD_GROWTH_BYTES, MAX_REWRITE_GENERATIONS
from mo.middle.build import Build
from mo.middle.inference import InvalidNode, contradict, infer_node, merged
from mo.ops.binding import Binding
from mo.ops.const import Const
from mo.ops.op import Op
from mo.ops.pattern import Leaf, Match, OpPattern, Roots
from mo.ops.result import Result
from mo.utils.error import Error, Fault, ModelError, Refusal, crash

if TYPE_CHECKING:
    from mo.middle.rules import Rule

RulesFor = Callable[
    ["type[Op] | None"], Sequence["type[Rule]"]
]  # Gives at least the rules whose root is that op, in order.
_REACH = 4  # How far downstream of an edit the root of a new match is looked for.


class Entry:
    """One pattern of a rule. Most never come near a match in a given model, so the rest is prepared when one does."""

    def __init__(self, rule: type[Rule], root: OpPattern | Roots | None) -> None:
        self.rule, self.root, self.lowers = rule, root, rule.group == "lower"
        self.roots = root if isinstance(root, Roots) else None
        self.pattern = root if isinstance(root, Roots) or (root and (root.inputs or root.tests or root.name)) else None
        self.needs = [entry.producers for entry in root.inputs if entry.producers] if root else []

    @cached_property
    def binding(self) -> Binding:
        names = {
            part.name for each in self.rule.patterns for part in each.parts() if isinstance(part, Leaf | OpPattern)
        }
        first = self.roots.roots[0].producer if self.roots else self.root
        return Binding(self.rule.function, first.op if first else Op, {"build", *filter(None, names)})

    @cached_property
    def leaves(self) -> dict[str, Leaf]:
        leaves = (part for part in (self.root.parts() if self.root else ()) if isinstance(part, Leaf))
        return {leaf.name: leaf for leaf in leaves if leaf.name and leaf.name in self.binding.names}

    def call(self, node: Node, found: Match | None, build: Build) -> Any:
        if not found and self.binding.takes_node:  # As do the rules that are tried on every node.
            return self.binding.function(node)
        arguments: dict[str, Any] = {"build": build}
        if found:
            arguments.update(found)
            for name, leaf in self.leaves.items():
                if name in found:
                    arguments[name] = leaf.argument(found[name])
            if self.roots:
                node = self.roots.nodes(found)[0]
        return self.binding(node, node.inputs, arguments)


def entries_of(rule: type[Rule]) -> list[Entry]:
    if "_entries" not in vars(rule):
        rule._entries = [Entry(rule, pattern) for pattern in rule.patterns or (None,)]
    return rule._entries


class _Index(dict["type[Op] | None", list[Entry]]):
    """The patterns to try on each op, in order."""

    def __init__(self, rules_for: RulesFor) -> None:
        self._rules_for = rules_for

    def __missing__(self, op: type[Op] | None) -> list[Entry]:
        computes = op not in (Const, Result)
        entries = (entry for rule in self._rules_for(op) for entry in entries_of(rule))
        self[op] = found = [entry for entry in entries if (entry.root.op is op if entry.root else computes)]
        return found


def run_rules(graph: BaseGraph, rules_for: RulesFor, infer: bool = True, settled: Collection[str] = ()) -> None:
    """`settled` names groups that are known not to apply anywhere yet, and so are only tried near edits."""
    if not graph.notes.is_body:
        graph.context.shared_constants = _shared_constants(graph)
    fresh = _Index(lambda op: [rule for rule in rules_for(op) if rule.group not in settled])
    _Driver(graph, _Index(rules_for), fresh, infer).run()


def _shared_constants(graph: BaseGraph) -> dict[int, Constant]:
    seen: set[int] = set()
    shared = {}
    for node in (node for part in graph.with_bodies() for node in part.nodes_of("Const")):
        if (value := node.outputs[0].facts.value) is not None and node.outputs[0].consumers:
            if id(value) in seen and stored_bytes(value) > FREE_FOLD_GROWTH_BYTES:
                shared[id(value)] = value
            seen.add(id(value))
    return shared


class _Driver:
    def __init__(self, graph: BaseGraph, rules: _Index, fresh: _Index, infer: bool) -> None:
        self.graph, self.rules, self.fresh, self.infers = graph, rules, fresh, infer
        self.context = graph.context
        self.build = Build(graph, infer)
        self.queue: deque[Node] = deque()
        self.pending: dict[Node, _Index] = {}
        self.lineage: dict[Node, tuple[int, tuple[str, ...]]] = {}
        self.body_versions: dict[BaseGraph, int] = {}
        nodes = graph.handles.values() if self.context.options.keep_precision else ()
        self.spared = [node for node in nodes if node.notes.keeps_precision]

    def run(self) -> None:
        graph, queue, pending, fresh = self.graph, self.queue, self.pending, self.fresh
        graph.remove_unused()
        for node in graph.ordered():
            if fresh[node.definition] or node.notes.bodies:
                queue.append(node)
                pending[node] = fresh
        with self.build:
            while queue:
                node = queue.popleft()
                index = pending.pop(node, None)
                if index is not None and node.alive:
                    self._visit(node, index)

    def _visit(self, node: Node, index: _Index) -> None:
        if self.infers and node in self.graph.stale:
            self._infer(node)
        supported, producers, has_effect = None, None, node.has_effect
        entries = index[node.definition]
        self.build.origin = origin = node.origin_or_self
        self.build.prefix = f"{origin.name}/"
        for entry in entries:
            if has_effect and not (entry.lowers or (entry.root and entry.root.op.effect)):
                continue  # It goes by values alone.
            if entry.needs:
                if producers is None:
                    producers = {source.node.op for source in node.inputs if source}
                if any(map(producers.isdisjoint, entry.needs)):
                    continue
            if entry.lowers:
                if supported is None:
                    supported = self.context.target is not None and self.context.target.supports(node)
                if supported:
                    continue
            if self._try(entry, node):
                return
        if node.notes.bodies:
            self._visit_bodies(node)

    def _visit_bodies(self, owner: Node) -> None:
        changed = False
        for body in owner.bodies():
            if (seen := self.body_versions.get(body)) != (before := body.version):
                untouched = seen is None and not self.lineage
                _Driver(body, self.rules, self.fresh if untouched else self.rules, self.infers).run()
                self.body_versions[body] = body.version
                changed |= body.version != before
        if changed:
            self.graph.touch(owner)
            self._enqueue([owner])

    def _infer(self, node: Node) -> None:
        before = [tensor.facts for tensor in node.outputs]
        infer_node(node, keep=True)
        for tensor, facts in zip(node.outputs, before, strict=True):
            if tensor.facts is not facts:
                self._enqueue(consumer for consumer, _ in tensor.consumers)

    def _try(self, entry: Entry, node: Node) -> bool:
        build, prefix = self.build, self.build.prefix
        for found in entry.pattern.matches(node) if entry.pattern else (None,):
            try:
                result = entry.call(node, found, build)
                if result is not None and self._replace(entry, node, found, result):
                    return True
            except Unknown:
                pass
            except Error as error:
                # Behind a node that cannot run, the facts need not make sense.
                if not (isinstance(error, ModelError) and node.alive and self._is_in_failing_branch()):
                    raise _failed(entry.rule, node, error) from None
            except Exception as error:
                raise crash(error, f"applying the rule {entry.rule.__name__} to {node.describe()}") from error
            build.prefix = prefix
            if build.added:
                self.graph.remove_nodes_from(made.id for made in build.added if made.alive and made.has_effect)
                build.added.clear()
                self.graph.remove_unused()
        return False

    def _is_in_failing_branch(self) -> bool:
        nodes = self.graph.handles.values() if self.graph.notes.is_conditional else ()
        return any(node.notes.failure and node not in self.build.added for node in nodes)

    def _replace(self, entry: Entry, node: Node, found: Match | None, result: Any) -> bool:
        graph, build, rule = self.graph, self.build, entry.rule
        given = result if isinstance(result, list | tuple) else [result]
        olds = entry.roots.tensors(found) if entry.roots and found else node.outputs
        if len(given) != len(olds):
            _check_count(entry, node, len(given))
        replacement = [each if each is None or type(each) is Tensor else build.constant(each) for each in given]
        replacement += [None] * (len(olds) - len(replacement))
        pairs: list[tuple[Tensor, Any]] = [
            (old, new) for old, new in zip(olds, replacement, strict=False) if old.consumers
        ]
        if entry.roots:  # A root that is given back stays.
            pairs = [(old, new) for old, new in pairs if new is not old]
        if not (pairs or node.has_effect) or any(new is None or new.node is old.node for old, new in pairs):
            return False
        for old, new in pairs:
            if contradict(old.facts, new.facts):
                raise InvalidNode(f"it would replace {old.describe()} with {new.describe()}")
        for made in build.added:
            if made.notes.failure and made.notes.origin is build.origin and not node.notes.failure:
                raise InvalidNode(f"{made.describe()} is not valid: {made.notes.failure}")
        for observer in self.context.observers:
            for root in dict.fromkeys(old.node for old, _ in pairs) if entry.roots else (node,):
                heirs = [dict(pairs).get(old) for old in root.outputs] if entry.roots else replacement
                observer.on_rewrite(rule, root, heirs)
        added, build.added = dict.fromkeys(build.added), []
        moved: list[Node] = []
        for old, new in pairs:
            moved += self._redirect(old, new, added)
        if node.has_effect:  # What the rule has built takes that over.
            graph.remove_node(node.id)
        relieved = graph.remove_unused()
        if self.spared and not all(each.alive for each in self.spared):
            self.spared = [each for each in (*self.spared, *added) if each.alive and each.definition is not Const]
            for each in self.spared:
                each.notes.keeps_precision = True
        for old, new in reversed(pairs) if entry.roots else pairs[:1]:
            if not old.node.alive and new.node in added:
                graph.offer_name(new.node, old.node.name)
        self._schedule(rule, node, [new for new in added if new.alive])
        self._enqueue(moved, _REACH)
        if entry.roots and node.alive:  # Its other outputs are still in use, and other rules have yet to see it.
            self._enqueue([node])
        for tensor in relieved:
            if len(tensor.consumers) in (1, 2):  # It may now be free to be fused.
                self._enqueue((consumer for consumer, _ in tensor.consumers), _REACH)
        return True

    def _redirect(self, old: Tensor, new: Tensor, added: Collection[Node]) -> list[Node]:
        if new.node in added:
            new.facts = merged(new.facts, old.facts if new.node.op != "Const" else Facts())
            new.names = ()
        stale, same = self.graph.stale, new.facts.same_as(old.facts)
        moved = []
        for consumer, idx in list(old.consumers):
            if consumer not in added:
                up_to_date = same and consumer not in stale
                consumer.set_input(idx, new)
                if up_to_date:
                    del stale[consumer]
                moved.append(consumer)
        old.move_names(new)
        return moved

    def _schedule(self, rule: type[Rule], root: Node, added: list[Node]) -> None:
        generation, recent = self.lineage.pop(root, (0, ()))
        lineage = generation + 1, (*recent[-5:], rule.__name__)
        if generation > MAX_REWRITE_GENERATIONS:
            names = ",".join(dict.fromkeys(lineage[1]))
            raise Fault(f"the rewrites by {names} loop without end. Mend that, or pass --disable_passes {names}")
        self.lineage[root] = lineage
        for node in reversed(added):
            if self.rules[node.definition] or node.notes.bodies:
                self.lineage[node] = lineage
                self.pending[node] = self.rules
                self.queue.appendleft(node)

    def _enqueue(self, nodes: Iterable[Node], reach: int = 1) -> None:
        pending, rules = self.pending, self.rules
        for _ in range(reach):
            further = []
            for node in nodes:
                if (waiting := pending.get(node)) is not rules:
                    pending[node] = rules
                    if waiting is None:
                        self.queue.append(node)
                    further += [tensor for tensor in node.outputs if len(tensor.consumers) <= 8]
            nodes = [consumer for tensor in further for consumer, _ in tensor.consumers]


def _check_count(entry: Entry, node: Node, count: int) -> None:
    """A rule may also give the optional outputs that its node leaves out, and omit those that nothing reads."""
    if entry.roots:
        raise Fault(
            f"it returned {count} tensor{'s' * (count != 1)}, but its pattern replaces {len(entry.roots.roots)}"
        )
    if count > (most := max(len(node.outputs), len(node.definition.outputs) if node.definition else 0, 1)):
        raise Fault(f"it returned {count} tensors, but {node.op} gives {most}. For one constant, return an array")


def _failed(rule: type[Rule], node: Node, error: Error) -> Error:
    heading = f"{rule.__name__} failed on {node.describe()}"
    if isinstance(error, InvalidNode | Fault):  # The node was valid, so what the rule made of it is not.
        cause = error.cause if isinstance(error, InvalidNode) else str(error).rstrip(".")
        return Fault(f"{heading}: {cause}. Mend that rule, or skip it with --disable_passes {rule.__name__}")
    return (ModelError if isinstance(error, ModelError) else Refusal)(f"{heading}: {error}")
