"""The geometry of a window that slides over the spatial axes, as convolutions and pools state it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from extensions.ops.checks import check_choice
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import Array
from mo.graph.facts import Unknown
from mo.graph.node import Node
from mo.utils.error import ModelError

_GEOMETRY = "kernel_shape", "auto_pad", "strides", "dilations", "pads"
_AUTO_PADS = "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"
WINDOW_ATTRIBUTES = {"auto_pad": "NOTSET", "dilations": None, "kernel_shape": None, "pads": None, "strides": None}


class Axis(NamedTuple):
    """The window along one spatial axis.

    `same_as` says whose rules hold: those "specified" by ONNX and other formats, or ONNX Runtime's for a "convolution"
    or a "pool". There a SAME padding that comes out negative crops the input. That of a pool overlooks the dilation,
    and a pool gives one element even if its window exceeds the input by less than a stride.
    """

    kernel: Dim
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    auto_pad: str = "NOTSET"
    ceil_mode: bool = False
    same_as: str = "specified"

    @property
    def span(self) -> Dim:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def is_same(self) -> bool:
        return self.auto_pad.startswith("SAME")

    @property
    def is_lower(self) -> int:
        return int(self.auto_pad == "SAME_LOWER")

    @property
    def covered(self) -> Dim:
        """How much of the last window a SAME padding makes room for."""
        return self.kernel if self.same_as == "pool" else self.span

    @property
    def slack(self) -> int:
        """A negative SAME padding crops half of what it has beyond this from the front."""
        return self.is_lower + (self.same_as == "convolution")

    @property
    def may_crop(self) -> bool:
        return self.same_as != "specified" and not dims.at_most(self.stride - self.slack - 1, self.covered)

    @property
    def may_exceed(self) -> bool:
        """Whether a padded input that is too small for one window can still give an element."""
        is_floored_pool = self.same_as == "pool" and not self.ceil_mode
        return is_floored_pool and self.stride > 1 and self.before + self.after + 1 < self.span

    @property
    def is_as_specified(self) -> bool:
        skips = self.ceil_mode and not dims.at_most(self.stride, self.covered)  # Older opsets then count one too many.
        return not self.is_same or (self.covered == self.span and not self.may_crop and not skips)

    def split(self, total: Dim) -> tuple[Dim, Dim]:
        """Share out an automatic padding. Only SAME_UPPER puts the odd one at the end."""
        half = total // 2
        return (half, total - half) if self.auto_pad == "SAME_UPPER" else (total - half, half)

    def padding(self, size: Dim) -> tuple[Dim, Dim]:
        """The amounts before and after, with `auto_pad` worked out."""
        if not self.is_same:
            return self.before, self.after
        total = (dims.ceil_divide(size, self.stride) - 1) * self.stride + self.covered - size
        if self.is_as_specified:
            return self.split(dims.maximum(total, 0))
        before = self.split(dims.maximum(total, 0))[0] - dims.maximum(-total - self.slack, 0) // 2
        return before, total - before

    def output_size(self, size: Dim) -> Dim:
        if self.is_same and self.covered == self.span:
            return dims.ceil_divide(size, self.stride)
        if self.is_same:  # The windows that would start within `covered` of the end lack room.
            room = (dims.ceil_divide(size, self.stride) - 1) * self.stride + self.covered - self.span
            return dims.ceil_divide(room, self.stride) + 1 if self.ceil_mode else self._steps(room) + 1
        room = size + self.before + self._reach() - self.span
        return (self._steps(room) if self.may_exceed else room // self.stride) + 1

    def _steps(self, room: Dim) -> Dim:
        """The quotient, rounded toward zero. The input of a pool is not empty along a spatial axis."""
        if self.stride == 1:
            return room
        if isinstance(room, int) or self.is_same or self.span - self.before - self.after > self.stride:
            return dims.maximum(room, 0) // self.stride - dims.maximum(-room, 0) // self.stride
        return dims.maximum(room, 0) // self.stride

    def overhang(self, size: Dim) -> Dim:
        """What must be added to the padding at the end for every window to fit. An open size is taken to hold one."""
        if self.is_same and self.covered == self.span:
            return 0
        if not isinstance(size, int):
            return 0 if self.is_same else self._reach() - self.after
        last = (self.output_size(size) - 1) * self.stride
        return dims.maximum(last + self.span - size - sum(self.padding(size)), 0)

    def _reach(self) -> Dim:
        """How far past the input a window may end. Rounding up never makes one that starts there."""
        return dims.minimum(self.after + self.stride - 1, self.span - 1) if self.ceil_mode else self.after


class Window(tuple[Axis, ...]):
    """`Window.of(node, kernel)` reads the attributes that ONNX's convolutions and pools have in common."""

    @staticmethod
    def of(node: Node, kernel: Sequence[Dim] | None = None) -> Window:
        """`kernel` is the spatial shape of the weights, if there are any. Raises `Unknown` if runtimes disagree."""
        window = Window.stated(node.attributes, kernel)
        if window.overlooks_dilation and getattr(node.definition, "disputes_dilation", False):
            raise Unknown
        return window

    @staticmethod
    def stated(attributes: Mapping[str, Any], kernel: Sequence[Dim] | None = None) -> Window:
        stated = (x if x is None or isinstance(x, str) else tuple(x) for x in map(attributes.get, _GEOMETRY))
        return _window(None if kernel is None else tuple(kernel), bool(attributes.get("ceil_mode")), *stated)

    @property
    def kernel(self) -> list[int]:
        return [int(axis.kernel) for axis in self]

    @property
    def strides(self) -> list[int]:
        return [axis.stride for axis in self]

    @property
    def dilations(self) -> list[int]:
        return [axis.dilation for axis in self]

    @property
    def is_same(self) -> bool:
        return any(axis.is_same for axis in self)

    @property
    def is_as_specified(self) -> bool:
        return all(axis.is_as_specified for axis in self)

    @property
    def overlooks_dilation(self) -> bool:
        return any(axis.is_same and axis.covered != axis.span for axis in self)

    def as_specified(self) -> Window:
        return Window(axis._replace(same_as="specified") for axis in self)

    def spatial(self, shape: Sequence[Dim]) -> Iterator[tuple[Axis, Dim]]:
        """Each axis with its size in the shape of an input."""
        if len(shape) != len(self) + 2:
            raise ModelError(f"a kernel of {len(self)} axes needs an input of rank {len(self) + 2}")
        return zip(self, shape[2:], strict=True)

    def output_sizes(self, shape: Sequence[Dim]) -> list[Dim]:
        return [axis.output_size(size) for axis, size in self.spatial(shape)]

    def pads(self, shape: Sequence[Dim], overhang: bool = False) -> list[int]:
        """All the amounts before, then all those after. Raises `Unknown` where they are open or negative."""
        if min(pads := self._amounts(shape, overhang), default=0) < 0:
            raise Unknown
        return pads

    def _amounts(self, shape: Sequence[Dim], overhang: bool) -> list[int]:
        amounts = [(*axis.padding(size), axis.overhang(size) if overhang else 0) for axis, size in self.spatial(shape)]
        return [int(before) for before, _, _ in amounts] + [int(after + more) for _, after, more in amounts]

    def padded(self, x: Array, fill: Any = 0) -> Array:
        pads = self._amounts(x.shape, overhang=True)
        x = x[spatial_index(slice(max(-amount, 0), None) for amount in pads[: len(self)])]
        pads = [max(amount, 0) for amount in pads]
        amounts = [(0, 0), (0, 0), *zip(pads[: len(self)], pads[len(self) :], strict=True)]
        return np.pad(x, amounts, constant_values=fill) if any(pads) else x

    def taps(self, counts: Sequence[Dim]) -> Iterator[tuple[tuple[int, ...], tuple[Any, ...]]]:
        """Each position in the kernel, with the index of the padded elements that it meets in `counts` steps."""
        for position in itertools.product(*map(range, self.kernel)):
            slices = (
                slice(at * axis.dilation, at * axis.dilation + int(count) * axis.stride, axis.stride)
                for axis, at, count in zip(self, position, counts, strict=True)
            )
            yield position, spatial_index(slices)

    def views(self, x: Array, fill: Any = 0) -> Iterator[Array]:
        """For each position in the kernel, the elements of `x` that it meets, in the shape of the output."""
        padded = self.padded(x, fill)
        return (padded[index] for _, index in self.taps(self.output_sizes(x.shape)))


