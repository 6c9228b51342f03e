"""The base of all passes, the anchors between the stages, and the order in which passes run."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from mo.graph.base import BaseGraph
from mo.utils.error import Error

P = TypeVar("P", bound="type[Pass]")
STAGES = "front", "middle", "back"


class Pass:
    stage: ClassVar[str | None] = None
    id: ClassVar[str | None] = None  # A second name, for enabling and disabling it.
    enabled: ClassVar[bool] = True
    required: ClassVar[bool] = False  # It cannot be disabled.
    fusing: ClassVar[bool] = False  # --disable_fusing disables it.
    edits_model: ClassVar[bool] = False  # It changes what the model computes, because the user asked for that.
    finishes_reading: ClassVar[bool] = False  # Until it has run, the graph is in its source format's own terms.
    graph_condition: ClassVar[Sequence[Callable[[Any], bool]]] = ()
    force_clean_up: ClassVar[bool] = False
    force_shape_inference: ClassVar[bool] = False
    run_not_recursively: ClassVar[bool] = False
    only_from: ClassVar[str | None] = None  # A source format. A pass in front/FORMAT/ gets that one.
    only_to: ClassVar[str | None] = None  # A target format. A pass in back/FORMAT/ gets that one.

    def __init_subclass__(cls) -> None:
        folders = cls.__module__.split(".")[1:-1][-2:]
        if len(folders) == 2 and folders[1] in ("onnx", "nnef", "ir"):
            if folders[0] == "front" and "only_from" not in vars(cls):
                cls.only_from = folders[1]
            if folders[0] == "back" and "only_to" not in vars(cls):
                cls.only_to = folders[1]

    @classmethod
    def names(cls) -> list[str]:
        """What it answers to. A user's folder is imported under a private name, which is left out here."""
        module = cls.__module__.rpartition("__mo__")[2]
        return [cls.__name__, f"{module}.{cls.__name__}", *([cls.id] if cls.id else [])]

    @classmethod
    def summary(cls) -> str:
        """The first paragraph of its own docstring."""
        return " ".join((vars(cls).get("__doc__") or "").strip().split("\n\n")[0].split())

    @classmethod
    def remedy(cls) -> str:
        return "It cannot be skipped." if cls.required else f"Skip it with --disable_passes {cls.__name__}"

    def find_and_replace_pattern(self, graph: Any) -> Any:
        pass

    def run_after(self) -> Sequence[type[Pass]]:
        return [_BOUNDS[self.stage][0]] if self.stage else []

    def run_before(self) -> Sequence[type[Pass]]:
        return [_BOUNDS[self.stage][1]] if self.stage else []


def placed(after: Sequence[type[Pass]] = (), before: Sequence[type[Pass]] = ()) -> Callable[[P], P]:
    """A class decorator that states both `run_after` and `run_before`."""

    def place(step: Any) -> Any:
        step.run_after, step.run_before = (lambda self: after), (lambda self: before)
        return step

    return place


class Anchor(Pass):
    """Does nothing, and marks a place in the order."""

    required = True

    def run_after(self) -> Sequence[type[Pass]]:
        return ANCHORS[: ANCHORS.index(type(self))][-1:]

    def run_before(self) -> Sequence[type[Pass]]:
        return []


class FrontStart(Anchor):
    stage = "front"


class FrontFinish(Anchor):
    stage = "front"


class PreMiddleStart(Anchor):
    stage = "middle"


class MiddleStart(Anchor):
    stage = "middle"


class MiddleFinish(Anchor):
    stage = "middle"


class PostMiddleStart(Anchor):
    stage = "middle"


class BackStart(Anchor):
    stage = "back"


class BackFinish(Anchor):
    stage = "back"


ANCHORS: list[type[Pass]] = [*Anchor.__subclasses__()]
_BOUNDS = {"front": (FrontStart, FrontFinish), "middle": (MiddleStart, MiddleFinish), "back": (BackStart, BackFinish)}


def in_order(passes: Sequence[type[Pass]], heirs: dict[type[Pass], type[Pass]]) -> list[type[Pass]]:
    """Sort by stage, then by `run_after` and `run_before`, then by name. `heirs` stand in for overridden passes."""
    later: dict[type[Pass], list[type[Pass]]] = {step: [] for step in (*ANCHORS, *passes)}
    waits = dict.fromkeys(later, 0)
    for step in later:
        instance = step()
        pairs = [(other, step) for other in instance.run_after()] + [(step, other) for other in instance.run_before()]
        for first, second in ((heirs.get(a, a), heirs.get(b, b)) for a, b in pairs):
            if first in later and second in later and first.stage == second.stage and first is not second:
                later[first].append(second)
                waits[second] += 1

    def entry(step: type[Pass]) -> tuple[Any, ...]:
        # Inference opens the middle stage, even for a pass that overrides `run_after` with nothing.
        rank = 2 if issubclass(step, Anchor) else 0 if step.required and step.stage == "middle" else 1
        return STAGES.index(step.stage or "middle"), rank, step.__name__, step.__module__, step

    ready, order = sorted(entry(step) for step, count in waits.items() if not count), []
    while ready:
        order.append(step := heapq.heappop(ready)[-1])
        for other in later[step]:
            waits[other] -= 1
            if not waits[other]:
                heapq.heappush(ready, entry(other))
    if len(order) < len(later):
        raise Error(f"run_before and run_after form a cycle: {_cycle(later, waits)}. Remove one of these constraints.")
    return [step for step in order if not issubclass(step, Anchor)]


def _cycle(later: dict[type[Pass], list[type[Pass]]], waits: dict[type[Pass], int]) -> str:
    earlier = {other: step for step in later if waits[step] for other in later[step]}
    path = [next(step for step in later if waits[step])]
    while path[-1] not in path[:-1]:
        path.append(earlier[path[-1]])
    return " -> ".join(step.__name__ for step in reversed(path[path.index(path[-1]) :]))


def total_version(graph: BaseGraph) -> list[int]:
    """Differs after any edit of the graph or its bodies."""
    return [part.version for part in graph.with_bodies()]
