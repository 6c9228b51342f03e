"""Ops that own bodies. The outer tensors that a body reads are extra inputs of its owner, from `own_inputs` on."""

from __future__ import annotations

from typing import Any

from mo.front.onnx.op import OnnxOp
from mo.graph.base import BaseGraph
from mo.graph.facts import Facts
from mo.graph.node import Node
from mo.middle.inference import infer_body


class If(OnnxOp):
    since = 1
    inputs, outputs = ("condition", "*captured"), ("*results",)
    attributes = {"then_branch": None, "else_branch": None}
    fold_limit = 0

    @staticmethod
    def facts(node: Node, then_branch: BaseGraph, else_branch: BaseGraph) -> list[Facts]:
        then_branch.graph["conditional"] = else_branch.graph["conditional"] = True
        return list(map(_common, infer_body(node, then_branch), infer_body(node, else_branch)))


def _common(a: Facts, b: Facts) -> Facts:
    shape: Any = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple(x if x == y else None for x, y in zip(a.shape, b.shape, strict=True))
    return Facts(b.dtype if a.dtype is None else a.dtype, shape, container=a.container)
