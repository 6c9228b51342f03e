"""Dropout that drops nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.training import Dropout, keeps_everything
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.limits import FREE_FOLD_GROWTH_BYTES
from mo.middle.rules import rule


@rule(Dropout, group="clean")
def drop_idle_dropout(node: Node, data: Tensor, ratio: Tensor | None, training_mode: Tensor | None) -> list[Any] | None:
    """Outside training, a Dropout is its input."""
    if not keeps_everything(ratio, training_mode):
        return None
    if not any(mask.consumers for mask in node.outputs[1:]):
        return [data]
    mask = node.outputs[1]
    return [data, np.ones(mask.shape, mask.dtype)] if int(mask.size) <= FREE_FOLD_GROWTH_BYTES else None
