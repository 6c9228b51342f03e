"""Where the axes lie in NCHW and NHWC, and in their kin of other ranks."""

from mo.utils.error import Fault


def _is_channels_last(layout: str) -> bool:
    if layout not in ("NCHW", "NHWC"):
        raise Fault(f"the layout {layout!r} is neither NCHW nor NHWC")
    return layout == "NHWC"


def _spatial_axis(layout: str, rank: int, from_back: int) -> int:
    if rank < from_back + 2:
        raise Fault(f"a tensor of rank {rank} has fewer than {from_back} spatial axes")
    return rank - from_back - _is_channels_last(layout)


def get_batch_dim(layout: str, shape_len: int) -> int:
    _is_channels_last(layout)
    return 0


def get_features_dim(layout: str, shape_len: int) -> int:
    return shape_len - 1 if _is_channels_last(layout) else 1


def get_depth_dim(layout: str, shape_len: int) -> int:
    return _spatial_axis(layout, shape_len, 3)


def get_height_dim(layout: str, shape_len: int) -> int:
    return _spatial_axis(layout, shape_len, 2)


def get_width_dim(layout: str, shape_len: int) -> int:
    return _spatial_axis(layout, shape_len, 1)
