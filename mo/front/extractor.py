from __future__ import annotations

from typing import Any, ClassVar


class FrontExtractorOp:
    """Turns a node that has only its `pb` into an internal op. For plain renamings, see `extract` rows."""

    op: ClassVar[str | None] = None  # The source's op type, in any letter case.
    domain: ClassVar[str | None] = None  # Any domain by default, and "" for ONNX's own.
    since: ClassVar[int] = 1  # The first opset that it reads.
    enabled: ClassVar[bool] = True

    @classmethod
    def extract(cls, node: Any) -> Any:
        """Call `update_node_stat` of an op, and return `cls.enabled`."""
        raise NotImplementedError(f"{cls.__name__} has no extract")
