"""Writes a model with a lossy flag, and measures what that costs."""

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx

import mo
from unittests.conversion import convert, feed_for, run_onnxruntime, run_openvino

TARGETS = {"ir": (".xml", {}), "onnx": (".onnx", {}), "standard": (".onnx", {"standard_ops": True})}


def normal(*shape, seed=0, dtype=np.float32):
    rng = np.random.default_rng([seed, *shape])
    return (rng.normal(size=shape) / np.sqrt(shape[0])).astype(dtype)


def run(path, feed):
    return (run_onnxruntime if path.suffix == ".onnx" else run_openvino)(path, feed)


def relative_error(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    return np.linalg.norm(got.astype(float) - wanted) / np.linalg.norm(wanted.astype(float))


class Written:
    def __init__(self, model, folder, target, **options):
        suffix, more = TARGETS[target]
        self.source, self.path = model, Path(folder, target + suffix)
        mo.save_model(convert(model, **options, **more), self.path)
        if suffix == ".onnx":
            self.proto = onnx.load(self.path)
            onnx.checker.check_model(self.proto, full_check=True)

    def error(self, feed=None):
        """The largest among the outputs, against the source."""
        feed = feed or feed_for(self.source)
        got, wanted = run(self.path, feed), run_onnxruntime(self.source, feed)
        return max(relative_error(got[name], wanted[name]) for name in wanted)

    @property
    def size(self):
        return (self.path if self.path.suffix == ".onnx" else self.path.with_suffix(".bin")).stat().st_size

    def layers(self):
        return list(ElementTree.parse(self.path).iter("layer"))

    def stored(self):
        """How many elements of each of IR's types there are among the constants."""
        counts = Counter()
        for data in (layer.find("data") for layer in self.layers() if layer.get("type") == "Const"):
            counts[data.get("element_type")] += int(np.prod([int(x) for x in data.get("shape").split(",") if x]))
        return counts

    def types(self):
        """The element types that the nodes of each ONNX operator give, bodies included."""
        found, graphs = {}, [onnx.shape_inference.infer_shapes(self.proto).graph]
        for graph in graphs:
            known = {info.name: info.type.tensor_type.elem_type for info in (*graph.value_info, *graph.output)}
            for node in graph.node:
                graphs += [each.g for each in node.attribute if each.HasField("g")]
                name = onnx.TensorProto.DataType.Name(known.get(node.output[0], 0)).lower()
                found.setdefault(node.op_type, []).append(name)
        return found
