"""Runs the source at its own batch size, as often as it takes for a batch of another."""

from __future__ import annotations

import numpy as np

from mo.editing.record import Edits, Samples
from mo.graph.dtypes import Array
from mo.utils.error import Refusal
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal


def by_sample(edits: Edits, run: Runner) -> Runner:
    if (change := edits.batch) is None or (outputs := change.outputs) is None:
        return run
    axes = {name: edits.inputs[name].axis_of(axis) for name, axis in change.inputs.items()}

    def run_each(feed: Feed) -> Feed:
        count, *others = {feed[name].shape[axis] for name, axis in axes.items()}
        if others or not count:
            raise RuntimeRefusal("its inputs need the same number of samples, and at least one")
        # The last run is filled up with samples from the start.
        groups = [np.arange(first, first + change.old) % count for first in range(0, count, change.old)]
        runs = [run(feed | {name: feed[name].take(group, axis) for name, axis in axes.items()}) for group in groups]
        parts = {name: [each[name] for each in runs] for name in outputs}
        return runs[0] | {name: _joined(parts[name], outputs[name], change.old, count) for name in outputs}

    return run_each


def _joined(parts: list[Array], samples: Samples, batch: int, count: int) -> Array:
    axis, outer, inner = samples
    shape = parts[0].shape
    if not isinstance(outer, int):
        if not isinstance(inner, int):
            raise Refusal("--verify cannot tell where the samples lie in an output. Give the other sizes too.")
        outer = shape[axis] // (batch * inner)
    inner = shape[axis] // max(batch * outer, 1)
    split = [part.reshape(*shape[:axis], outer, batch, inner, *shape[axis + 1 :]) for part in parts]
    joined = np.concatenate(split, axis + 1).take(range(count), axis + 1)
    return joined.reshape(*shape[:axis], outer * count * inner, *shape[axis + 1 :])
