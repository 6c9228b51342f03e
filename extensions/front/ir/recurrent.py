"""Recurrent layers: over a sequence, and for one step."""

from __future__ import annotations

from typing import Literal

import numpy as np

from extensions.common.casts import cast
from extensions.common.tensors import zeros
from extensions.ops.cast import Cast
from extensions.ops.indexing import Gather
from extensions.ops.movement import Broadcast, Concat, Transpose
from extensions.ops.recurrent_layers import GRUSequence, LSTMSequence, RNNSequence
from extensions.ops.shapes import Squeeze, Unsqueeze
from mo.front.ir.document import SourceLayer
from mo.front.ir.rows import Words, reads
from mo.graph.dtypes import INT32
from mo.graph.facts import Unknown
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.utils.error import ModelError, Refusal

_FAMILIES = {"rnn": RNNSequence, "gru": GRUSequence, "lst": LSTMSequence}
_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}
_UNUSED = "activations_alpha", "activations_beta"  # None of the activations has a parameter.
_SWAP = [1, 0, 2]


@reads("RNNSequence", 5, ignore=_UNUSED)
@reads("GRUSequence", 5, ignore=_UNUSED)
@reads("LSTMSequence", 5, ignore=_UNUSED)
@reads("RNNCell", 1, ignore=_UNUSED)
@reads("GRUCell", 3, ignore=_UNUSED)
@reads("LSTMCell", 1, 4, ignore=_UNUSED)
def recurrent(
    build: Build,
    x: Tensor,
    *rest: Tensor,
    layer: SourceLayer,
    hidden_size: int,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    activations: Words = (),
    clip: float = 0.0,
    linear_before_reset: bool = False,
) -> list[Tensor]:
    """In the layer the batch comes first, the gates have another order, and each has one bias."""
    family, is_cell = _FAMILIES[layer.type[:3].lower()], layer.type.lower().endswith("cell")
    count = len(family.outputs) - 1
    if len(rest) != (wanted := count + 3 + (not is_cell)):
        raise ModelError(f"it has {1 + len(rest)} inputs, but takes {1 + wanted}")
    if unknown := [name for name in activations if name.lower() not in _ACTIVATIONS]:
        raise Refusal(f"mo does not handle the activation {unknown[0]!r}")
    if is_cell:
        x, *states, w, r, b = (build(Unsqueeze, given, [0]) for given in (x, *rest))
        lengths = None
    else:
        x, *states = (build(Transpose, given, _SWAP) for given in (x, *rest[:count]))
        lengths, (w, r, b) = _lengths(build, rest[count], x), rest[-3:]
    directions, gates = 1 + (direction == "bidirectional"), len(family.gate_order)
    rows = np.arange(gates * hidden_size).reshape(gates, -1)[np.argsort(family.gate_order)].reshape(-1)
    # The op's second biases are zero, but for the one that `linear_before_reset` keeps apart.
    second = np.full(rows.size, -1)
    if linear_before_reset:
        second[-hidden_size:] = rows.size + np.arange(hidden_size)
    b = build(Gather, build(Concat, b, zeros(build, b.dtype, directions, 1), axis=1), np.hstack([rows, second]), 1)
    if family is LSTMSequence:
        w, r = build(Gather, w, rows, 1), build(Gather, r, rows, 1)
    # OpenVINO's converter lists those of both directions, and its runtime takes the first for both.
    names = tuple(name.lower() for name in activations[: len(family.source.default_activations)])
    is_default = names in ((), family.source.default_activations)
    y, *finals = build.all(
        family.source,
        *(x, w, r, b, lengths, *states),
        outputs=1 + count,
        hidden_size=hidden_size,
        direction=direction,
        activations=None if is_default else tuple(_ACTIVATIONS[name] for name in names) * directions,
        clip=clip or None,
        **({"linear_before_reset": True} if linear_before_reset else {}),
    )
    if is_cell:
        return [build(Squeeze, state, [0]) for state in finals]
    return [build(Transpose, y, [2, 1, 0, 3]), *(build(Transpose, state, _SWAP) for state in finals)]


def _lengths(build: Build, lengths: Tensor, x: Tensor) -> Tensor | None:
    """None if every sequence has the full length, which the layer must spell out."""
    source = lengths
    while source.node.definition in (Broadcast, Cast) and (before := source.node.input(0)):
        source = before
    try:
        if all(length == x.shape[0] for length in source.elements()):
            return None
    except Unknown:
        pass
    return cast(build, lengths, INT32)
