"""Small parts of Model Optimizer's API that have no other home. `mo.compat.aliases` gives them their old paths."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.loading.registry import Registry
from mo.ops.op import Op
from mo.utils.error import Fault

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


def op_class_for(name: str, caller: dict[str, Any]) -> type[Op]:
    """`caller` is the globals of the module that asks."""
    package = caller["__name__"].partition(".")[0]
    classes: list[type[Op]] = [Op]
    for known in classes:
        classes += known.__subclasses__()
    own = [op for op in classes if op.op == name and op.__module__.partition(".")[0] == package]
    if found := (own[-1] if own else Registry().op(name)):
        return found
    raise Fault(f"no op is named {name!r}. Declare it in the ops folder of your extensions.")
