"""The pass that applies the rows of this folder."""

from extensions.front.editing import EditModel
from mo.graph.base import BaseGraph
from mo.passes import FrontStart, Pass, placed


@placed(after=[EditModel], before=[FrontStart])
class ExtractNnef(Pass):
    """Restates NNEF's operations in internal ops, once the shapes of the inputs are settled."""

    stage, required, finishes_reading, run_not_recursively = "front", True, True, True

    def find_and_replace_pattern(self, graph: BaseGraph) -> None:
        from mo.front.nnef.expansion import expand

        expand(graph)
