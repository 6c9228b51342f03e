"""What holds for a decoder whose cache is its own earlier output, and the inputs that it then takes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from extensions.common.caches import Cache
from extensions.common.casts import cast
from extensions.common.grouped_attention import attended, grouped_heads, joined_heads, named_inputs, rotated
from extensions.common.open_inputs import shaped_inputs
from extensions.common.sizes import dimension, positions
from extensions.common.tensors import sliced
from extensions.ops.attention import Attention
from extensions.ops.cast import Cast
from extensions.ops.creation import Range
from extensions.ops.elementwise import Add, And, Equal, Greater, LessOrEqual, Not, Select, Sub
from extensions.ops.indexing import Gather
from extensions.ops.linear import MatMul
from extensions.ops.microsoft.group_query_attention import GroupQueryAttention
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.reduce import CumSum, ReduceSum
from extensions.ops.shapes import Identity, Reshape, Unsqueeze
from mo.graph import dims
from mo.graph.base import BaseGraph
from mo.graph.dims import Dim, Sym
from mo.graph.dtypes import INT32, INT64
from mo.graph.node import Node
from mo.graph.notes import MASK, POSITIONS, TOKENS
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.inference import infer_graph
from mo.ops.parameter import Parameter, interface_name
from mo.utils.error import Refusal


def add_input(graph: BaseGraph, name: str, dtype: np.dtype[np.generic], shape: Sequence[Dim]) -> Tensor:
    if any(name == interface_name(node) for node in (*graph.inputs, *graph.outputs)):
        raise Refusal(f"--stateful adds the input {name!r}, but the model uses that name already. Rename it.")
    (tensor,) = Build(graph).all(Parameter, name=name, tensor_name=name, data_type=dtype, shape=tuple(shape))
    tensor.names, graph.notes.added_inputs = (name,), (*graph.notes.added_inputs, name)
    return tensor


def input_named(graph: BaseGraph, name: str) -> Tensor | None:
    return next((node.outputs[0] for node in graph.inputs if interface_name(node) == name), None)


def _set_shape(parameter: Node, shape: Sequence[Dim]) -> None:
    attributes = parameter.attributes
    if tuple(shape) != attributes["shape"]:
        attributes["dim_names"] = attributes["dim_names"] or tuple(map(dims.name_of, attributes["shape"]))
        attributes["shape"] = tuple(shape)


def _parts(size: Dim) -> Iterator[Dim]:
    """The sizes that were broadcast to give it."""
    for part in dims.arguments_of(size, "broadcast") or dims.arguments_of(size, "unless_zero")[:1]:
        yield from _parts(part)
    yield size


def batch_axis(cache: Cache) -> int:
    """That which is open on both sides and does not grow, or else the first."""
    pairs = enumerate(zip(cache.past.outputs[0].shape, cache.new_shape, strict=True))
    found = [axis for axis, pair in pairs if axis != cache.axis and not any(isinstance(size, int) for size in pair)]
    if len(found) > 1 or not (found or cache.axis):
        raise _no_batch(cache)
    return found[0] if found else 0


def _no_batch(cache: Cache) -> Refusal:
    past, present = interface_name(cache.past), interface_name(cache.result)
    return Refusal(
        f"no axis of the cache {past!r} is just the batch, so beams cannot be reordered. "
        f"Name the pairs, as in --stateful {past}={present}, for state without beams."
    )


def assume_a_position_for_each_token(graph: BaseGraph) -> None:
    shapes = {interface_name(node): (node, node.attributes["shape"]) for node in shaped_inputs(graph)}
    if TOKENS in shapes and POSITIONS in shapes:
        (_, tokens), (node, own) = shapes[TOKENS], shapes[POSITIONS]
        if len(own) == len(tokens) == 2:
            _set_shape(node, [old if isinstance(old, int) else new for old, new in zip(own, tokens, strict=True)])


def assume_one_batch(graph: BaseGraph, caches: Sequence[Cache]) -> None:
    """What is fed agrees in its batch and its number of tokens, and is not empty. The caches have that batch too.

    All caches start empty. So those have one length that, given one length, are given back with one length.
    """
    pasts, axes = {cache.past for cache in caches}, [batch_axis(cache) for cache in caches]
    fed = [node for node in shaped_inputs(graph) if node not in pasts]
    sizes = [size for node in fed for size in node.attributes["shape"] if isinstance(size, Sym)]
    batches = {part for cache, axis in zip(caches, axes, strict=True) for part in _parts(cache.new_shape[axis])}
    first = _parts(caches[0].new_shape[caches[0].axis])
    lengths = set(first) - batches
    joined: dict[Dim, Dim] = {}
    for role, found in ("batch", batches), ("tokens", lengths):
        if group := [size for size in sizes if size in found]:
            joined |= dict.fromkeys(group, dims.open_dim(role, dims.name_of(group[0]), least=1))
    for node in fed:
        _set_shape(node, [joined.get(size, size) for size in node.attributes["shape"]])
    assume_a_position_for_each_token(graph)
    batch = next((joined[size] for size in sizes if size in batches), None)

    kinds = [0] * len(caches)
    while True:
        for cache, axis, kind in zip(caches, axes, kinds, strict=True):
            pairs = zip(cache.past.attributes["shape"], cache.new_shape, strict=True)
            shape = [new if isinstance(new, int) and idx != cache.axis else old for idx, (old, new) in enumerate(pairs)]
            if batch is not None and not isinstance(shape[axis], int):
                shape[axis] = batch
            if cache.grows:
                shape[cache.axis] = dims.open_dim(f"past{kind}", dims.name_of(shape[cache.axis]))
            _set_shape(cache.past, shape)
        infer_graph(graph)
        seen: dict[tuple[int, Dim], int] = {}
        given_back = (cache.result.inputs[0].shape[cache.axis] for cache in caches)  # type: ignore[union-attr]
        finer = [seen.setdefault(pair, len(seen)) for pair in zip(kinds, given_back, strict=True)]
        if len(set(finer)) == len(set(kinds)):
            break
        kinds = finer if len(set(kinds)) == 1 else list(range(len(caches)))
    for cache, axis in zip(caches, axes, strict=True):
        if (size := cache.new_shape[axis]) != cache.past.outputs[0].shape[axis]:
            raise _no_batch(cache)
        if batch is None and not isinstance(size, int):
            raise _no_batch(cache)


def _moved_from(tensor: Tensor | None) -> Tensor | None:
    while tensor and (op := tensor.node.definition) and (op in (Cast, Identity) or op.only_reshapes):
        tensor = tensor.node.input(0)
    return tensor


def _mask_of(attention: Node) -> Tensor | None:
    """The input whose ones the lengths of the rows are counted from."""
    last = _moved_from(named_inputs(attention)["seqlens_k"])
    if last is None or last.node.definition not in (Sub, Add):
        return None
    count, one = map(_moved_from, last.node.inputs)
    if not (count and one and one.is_constant) or one.ints() != [1 if last.node.definition is Sub else -1]:
        return None
    axes = count.node.input(1) if count.node.definition is ReduceSum else None
    mask = _moved_from(count.node.input(0)) if axes and axes.is_constant and axes.ints() in ([1], [-1]) else None
    return mask if mask and mask.node.definition is Parameter and mask.facts.shape and mask.rank == 2 else None


def _can_append(attention: Node, caches: Sequence[Cache]) -> bool:
    given, attributes = named_inputs(attention), attention.attributes
    own = [cache for cache in caches if cache.extended.node is attention and cache.grows]
    if len(own) != 2 or attributes["kv_cache_bit_width"] or attributes["qk_output"] or not attributes["causal"]:
        return False
    return not given.keys() & {"attention_bias", "query_seqlens"} and _mask_of(attention) is not None


def append_to_grouped_caches(graph: BaseGraph, caches: Sequence[Cache]) -> None:
    """Let every GroupQueryAttention put new tokens at the end of its cache, and hide the padding by the mask.

    The original packs each row to the front instead, which no fused kernel does, and so can only pad on the right.
    """
    attentions = graph.nodes_of(GroupQueryAttention)
    if not all(_can_append(node, caches) for node in attentions):
        if any(node.attributes["sliding_window_cache"] for node in attentions) and any(x.grows for x in caches):
            raise Refusal("the length of a sliding_window_cache is open. Give it with --input_shape.")
        return
    for node in attentions:
        with Build(graph, prefix=f"{node.name}/") as build:
            build.origin, given = node, named_inputs(node)
            q, k, v = grouped_heads(build, node)
            if node.attributes["do_rotary"]:
                places = given.get("position_ids") or _positions(graph, given["query"])
                q, k = rotated(build, node, q, places), rotated(build, node, k, places)
            k, v = build(Concat, given["past_key"], k, axis=2), build(Concat, given["past_value"], v, axis=2)
            y, _ = attended(build, node, q, k, v, _causal_bias(build, node, dimension(build, given["query"], 1)))
            for old, new in zip(node.outputs, (joined_heads(build, y), k, v), strict=False):
                old.move_consumers(new)
    graph.remove_unused()
    infer_graph(graph)


def _positions(graph: BaseGraph, like: Tensor) -> Tensor:
    return input_named(graph, POSITIONS) or add_input(graph, POSITIONS, INT64, like.shape[:2])


def _causal_bias(build: Build, attention: Node, length: Tensor) -> Tensor:
    """It is finite, so a padding token that sees no key gives no NaN. A window does not count the padding."""
    mask, dtype = _mask_of(attention), attention.outputs[0].dtype
    assert mask is not None
    is_real, total = build(Not, build(Equal, mask, 0)), dimension(build, mask, 1)
    is_earlier = build(LessOrEqual, positions(build, total), positions(build, length, 1) + (total - length))
    allowed = build(And, is_earlier, build(Unsqueeze, is_real, [1, 2]))
    if (window := attention.attributes["local_window_size"]) > 0:
        counts = build(CumSum, cast(build, is_real, INT32), 1)
        oldest = build(Unsqueeze, sliced(build, counts, 1, total - length) - window, [1, 3])
        allowed = build(And, allowed, build(Greater, build(Unsqueeze, counts, [1, 2]), oldest))
    return build(Select, allowed, np.array(0, dtype), np.finfo(dtype).min)


def add_padding_mask(graph: BaseGraph, caches: Sequence[Cache]) -> None:
    """A model of tokens whose Attentions have no mask gets one."""
    attentions, tokens = graph.nodes_of(Attention), input_named(graph, TOKENS)
    if not attentions or tokens is None or input_named(graph, MASK) or any(node.input(3) for node in attentions):
        return
    if not all(cache.grows and cache.extended.node in attentions for cache in caches):
        return
    total = caches[0].extended.shape[2]
    if any(len(node.outputs) < 2 or node.outputs[1].shape[2] != total for node in attentions):
        return
    mask = add_input(graph, MASK, INT64, (tokens.shape[0], total))
    with Build(graph, prefix=f"{MASK}/") as build:
        is_real = build(Unsqueeze, build(Not, build(Equal, mask, 0)), [1, 2])
    for node in attentions:
        node.set_input(3, is_real)


def _keeps_first_axis(node: Node, x: Tensor) -> bool:
    """Whether the node would do the same to each row, if `x` had a row for each of the batch and not just one."""
    op, y = node.definition, node.outputs[0]
    if op is None or x.rank > y.rank:
        return False
    if op is Gather:
        return node.inputs[1:2] == [x] and node.inputs[2].item() == 0  # type: ignore[union-attr]
    if op in (Unsqueeze, Transpose) and node.inputs[0] is x and (axes := node.input(1)):
        return 0 not in dims.normalize_axes(axes.ints(), y.rank) if op is Unsqueeze else axes.ints()[0] == 0
    if op is Concat:
        return set(node.inputs) == {x} and node.attributes["axis"] % y.rank != 0
    if op is Broadcast:
        return node.inputs[0] is x and x.rank == y.rank and node.attributes["mode"] == "bidirectional"
    is_arithmetic = op.elementwise and (y.dtype.kind == "f" or op in (Add, Cast))
    return x.rank == y.rank and (is_arithmetic or (op is MatMul and x.rank > 2))


def _joins_the_batch(readers: list[Node], x: Tensor, batch: Dim) -> bool:
    """Whether all that these compute from `x` is broadcast over the batch in the end."""
    for node in readers:
        y = node.outputs[0] if node.outputs else None
        if y is None or not _keeps_first_axis(node, x):
            return False
        if y.shape[0] != batch and not _joins_the_batch([reader for reader, _ in y.consumers], y, batch):
            return False
    return True


def feed_positions(graph: BaseGraph, first: Cache) -> None:
    """A model of tokens that counts their positions from the length of its cache takes them as an input instead."""
    tokens, past = input_named(graph, TOKENS), first.past.outputs[0].shape[first.axis]
    if tokens is None or tokens.rank != 2 or input_named(graph, POSITIONS) or not first.grows:
        return
    batch, length = tokens.shape
    for counter in graph.nodes_of(Range):
        counted = counter.outputs[0]
        if counted.dtype != INT64 or [x.elements()[0] for x in counter.inputs if x] != [past, past + length, 1]:
            continue
        for node in counter.consumers():
            y, op = node.outputs[0], node.definition
            if op is Gather and node.inputs[1] is counted and node.inputs[2].item() == 0:  # type: ignore[union-attr]
                users = y.node.consumers()
                if y.rank == 2 and all(x.definition is Add and x.outputs[0].shape[:-1] == tokens.shape for x in users):
                    node.set_input(1, _positions(graph, tokens))
            elif op and (op.only_reshapes or op is Broadcast) and y.shape == tokens.shape:
                y.move_consumers(_positions(graph, tokens))
            elif op and op.only_reshapes and y.rank > 1 and y.shape[0] == 1:
                if _joins_the_batch(node.consumers(), y, batch):
                    with Build(graph, prefix=f"{node.name}/") as build:
                        sizes = [0, *(1 if size == 1 else -1 for size in y.shape[1:])]
                        y.move_consumers(build(Reshape, _positions(graph, tokens), sizes))
