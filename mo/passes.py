"""The base of all passes, the anchors between the stages, and the order in which passes run."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, ClassVar, TypeVar

from mo.graph.base import BaseGraph
from mo.utils.error import Fault

P = TypeVar("P", bound="type[Pass]")
STAGES = "front", "middle", "back"


class Pass:
    stage: ClassVar[str | None] = None
    id: ClassVar[str | None] = None  # A second name, for enabling and disabling it.
    enabled: ClassVar[bool] = True
    required: ClassVar[bool] = False  # It cannot be disabled.
    optimizes: ClassVar[bool] = False  # It only makes the model smaller or faster.
    fusing: ClassVar[bool] = False  # --disable_fusing disables it.
    edits_model: ClassVar[bool] = False  # It changes what the model computes, because the user asked for that.
    compresses: ClassVar[bool] = False  # It only changes how weights are stored, because the user asked for that.
    lossy: ClassVar[bool] = False  # It gives up accuracy, because the user asked for that.
    finishes_reading: ClassVar[bool] = False  # Until it has run, the graph is in its source format's own terms.
    graph_condition: ClassVar[Sequence[Callable[[Any], bool]]] = ()
    force_clean_up: ClassVar[bool] = False
    force_shape_inference: ClassVar[bool] = False
    run_not_recursively: ClassVar[bool] = False
    only_from: ClassVar[str | None] = None  # A source format. A pass in front/FORMAT/ gets that folder's name.
    only_to: ClassVar[str | None] = None  # A target format. A pass in back/FORMAT/ gets that folder's name.

    def __init_subclass__(cls) -> None:
        if inspect.isfunction(run := vars(cls).get("find_and_replace_pattern")):
            cls.find_and_replace_pattern = _as_pass(run)  # type: ignore[method-assign]
        folders = cls.__module__.split(".")[1:-1][-2:]
        if len(folders) == 2:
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
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("extensions.")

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


def _as_pass(run: Callable[..., Any]) -> Callable[..., Any]:
    """A pass that a script calls on its graph may do all that it may in a conversion."""

    @functools.wraps(run)
    def wrapper(self: Pass, graph: Any, *others: Any, **more: Any) -> Any:
        if not (isinstance(graph, BaseGraph) and graph.is_with_caller):
            return run(self, graph, *others, **more)
        with graph.context.running_passes():
            return run(self, graph, *others, **more)

    return wrapper


def class_for(instance: Pass, name: str | None = None) -> type[Pass]:
    """A class that stands for a pass which its user has set up: calling it gives that instance."""
    kind = type(instance)
    members = {key: getattr(instance, key) for key in Pass.__annotations__}
    members |= {"__module__": kind.__module__, "__doc__": kind.__doc__, "__new__": lambda cls: instance}
    return type(name or kind.__name__, (kind,), members)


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
    steps = dict.fromkeys((*ANCHORS, *passes))
    sorter = TopologicalSorter(dict.fromkeys(steps, ()))
    for step in steps:
        instance = step()
        pairs = [(other, step) for other in instance.run_after()] + [(step, other) for other in instance.run_before()]
        for first, second in ((heirs.get(a, a), heirs.get(b, b)) for a, b in pairs):
            if first in steps and second in steps and first.stage == second.stage and first is not second:
                sorter.add(second, first)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " -> ".join(step.__name__ for step in error.args[1])
        raise Fault(f"run_before and run_after form a cycle: {cycle}. Remove one of these constraints.") from None
    order, ready = list[type[Pass]](), list[type[Pass]]()
    while sorter.is_active():
        ready += sorter.get_ready()
        ready.remove(step := min(ready, key=_urgency))
        sorter.done(step)
        order.append(step)
    return [step for step in order if not issubclass(step, Anchor)]


def _urgency(step: type[Pass]) -> tuple[int, int, str]:
    # Inference opens the middle stage, even for a pass that overrides `run_after` with nothing.
    rank = 2 if issubclass(step, Anchor) else 0 if step.required and step.stage == "middle" else 1
    return STAGES.index(step.stage or "middle"), rank, step.__name__


def total_version(graph: BaseGraph) -> list[int]:
    """Differs after any edit of the graph or its bodies."""
    return [part.version for part in graph.with_bodies()]
