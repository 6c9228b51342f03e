"""Small parts of Model Optimizer's API that have no other home. `mo._aliases` gives them their old paths."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph.node import Node
from mo.ops.op import Op
from mo.utils.error import Error

_DATA_TYPES: dict[str, type] = {
    **dict.fromkeys(("FP32", "float"), np.float32),
    **dict.fromkeys(("FP16", "half"), np.float16),
    **{"FP64": np.float64, "BOOL": np.bool_, "bool": np.bool_},
    **{f"I{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"U{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
    **{name: np.dtype(name).type for name in ("int8", "int32", "int64", "uint8")},
}


def data_type_str_to_np(data_type_str: str | None) -> type | None:
    """None for a name that is not known."""
    return _DATA_TYPES.get(data_type_str or "")


def refer_to_faq_msg(question_num: int) -> str:
    """Extensions append it to their errors. mo has no numbered questions."""
    return ""


class SubgraphMatch:
    """For annotations. Only JSON-configured replacements, which mo does not have, were given one."""


class PermuteInputs:
    """Does nothing, like `PermuteAttrs`."""

    def set_input_permutation(self, node1: Any, node2: Node, port_info: str, permutation_rule: str) -> None:
        pass


def op_class_for(name: str, caller: dict[str, Any]) -> type[Op]:
    """`caller` is the globals of the module that asks."""
    from mo.registry import Registry

    package = caller["__name__"].partition(".")[0]
    classes: list[type[Op]] = [Op]
    for known in classes:
        classes += known.__subclasses__()
    own = [op for op in classes if op.op == name and op.__module__.partition(".")[0] == package]
    if found := (own[-1] if own else Registry().op(name)):
        return found
    raise Error(f"no op is named {name!r}. Declare it in the ops folder of your extensions.")
