"""Replaces each call of a model's own functions by the function's body.

onnx.inliner sets no bounds on the result.

A function may import another opset than the model. ONNX Runtime reads its nodes at the model's opset all the same, and
so does mo if they are valid there. If any is not, the runtime has no answer, and each is read at its function's opset.
"""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from typing import NamedTuple, TypeAlias

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto

from mo.front.onnx.schemas import OWN_OPSET, newest_opset, schema_of
from mo.limits import MAX_FUNCTION_DEPTH, MAX_INLINED_NODES, MAX_SUBGRAPH_DEPTH
from mo.utils.error import ModelError, Refusal

_Key: TypeAlias = tuple[str, str, str]

# A size in bytes: under "" the fixed part, and under an attribute's name how often that attribute's size is added.
_Size: TypeAlias = Counter[str]

_NODE_BYTES = 1024
_LONGEST_PREFIX = 200


def inline_functions(model: ModelProto) -> bool:
    """Inline all calls in place, and drop the functions. Returns whether some nodes have an `OWN_OPSET`."""
    functions: dict[_Key, FunctionProto] = {}
    for function in model.functions:
        key = _domain(function.domain), function.name, function.overload
        if functions.setdefault(key, function) != function:
            raise ModelError(
                f"the model has two different local functions called '{function.name}'. Rename one of them."
            )
    graphs = list(_graphs_within(model.graph))
    calls = [node for graph in graphs for node in graph.node if _callee(node) in functions]
    inliner = _Inliner(model, functions, graphs)
    if calls:
        _Estimate(functions).check(calls)
        inliner.expand_graph(model.graph, None, 0)
        graphs = list(_graphs_within(model.graph))  # Inlining may have nested them too deeply.
    del model.functions[:]
    if inliner.fits_model_opsets:
        for node in (node for graph in graphs for node in graph.node):
            if node.attribute and node.attribute[-1].name == OWN_OPSET:
                del node.attribute[-1]
    elif inliner.foreign_clash:
        raise ModelError(inliner.foreign_clash)
    return not inliner.fits_model_opsets


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _callee(node: NodeProto) -> _Key:
    return _domain(node.domain), node.op_type, node.overload


def _subgraphs(attribute: AttributeProto) -> Sequence[GraphProto]:
    return [attribute.g] if attribute.HasField("g") else attribute.graphs


def _graphs_within(graph: GraphProto, depth: int = 0) -> Iterator[GraphProto]:
    if depth > MAX_SUBGRAPH_DEPTH:
        raise Refusal(f"subgraphs are nested more than {MAX_SUBGRAPH_DEPTH} deep, which is the limit")
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for subgraph in _subgraphs(attribute):
                yield from _graphs_within(subgraph, depth + 1)


def _defined_names(graph: GraphProto) -> Iterator[str]:
    yield from (value.name for value in graph.input)
    yield from (tensor.name for tensor in graph.initializer)
    yield from (tensor.values.name for tensor in graph.sparse_initializer)
    yield from (name for node in graph.node for name in node.output)


def _check_depth(depth: int, function: FunctionProto) -> None:
    if depth > MAX_FUNCTION_DEPTH:
        raise Refusal(
            f"local function '{function.name}' is called from functions nested more than {MAX_FUNCTION_DEPTH} deep, "
            "which is the limit. Export the model without functions."
        )


