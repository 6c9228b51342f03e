"""What the user's inputs show of the tensors' ranges."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.cast import largest_finite
from mo.graph.base import BaseGraph
from mo.graph.dtypes import FLOAT16, FLOAT32, DType
from mo.graph.port import Tensor
from mo.middle.evaluation import evaluate, watching
from mo.ops.parameter import interface_name
from mo.utils.error import Error, Refusal
from mo.verify.inputs import given_inputs

_HEADROOM = 2  # Other inputs give somewhat other values.


def out_of_range(graph: BaseGraph, half: DType) -> set[Tensor]:
    """The tensors that are too large on the inputs of --verify_inputs, or are so small that they would lose digits."""
    if (given := graph.context.options.verify_inputs) is None:
        return set()
    feed, found = given_inputs(graph, given), set()
    least, most = 2.0**-14 if half == FLOAT16 else 0, largest_finite(half) / _HEADROOM

    def note(tensor: Tensor, value: Any) -> None:
        if isinstance(value, np.ndarray) and value.dtype == FLOAT32 and tensor.node.op != "Const":
            top = np.abs(value).max(initial=0, where=np.isfinite(value))
            if top > most or 0 < top < least:
                found.add(tensor)

    try:
        for node in graph.inputs:
            note(node.outputs[0], feed[interface_name(node)])
        with watching(note):
            evaluate(graph, feed)
    except Error as error:
        raise Refusal(f"--precision cannot measure ranges on --verify_inputs, so leave those out. {error}") from None
    return found
