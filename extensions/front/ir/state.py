"""ReadValue and Assign."""

from __future__ import annotations

from extensions.ops.state import Assign, ReadValue
from mo.front.ir.document import SourceLayer, element_type
from mo.front.ir.interface import declared_shape
from mo.front.ir.rows import reads
from mo.graph.port import Tensor
from mo.middle.build import Build


@reads("ReadValue", 3, 6)
def read_value(
    build: Build,
    initial: Tensor | None = None,
    *,
    variable_id: str,
    variable_type: str = "dynamic",
    variable_shape: str | None = None,
    layer: SourceLayer,
) -> Tensor:
    """Older files tell the variable's shape only on the port."""
    stated = layer.outputs[0].stated_facts()
    dtype = (initial.dtype if initial else stated.dtype) if variable_type == "dynamic" else element_type(variable_type)
    shape = stated.shape if variable_shape is None else declared_shape(layer, "variable_shape")[0]
    return build(ReadValue, initial, variable_id=variable_id, data_type=dtype, shape=shape)


@reads("Assign", 3, 6)
def assign(build: Build, value: Tensor, *, variable_id: str) -> Tensor:
    return build(Assign, value, variable_id=variable_id)
