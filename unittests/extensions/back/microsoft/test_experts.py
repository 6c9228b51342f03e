import numpy as np
import pytest

import mo
from extensions.ops.microsoft.experts import MoE, QMoE
from mo.builder import Builder
from unittests.conversion import convert, feed_for
from unittests.extensions.back.microsoft.language import check_every_way, microsoft

EXPERTS, HIDDEN, INNER = 4, 64, 32
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}


def mixture(op, *extras, dtype=np.float32, **attributes):
    rng, b = np.random.default_rng(0), Builder(21)
    given = {"x": b.input("x", dtype, ["n", 2, HIDDEN]), "router_probs": b.input("scores", dtype, ["tokens", EXPERTS])}
    if "router_weights" in extras:
        given["router_weights"] = b.input("shares", dtype, ["tokens", EXPERTS])
    for layer, rows, columns in (1, INNER * (1 + ("swiglu_fusion" in attributes)), HIDDEN), (2, HIDDEN, INNER):
        bits = attributes.get("expert_weight_bits", 4)
        blocks = [columns // attributes["block_size"]] if "block_size" in attributes else []
        parts = {"weights": rng.normal(size=(EXPERTS, rows, columns)).astype(dtype) / 4}
        if op is QMoE:
            parts["weights"] = rng.integers(0, 256, (EXPERTS, rows, columns * bits // 8), np.uint8)
            parts["scales"] = (rng.uniform(0.5, 1, (EXPERTS, rows, *blocks)) / 2**bits).astype(dtype)
        if "zero_points" in extras:
            *outer, last = parts["scales"].shape
            parts["zero_points"] = rng.integers(0, 256, (*outer, -(-last * bits // 8)), np.uint8)
        if "bias" in extras:
            parts["bias"] = rng.normal(size=(EXPERTS, rows)).astype(dtype)
        given |= {f"fc{layer}_{name}": value for name, value in parts.items()}
    inputs = [given.get(name) for name in op.input_names]
    while inputs[-1] is None:
        inputs.pop()
    model = b.model(y=b.declare(microsoft(b, op.op, *inputs, **{"k": 2, **attributes}), dtype, ["n", 2, HIDDEN]))
    feed = feed_for(model, tokens=6)
    feed["scores"][0] = 1, 1, 0, 1
    return model, feed


@pytest.mark.parametrize(
    ("op", "extras", "options"),
    [
        (MoE, [], {}),
        (MoE, ["bias"], {"activation_type": "gelu", "normalize_routing_weights": 1}),
        (MoE, [], {"activation_type": "identity", "k": 1, "dtype": np.float16}),
        (MoE, ["bias"], {**SWIGLU, "activation_alpha": 1.7, "activation_beta": 1.0, "swiglu_limit": 2.0}),
        (QMoE, ["bias"], {**SWIGLU, "block_size": 16, "dtype": np.float16}),
        (QMoE, ["zero_points"], {"activation_type": "silu"}),
        (QMoE, ["zero_points"], {**SWIGLU, "block_size": 16, "expert_weight_bits": 2}),
        (QMoE, ["router_weights"], {**SWIGLU, "expert_weight_bits": 8}),
        (QMoE, ["router_weights"], {**SWIGLU, "normalize_routing_weights": 1}),
        (QMoE, [], {**SWIGLU, "block_size": 32, "expert_weight_bits": 3, "weights_prepacked": 0, "dtype": np.float16}),
    ],
    ids=str,
)
def test_experts(op, extras, options):
    check_every_way(*mixture(op, *extras, **options))


@pytest.mark.parametrize("option", [{"use_sparse_mixer": 1}, {**SWIGLU, "swiglu_fusion": 2}, {"quant_type": "fp4"}])
def test_what_only_gpus_run_is_kept_or_refused_by_name(tmp_path, option):
    graph = convert(mixture(QMoE, **option)[0])
    assert [node.op_type for node in mo.to_onnx(graph).graph.node] == ["QMoE"]
    with pytest.raises(mo.Refusal, match=[*option][-1]):
        mo.save_model(graph, tmp_path / "model.xml")
