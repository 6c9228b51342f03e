"""Write a small image classifier with random weights: python examples/make_model.py out/example.onnx"""

import argparse
from pathlib import Path

import numpy as np
import onnx

from mo.builder import Builder


def make_model() -> onnx.ModelProto:
    random = np.random.default_rng(0)

    def weights(*shape: int) -> np.ndarray:
        return random.normal(scale=0.2, size=shape).astype(np.float32)

    b = Builder(opset=13)
    x = b.input("image", np.float32, ["batch", 3, 32, 32])
    for channels in (8, 16):
        x = b.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1])
        x = b.Conv(x, weights(channels, x.shape[1], 3, 3), kernel_shape=[3, 3])
        scale, bias, mean, variance = 1 + weights(channels), weights(channels), weights(channels), [1.0] * channels
        x = b.Relu(b.BatchNormalization(x, scale, bias, mean, variance))
        x = b.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    features = b.Flatten(b.GlobalAveragePool(x))
    return b.model(probabilities=b.Softmax(b.Gemm(features, weights(16, 10), weights(10))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the ONNX file to write")
    path = parser.parse_args().path
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(make_model(), path)
