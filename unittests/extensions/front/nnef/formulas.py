"""The specification's formulas, element by element, for what the interpreter lacks."""

import math

import numpy as np


def element(x, index, border, value=0.0):
    """Of the extended input. None where the border is ignored."""
    inside = []
    for i, size in zip(index, x.shape, strict=True):
        if 0 <= i < size:
            inside.append(i)
        elif border in ("ignore", "constant"):
            return None if border == "ignore" else value
        elif border == "replicate":
            inside.append(0 if i < 0 else size - 1)
        else:
            even = border == "reflect-even"
            inside.append(-i - even if i < 0 else 2 * size - 2 - i + even)
    return x[tuple(inside)]


def tabulate(shape, function, dtype=np.float32):
    return np.array([function(np.array(i)) for i in np.ndindex(*shape)], dtype).reshape(shape)


class Window:
    def __init__(self, size, padding=(), stride=(), dilation=()):
        self.size, self.padding = size, np.array(padding)
        self.stride, self.dilation = (np.array(each or [1] * len(size)) for each in (stride, dilation))
        self.span = (np.array(size) - 1) * self.dilation + 1

    def down(self, shape):
        """The shape of the down-scaled side, and the padding before."""
        if self.padding.size:
            return (shape + self.padding.sum(1) - self.span) // self.stride + 1, self.padding[:, 0]
        small = -(-np.array(shape) // self.stride)
        return small, np.maximum((small - 1) * self.stride + self.span - shape, 0) // 2

    def up(self, shape):
        if self.padding.size:
            return (np.array(shape) - 1) * self.stride + self.span - self.padding.sum(1)
        return shape * self.stride

    def slide(self, x, border, combine, dtype=np.float32):
        """`combine` gets the output's index, and the window's elements in row-major order."""
        shape, before = self.down(x.shape)

        def at(i):
            places = (i * self.stride + j * self.dilation - before for j in np.ndindex(*self.size))
            return combine(tuple(i), [element(x, place, border) for place in places])

        return tabulate(shape, at, dtype)

    def spread(self, x, border, weight=lambda source, tap: 1.0, output_shape=None):
        shape = output_shape or self.up(x.shape)
        before = self.down(shape)[1]

        def at(i):
            total = 0.0
            for tap, j in enumerate(np.ndindex(*self.size)):
                source, rest = np.divmod(i + before - j * self.dilation, self.stride)
                if not rest.any() and (value := element(x, source, border)):
                    total += value * weight(tuple(source), tap)
            return total

        return tabulate(shape, at)


def present(values):
    return [value for value in values if value is not None]


def interpolate(x, points, border):
    """`points` has the coordinates along each axis."""

    def at(i):
        point = np.array([along[k] for along, k in zip(points, i, strict=True)])
        low, share = np.floor(point).astype(int), point - np.floor(point)
        corners = [(low + j, np.where(j, share, 1 - share).prod()) for j in np.ndindex(*[2] * x.ndim)]
        return sum(element(x, place, border) * weight for place, weight in corners if weight)

    return tabulate([len(along) for along in points], at)


def coordinates(start, length, count, method):
    i = np.arange(count)
    if method == "aligned":
        return start + i * (length - 1) / max(count - 1, 1)
    return start + (i * length / count if method == "asymmetric" else (i + 0.5) * length / count - 0.5)


def roi_pool(x, rois, batch_index, size, reduce):
    def at(i):
        roi, cell = np.floor(rois[i[0]] + 0.5).astype(int), []
        for axis, count in enumerate(size):
            length = roi[axis + len(size)] - roi[axis]
            start = roi[axis] + i[2 + axis] * (length // count)
            cell.append(slice(start, start + math.ceil(length / count)))
        return reduce(x[batch_index[i[0]], i[1], *cell])

    return tabulate([len(rois), x.shape[1], *size], at)


def roi_resample(x, rois, batch_index, size, method):
    regions = []
    for roi, batch in zip(rois, batch_index, strict=True):
        ends = zip(roi[: len(size)], roi[len(size) :], size, strict=True)
        points = [coordinates(start, end - start, count, method) for start, end, count in ends]
        regions.append(interpolate(x[batch], [np.arange(x.shape[1]), *points], "replicate"))
    return np.stack(regions)
