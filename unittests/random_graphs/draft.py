"""A model under construction, which knows each value's shape at every run and how precise it is."""

import math
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

from unittests.random_graphs.sizes import RUNS, Open, Skip, at, is_static, least, most, need

F16, F32, F64, I8, U8, I32, I64, BOOL = map(np.dtype, ("f2", "f4", "f8", "i1", "u1", "i4", "i8", "?"))
MAX_RANK = 6
LARGE_SIZES = 7, 15, 16, 24, 31, 32, 33, 64, 65, 96, 129, 256, 300  # Kernels change at widths of vectors and blocks.
MAX_ROUNDED = 256  # Beyond this, rounding would excuse too much.
# From these opsets on, the attributes are inputs.
_INPUTS_SINCE = {
    "Squeeze": (13, "axes"),
    "Unsqueeze": (13, "axes"),
    "ReduceSum": (13, "axes"),
    "Reduce": (18, "axes"),
    "Split": (13, "split"),
    "Slice": (10, "starts", "ends", "axes", "steps"),
    "Clip": (11, "min", "max"),
    "Pad": (11, "pads", "value", "axes"),
    "TopK": (10, "k"),
}


class Value(NamedTuple):
    """`bound` is about its largest element. All are multiples of `unit`, unless that is 0: then they are rounded."""

    name: str
    dtype: np.dtype
    shape: tuple
    bound: float = 2
    unit: float = 0

    @property
    def rank(self):
        return len(self.shape)

    @property
    def is_float(self):
        return self.dtype.kind == "f"

    @property
    def is_filled(self):
        return all(map(least, self.shape))


@cache
def _kernels():
    kernels = {}
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels.setdefault(kernel.op_name, []).append(kernel)
    return kernels


@cache
def _runs(op, opset, dtypes, attributes):
    """Whether ONNX has such a node, and ONNX Runtime a kernel for it."""
    try:
        schema = onnx.defs.get_schema(op, opset)
    except onnx.defs.SchemaError:
        return False
    if schema.deprecated or len(dtypes) > schema.max_input or not set(attributes) <= set(schema.attributes):
        return False
    formal = [schema.inputs[min(idx, len(schema.inputs) - 1)] for idx in range(len(dtypes))]
    typed = [(entry, _type_name(dtype)) for entry, dtype in zip(formal, dtypes, strict=True) if dtype is not None]
    if any(name not in entry.types for entry, name in typed):
        return False
    if op not in _kernels():
        return dtypes[0] == F32  # It runs as its function.
    return any(
        _covers(*kernel.version_range, schema.since_version)
        and all(
            name.replace("float16", "float") in kernel.type_constraints.get(entry.type_str, entry.types)
            for entry, name in typed
        )
        for kernel in _kernels()[op]
    )


def _covers(first, last, version):
    """A kernel without a last version is for its first alone."""
    return first == version or first < version <= last < 2**31 - 1


def element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(dtype)


def _type_name(dtype):
    return f"tensor({onnx.TensorProto.DataType.Name(element_type(dtype)).lower()})"


def declared(value):
    return helper.make_tensor_value_info(value.name, element_type(value.dtype), [None] * value.rank)


