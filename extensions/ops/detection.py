"""The choice among boxes: non-maximum suppression, and SSD's last layer, which only IR has."""

from __future__ import annotations

from typing import Any

import numpy as np

from extensions.ops.checks import check_choice, check_rank
from mo.front.onnx.op import OnnxOp
from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.dtypes import INT64, Array, DType
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.ops.op import Op
from mo.utils.error import ModelError


class DetectionOutput(Op):
    """Decodes boxes against priors and suppresses overlaps. A row is (image, class, score, x0, y0, x1, y1)."""

    inputs = same_dtype = "boxes", "scores", "priors", "refined_scores?", "refined_boxes?"
    attributes = {
        "num_classes": None,  # The shapes imply it.
        "code_type": "caffe.PriorBoxParameter.CORNER",
        "top_k": -1,
        "keep_top_k": -1,
        "nms_threshold": None,
        "confidence_threshold": 0.0,
        "background_label_id": 0,
        "share_location": True,
        "variance_encoded_in_target": False,
        "normalized": False,
        "clip_before_nms": False,
        "clip_after_nms": False,
        "decrease_label_id": False,
        "input_height": 1,
        "input_width": 1,
        "objectness_score": 0.0,
    }
    fold_limit = 0

    @staticmethod
    def shape(
        scores: Tensor,
        priors: Tensor,
        num_classes: int | None,
        top_k: int,
        keep_top_k: Any,
        nms_threshold: float | None,
        normalized: bool,
    ) -> list[Dim]:
        if nms_threshold is None:
            raise ModelError("it needs the attribute nms_threshold")
        if scores.rank != 2 or priors.rank != 3:
            raise ModelError("its scores must have rank 2, and its priors rank 3")
        images, candidates = scores.shape
        prior_count = priors.shape[2] // (4 if normalized else 5)
        if prior_count == 0 or (num_classes is not None and dims.differ(candidates, prior_count * num_classes)):
            raise ModelError(f"{candidates} scores do not fit {prior_count} priors and {num_classes} classes")
        if (kept := int(np.ravel(keep_top_k)[0])) > 0:
            return [1, 1, images * kept, 7]
        if kept == -1 and top_k > 0:
            return [1, 1, images * int(top_k) * (num_classes or candidates // prior_count), 7]
        return [1, 1, images * candidates, 7]


class NonMaxSuppression(OnnxOp):
    since = 10
    inputs = "boxes", "scores", "max_output_boxes_per_class?", "iou_threshold?", "score_threshold?"
    attributes = {"center_point_box": 0}

    @staticmethod
    def dtype() -> DType:
        return INT64

    @staticmethod
    def shape(node: Node, boxes: Tensor, scores: Tensor) -> list[Dim | None]:
        check_choice("center_point_box", node.attributes["center_point_box"], (0, 1))
        check_rank("boxes", boxes, 3)
        check_rank("scores", scores, 3)
        return [None, 3]

    @staticmethod
    def evaluate(
        boxes: Array,
        scores: Array,
        max_output_boxes_per_class: Array | None,
        iou_threshold: Array | None,
        score_threshold: Array | None,
        center_point_box: int,
    ) -> Array:
        first, second = boxes[..., :2], boxes[..., 2:]
        if center_point_box:
            lows, highs = first - second / 2, first + second / 2
        else:
            lows, highs = np.minimum(first, second), np.maximum(first, second)
        areas, selected = (highs - lows).prod(-1), []
        for batch, label in np.ndindex(*scores.shape[:2]):
            low, high, area = lows[batch], highs[batch], areas[batch]
            left = np.argsort(-scores[batch, label], kind="stable")
            if score_threshold is not None:
                left = left[scores[batch, label, left] > score_threshold.item()]
            for _ in range(0 if max_output_boxes_per_class is None else max_output_boxes_per_class.item()):
                if not left.size:
                    break
                best, left = left[0], left[1:]
                selected.append((batch, label, best))
                common = np.maximum(np.minimum(high[best], high[left]) - np.maximum(low[best], low[left]), 0).prod(-1)
                overlap = common / np.where(common > 0, area[best] + area[left] - common, 1)
                left = left[overlap <= (0 if iou_threshold is None else iou_threshold.item())]
        return np.array(selected, np.int64).reshape(-1, 3)


class SuppressAtThreshold(Op):
    """IR's NonMaxSuppression, which also drops a box whose overlap just equals the threshold."""

    inputs = "boxes", "scores", "count", "iou_threshold", "score_threshold"
    attributes = NonMaxSuppression.attributes
    dtype, shape = staticmethod(NonMaxSuppression.dtype), staticmethod(NonMaxSuppression.shape)

    @staticmethod
    def evaluate(inputs: list[Array], center_point_box: int) -> Array:
        boxes, scores, count, iou_threshold, score_threshold = inputs
        below = np.nextafter(iou_threshold, np.float32(-1))
        return NonMaxSuppression.evaluate(boxes, scores, count, below, score_threshold, center_point_box)
