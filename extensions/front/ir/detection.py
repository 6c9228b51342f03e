"""The layers of detectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import as_list, extents, product
from extensions.common.tensors import reshaped
from extensions.ops.activations import Sigmoid
from extensions.ops.detection import DetectionOutput, NonMaxSuppression
from extensions.ops.elementwise import Less, Min, Select
from extensions.ops.indexing import Gather, GatherND
from extensions.ops.movement import Concat, Slice
from extensions.ops.reduce import TopK
from extensions.ops.shapes import Reshape, Shape, Unsqueeze
from extensions.ops.softmax import Softmax
from extensions.ops.split import VariadicSplit
from mo.front.ir.rows import Floats, Ints, reads, renames
from mo.graph import dims
from mo.graph.dtypes import FLOAT32, INT64, Array, DType
from mo.graph.port import Tensor
from mo.limits import MAX_FOLD_BYTES
from mo.middle.build import Build
from mo.utils.error import ModelError, Refusal

_DETECTION: dict[str, Any] = {name: name for name in DetectionOutput.attributes}
# Model Optimizer copied these from Caffe, and OpenVINO never read them.
_FROM_CAFFE = ["eta", "height", "height_scale", "interp_mode", "pad_mode", "pad_value", "prob", "resize_mode"]
_FROM_CAFFE += ["visualize", "visualize_threshold", "width", "width_scale"]
_IMAGE_SIZES = "img_h", "img_w", "img_size"

renames(DetectionOutput, "DetectionOutput", 1, 8, defaults=True, ignore=_FROM_CAFFE, **_DETECTION)


@reads("NonMaxSuppression", 5, 9)
def non_max_suppression(
    build: Build,
    boxes: Tensor,
    scores: Tensor,
    count: Tensor | None = None,
    overlap: Tensor | None = None,
    least_score: Tensor | None = None,
    soft_nms_sigma: Tensor | None = None,
    *,
    box_encoding: Literal["corner", "center"] = "corner",
    sort_result_descending: bool = True,
    output_type: DType = INT64,
) -> list[Tensor]:
    """Gives the chosen boxes, their scores and their number. Unlike the op, it drops one at just the overlap."""
    if soft_nms_sigma and soft_nms_sigma.item():
        raise Refusal("mo does not handle a soft_nms_sigma other than 0")

    def threshold(given: Tensor | None) -> Tensor:
        return build(Reshape, cast(build, given, FLOAT32), [1]) if given else build.constant([0.0])

    just_below = threshold(overlap) * np.nextafter(np.float32(1), np.float32(0))
    most = as_list(build, count) if count else build.constant([0])
    # Every box reaches an overlap of 0, and the op takes no threshold below that.
    most = build(Select, build(Less, 0, threshold(overlap)), most, build(Min, most, 1))
    limits = most, just_below, threshold(least_score)
    boxes, scores = cast(build, boxes, FLOAT32), cast(build, scores, FLOAT32)
    chosen = build(NonMaxSuppression, boxes, scores, *limits, center_point_box=int(box_encoding == "center"))
    found = build(Shape, chosen, end=1)
    if sort_result_descending:
        chosen = build(Gather, chosen, build.all(TopK, build(GatherND, scores, chosen), found)[1], 0)
    places = cast(build, build(Slice, chosen, [0], [2], [1]), FLOAT32)
    rated = build(Concat, places, build(Unsqueeze, build(GatherND, scores, chosen), [1]), axis=1)
    return [cast(build, chosen, output_type), rated, cast(build, found, output_type)]


@reads("RegionYolo", 1, ignore=["anchors"])
def region_yolo(
    build: Build,
    x: Tensor,
    *,
    coords: int,
    classes: int,
    num: int,
    axis: int,
    end_axis: int,
    do_softmax: bool = True,
    mask: Ints = (),
) -> Tensor:
    """Each region's centre and confidence get a sigmoid. Its classes get one too, or a softmax."""
    sizes = extents(build, x)
    regions = reshaped(build, x, sizes[0], num if do_softmax else len(mask), coords + 1 + classes, -1)
    centre, size, confidence, scores = build.all(VariadicSplit, regions, 2, [2, coords - 2, 1, classes])
    scores = build(Softmax, scores, axis=2) if do_softmax else build(Sigmoid, scores)
    if do_softmax:
        first, last = (dims.normalize_axis(end, x.rank) for end in (axis, end_axis))
        sizes[first : last + 1] = [product(sizes[first : last + 1])]
    return reshaped(
        build, build(Concat, build(Sigmoid, centre), size, build(Sigmoid, confidence), scores, axis=2), *sizes
    )


