import numpy as np
import pytest

from mo.builder import Builder
from unittests.conversion import check_ir, check_onnx, feed_for, run_reference
from unittests.extensions.ops.vision import check_everywhere, normal, one_node

ROIS = np.float32([[0, 0, 7, 6], [-3, 2, 4.5, 12], [2.2, 3.1, 2.7, 3.5], [5, 1, 14, 3]])


@pytest.mark.parametrize(
    ("rank", "mode", "padding_mode", "align_corners"),
    [
        (2, "linear", "zeros", 0),
        (2, "nearest", "reflection", 1),
        (2, "cubic", "border", 0),
        (2, "cubic", "reflection", 0),
        (3, "linear", "reflection", 1),
        (3, "nearest", "zeros", 0),
    ],
)
def test_grid_sample(rank, mode, padding_mode, align_corners):
    shape, grid = (2, 3, *[4, 5, 3][:rank]), normal(2, *[4] * rank, rank) * 1.5
    attributes = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    model = one_node("GridSample", shape, grid, dynamic=True, **attributes)
    check_everywhere(model, {"x": normal(*shape)}, (11, 16) if rank == 2 else (16,))


@pytest.mark.parametrize(("size", "align_corners"), [([2, 1, 3, 4], 0), ([2, 1, 2, 3, 4], 1)])
def test_affine_grid(size, align_corners):
    model = one_node("AffineGrid", (2, len(size) - 2, len(size) - 1), size, align_corners=align_corners)
    check_everywhere(model, feed_for(model))


@pytest.mark.parametrize(
    ("opset", "mode", "sampling_ratio"), [(10, "avg", 0), (16, "avg", 0), (16, "avg", 2), (16, "max", 0)]
)
def test_roi_align(opset, mode, sampling_ratio):
    attributes = {"mode": mode, "sampling_ratio": sampling_ratio, "output_height": 2, "output_width": 3}
    model = one_node("RoiAlign", (2, 3, 7, 8), ROIS, [0, 1, 1, 0], opset=opset, dynamic=True, **attributes)
    check_everywhere(model, {"x": normal(2, 3, 7, 8)})


def test_a_region_without_area_has_no_samples():
    model = one_node("RoiAlign", (1, 2, 4, 4), np.float32([[2, 2, 2, 2], [1, 2, 3, 2], [0, 0, 3, 3]]), [0, 0, 0])
    check_ir(model, run=run_reference)
    check_onnx(model, opset=11, wanted=run_reference(model, feed_for(model)))


def test_max_roi_pool():
    rois = np.hstack([np.float32([[0], [1], [1], [0]]), ROIS])
    model = one_node("MaxRoiPool", (2, 3, 7, 8), rois, opset=17, pooled_shape=[2, 3], spatial_scale=0.5)
    check_everywhere(model, feed_for(model))


@pytest.mark.parametrize("center_point_box", [0, 1])
@pytest.mark.parametrize(
    "limits", [[], [[3]], [[2**63 - 1], np.float32([0.5])], [[9], np.float32([0.25]), np.float32([0.1])]]
)
def test_non_max_suppression_on_ties(limits, center_point_box):
    b = Builder(11)
    boxes, scores = b.input("boxes", np.float32, [2, "k", 4]), b.input("scores", np.float32, [2, 2, "k"])
    model = b.model(y=b.NonMaxSuppression(boxes, scores, *limits, center_point_box=center_point_box))
    corners = np.random.default_rng(0).integers(0, 5, (2, 30, 4)).astype(np.float32)
    check_everywhere(model, {"boxes": corners, "scores": normal(2, 2, 30).round(1)}, ())


@pytest.mark.parametrize("count", [0, 2])
def test_non_max_suppression_of_few_boxes_or_none(count):
    b = Builder(11)
    boxes, scores = b.input("boxes", np.float32, [1, "k", 4]), b.input("scores", np.float32, [1, 1, "k"])
    model = b.model(y=b.NonMaxSuppression(boxes, scores, b.input("most", np.int64, [1]), np.float32([0.5])))
    check_everywhere(model, {**feed_for(model, k=count), "most": np.array([2**63 - 1])}, ())
