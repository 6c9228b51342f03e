"""The older forms of the ops that sample an image."""

from extensions.ops.image_sampling import GridSample, RoiAlign
from mo.front.onnx.mapping import Attribute, extract

_OLD_NAMES = {"linear": "bilinear", "cubic": "bicubic"}

extract(
    "GridSample",
    GridSample,
    since=16,
    mode=Attribute("mode", lambda mode: mode.removeprefix("bi"), lambda mode: _OLD_NAMES.get(mode, mode)),
    writes=lambda x: x.facts.shape is None or x.rank == 4,
)
extract("RoiAlign", RoiAlign, since=10, fixed={"coordinate_transformation_mode": "output_half_pixel"})