@reads("PriorBox", 1, 8, ignore=[*_IMAGE_SIZES, "step_h", "step_w"])
def prior_box(
    build: Build,
    grid: Tensor,
    image: Tensor,
    *,
    min_size: Floats,
    offset: float,
    max_size: Floats = (),
    aspect_ratio: Floats = (),
    flip: bool = False,
    clip: bool = False,
    step: float = 0.0,
    variance: Floats = (),
    scale_all_sizes: bool = True,
    min_max_aspect_ratios_order: bool = True,
    density: Floats = (),
    fixed_ratio: Floats = (),
    fixed_size: Floats = (),
) -> Tensor:
    if density or fixed_ratio or fixed_size or not scale_all_sizes:
        raise Refusal("mo does not handle density, fixed_ratio, fixed_size or scale_all_sizes='false'")
    ratios = [1.0]
    for ratio in aspect_ratio:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    boxes = []
    for idx, least in enumerate(min_size):
        square, *oblong = ((least * ratio**0.5, least / ratio**0.5) for ratio in ratios)
        larger = [((least * most) ** 0.5,) * 2 for most in max_size[idx : idx + 1]]
        boxes += [square, *larger, *oblong] if min_max_aspect_ratios_order else [square, *oblong, *larger]
    return build.constant(_priors(grid, image, boxes, (step, step), offset if step else 0.5, clip, variance))


@reads("PriorBoxClustered", 1, ignore=[*_IMAGE_SIZES, "flip"])
def prior_box_clustered(
    build: Build,
    grid: Tensor,
    image: Tensor,
    *,
    width: Floats,
    height: Floats,
    offset: float,
    clip: bool = True,
    step: float = 0.0,
    step_w: float = 0.0,
    step_h: float = 0.0,
    variance: Floats = (),
) -> Tensor:
    if len(width) != len(height):
        raise ModelError(f"it has {len(width)} widths for {len(height)} heights")
    boxes = list(zip(width, height, strict=True))
    return build.constant(_priors(grid, image, boxes, (step_w or step, step_h or step), offset, clip, variance))


def _priors(
    grid: Tensor, image: Tensor, boxes: Sequence[Floats], steps: Floats, offset: float, clip: bool, variance: Floats
) -> Array:
    """Boxes of these widths and heights around each cell of a grid, as parts of the image, and their variances."""
    cells, pixels = grid.ints()[::-1], np.array(image.ints()[::-1])
    if len(cells) != 2 or len(pixels) != 2 or len(variance) not in (0, 1, 4):
        raise ModelError("it needs two sizes in each input, and at most one variance or just four")
    if cells[0] * cells[1] * len(boxes) * 8 * FLOAT32.itemsize > MAX_FOLD_BYTES:
        raise Refusal(f"a grid of {cells[1]} by {cells[0]} cells has too many boxes")
    places = np.stack(np.meshgrid(*map(np.arange, cells)), -1)[:, :, None]
    centres, halves = (places + offset) * (steps if any(steps) else pixels / cells), np.array(boxes) / 2
    corners = np.concatenate([(centres - halves) / pixels, (centres + halves) / pixels], -1)
    variances = np.broadcast_to(variance or 0.1, corners.shape)
    return np.stack([corners.clip(0, 1) if clip else corners, variances]).reshape(2, -1).astype(FLOAT32)
