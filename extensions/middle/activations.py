"""Spelled-out activations that every target has as one op."""

from __future__ import annotations

import numpy as np

from extensions.common.sensitivity import tolerate_rounding
from extensions.ops.activations import HardSigmoid
from extensions.ops.elementwise import Add, Clip, Div, Mul
from mo.graph.dtypes import FLOAT16, FLOAT32
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import either, rule
from mo.ops.pattern import OpPattern


def _sixth(pattern: OpPattern | str) -> list[OpPattern]:
    return [Div.of(pattern, 6), Mul.of(pattern, 1 / 6)]


_GATE = Clip.of(Add.of("x", 3), 0, 6)


def _hard_sigmoid(build: Build, node: Node, x: Tensor) -> Tensor:
    if x.dtype not in (FLOAT16, FLOAT32):  # Runtimes have it for no others.
        raise Unknown
    tolerate_rounding(node)
    return build(HardSigmoid, x, alpha=float(np.float32(1 / 6)), beta=0.5)


@rule(*_sixth(_GATE), fusing=True)
def clipped_shift_to_hard_sigmoid(build: Build, node: Node, x: Tensor) -> Tensor:
    """Clip(x + 3, 0, 6) / 6 is a HardSigmoid."""
    return _hard_sigmoid(build, node, x)


@rule(*_sixth(Mul.of("gated", _GATE)), Mul.of(either(*_sixth("gated")), _GATE), fusing=True)
def clipped_gate_to_hard_sigmoid(build: Build, node: Node, x: Tensor, gated: Tensor) -> Tensor:
    """y * Clip(x + 3, 0, 6) / 6 is y times a HardSigmoid."""
    return gated * _hard_sigmoid(build, node, x)
