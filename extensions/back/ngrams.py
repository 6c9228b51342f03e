"""Counts n-grams of integer tokens by comparison."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from extensions.common.casts import cast
from extensions.common.sizes import extents
from extensions.common.tensors import sliced, zeros
from extensions.ops.elementwise import And, Equal, Min
from extensions.ops.indexing import Gather
from extensions.ops.movement import Concat
from extensions.ops.reduce import ReduceSum
from extensions.ops.shapes import Unsqueeze
from extensions.ops.text import TfIdfVectorizer
from mo.graph.dtypes import FLOAT32, Array
from mo.graph.node import Node
from mo.graph.port import Tensor
from mo.middle.build import Build
from mo.middle.rules import lowering

_MAX_TOKEN = 2**24 - 2  # OpenVINO may compare integers as float32.
_MAX_COMPARISONS = 1024


def _occurrences(build: Build, tokens: Tensor, grams: Array, stride: int, filler: int) -> Tensor:
    """How often each n-gram is found with this distance between its tokens."""
    axis, (*batch, length) = tokens.rank - 1, extents(build, tokens)
    beyond = zeros(build, tokens.dtype, *batch, (grams.shape[1] - 1) * stride + 1) + filler
    column = build(Unsqueeze, build(Concat, tokens, beyond, axis=axis), [axis + 1])
    matches = [
        build(Equal, sliced(build, column, axis, k * stride, length + (k * stride + 1)), wanted.astype(tokens.dtype))
        for k, wanted in enumerate(grams.T)
    ]
    found = reduce(lambda a, b: build(And, a, b), matches)
    return build(ReduceSum, cast(build, found, FLOAT32), [axis], keepdims=False)


@lowering(TfIdfVectorizer)
def count_ngrams_by_comparison(
    build: Build,
    node: Node,
    data: Tensor,
    pool_int64s: Sequence[int] | None,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    max_skip_count: int,
    mode: str,
    weights: Sequence[float] | None,
) -> Tensor | None:
    """Every run of tokens is compared with every n-gram of the pool."""
    if not pool_int64s or max(map(abs, pool_int64s)) > _MAX_TOKEN or len(set(ngram_indexes)) < len(ngram_indexes):
        return None
    if (max_skip_count + 1) * len(ngram_counts) ** 2 > _MAX_COMPARISONS:
        return None
    batch, counts = extents(build, data)[:-1], []
    for n, pool in enumerate(np.split(np.array(pool_int64s), ngram_counts)[1:], 1):
        if pool.size % n or len(np.unique(grams := pool.reshape(-1, n), axis=0)) < len(grams):
            return None
        if len(grams):
            strides = range(1, 2 if n == 1 else max_skip_count + 2)
            wanted = node.attributes["min_gram_length"] <= n <= node.attributes["max_gram_length"]
            found = [_occurrences(build, data, grams, stride, max(pool_int64s) + 1) for stride in strides if wanted]
            counts.append(sum(found[1:], found[0]) if found else zeros(build, FLOAT32, *batch, len(grams)))
    joined = build(Concat, *counts, zeros(build, FLOAT32, *batch, 1), axis=len(batch))
    if joined.shape[-1] != len(ngram_indexes) + 1:
        return None
    sources = np.full(max(ngram_indexes) + 1, len(ngram_indexes))
    sources[list(ngram_indexes)] = range(len(ngram_indexes))
    joined = build(Min, joined, 1) if mode == "IDF" else joined
    if mode != "TF" and weights:
        joined *= np.array([*weights, 0], FLOAT32)
    return build(Gather, joined, sources, len(batch))
