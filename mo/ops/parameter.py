from __future__ import annotations

import numpy as np

from mo.graph.facts import Facts
from mo.graph.names import interface_name
from mo.graph.node import Node
from mo.graph.views import shape_from_array
from mo.ops.op import Op

__all__ = ["Parameter", "interface_name"]


class Parameter(Op):
    """An input of a graph. Those of a body get their facts from the node that owns it."""

    inputs = ()
    attributes = {
        "shape": None,
        "data_type": None,
        "container": (),
        "tensor_name": None,  # Its name in the model's interface, if that is not the node's.
        "dim_names": None,  # As the source spells them, where `shape` could not take them at their word.
        "dim_bounds": None,  # A (least, most) for each dimension that has them, and otherwise None.
        "capture": None,  # In a body, the owner's input port that brings in this outer tensor.
    }

    @staticmethod
    def facts(node: Node) -> Facts:
        attrs = node.attributes
        if (given := node.notes.given_facts) is not None:
            return given
        dtype, shape, container = attrs.get("data_type"), attrs.get("shape"), attrs.get("container", ())
        shape = shape if container else shape_from_array(shape, node.outputs[0])
        return Facts(None if dtype is None else np.dtype(dtype), shape, container=container)
