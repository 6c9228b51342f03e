"""A reordering of channels, as --reverse_input_channels adds it, goes into the weights that read them."""

from __future__ import annotations

import numpy as np

from extensions.common.queries import is_own_constant
from extensions.ops.convolution import Conv
from extensions.ops.indexing import Gather
from mo.graph.dtypes import Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import constant, optional, rule, weights


@rule(Conv.of(Gather.of("data", constant("order"), 1), weights("kernel"), optional("bias"), group=1), group="fuse")
def fold_channel_order_into_conv(
    build: Build, node: Node, data: Tensor, order: Array, kernel: Tensor, bias: Tensor | None
) -> list[Tensor] | None:
    """A Conv of permuted channels is a Conv with its weights permuted the other way."""
    if order.ndim != 1 or sorted(order.tolist()) != list(range(data.shape[1])) or not is_own_constant(kernel):
        return None
    return build.like(node, data, build(Gather, kernel, np.argsort(order), 1), bias)
