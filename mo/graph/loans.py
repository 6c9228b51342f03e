"""Lets extensions edit arrays in place, although the graph shares them between nodes and derives facts from them.

An extension only ever gets a copy. When its pass or its `infer` ends, a copy that changed is written back
by the same way as an assignment.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Loan(NamedTuple):
    copy: Any
    original: Callable[[], Any]
    holds: Callable[[], bool]  # False once the original was replaced in another way.
    write_back: Callable[[Any], None]
    restore: Callable[[], None] | None = None  # For a copy that stands in the original's place.

    def close(self) -> None:
        if not self.holds():
            return
        if _differs(self.copy, self.original()):
            self.write_back(self.copy.copy())
        elif self.restore:
            self.restore()


def _differs(copy: Any, original: Any) -> bool:
    if isinstance(copy, list):
        return len(copy) != len(original) or any(a is not b for a, b in zip(copy, original, strict=True))
    if (copy.shape, copy.dtype) != (original.shape, original.dtype):
        return True
    if copy.dtype.kind in "OT":
        return not np.array_equal(copy, original)
    return bool(copy.tobytes() != original.tobytes())
