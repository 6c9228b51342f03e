"""Operators on strings and tokens, and the decoding of images. ONNX's own inference and evaluation serve them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mo.front.onnx.op import OnnxOp
from mo.graph.dims import Shape
from mo.graph.dtypes import FLOAT32
from mo.graph.port import Tensor
from mo.utils.error import Error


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
    since = 9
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
    def shape(data: Tensor, mode: str, ngram_indexes: Sequence[int]) -> Shape:
        if mode not in ("TF", "IDF", "TFIDF"):
            raise Error(f"its mode is {mode!r}, not TF, IDF or TFIDF")
        if data.rank not in (1, 2) or min(ngram_indexes, default=-1) < 0:
            raise Error("it needs a vector or a matrix, and ngram_indexes that are not negative")
        return *data.shape[:-1], max(ngram_indexes) + 1
