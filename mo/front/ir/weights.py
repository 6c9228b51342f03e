"""The constants of an IR, which are spans of the `.bin` file beside it."""

from __future__ import annotations

import math
import os

from mo.front.ir.document import SourceLayer, element_type
from mo.front.ir.rows import Ints, attribute
from mo.graph.arrays import Constant, FileArray, SourceFile
from mo.graph.dtypes import byte_size
from mo.utils.error import ModelError

_EAGER_BYTES = 1024  # Axes, shapes and the like, which inference reads at once.
_MAX_RANK, _MAX_SIZE = 32, 2**59  # numpy makes no larger array, even an empty one.


class Weights:
    def __init__(self, xml: str) -> None:
        self.path = os.path.splitext(xml)[0] + ".bin"
        self._file: SourceFile | None = None  # A model without constants needs none.
        self._spans: dict[object, Constant] = {}

    def constant(self, layer: SourceLayer) -> Constant:
        dtype, shape = element_type(attribute(layer, "element_type", str)), attribute(layer, "shape", Ints)
        offset, size = attribute(layer, "offset", int), attribute(layer, "size", int)
        if min(shape, default=0) < 0 or len(shape) > _MAX_RANK or math.prod(filter(None, shape)) >= _MAX_SIZE:
            raise ModelError(f"a constant cannot have the shape {list(shape)}")
        # OpenVINO stores an empty tensor as one byte.
        if (needed := byte_size(dtype, math.prod(shape))) != size and needed:
            raise ModelError(f"its size is {size} bytes, but {dtype} of shape {list(shape)} takes {needed}")
        file = self._source()
        if offset < 0 or offset + needed > file.size:
            raise ModelError(
                f"its bytes {offset} to {offset + needed} lie outside {self.path}, which has {file.size}. "
                "That file is cut short, or belongs to another model"
            )
        if (value := self._spans.get(key := (offset, dtype, shape))) is None:
            span = FileArray(dtype, shape, file, offset)
            value = self._spans[key] = span.load() if needed <= _EAGER_BYTES else span
        return value

    def _source(self) -> SourceFile:
        if self._file is None:
            if not os.path.isfile(self.path):
                raise ModelError(
                    f"the weights file {self.path} is missing. It must lie beside the .xml, with the same name"
                )
            self._file = SourceFile(self.path)
        return self._file
