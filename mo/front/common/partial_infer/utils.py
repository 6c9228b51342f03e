"""Array helpers for extensions."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph.dtypes import Array


def int64_array(value: Any) -> Array:
    return np.array(value, np.int64)


def float_array(value: Any) -> Array:
    return np.array(value, np.float64)


def float32_array(value: Any) -> Array:
    return np.array(value, np.float32)
