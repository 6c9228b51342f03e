"""SSD's last layer, which only IR has."""

from __future__ import annotations

from typing import Any

import numpy as np

from mo.graph import dims
from mo.graph.dims import Dim
from mo.graph.port import Tensor
from mo.ops.op import Op
from mo.utils.error import Error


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
            raise Error("it needs the attribute nms_threshold")
        if scores.rank != 2 or priors.rank != 3:
            raise Error("its scores must have rank 2, and its priors rank 3")
        images, candidates = scores.shape
        prior_count = priors.shape[2] // (4 if normalized else 5)
        if prior_count == 0 or (num_classes is not None and dims.differ(candidates, prior_count * num_classes)):
            raise Error(f"{candidates} scores do not fit {prior_count} priors and {num_classes} classes")
        if (kept := int(np.ravel(keep_top_k)[0])) > 0:
            return [1, 1, images * kept, 7]
        if kept == -1 and top_k > 0:
            return [1, 1, images * int(top_k) * (num_classes or candidates // prior_count), 7]
        return [1, 1, images * candidates, 7]
