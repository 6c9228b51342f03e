"""Attention."""

from mo.front.onnx.op import OnnxOp


class Attention(OnnxOp):
    since = 23
    inputs = ("q", "k", "v", "attn_mask?", "past_key?", "past_value?", "nonpad_kv_seqlen?")
    outputs = ("y", "present_key?", "present_value?", "qk_matmul_output?")
    attributes = {
        "is_causal": 0,
        "kv_num_heads": None,
        "left_window_size": -1,
        "q_num_heads": None,
        "qk_matmul_output_mode": 0,
        "right_window_size": -1,
        "scale": None,
        "softcap": 0.0,
        "softmax_precision": None,
    }


class RotaryEmbedding(OnnxOp):
    since = 23
    inputs = ("x", "cos_cache", "sin_cache", "position_ids?")
    attributes = {"interleaved": 0, "num_heads": None, "rotary_embedding_dim": 0}
