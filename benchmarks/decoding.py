"""Language models: what converting one costs, and the time of a token behind a long prompt."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from benchmarks.latency import Feed, load
from benchmarks.measure import CONVERTERS, Converter

PROMPT = 1000
_MO_TO_IR, _OVC, _MO_TO_ONNX = CONVERTERS[:3]
LANGUAGE_CONVERTERS = (
    Converter("mo --stateful", "mo", (*_MO_TO_IR.arguments, "--stateful"), "model.xml"),
    _MO_TO_IR,
    _OVC,
    _MO_TO_ONNX,
)


def has_cache(source: Path) -> bool:
    return bool(_empty_cache(source))


def next_token(source: Path, converted: Path) -> Callable[[], None]:
    """Reads the prompt. Each call of the result decodes one more token, carrying the cache if the model does not."""
    run, seen, cache = load(converted), 0, _empty_cache(source)
    if converted.suffix == ".xml" and 'type="ReadValue"' in converted.read_text():
        cache = {}

    def step(count: int = 1) -> None:
        nonlocal seen
        positions = np.arange(seen, seen + count)[None]
        seen += count
        feed = {"input_ids": positions % 1000, "position_ids": positions, "beam_idx": np.zeros(1, np.int32)}
        results = run({**feed, **cache, "attention_mask": np.ones((1, seen), np.int64)})
        cache.update({name: np.array(results[name.replace("past_key_values", "present")]) for name in cache})

    step(PROMPT)
    return step


def _empty_cache(source: Path) -> Feed:
    cache, graph = {}, onnx.load(source, load_external_data=False).graph
    for info in graph.input:
        if info.name.startswith("past_key_values"):
            _, heads, _, size = (dim.dim_value for dim in info.type.tensor_type.shape.dim)
            # ONNX Runtime's builder leaves the head size open. Its table of cosines has half as many columns.
            size = size or next(2 * tensor.dims[1] for tensor in graph.initializer if "cos_cache" in tensor.name)
            cache[info.name] = np.zeros((1, heads, 0, size), np.float32)
    return cache
