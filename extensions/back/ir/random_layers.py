"""The layer that draws random numbers."""

import numpy as np

from extensions.ops.random_numbers import UniformNoise, seed_bits
from mo.back.ir.layers import layer, literal

layer(
    UniformNoise,
    "opset8",
    inputs=["target", lambda: np.float32(0), lambda high: np.float32(high)],
    output_type=literal("f32"),
    global_seed=lambda seed: 0 if seed is None else seed_bits(seed) + 1,  # With both seeds 0, OpenVINO picks one.
    op_seed=0,
)
