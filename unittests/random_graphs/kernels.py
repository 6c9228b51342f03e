"""Convolutions of few channels and of images that their windows outsize, for which runtimes have special kernels."""

import math

from unittests.random_graphs import quantized
from unittests.random_graphs.arithmetic import combine
from unittests.random_graphs.draft import F32, I8, U8
from unittests.random_graphs.sizes import least, need


def _geometry(g, count):
    kernel = g.pick([g.pick(2, 3, 3, 5)] * count, [g.pick(1, 2, 3) for _ in range(count)])
    dilation = g.pick(1, 1, 1, 2)
    pads = g.pick([dilation * (size // 2) for size in kernel] * 2, [g.axis(size) for size in kernel * 2])
    strides = g.pick([1] * count, [2] * count, [g.pick(1, 1, 2, 3) for _ in kernel])
    return {"kernel_shape": kernel, "dilations": [dilation] * count, "pads": pads, "strides": strides}


def _spatial(op, image, kernel_shape, dilations, pads, strides):
    for axis, size in enumerate(image):
        lost = (kernel_shape[axis] - 1) * dilations[axis] - pads[axis] - pads[axis + len(image)]
        yield (size + -(lost + 1)) // strides[axis] + 1 if op == "Conv" else (size - 1) * strides[axis] + (lost + 1)


def small_convolution(g, x):
    group, reads, makes = g.pick(1, 1, 1, 2, 8), g.pick(1, 1, 2, 4), g.pick(1, 2, 4, 16)
    x = g.input((g.dim(), group * reads, *(g.pick(1, 1, 2, 3, 7, g.dim() + 1) for _ in range(g.pick(1, 2, 2, 3)))))
    op, geometry, is_quantized = g.pick("Conv", "Conv", "ConvTranspose"), _geometry(g, x.rank - 2), g.chance(50)
    shape = x.shape[0], group * makes, *_spatial(op, x.shape[2:], **geometry)
    need(all(least(size) > 0 for size in shape[2:]))
    if is_quantized:
        grid = quantized.per_tensor(g, g.pick(U8, I8))
        x = quantized.dequantized(g, quantized.quantized(g, x, grid), grid, x.bound + grid.scale.bound)
    filters = *((group * makes, reads) if op == "Conv" else (group * reads, makes)), *geometry["kernel_shape"]
    scale = 0.5 / math.sqrt(reads * math.prod(filters[2:]))

    def convolved():
        w = quantized.stored(g, filters, 2 * scale) if is_quantized else g.weight(filters, F32, scale)
        return quantized.maybe(g, g.op(op, x, w, group=group, shape=shape, unit=0, **geometry))

    y = convolved()
    return combine(g, g.pick("Add", "Sub"), y, x if x.shape == shape else convolved()) if g.chance(50) else y


def repeated_image(g, x):
    """One pixel or one channel has the same bytes in several layouts, on which its readers may disagree."""
    image = [g.pick(2, 3) for _ in range(g.pick(1, 2, 2, 3))]
    shape = g.pick((g.pick(1, 2), 1, *image), (g.pick(1, 2), g.pick(3, 16), *[1] * len(image)))
    x = g.input((*shape[:2], *(size + 1 for size in shape[2:])))
    x = g.op("MaxPool", x, kernel_shape=[2] * len(image), shape=shape)
    repeats = [1, *(3 if size == 1 else 1 for size in shape[1:])]
    repeated = tuple(size * count for size, count in zip(shape, repeats, strict=True))
    readers = [
        lambda: g.op("Tile", x, g.constant(repeats), shape=repeated),
        lambda: g.op("Expand", x, g.constant(repeats), shape=repeated),
        lambda: g.op("MaxPool", x, kernel_shape=[3] * len(image), pads=[1] * 2 * len(image)),
        lambda: g.op("Neg", x),
    ]
    need(g.opset >= 8)
    return g.among([g.among(readers)() for _ in range(3)])


STEPS = [small_convolution, repeated_image]
