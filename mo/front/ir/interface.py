"""The names and shapes of an IR's inputs and outputs."""

from __future__ import annotations

from typing import Any

from mo.front.ir.document import Endpoint, Net, SourceLayer, split_names
from mo.front.ir.rows import Words, attribute
from mo.utils.error import ModelError


def interface_names(net: Net) -> tuple[list[str], list[str]]:
    """One name for each input, and one for each output."""
    taken: dict[str, Endpoint] = {}
    for layer in net.parameters:
        names = layer.outputs[0].names
        name = layer.name if layer.name in names or not names else names[0]
        if name in taken:
            raise ModelError(f"two inputs are both named {name!r}. Rename one.")
        taken[name] = layer.id, 0
    inputs, outputs = list(taken), []
    for layer in net.results:
        outputs.append(_output_name(net, layer, taken))
        taken[outputs[-1]] = layer.sources[layer.input_ids[0]]
    return inputs, outputs


def _output_name(net: Net, result: SourceLayer, taken: dict[str, Endpoint]) -> str:
    """A tensor may have many names. Writers tell which one is the output's by `output_names`, or by the Result's."""
    source = result.sources[result.input_ids[0]]
    producer, idx = net.layers[source[0]], source[1]
    names = split_names(result.element.get("output_names")) or producer.outputs[idx].names
    hinted = [name for name in names if f"{result.name}/".startswith(f"{name}/") and taken.get(name, source) == source]
    if hinted:
        return max(hinted, key=len)
    # Before tensors had names, an output went by that of its layer.
    unnamed = producer.name if len(producer.outputs) == 1 else f"{producer.name}.{idx}"
    choices = *(names or [unnamed]), result.name
    return next((name for name in choices if name not in taken), f"{result.name}/{result.id}")


def declared_shape(layer: SourceLayer, key: str = "shape") -> tuple[Any, Any]:
    """A Parameter's shape, with None for what is open, and the bounds of its dimensions if any has some."""
    if layer.data.get(key, "").strip("[] ") == "...":
        return None, None
    try:
        limits = [_limits(text) for text in attribute(layer, key, Words)]
    except ValueError:
        raise ModelError(f"{layer.data[key]!r} is no shape") from None
    bounds = tuple(None if least == most or (least, most) == (0, None) else (least, most) for least, most in limits)
    return tuple(least if least == most else None for least, most in limits), bounds if any(bounds) else None


def _limits(text: str) -> tuple[int, int | None]:
    if text in ("?", "-1"):
        return 0, None
    first, last = text.split("..") if ".." in text else (text, text)
    least, most = int(first or 0), None if last in ("", "-1") else int(last)
    if least < 0 or (most is not None and not least <= most < 2**63):
        raise ValueError
    return least, most
