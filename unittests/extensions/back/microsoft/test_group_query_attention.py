import numpy as np
import pytest

import mo
from extensions.ops.microsoft.group_query_attention import GroupQueryAttention
from mo.builder import Builder
from unittests.conversion import assert_close, check_ir, convert, run_onnxruntime
from unittests.extensions.back.microsoft.language import check_every_way, microsoft

HEADS, GROUPS, SIZE = 4, 2, 32
# The tokens fed, the length of the past cache, and what each row holds afterwards.
PROMPT, PADDED_PROMPT, SECOND_PROMPT = (4, 0, [4, 4]), (5, 0, [5, 2]), (3, 4, [7])
TOKEN, RAGGED_TOKEN, SHARED_CACHE = (1, 4, [5, 5]), (1, 5, [3, 6]), (1, 9, [6, 2])
STEPS = PROMPT, PADDED_PROMPT, SECOND_PROMPT, TOKEN, RAGGED_TOKEN, SHARED_CACHE


def attention(*extras, steps=STEPS, dtype=np.float32, rotated=0, new_keys=True, **attributes):
    """The model, and a feed for each step. `extras` name its optional inputs, and "packed"."""
    rng, b, bits = np.random.default_rng(0), Builder(21), attributes.get("kv_cache_bit_width", 0)
    stored, width = {0: dtype, 4: np.uint8, 8: np.int8}[bits], SIZE // 2 if bits == 4 else SIZE
    fed = {
        "query": (dtype, ["n", "s", (HEADS + 2 * GROUPS * ("packed" in extras)) * SIZE]),
        "seqlens_k": (np.int32, ["n"]),
        "total_sequence_length": (np.int32, []),
    }
    for name in () if "packed" in extras else ("key", "value"):
        fed[name] = dtype, ["n", "new", GROUPS * SIZE]
    for name in () if "no_past" in extras else ("past_key", "past_value"):
        fed[name] = stored, ["n", GROUPS, "past", width]
    optional = {
        "position_ids": (np.int64, ["n", "s"]),
        "attention_bias": (dtype, ["n", 1, "s", "total"]),
        "query_seqlens": (np.int32, ["n"]),
    }
    fed |= {name: optional[name] for name in extras if name in optional}
    given = {name: b.input(name, *spec) for name, spec in fed.items()}
    if rotated:
        angles = rng.normal(size=(16, rotated // 2))
        given |= {"cos_cache": np.cos(angles).astype(dtype), "sin_cache": np.sin(angles).astype(dtype)}
    if "head_sink" in extras:
        given["head_sink"] = rng.normal(size=HEADS).astype(dtype)
    for name in ("k_scale", "v_scale") if bits else ():
        shape = [1] if attributes["k_quant_type"] == "PER_TENSOR" else [1, GROUPS, 1, SIZE]
        given[name] = rng.uniform(2, 3, shape).astype(np.float32) / 2 ** (bits - 1)
    for name in ("q_norm_weight", "k_norm_weight") if "norms" in extras else ():
        given[name] = np.full(SIZE, 2, dtype)
    inputs = [given.get(name) for name in GroupQueryAttention.input_names]
    while inputs[-1] is None:
        inputs.pop()
    attributes = {"num_heads": HEADS, "kv_num_heads": GROUPS, "do_rotary": int(rotated > 0), **attributes}
    outputs = microsoft(b, "GroupQueryAttention", *inputs, outputs=3 + ("qk_output" in attributes), **attributes)
    kinds = {"y": (dtype, 3), "keys": (stored, 4), "values": (stored, 4), "qk": (dtype, 4)}
    named = zip(kinds.items(), outputs, strict=False)
    model = b.model(**{name: b.declare(x, kind, [None] * rank) for (name, (kind, rank)), x in named})

    def feed(length, past, held):
        sizes = {"n": len(held), "s": length, "new": length * new_keys, "past": past, "total": max(held)}
        values = {
            name: (rng.normal(size=size) if kind == dtype else rng.integers(0, 9, size)).astype(kind)
            for name, (kind, shape) in fed.items()
            for size in [[sizes.get(dim, dim) for dim in shape]]
        }
        return values | {"seqlens_k": np.int32(held) - 1, "total_sequence_length": np.array(max(held), np.int32)}

    return model, *(feed(*step) for step in steps)


def quantized(bits, kind):
    return {"kv_cache_bit_width": bits, "k_quant_type": kind, "v_quant_type": kind}


@pytest.mark.parametrize(
    ("extras", "options"),
    [
        (["packed"], {"rotated": SIZE, "scale": 0.3}),
        (["position_ids"], {"rotated": 16, "rotary_interleaved": 1, "local_window_size": 3}),
        (["packed", "head_sink"], {"dtype": np.float16, "rotated": SIZE}),
        (["attention_bias"], {"softcap": 1.5, "smooth_softmax": 1, "qk_output": 2}),
        # ONNX Runtime's kernels disagree on the window of a padding token.
        (["attention_bias"], {"local_window_size": 2, "qk_output": 1, "steps": [PROMPT, *STEPS[2:]]}),
        (["no_past"], {"causal": 0, "steps": [PROMPT, PADDED_PROMPT]}),
        ([], {"new_keys": False, "rotated": SIZE, "steps": [(3, 3, [3]), (1, 6, [4, 6])]}),
        (["packed"], quantized(8, "PER_CHANNEL")),
        (["packed"], quantized(4, "PER_TENSOR")),
    ],
    ids=str,
)
def test_attention(extras, options):
    check_every_way(*attention(*extras, **options))


def test_a_cache_of_one_length():
    steps = (4, 4, [4]), (6, 4, [6]), (1, 4, [8, 6]), (3, 4, [10])  # Each ends full, as the rest is not specified.
    options = {"local_window_size": 3, "sliding_window_cache": 1, "rotated": SIZE}
    check_every_way(*attention("packed", "attention_bias", steps=steps, **options))


def test_padded_chunks(tmp_path):
    model, feed = attention("packed", "query_seqlens", rotated=SIZE, steps=[(3, 9, [7, 5])])
    feed["query_seqlens"] = np.int32([3, 1])
    wanted = mo.evaluate(convert(model), feed)
    check_ir(model, feed, wanted=wanted)
    specified = [
        {"y": x["y"][0], "short": x["y"][1, :1], "keys": x["keys"][:, :, :5]}
        for x in (wanted, run_onnxruntime(model, feed))
    ]
    assert_close(*specified)


def test_norms_on_queries_and_keys():
    """ONNX Runtime has them only on GPUs, so the plain op gets normalized inputs."""
    (model, feed), (plain, _) = (
        attention(*x, rotated=SIZE, steps=[TOKEN], qk_norm_epsilon=0.5) for x in (["norms"], [])
    )
    heads = {name: feed[name].reshape(2, 1, -1, SIZE) for name in ("query", "key")}
    normal = {
        name: (2 * x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5)).reshape(2, 1, -1) for name, x in heads.items()
    }
    wanted = run_onnxruntime(plain, feed | normal)
    assert_close(mo.evaluate(convert(model), feed), wanted)
    check_ir(model, feed, wanted=wanted)


@pytest.mark.parametrize(
    ("options", "said"),
    [({"kv_num_heads": 3}, "cannot share"), ({"do_rotary": 1}, "needs cos_cache"), ({"novelty": 1}, "'novelty'")],
)
def test_refusals(tmp_path, options, said):
    with pytest.raises(mo.Error, match=said):
        mo.save_model(convert(attention(**options)[0]), tmp_path / "model.xml")


@pytest.mark.parametrize(
    ("shape", "places", "pairs", "dtype", "attributes"),
    [
        (["n", 3, 16], ["n", 3], 4, np.float32, {}),
        (["n", 2, 3, 8], [1], 4, np.float16, {"interleaved": 1}),
        (["n", 3, 16], [1], 2, np.float32, {"num_heads": 2, "rotary_embedding_dim": 4, "scale": 2.0}),
        (["n", 2, 3, 8], ["n", 3], 4, np.float32, {"num_heads": 2, "rotary_embedding_dim": 4}),
        (["n", 3, 16], ["n", 3], 4, np.float32, {"num_heads": 2, "is_packed_batching": 1}),
    ],
)
def test_rotary_embedding(shape, places, pairs, dtype, attributes):
    b, tables = Builder(21), np.random.default_rng(0).normal(size=(2, 8, pairs)).astype(dtype)
    y = microsoft(
        b, "RotaryEmbedding", b.input("x", dtype, shape), b.input("places", np.int64, places), *tables, **attributes
    )
    check_every_way(b.model(y=b.declare(y, dtype, shape)))