class _Estimate:
    """An upper bound on what calls expand to, found by looking at each function once."""

    def __init__(self, functions: dict[_Key, FunctionProto]) -> None:
        self._functions = functions
        self._known: dict[_Key, tuple[_Size, dict[str, int]]] = {}
        self._callers: list[_Key] = []

    def check(self, calls: Iterable[NodeProto]) -> None:
        total = 0
        for call in calls:
            total += self._node(call, 0)[""]
            if total > MAX_INLINED_NODES * _NODE_BYTES:
                raise Refusal(
                    f"with the call of '{call.op_type}' in node '{call.name}', the model's local functions expand to "
                    f"more than {MAX_INLINED_NODES:,} nodes, which is the limit. Use a Loop for repeated work."
                )

    def _function(self, key: _Key, depth: int) -> tuple[_Size, dict[str, int]]:
        """The size of the body, and of each attribute's default."""
        if key not in self._known:
            function = self._functions[key]
            if key in self._callers:
                chain = " -> ".join(name for _, name, _ in [*self._callers[self._callers.index(key) :], key])
                raise ModelError(
                    f"local function '{function.name}' is recursive ({chain}), which ONNX forbids. Use a Loop."
                )
            _check_depth(depth, function)
            self._callers.append(key)
            defaults = {default.name: self._attribute(default, depth)[""] for default in function.attribute_proto}
            self._known[key] = self._nodes(function.node, depth), defaults
            self._callers.pop()
        return self._known[key]

    def _nodes(self, nodes: Iterable[NodeProto], depth: int) -> _Size:
        size: _Size = Counter()
        for node in nodes:
            size.update(self._node(node, depth))
        return size

    def _node(self, node: NodeProto, depth: int) -> _Size:
        size = Counter({"": _NODE_BYTES + node.ByteSize() - sum(given.ByteSize() for given in node.attribute)})
        uses: _Size = Counter()
        if (key := _callee(node)) in self._functions:
            uses, defaults = self._function(key, depth + 1)
            size[""] += uses[""] + sum(uses[name] * default for name, default in defaults.items())
        for attribute in node.attribute:
            for name, amount in self._attribute(attribute, depth).items():
                size[name] += amount * max(1, uses[attribute.name])
        return size

    def _attribute(self, attribute: AttributeProto, depth: int) -> _Size:
        if attribute.ref_attr_name:
            return Counter({attribute.ref_attr_name: 1})
        size = Counter({"": attribute.ByteSize()})
        for graph in _subgraphs(attribute):
            size.update(self._nodes(graph.node, depth + 1))
        return size


class _Scope(NamedTuple):
    """One call of a function: what its tensors are called in the model, and the attributes that it was given."""

    function: FunctionProto
    prefix: str
    names: ChainMap[str, str]
    attributes: dict[str, AttributeProto]


