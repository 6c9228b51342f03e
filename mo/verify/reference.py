"""What the converted model should give: the source's results."""

from __future__ import annotations

from mo.graph.base import BaseGraph
from mo.utils.error import Error
from mo.verify.runtimes import Feed, Runner, RuntimeRefusal, onnxruntime_runner
from mo.verify.sources import source_of


class Reference:
    def __init__(self, graph: BaseGraph) -> None:
        if "source" not in graph.graph:
            raise Error("--verify needs a graph that was read from a model")
        self.source = source_of(graph)
        try:
            self._run = self.source.runner()
        except RuntimeRefusal as refusal:
            raise Error(f"the source model cannot be run, so leave out --verify. {refusal}") from None

    def run(self, feed: Feed) -> Feed:
        """From the converted model's inputs to the outputs that it should give."""
        return self._run(feed)

    def nudged(self, seed: int) -> Runner:
        """Like `run`, with the source's weights moved by a rounding error."""
        return onnxruntime_runner(self.source.nudged(seed))
