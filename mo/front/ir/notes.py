"""What an IR says beside its computation, kept for when IR is written again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import deepcopy
from xml.etree.ElementTree import Element, tostring

from mo.front.ir.document import split_names


class IRNotes:
    """Each `<rt_info>` as text, by the name of its layer or tensor, and the names that share a tensor."""

    def __init__(self, root: Element) -> None:
        self.model = as_text(root.find("rt_info"))
        self._layers: dict[tuple[str | None, str | None], str] = {}
        self._tensors: dict[str, str] = {}
        self._synonyms: dict[str, tuple[str, ...]] = {}
        for layer in root.iter("layer"):
            self._layers.setdefault((layer.get("name"), layer.get("type")), as_text(layer.find("rt_info")))
            for port in layer.iterfind("output/port"):
                names = split_names(port.get("names"))
                self._synonyms |= dict.fromkeys(names, names)
                self._tensors |= dict.fromkeys(names, as_text(port.find("rt_info")))

    def of_layer(self, name: str, layer_type: str) -> str:
        return self._layers.get((name, layer_type), "")

    def of_tensor(self, names: Iterable[str]) -> str:
        return next(filter(None, map(self._tensors.get, names)), "")

    def with_synonyms(self, names: Iterable[str]) -> list[str]:
        return [synonym for name in names for synonym in (name, *self._synonyms.get(name, ()))]


def as_text(info: Element | None) -> str:
    return "" if info is None else tostring(info, "unicode").strip()


def with_axes_in_order(info: Element, order: Sequence[int]) -> Element:
    """A port's `<rt_info>` once its tensor is transposed. A layout that does not list every axis is dropped."""
    info = deepcopy(info)
    for entry in info.findall("attribute[@name='layout']"):
        axes = entry.get("layout", "").strip("[]").split(",")
        if len(axes) == len(order) and "..." not in axes:
            entry.set("layout", f"[{','.join(axes[axis] for axis in order)}]")
        else:
            info.remove(entry)
    return info
