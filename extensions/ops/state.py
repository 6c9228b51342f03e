"""State: variables that keep their values from one run of a model to the next."""

from __future__ import annotations

import numpy as np

from mo.graph.dtypes import Array
from mo.graph.facts import Facts
from mo.graph.port import Tensor
from mo.middle.evaluation import variables
from mo.ops.op import Op
from mo.utils.error import Error


class ReadValue(Op):
    """What the last run assigned to the variable, or in a first run `initial`. Without that, it is zeros."""

    inputs = ("initial?",)
    attributes = {"variable_id": None, "data_type": None, "shape": None}
    effect = True

    @staticmethod
    def facts(data_type: np.dtype[np.generic], shape: tuple[int, ...] | None) -> Facts:
        return Facts(data_type, shape)

    @staticmethod
    def evaluate(initial: Array | None, variable_id: str, shape: tuple[int, ...] | None) -> Array:
        if (value := variables().before.get(variable_id, initial)) is not None:
            return np.asarray(value)
        if shape is None:
            raise Error(f"the variable {variable_id!r} has neither a shape nor an initial value")
        return np.zeros([size if isinstance(size, int) else 0 for size in shape])


class Assign(Op):
    """Stores its input for the next run, and passes it on."""

    inputs, attributes = ("value",), {"variable_id": None}
    effect = True

    @staticmethod
    def facts(value: Tensor) -> Facts:
        return Facts(value.facts.dtype, value.facts.shape)

    @staticmethod
    def evaluate(value: Array, variable_id: str) -> Array:
        variables().after[variable_id] = value
        return value
