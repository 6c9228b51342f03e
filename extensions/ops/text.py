"""Operators on strings and tokens, and the decoding of images."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from extensions.ops.checks import check_choice
from mo.front.onnx.op import OnnxOp
from mo.graph.dims import Shape
from mo.graph.dtypes import FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.utils.error import ModelError


class StringConcat(OnnxOp):
    since = 20
    inputs = "x", "y"


class StringSplit(OnnxOp):
    since = 20
    outputs = "parts", "counts"
    attributes = {"delimiter": None, "maxsplit": None}
    fold_limit = 0  # Runtimes differ on empty strings and on what counts as a space.


class StringNormalizer(OnnxOp):
    since = 10
    attributes = {"case_change_action": "NONE", "is_case_sensitive": False, "locale": None, "stopwords": None}
    fold_limit = 0  # The result depends on the runtime's locales.


class RegexFullMatch(OnnxOp):
    since = 20
    attributes = {"pattern": None}
    fold_limit = 0  # The pattern is RE2's, which Python reads differently, and may take without end to match.


class ImageDecoder(OnnxOp):
    since = 20
    attributes = {"pixel_format": "RGB"}
    fold_limit = 0


class TfIdfVectorizer(OnnxOp):
    since, fold_limit = 9, 1 << 10
    attributes = dict.fromkeys(
        (
            *("mode", "weights", "min_gram_length", "max_gram_length", "max_skip_count"),
            *("ngram_counts", "ngram_indexes", "pool_int64s", "pool_strings"),
        )
    )

    @staticmethod
    def dtype() -> Any:
        return FLOAT32

    @staticmethod
    def shape(data: Tensor, mode: str, ngram_indexes: Sequence[int], weights: Any) -> Shape:
        check_choice("mode", mode, ("TF", "IDF", "TFIDF"))
        if weights and len(weights) != len(ngram_indexes):
            raise ModelError("it needs as many weights as ngram_indexes")
        if data.rank not in (1, 2) or min(ngram_indexes, default=-1) < 0:
            raise ModelError("it needs a vector or a matrix, and ngram_indexes that are not negative")
        return *data.shape[:-1], max(ngram_indexes) + 1

    @staticmethod
    def evaluate(node: Node, data: Array, ngram_indexes: Sequence[int], mode: str, weights: Any) -> Array:
        """ONNX's reference takes `weights` by output position, where the specification takes them by n-gram."""
        pool = node.attributes["pool_int64s"] or node.attributes["pool_strings"]
        starts = [*node.attributes["ngram_counts"], len(pool)]
        grams = [tuple(pool[at : at + n]) for n in range(1, len(starts)) for at in range(starts[n - 1], starts[n], n)]
        lengths = range(node.attributes["min_gram_length"], node.attributes["max_gram_length"] + 1)
        result = np.zeros((*data.shape[:-1], max(ngram_indexes) + 1), FLOAT32)
        for row, tokens in zip(np.atleast_2d(result), np.atleast_2d(data).tolist(), strict=True):
            found = Counter(
                tuple(tokens[start : start + n * stride : stride])
                for n in lengths[: len(tokens)]
                for stride in range(1, 2 if n == 1 else min(node.attributes["max_skip_count"], len(tokens)) + 2)
                for start in range(len(tokens) - (n - 1) * stride)
            )
            for idx, gram in enumerate(grams):
                if count := found[gram]:
                    weight, place = weights[idx] if weights and mode != "TF" else 1, ngram_indexes[idx]
                    row[place] = weight if mode == "IDF" else row[place] + weight * count
        return result
