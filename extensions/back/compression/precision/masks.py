"""Restates the masks of fused attention within half precision's range, so that the attention can take that type."""

from __future__ import annotations

from functools import cache

import numpy as np

from extensions.common.caches import is_extended_state, unrepeated
from extensions.common.casts import cast
from extensions.common.masks import mask_bounds
from extensions.ops.attention import ScaledDotProductAttention
from extensions.ops.elementwise import Abs, Clip, Less
from extensions.ops.reduce import ReduceMax
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT32
from mo.graph.port import Tensor
from mo.middle.build import Build

_HIDDEN = 4000.0  # A key whose mask is so far below another's gets no weight.
_ABSORBING = 2.0**27  # Added to such a number in float32, a score is lost.


def moderate_masks(graph: BaseGraph) -> None:
    """A Softmax does not see what all keys share. But where that swallowed the scores, the query must give zeros."""

    @cache
    def moderated(mask: Tensor) -> tuple[Tensor, Tensor]:
        with Build(graph, prefix=f"{mask.node.name}/") as build:
            shared = build(ReduceMax, mask, [-1])
            keeps_scores = cast(build, build(Less, build(Abs, shared), _ABSORBING), FLOAT32)
            return build(Clip, mask - shared, -_HIDDEN, 0), keeps_scores

    for node in graph.nodes_of(ScaledDotProductAttention):
        query, key, _, mask = node.inputs[:4]
        if not (query and key and mask) or mask.dtype != FLOAT32 or not mask.facts.shape or node.notes.keeps_precision:
            continue
        # Another reader of a decoder's mask would keep its attention from being paged.
        if _HIDDEN < np.abs(mask_bounds(mask)).max() < np.inf and not is_extended_state(unrepeated(key)):
            relative, keeps_scores = moderated(mask)
            with Build(graph, prefix=f"{node.name}/"):
                node.set_input(0, query * keeps_scores)
            node.set_input(3, relative)
