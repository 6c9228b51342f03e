"""Random graphs of the ops that the rules rewrite give the same results afterwards, also on empty inputs."""

import random

import numpy as np
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import mo
from mo.builder import Builder
from unittests.conversion import assert_close, convert, feed_for, op_counts, run_onnxruntime

END = 2**63 - 1
SIZES = [{"n": 3, "m": 4}, {"n": 1, "m": 2}, {"n": 2, "m": 1}, {"n": 0, "m": 2}, {"n": 3, "m": 0}]


class RandomGraph:
    """Each step takes a value and its shape at the first sizes, and returns a new value and an array of its shape."""

    def __init__(self, seed):
        self.rng, self.b = random.Random(seed), Builder(opset=(13, 17)[seed % 2])
        shape = [self.rng.choice(["n", "m", 1, 2, 4, 6]) for _ in range(self.rng.randint(2, 4))]
        self.values = [(self.b.input("x", np.float32, shape), np.zeros([SIZES[0].get(dim, dim) for dim in shape]))]
        self.sizes = []  # Each Reshape's target, and then the shape that it gives.
        kinds = [self.transpose, self.reshape, self.unsqueeze, self.squeeze, self.slice, self.pad, self.concat]
        kinds += [self.binary, self.unary, self.reduce, self.gather, self.expand, self.split]
        kinds = self.rng.sample(kinds, self.rng.randint(1, 5))
        for _ in range(self.rng.randint(3, 9)):
            x, like = self.values[-1] if self.rng.random() < 0.8 else self.rng.choice(self.values)
            if 0 < like.ndim < 6 and 0 < like.size < 2000 and (made := self.rng.choice(kinds)(x, like)):
                self.values.append(made)

    def model(self):
        chosen = {"y": self.values[-1], "z": self.rng.choice(self.values[-1:] * 12 + self.values[1:])}
        ranked = {k: self.b.declare(self.b.Identity(x), np.float32, [None] * a.ndim) for k, (x, a) in chosen.items()}
        return self.b.model(**ranked)

    def copies_by_accident(self, feed):
        """Whether a computed size of 0 copies a larger dimension. mo takes such a size at its word."""
        found = run_onnxruntime(self.b.model(**{f"s{idx}": size for idx, size in enumerate(self.sizes)}), feed)
        sizes = list(found.values())
        return any((given[asked == 0] != 0).any() for asked, given in zip(sizes[::2], sizes[1::2], strict=True))

    def dim(self, x, axis):
        return self.b.Unsqueeze(self.b.Gather(self.b.Shape(x), axis), [0])

    def transpose(self, x, like):
        order = self.rng.sample(range(like.ndim), like.ndim)
        x, like = self.b.Transpose(x, perm=order), like.transpose(order)
        if self.rng.random() < 0.5:
            return x, like
        for _ in range(self.rng.randint(1, 2)):
            self.values.append((x, like))
            x, like = self.rng.choice([self.unary, self.binary, self.pad, self.concat])(x, like)
        self.values.append((x, like))
        order = np.argsort(order).tolist()
        return self.b.Transpose(x, perm=order), like.transpose(order)

    def reshape(self, x, like):
        sizes = [(self.dim(x, axis), size) for axis, size in enumerate(like.shape)]
        at, kind = self.rng.randrange(like.ndim), self.rng.randrange(4)
        if kind == 0 and at:
            sizes[at - 1 : at + 1] = [(self.b.Mul(sizes[at - 1][0], sizes[at][0]), sizes[at - 1][1] * sizes[at][1])]
        elif kind == 1 and like.shape[at] % 2 == 0:
            sizes[at : at + 1] = [([2], 2), (self.b.Div(sizes[at][0], 2), like.shape[at] // 2)]
        elif kind == 2:
            sizes.insert(at, ([1], 1))
        else:
            self.rng.shuffle(sizes)
        parts = [np.array(part) if isinstance(part, list) else part for part, _ in sizes]
        if self.rng.random() < 0.4:
            parts[self.rng.randrange(len(parts))] = np.array([-1])
        target = self.b.Concat(*parts, axis=0)
        result = self.b.declare(self.b.Reshape(x, target), np.float32, [None] * len(sizes))
        self.sizes += [self.b.declare(each, np.int64, [len(sizes)]) for each in (target, self.b.Shape(result))]
        return result, like.reshape([size for _, size in sizes])

    def unsqueeze(self, x, like):
        axis = self.rng.randint(-like.ndim - 1, like.ndim)
        return self.b.Unsqueeze(x, [axis]), np.expand_dims(like, axis)

    def squeeze(self, x, like):
        axes = [axis for axis, size in enumerate(like.shape) if size == 1]
        return axes and (self.b.Squeeze(x, [axis := self.rng.choice(axes)]), like.squeeze(axis))

    def slice(self, x, like):
        axis, step = self.rng.randrange(like.ndim), self.rng.choice([1, 1, 1, 2, -1, -2])
        start, end = self.rng.choice([0, 0, 1, 2, -1, -2]), self.rng.choice([END, END, 1, 3, 5, -1, -2])
        if step < 0:
            start, end = self.rng.choice([-1, 3]), self.rng.choice([-END, 0, -3])
        bounds = [[start], [end]]
        if step > 0 and self.rng.random() < 0.3:
            offset, side = self.rng.randint(-3, 1), self.rng.randrange(2)
            bounds[side] = self.b.Add(self.dim(x, axis), offset)
            start, end = (start, like.shape[axis] + offset) if side else (like.shape[axis] + offset, end)
        taken = like.take(range(like.shape[axis])[start:end:step], axis)
        return self.b.Slice(x, *bounds, [axis - self.rng.choice([0, like.ndim])], [step]), taken

    def pad(self, x, like):
        pads = [self.rng.choice([0, 0, 0, 1, 2, -(size > 2)]) for size in like.shape * 2]
        shape = np.add(like.shape, pads[: like.ndim]) + pads[like.ndim :]
        return self.b.Pad(x, pads, self.rng.choice([None, 0.0, 1.5])), np.zeros(shape)

    def alike(self, like):
        return self.rng.choice([x for x, other in self.values if other.shape == like.shape])

    def concat(self, x, like):
        axis = self.rng.randrange(-like.ndim, like.ndim)
        return self.b.Concat(x, self.alike(like), axis=axis), np.concatenate([like, like], axis)

    def binary(self, x, like):
        row = np.arange(1, like.shape[-1] + 1, dtype=np.float32)
        operands = [x, self.rng.choice([self.alike(like), self.alike(like), 0.0, 1.0, 2.0, row])]
        self.rng.shuffle(operands)
        return getattr(self.b, self.rng.choice(["Add", "Sub", "Mul", "Max"]))(*operands), like

    def unary(self, x, like):
        if (op := self.rng.choice(["Relu", "Neg", "Abs", "Tanh", "Clip", "Softmax"])) == "Clip":
            return self.b.Clip(x, self.rng.choice([None, -0.5, 0.5]), self.rng.choice([None, -0.2, 1.0])), like
        return getattr(self.b, op)(x), like

    def reduce(self, x, like):
        axis, keep = self.rng.randrange(like.ndim), self.rng.randrange(2)
        return self.b.ReduceSum(x, [axis], keepdims=keep), like.sum(axis, keepdims=bool(keep))

    def gather(self, x, like):
        axis = self.rng.randrange(like.ndim)
        indices = self.rng.choice([0, -1, [0], [-1, 0], list(range(like.shape[axis]))])
        return self.b.Gather(x, indices, axis=axis), like.take(indices, axis)

    def expand(self, x, like):
        other, wide = self.rng.choice(self.values)
        if all(1 in pair or pair[0] == pair[1] for pair in zip(like.shape[::-1], wide.shape[::-1], strict=False)):
            return self.b.Expand(x, self.b.Shape(other)), like + wide
        return None

    def split(self, x, like):
        axis = self.rng.randrange(like.ndim)
        if like.shape[axis] % 2:
            return None
        half = like.shape[axis] // 2
        parts = [self.b.Slice(x, [0], [half], [axis]), self.b.Slice(x, [half], [END], [axis])]
        parts = list(self.b.Split(x, axis=axis, outputs=2)) if self.rng.random() < 0.5 else parts
        return self.b.Concat(*parts[:: self.rng.choice([1, -1])], axis=axis), like


def check(seed):
    graph = RandomGraph(seed)
    model = graph.model()
    written = mo.to_onnx(convert(model))
    assert op_counts(written).total() <= op_counts(model).total()
    for sizes in SIZES:
        feed = feed_for(model, **sizes)
        try:
            wanted = run_onnxruntime(model, feed)
        except (runtime.Fail, runtime.InvalidArgument, runtime.RuntimeException):
            assert sizes is not SIZES[0]
            continue
        if not (graph.sizes and graph.copies_by_accident(feed)):
            assert_close(run_onnxruntime(written, feed), wanted)


@pytest.mark.parametrize("seed", range(40))
def test_results_stay_the_same(seed):
    check(seed)
