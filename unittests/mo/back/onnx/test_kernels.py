"""What ONNX Runtime runs, it still runs at any other opset."""

from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import defs
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

import mo
from mo.back.onnx.kernels import lacks_kernel
from mo.builder import Builder
from mo.front.onnx.schemas import newest_opset, schema_of
from mo.utils.error import Error
from unittests.conversion import check_onnx, convert, newest_runnable_opset, op_counts, run_onnxruntime

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = {f"tensor({name})" for name in ("bool", "float", "double", *INTEGERS)}
OPSETS = range(7, newest_runnable_opset() + 1)


def registered(op_type, since, kernels):
    """The types by variable, or None if there is no kernel. An open range of versions counts for its first only."""
    types = None
    for kernel in kernels[op_type]:
        first, last = kernel.version_range
        if first == since or first < since <= last < 2**31 - 1:
            types = defaultdict(set) if types is None else types
            for variable, names in kernel.type_constraints.items():
                types[variable].update(names)
    return types


def test_mo_knows_every_gap_in_the_kernel_registry():
    kernels, missing, gaps = defaultdict(list), set(), 0
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels[kernel.op_name].append(kernel)
    for op_type in {schema.name for schema in defs.get_all_schemas() if not schema.domain} - {"Constant"}:
        for opset in OPSETS:
            if (schema := schema_of(op_type, opset)) is None or schema.source.deprecated:
                continue
            types = registered(op_type, schema.since, kernels)
            if types is None and schema.has_body:
                continue
            for port in *schema.inputs, *schema.outputs:
                for text in port.types & TYPES:
                    if types is None or text not in types.get(port.variable, TYPES):
                        gaps += 1
                        if not lacks_kernel(op_type, opset, port, text):
                            missing.add((op_type, schema.since, port.variable, text))
    assert gaps and not missing


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "uint32", "float16", "float64"])
@pytest.mark.parametrize("op", ["Relu", "Clip", "Max", "ReduceMax"])
def test_a_model_still_runs_at_another_opset(op, dtype):
    b, values = Builder(18), np.array([-3, 0, 2, 100]).astype(dtype)
    bounds = {"Clip": values[1:3], "Max": values[2:3]}.get(op, ())
    try:
        model = b.model(y=getattr(b, op)(b.input("x", dtype, [4]), *bounds))
        wanted = run_onnxruntime(model, {"x": values})
    except (Error, NoKernel):
        pytest.skip("ONNX Runtime does not run the source")
    for opset in {11, 12, 13, min(23, OPSETS[-1])}:
        check_onnx(model, {"x": values}, wanted=wanted, opset=opset)


@pytest.mark.skipif(OPSETS[-1] < 28, reason="needs opset 28")
@pytest.mark.parametrize(
    ("op", "dtype", "source", "target", "attributes"),
    [
        ("Swish", "float32", 24, 25, {}),
        ("DepthToSpace", "int32", 28, 13, {"blocksize": 2}),
        ("GlobalLpPool", "float32", 18, 22, {}),
    ],
)
def test_an_op_that_runs_at_some_opsets_only(op, dtype, source, target, attributes):
    b = Builder(source)
    check_onnx(b.model(y=getattr(b, op)(b.input("x", dtype, [1, 4, 2, 3]), **attributes)), opset=target)


@pytest.mark.parametrize("opset", [None, 13])
def test_a_node_that_had_no_kernel_stays_as_it_is(opset):
    b = Builder(18)
    model = b.model(y=b.Conv(b.input("x", np.float64, [1, 1, 4]), np.ones((1, 1, 2))))
    written = mo.to_onnx(convert(model), target_opset=opset)
    onnx.checker.check_model(written, full_check=True)
    assert op_counts(written) == {"Conv": 1}


@pytest.mark.skipif(newest_opset() < 22, reason="needs opset 22")
def test_an_opset_without_a_kernel_is_refused():
    b = Builder(18)
    model = b.model(y=b.Multinomial(b.input("x", np.float32, [1, 4])))
    with pytest.raises(Error, match=r"no kernel for Multinomial .* Leave out --target_opset"):
        mo.to_onnx(convert(model), target_opset=22)