@lru_cache(256)  # A network has few kinds of window, and each is asked for many times.
def _window(
    kernel: Sequence[Dim] | None, ceil_mode: bool, stated: Any, auto_pad: Any, strides: Any, dilations: Any, pads: Any
) -> Window:
    auto_pad, same_as = auto_pad or "NOTSET", "pool" if kernel is None else "convolution"
    if kernel is None and (kernel := stated) is None:
        raise ModelError("it has no kernel_shape")
    check_choice("auto_pad", auto_pad, _AUTO_PADS)
    rank = len(kernel)
    if stated:
        kernel = list(map(dims.unify, kernel, _listed(stated, "kernel_shape", rank, 1)))
    strides, dilations = _listed(strides, "strides", rank, 1), _listed(dilations, "dilations", rank, 1)
    pads = _listed(pads, "pads", 2 * rank, 0)
    if auto_pad != "NOTSET":
        pads = [0] * (2 * rank)
    columns = zip(kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)
    return Window(Axis(*column, auto_pad, ceil_mode, same_as) for column in columns)


def spatial_index(entries: Iterable[Any]) -> tuple[Any, ...]:
    """An index into the last axes of an array."""
    return ..., *entries


def per_axis(node: Node, name: str, count: int, least: int) -> list[int]:
    """An attribute that lists `count` numbers, none below `least`, which is also their default."""
    return _listed(node.attributes.get(name), name, count, least)


def _listed(values: Any, name: str, count: int, least: int) -> list[int]:
    if values is None or not len(values):
        return [least] * count
    if len(values) != count or min(values) < least:
        raise ModelError(f"its {name} must be {count} numbers of at least {least}, not {list(values)}")
    return list(map(int, values))
