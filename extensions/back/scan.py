"""Scans as Loops, for any target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.common.axes import axis_moved
from extensions.common.control_flow import Body, build_loop, inline_body
from extensions.common.sizes import dimension
from extensions.common.tensors import flipped
from extensions.ops.bodies import own_inputs
from extensions.ops.cast import Cast
from extensions.ops.control_flow import BatchedScan, Scan, scan_setting, split_scan_inputs
from extensions.ops.indexing import Gather
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering
from mo.ops.pad import Pad


def _scan(
    build: Build, node: Node, inputs: Sequence[Tensor], trips: Tensor, axes: Sequence[int], directions: Sequence[int]
) -> list[Tensor]:
    initial, scanned = split_scan_inputs(node, inputs)

    def step(body: Body, iteration: Tensor, *states: Tensor) -> list[Tensor]:
        positions = iteration, trips - 1 - iteration
        slices = [
            body(Gather, x, positions[back], axis) for x, axis, back in zip(scanned, axes, directions, strict=True)
        ]
        return inline_body(body, node, node.attributes["body"], [*states, *slices])

    return build_loop(build, trips, initial, step)


@lowering(Scan)
def scan_to_loop(build: Build, node: Node) -> list[Tensor]:
    """A Loop gathers one slice of each scanned input in each run."""
    initial, scanned = split_scan_inputs(node, own_inputs(node))
    axes, directions = (scan_setting(node, f"scan_input_{name}", len(scanned)) for name in ("axes", "directions"))
    results = _scan(build, node, own_inputs(node), dimension(build, scanned[0], axes[0]), axes, directions)
    stacks = results[len(initial) :]
    axes, directions = (scan_setting(node, f"scan_output_{name}", len(stacks)) for name in ("axes", "directions"))
    return results[: len(initial)] + [
        axis_moved(build, flipped(build, stack) if back else stack, axis)
        for stack, axis, back in zip(stacks, axes, directions, strict=True)
    ]


@lowering(BatchedScan)
def batched_scan_to_loops(build: Build, node: Node, lengths: Tensor | None) -> list[Tensor]:
    """One Loop goes over the batch, and one inside it over the steps."""
    batched = own_inputs(node)[1:]
    initial, scanned = split_scan_inputs(node, batched)
    directions, longest = scan_setting(node, "directions", len(scanned)), dimension(build, scanned[0], 1)

    def step(body: Body, entry: Tensor) -> list[Any]:
        trips = longest if lengths is None else body(Cast, body(Gather, lengths, entry, 0), dst_type=np.int64)
        results = _scan(body, node, [body(Gather, x, entry, 0) for x in batched], trips, [0] * len(scanned), directions)
        for idx in range(len(initial), len(results)) if lengths else ():
            first_axis = np.eye(1, results[idx].rank, dtype=np.int64)[0]
            results[idx] = body(Pad, results[idx], 0 * first_axis, (longest - trips) * first_axis)
        return results

    return build_loop(build, dimension(build, batched[-1], 0), [], step)