class Draft:
    def __init__(self, random, opset, large=False):
        self.random, self.opset, self.large = random, opset, large
        self.max_elements = 400_000 if large else 4000
        self.numbers = np.random.default_rng(random.randrange(2**16))
        # The first run has ordinary sizes, the second a 1, and the third a 0.
        n = Open((self.pick(2, 3, 4), 1, self.pick(0, 0, 2)))
        self.open_dims = [n, Open((self.pick(3, 4, 5, 6), self.pick(1, 2, 3), 0 if n[2] else self.pick(0, 1, 4)))]
        if large:
            self.open_dims[1] = Open((self.among(LARGE_SIZES), self.among(LARGE_SIZES), self.open_dims[1][2]))
        self.dynamism = self.pick(0, 20, 40, 60)
        self.quantization = self.pick(0, 0, 0, 0, 0, 70, 100)
        self.denominator = self.pick(4, 4, 4, 10, 255, 2**20)  # Of the elements of float32 inputs and weights.
        self.careless_names = self.chance(25)
        self.takes_later_parts = self.chance(8)  # A runtime's rewrite may mistake a node's second result for its first.
        self.bounds_inputs = self.chance(8)  # Behind a Slice, a runtime knows a greatest value of each open size.
        self.convolves_inputs = self.chance(8)  # Behind a convolution, a runtime has the channels last or in blocks.
        self.nodes, self.values, self.inputs, self.initializers, self.weights = [], [], [], [], []
        self.finals, self.grids, self.known = [], [], {}
        self.depth, self._count, self._dim_names = 0, 0, {}

    def pick(self, *choices):
        return self.among(choices)

    def among(self, choices):
        need(len(choices))
        return choices[self.random.randrange(len(choices))]

    def chance(self, percent):
        return self.random.randrange(100) >= 100 - percent

    def near(self, usual, *misses):
        """What a rule's pattern wants, or now and then something else."""
        return self.among(misses) if self.chance(10) else usual

    def axis(self, rank):
        return self.among(range(rank))

    def spelled(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.chance(40) else axis

    def dim(self):
        if self.large and self.chance(45):
            return self.among(LARGE_SIZES)
        return (
            self.among(self.open_dims)
            if self.chance(self.dynamism)
            else self.near(self.pick(2, 1, 3, 4, 4, 6), 5, 8, 8, 16, 17, 0)
        )

    def shape(self, *ranks):
        return tuple(self.dim() for _ in range(self.among(ranks)))

    def name(self):
        self._count += 1
        return f"v{self._count}"

    def _elements(self, shape, dtype, specials=()):
        if dtype.kind == "f":
            denominator = self.denominator if dtype == F32 else 4
            drawn = self.numbers.integers(-2 * denominator, 2 * denominator + 1, shape) / denominator
            for special in specials:
                drawn = np.where(self.numbers.random(shape) < 0.15, special, drawn)
            return np.asarray(drawn, dtype)
        return np.asarray(self.numbers.integers(*{"b": (0, 2), "u": (0, 5), "i": (-4, 5)}[dtype.kind], shape), dtype)

    def input(self, shape, dtype=F32, specials=()):
        if self.takes_later_parts and shape and is_static(shape[0]) and shape[0] and not specials and not self.depth:
            whole = self._input((2 * shape[0], *shape[1:]), dtype, specials)
            return self.op("Split", whole, axis=0, split=[shape[0]] * 2, shapes=[shape] * 2)[1]
        x = self._input(shape, dtype, specials)
        axes = [axis for axis, dim in enumerate(shape) if not is_static(dim)]
        if self.bounds_inputs and axes and not specials and not self.depth:
            self.values.remove(x)
            ends = [most(shape[axis]) + self.pick(0, 1, 60, 2**16) for axis in axes]
            return self.op("Slice", x, starts=[0] * len(axes), ends=ends, axes=axes)
        if self.convolves_inputs and dtype == F32 and 3 <= x.rank <= 5 and not specials and not self.depth:
            return self.attempt(Draft._convolved, x) or x
        return x

    def _convolved(self, x):
        """Each channel keeps its values, or their opposites."""
        need(is_static(channels := x.shape[1]) and all(map(least, x.shape[1:])))
        signs = self.constant(self.numbers.choice([-1, 1], (channels, *[1] * (x.rank - 1))), F32)
        y = self.op(self.pick("ConvTranspose", "ConvTranspose", "Conv"), x, signs, group=channels)
        self.values.remove(x)
        return y

    def _input(self, shape, dtype, specials):
        need(most(math.prod(shape)) <= self.max_elements)
        unit = 0.25 if dtype != F32 or self.denominator == 4 else 0
        value = self.noted(Value(self.name(), dtype, tuple(shape), *((2, unit) if dtype.kind == "f" else (4, 1))))
        info = helper.make_tensor_value_info(value.name, element_type(dtype), [self._dim_name(dim) for dim in shape])
        arrays = [self._elements([at(dim, run) for dim in shape], dtype, specials) for run in range(RUNS)]
        self.inputs.append((info, arrays))
        self.values.append(value)
        return value

    def _dim_name(self, dim):
        if is_static(dim) and not self.chance(self.dynamism // 8):
            return dim
        if self.careless_names:  # As exporters call the new tokens, the cache and the mask all "sequence".
            return self.pick("d", "d", "e")
        return None if self.chance(20) else self._dim_names.setdefault(dim, f"d{len(self._dim_names)}")

    def constant(self, elements, dtype=I64):
        array, name = np.asarray(elements, dtype), self.name()
        if self.opset >= 9 and self.chance(15):
            self.nodes.append(helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array)))
        else:
            self.initializers.append(numpy_helper.from_array(array, name))
        floats = array.astype(F64)
        unit = next((unit for unit in (1, 0.5, 0.25) if all(x % unit == 0 for x in floats.ravel().tolist())), 0)
        return self.noted(Value(name, array.dtype, array.shape, float(np.abs(floats).max(initial=0)), unit))

    def noted(self, value):
        self.known[value.name] = value
        return value

    def retyped(self, value, **facts):
        """For an output that is unlike the node's first."""
        self.values[self.values.index(value)] = value = self.noted(value._replace(**facts))
        return value

    def is_visible(self, *constants):
        names = {entry.name for entry in self.initializers} | {node.output[0] for node in self.nodes}
        return all(value is None or value.name in names for value in constants)

    def weight(self, shape, dtype=F32, scale=1, positive=False):
        """Random constants, which are often those of an earlier call."""
        need(is_static(*shape) and math.prod(shape) <= self.max_elements)
        key = tuple(shape), dtype, scale, positive
        if (earlier := [value for other, value in self.weights if other == key]) and self.chance(30):
            return self.among(earlier)
        array = self._elements(shape, dtype)
        array = np.abs(array) + (0.5 if dtype.kind == "f" else 1) if positive else array
        self.weights.append((key, self.constant(array * scale, dtype)))
        return self.weights[-1][1]

    def op(self, op, *inputs, like=None, shapes=None, **options):
        """Add a node. Its result is like the first input but for the fields of `Value` among the options.

        The other options are attributes, and become inputs at the opsets that want that. `shapes` asks for a list.
        """
        like = (like or inputs[0])._replace(**{key: options.pop(key) for key in Value._fields if key in options})
        inputs = self._with_attributes(op, list(inputs), options)
        attributes = {key: value for key, value in options.items() if value is not None}
        need(_runs(op, self.opset, tuple(x and x.dtype for x in inputs), tuple(attributes)))
        need(not any(isinstance(value, Value) or value == [] for value in attributes.values()))
        results = [self.result(like, tuple(shape)) for shape in shapes or [like.shape]]
        # ONNX Runtime computes float16 as float32, and does not round between such ops.
        need(like.dtype != F16 or results[0].unit or op == "Cast")
        self.add(op, inputs, [result.name for result in results], **attributes)
        self.values += results
        return results if shapes else results[0]

    def add(self, op, inputs, outputs, **attributes):
        self.nodes.append(helper.make_node(op, [x.name if x else "" for x in inputs], outputs, **attributes))

    def _with_attributes(self, op, inputs, options):
        since, *keys = _INPUTS_SINCE.get(op) or _INPUTS_SINCE.get(op[:6], (0,))
        for key in keys if self.opset >= since else ():
            given = options.pop(key, None)
            if given is not None and not isinstance(given, Value):
                dtype = inputs[0].dtype if key in ("min", "max", "value") else I64
                given = self.constant([given] if key == "k" else given, dtype)
            inputs.append(given)
        while inputs and inputs[-1] is None:
            inputs.pop()
        return inputs

    def result(self, like, shape):
        need(
            len(shape) <= MAX_RANK and most(math.prod(shape)) <= self.max_elements and min(map(least, (0, *shape))) == 0
        )
        bound, unit = like.bound, like.unit
        if like.dtype == BOOL:
            bound = unit = 1
        elif not like.is_float:
            need(bound <= min(ml_dtypes.iinfo(like.dtype).max, 2**20))
            unit = 1
        elif not unit or bound / unit > 1024:  # float16 holds no more exactly.
            need(bound <= MAX_ROUNDED)
            unit = 0
        return self.noted(Value(self.name(), like.dtype, shape, bound, unit))

    def attempt(self, step, *arguments):
        """The step's result, or None if it had to be taken back."""
        lists = self.nodes, self.values, self.inputs, self.initializers, self.weights, self.finals
        lengths = [len(entries) for entries in lists]
        try:
            return step(self, *arguments)
        except Skip:
            for entries, length in zip(lists, lengths, strict=True):
                del entries[length:]
            return None

    @contextmanager
    def hidden(self):
        """No other step gets the values made here, but for one that is `offered`. They may be huge, or not finite."""
        count, self._offered = len(self.values), []
        yield
        self.values[count:], self._offered = self._offered, []

    def offered(self, value):
        self._offered.append(value)
        return value

    def final(self, value, other):
        """Make it an output that no step reads. The graph goes on from the other."""
        need(not self.depth)
        self.values.remove(value)
        self.finals.append(value)
        return other

    @contextmanager
    def body(self, *formal):
        """Nodes go to the list that this yields, and may read all outer values."""
        outer = self.nodes, self.values, self.weights
        self.nodes, self.values, self.weights = [], [*self.values, *formal], self.weights[:]
        self.depth += 1
        try:
            yield self.nodes
        finally:
            self.nodes, self.values, self.weights = outer
            self.depth -= 1
