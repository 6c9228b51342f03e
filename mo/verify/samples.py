"""Runs the source at its own batch size, as often as it takes for a batch of another."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.editing.record import Edits, Samples
from mo.graph.dtypes import Array
from mo.utils.error import Refusal
from mo.verify.comparison import difference
from mo.verify.runtimes import Feed, RuntimeRefusal


class Batches:
    """Parts a set of inputs into those that the source takes, and joins its results."""

    def __init__(self, edits: Edits | None, feed: Feed) -> None:
        self.feeds, self.places, self.old, self.count = [feed], dict[str, Samples](), 1, 1
        if edits is None or (change := edits.batch) is None or change.outputs is None:
            return
        axes = {name: edits.inputs[name].axis_of(axis) for name, axis in change.inputs.items()}
        count, *others = {feed[name].shape[axis] for name, axis in axes.items()}
        if others or not count:
            raise RuntimeRefusal("its inputs need the same number of samples, and at least one")
        # The last run is filled up with samples from the start.
        groups = [np.arange(first, first + change.old) % count for first in range(0, count, change.old)]
        self.feeds = [feed | {name: feed[name].take(group, axis) for name, axis in axes.items()} for group in groups]
        self.places, self.old, self.count = dict(change.outputs), change.old, count

    def joined(self, name: str, parts: list[Any]) -> Any:
        return _joined(parts, self.places[name], self.old, self.count) if name in self.places else parts[0]

    def join_all(self, runs: list[Feed]) -> Feed:
        return {name: self.joined(name, [run[name] for run in runs]) for name in runs[0]}

    def locate(self, name: str, parts: list[Array], converted: Array) -> bool:
        """Learn from the converted model's value where the samples lie in an inner tensor. Says whether it could."""
        shape = parts[0].shape
        if len(shape) != converted.ndim or any(part.shape != shape for part in parts):
            return False
        if not (axes := [axis for axis, size in enumerate(shape) if size != converted.shape[axis]]):
            return all(np.array_equal(part, parts[0]) for part in parts)
        each, rest = divmod(shape[axes[0]], self.old)
        if len(axes) > 1 or rest or each * self.count != converted.shape[axes[0]]:
            return False
        places = [Samples(axes[0], outer) for outer in range(1, each + 1) if each % outer == 0]
        errors = [difference(converted, _joined(parts, place, self.old, self.count)).mean for place in places]
        self.places[name] = places[int(np.argmin(errors))]
        return True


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
