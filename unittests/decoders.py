"""Small decoders with a cache, spelled as the usual exporters do, and a way to decode with them."""

import numpy as np

import mo
from mo.builder import Builder
from unittests.conversion import OPENVINO_SETTINGS, openvino_core, run_onnxruntime

LAYERS, HEADS, GROUPS, SIZE, WORDS, LONGEST = 2, 4, 2, 16, 50, 32
HIDDEN = HEADS * SIZE
CACHES = {f"old_{part}{layer}": f"new_{part}{layer}" for layer in range(LAYERS) for part in "kv"}


class _Decoder:
    def __init__(self, style, dtype=np.float32, io_dtype=None, window=0, positions=True, masked=True, **attributes):
        self.b = b = Builder(23 if style == "Attention" else 21)
        self.rng, self.dtype, self.window, self.attributes = np.random.default_rng(0), dtype, window, attributes
        self.ids = b.input("input_ids", np.int64, ["batch", "sequence"])
        self.mask = b.input("attention_mask", np.int64, ["batch", "sequence"]) if masked else None
        has_positions = positions and style != "GroupQueryAttention"
        fed = b.input("position_ids", np.int64, ["batch", "sequence"]) if has_positions else None
        self.pasts = [b.input(name, io_dtype or dtype, ["batch", GROUPS, "sequence", SIZE]) for name in CACHES]
        before = b.Gather(b.Shape(self.pasts[0]), 2)
        total = b.Add(before, b.Gather(b.Shape(self.ids), 1))
        self.queries, self.keys = b.Range(before, total, 1), b.Range(0, total, 1)
        self.places = fed or b.Unsqueeze(self.queries, [0])
        self.frequencies = (0.7 ** np.arange(SIZE // 2)).astype(np.float32)
        angles = np.arange(LONGEST)[:, None] * self.frequencies
        self.tables = [b.constant(function(angles).astype(dtype)) for function in (np.cos, np.sin)]

        x, presents = b.Gather(self.weights(WORDS, HIDDEN, 1), self.ids), []
        for layer in range(LAYERS):
            pasts = [b.Cast(past, to=dtype) if io_dtype else past for past in self.pasts[2 * layer : 2 * layer + 2]]
            parts = [b.MatMul(x, self.weights(HIDDEN, count * SIZE)) for count in (HEADS, GROUPS, GROUPS)]
            y, *extended = getattr(self, style)(*parts, *pasts)
            x = b.Add(x, b.MatMul(y, self.weights(HIDDEN, HIDDEN)))
            presents += [b.Cast(cache, to=io_dtype) if io_dtype else cache for cache in extended]
        logits = b.declare(b.MatMul(x, self.weights(HIDDEN, WORDS)), dtype, ["batch", "sequence", WORDS])
        declared = [b.declare(cache, io_dtype or dtype, [None] * 4) for cache in presents]
        self.model = b.model(logits=logits, **dict(zip(CACHES.values(), declared, strict=True)))

    def weights(self, rows, columns, spread=HIDDEN**-0.5):
        return self.rng.normal(0, spread, (rows, columns)).astype(self.dtype)

    def by_head(self, x):
        b = self.b
        return b.Transpose(b.Reshape(x, b.Concat(b.Shape(self.ids), [-1, SIZE], axis=0)), perm=[0, 2, 1, 3])

    def joined(self, y):
        b = self.b
        return b.Reshape(b.Transpose(y, perm=[0, 2, 1, 3]), b.Concat(b.Shape(self.ids), [-1], axis=0))

    def rotated(self, x):
        b = self.b
        angles = b.Mul(b.Unsqueeze(b.Cast(self.places, to=np.float32), [2]), self.frequencies)
        twice = b.Concat(angles, angles, axis=-1)
        cos, sin = (b.Unsqueeze(b.Cast(function(twice), to=self.dtype), [1]) for function in (b.Cos, b.Sin))
        turned = b.Concat(b.Neg(b.Slice(x, [SIZE // 2], [2**62], [3])), b.Slice(x, [0], [SIZE // 2], [3]), axis=-1)
        return b.Add(b.Mul(x, cos), b.Mul(turned, sin))

    def repeated(self, x):
        b = self.b
        wide = b.Expand(b.Unsqueeze(x, [2]), [1, 1, HEADS // GROUPS, 1, 1])
        return b.Reshape(wide, b.Concat(b.Shape(x, end=1), [HEADS], b.Shape(x, start=2), axis=0))

    def allowed(self):
        b = self.b
        ahead = b.Sub(self.keys, b.Unsqueeze(self.queries, [1]))
        near = (
            b.And(b.LessOrEqual(ahead, 0), b.Greater(ahead, -self.window)) if self.window else b.LessOrEqual(ahead, 0)
        )
        return b.And(near, b.Unsqueeze(b.Cast(self.mask, to=bool), [1, 2]))

    def spelled(self, q, k, v, past_k, past_v):
        b = self.b
        q, k, v = self.rotated(self.by_head(q)), self.rotated(self.by_head(k)), self.by_head(v)
        k, v = b.Concat(past_k, k, axis=-2), b.Concat(past_v, v, axis=-2)
        scores = b.Mul(b.MatMul(q, b.Transpose(self.repeated(k), perm=[0, 1, 3, 2])), SIZE**-0.5)
        bias = b.Where(self.allowed(), np.array(0, self.dtype), np.array(-np.inf, self.dtype))
        shares = b.Softmax(b.Add(scores, bias))
        return self.joined(b.MatMul(b.Where(b.IsNaN(shares), 0, shares), self.repeated(v))), k, v

    def selected(self, q, k, v, past_k, past_v):
        """As older exports are: the causal mask is a Where, and that of the padding is added."""
        b, lowest = self.b, np.finfo(self.dtype).min
        q, k, v = self.rotated(self.by_head(q)), self.rotated(self.by_head(k)), self.by_head(v)
        k, v = b.Concat(past_k, k, axis=-2), b.Concat(past_v, v, axis=-2)
        scores = b.Div(b.MatMul(q, b.Transpose(self.repeated(k), perm=[0, 1, 3, 2])), SIZE**0.5)
        causal = b.Where(b.LessOrEqual(self.keys, b.Unsqueeze(self.queries, [1])), scores, lowest)
        padding = b.Mul(b.Sub(1, b.Cast(b.Unsqueeze(self.mask, [1, 2]), to=self.dtype)), lowest)
        return self.joined(b.MatMul(b.Softmax(b.Add(causal, padding)), self.repeated(v))), k, v

    def Attention(self, q, k, v, past_k, past_v):
        b = self.b
        places = b.Expand(self.places, b.Shape(self.ids))
        q, k = (b.RotaryEmbedding(self.by_head(x), *self.tables, places) for x in (q, k))
        mask = self.mask and self.allowed()
        y, k, v = b.Attention(q, k, self.by_head(v), mask, past_k, past_v, is_causal=int(not mask), outputs=3)
        return self.joined(y), k, v

    def GroupQueryAttention(self, q, k, v, past_k, past_v):
        b, options = self.b, dict(self.attributes)
        last = b.Cast(b.Sub(b.ReduceSum(self.mask, [1], keepdims=0), 1), to=np.int32)
        total = b.Cast(b.Gather(b.Shape(self.mask), 1), to=np.int32)
        sinks = [None, None, self.weights(1, HEADS, 1)[0]] if options.pop("sinks", False) else []
        inputs = b.Concat(q, k, v, axis=2), None, None, past_k, past_v, last, total, *self.tables, *sinks
        options |= {"num_heads": HEADS, "kv_num_heads": GROUPS, "do_rotary": 1, "local_window_size": self.window or -1}
        return b.custom("GroupQueryAttention", *inputs, domain="com.microsoft", outputs=3, **options)


def decoder(style="spelled", **options):
    """The style is that, "selected", or the operator that attends."""
    return _Decoder(style, **options).model


def steps(lengths, batch=1, padding=0, swap_at=None):
    """The feeds of one decoding. `padding` is on the left of the first row."""
    rng = np.random.default_rng(len(lengths))
    for index, length in enumerate(lengths):
        mask = np.ones((batch, sum(lengths[: index + 1])), np.int64)
        mask[0, :padding] = 0
        yield {
            "input_ids": rng.integers(0, WORDS, (batch, length)),
            "attention_mask": mask,
            "position_ids": np.maximum(mask.cumsum(1) - 1, 0)[:, -length:].copy(),
            "beam_idx": np.arange(batch, dtype=np.int32)[:: -1 if index == swap_at else 1].copy(),
        }


def decode_stateless(model, feeds):
    """The logits of each step, with ONNX Runtime."""
    types, pasts = {info.name: info.type.tensor_type.elem_type for info in model.graph.input}, None
    for feed in feeds:
        empty = np.zeros((len(feed["beam_idx"]), GROUPS, 0, SIZE), np.float32 if types["old_k0"] == 1 else np.float16)
        caches = {name: pasts[output][feed["beam_idx"]] if pasts else empty for name, output in CACHES.items()}
        pasts = run_onnxruntime(model, {name: x for name, x in (feed | caches).items() if name in types})
        yield pasts["logits"]


def compiled(graph, folder):
    mo.save_model(graph, folder / "model.xml")
    return openvino_core().compile_model(folder / "model.xml", "CPU", OPENVINO_SETTINGS)


def decode_stateful(request, feeds):
    request.reset_state()
    names = {name for port in request.model_inputs for name in port.names}
    return [request.infer({name: x for name, x in feed.items() if name in names})["logits"] for feed in feeds]