class _Inliner:
    def __init__(self, model: ModelProto, functions: dict[_Key, FunctionProto], graphs: list[GraphProto]) -> None:
        self._model, self._functions = model, functions
        self._opsets = {opset.domain: opset.version for opset in model.opset_import}
        self.fits_model_opsets, self.foreign_clash = True, ""
        self._repeats: Counter[str] = Counter()
        self._taken: set[str] = set()
        for graph in graphs:
            self._taken.update(_defined_names(graph), (value.name for value in (*graph.output, *graph.value_info)))
            self._taken.update(name for node in graph.node for name in node.input)

    def expand_graph(self, graph: GraphProto, scope: _Scope | None, depth: int) -> None:
        """Inline the calls in `graph`. With a scope it is a copy from a function's body, and gets new names."""
        if scope is not None:
            own = {name: self._fresh(scope.prefix + name) for name in _defined_names(graph) if name}
            scope = scope._replace(names=scope.names.new_child(own))
            for value in (*graph.input, *graph.output):
                value.name = self._rename(value.name, scope)
            for tensor in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)):
                tensor.name = self._rename(tensor.name, scope)
            del graph.value_info[:]
        expanded: list[NodeProto] = []
        self._expand_nodes(graph.node, scope, depth, expanded)
        del graph.node[:]
        graph.node.extend(expanded)

    def _expand_nodes(
        self, nodes: Iterable[NodeProto], scope: _Scope | None, depth: int, expanded: list[NodeProto]
    ) -> None:
        for original in nodes:
            node = NodeProto()
            node.CopyFrom(original)
            if scope is not None:
                node.name = scope.prefix + (node.name or node.op_type)
                node.input[:] = [self._rename(name, scope) for name in node.input]
                node.output[:] = [self._rename(name, scope) for name in node.output]
            for index in reversed(range(len(node.attribute))):
                if not self._resolve(node.attribute[index], scope, depth):
                    del node.attribute[index]
            if (function := self._functions.get(_callee(node))) is not None:
                self._expand_call(node, function, depth + 1, expanded)
                continue
            if scope is not None:
                self._note_opset(node, scope.function)
            expanded.append(node)

    def _resolve(self, attribute: AttributeProto, scope: _Scope | None, depth: int) -> bool:
        """Make the attribute stand on its own. False if it refers to one that the call leaves out."""
        if scope is None or not attribute.ref_attr_name:
            for graph in _subgraphs(attribute):
                self.expand_graph(graph, scope, depth + 1)
            return True
        name, wanted = attribute.name, attribute.ref_attr_name
        given = scope.attributes.get(wanted)  # It is in the caller's terms already.
        default = next((other for other in scope.function.attribute_proto if other.name == wanted), None)
        if given is not None:
            attribute.CopyFrom(given)
        elif default is not None and not default.ref_attr_name:
            attribute.CopyFrom(default)
            # A default cannot refer to other attributes, or it could contain itself.
            if _subgraphs(attribute):
                self._check_no_references(attribute, scope.function)
                self._resolve(attribute, scope, depth)
        else:
            return False
        attribute.name = name
        return True

    def _check_no_references(self, default: AttributeProto, function: FunctionProto) -> None:
        nodes = (node for body in _subgraphs(default) for graph in _graphs_within(body) for node in graph.node)
        if any(attribute.ref_attr_name for node in nodes for attribute in node.attribute):
            raise ModelError(
                f"the default of '{default.name}' in local function '{function.name}' refers to an attribute"
            )

    def _expand_call(self, call: NodeProto, function: FunctionProto, depth: int, expanded: list[NodeProto]) -> None:
        _check_depth(depth, function)
        if len(call.input) > len(function.input) or len(call.output) > len(function.output):
            raise ModelError(
                f"node '{call.name}' has {len(call.input)} inputs and {len(call.output)} outputs, but the local "
                f"function '{function.name}' that it calls has {len(function.input)} and {len(function.output)}"
            )
        names = dict.fromkeys(function.input, "") | dict(zip(function.input, call.input, strict=False))
        repeated = []  # outputs that are also an input or another output
        for formal, actual in zip(function.output, call.output, strict=False):
            if actual and names.setdefault(formal, actual) != actual:
                repeated.append((names[formal], actual))
        prefix = self._fresh(f"{call.name or function.name}"[-_LONGEST_PREFIX:]) + "/"
        scope = _Scope(function, prefix, ChainMap(names), {given.name: given for given in call.attribute})
        self._expand_nodes(function.node, scope, depth, expanded)
        for source, target in repeated:
            if "" not in self._opsets:
                self._import("", _imported_version(function, "") or newest_opset())
            expanded.append(NodeProto(op_type="Identity", name=prefix + "Identity", input=[source], output=[target]))

    def _rename(self, name: str, scope: _Scope) -> str:
        if not name:
            return ""
        if (renamed := scope.names.get(name)) is None:
            outermost: MutableMapping[str, str] = scope.names.maps[-1]
            renamed = outermost[name] = self._fresh(f"{scope.prefix}{name}")
        return renamed

    def _fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._repeats[wish] += 1
            name = f"{wish}_{self._repeats[wish]}"
        self._taken.add(name)
        return name

    def _import(self, domain: str, version: int) -> None:
        self._opsets[domain] = version
        self._model.opset_import.add(domain=domain, version=version)

    def _note_opset(self, node: NodeProto, function: FunctionProto) -> None:
        domain = _domain(node.domain)
        if (version := _imported_version(function, domain)) is None:
            return
        if domain not in self._opsets:
            self._import(domain, version)
        if version == (model_version := self._opsets[domain]):
            return
        if not domain and version > newest_opset():
            raise ModelError(
                f"local function '{function.name}' uses opset {version}, which onnx does not know. Upgrade it."
            )
        own, other = (schema_of(node.op_type, each, domain) for each in (version, model_version))
        if own is not None and other is not None and own.since == other.since:
            return
        if own is not None and (other is None or not other.admits(node)):
            self.fits_model_opsets = False
        if not domain:
            node.attribute.add(name=OWN_OPSET, type=AttributeProto.INT, i=version)
        else:  # It would be written as it is, and a model has one version of a domain.
            self.foreign_clash = (
                f"local function '{function.name}' uses {node.op_type} of version {version} of '{domain}', but the "
                f"model imports version {model_version}, where that op may not be the same. Export both with one."
            )


def _imported_version(function: FunctionProto, domain: str) -> int | None:
    return next((opset.version for opset in function.opset_import if _domain(opset.domain) == domain), None)
