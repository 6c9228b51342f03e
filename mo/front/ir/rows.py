"""Rows that say how a layer is read. A `layer` row that is a plain renaming needs none."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from inspect import Parameter, signature
from types import UnionType
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import numpy as np

from mo.back.ir.layers import Layer, literal
from mo.front.ir.document import SourceLayer, element_type
from mo.graph.port import Tensor
from mo.loading.registry import Registry, declare
from mo.middle.build import Build
from mo.ops.binding import Binding
from mo.ops.op import Op
from mo.utils.error import ModelError, Refusal

Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Words: TypeAlias = tuple[str, ...]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
# Equal shapes, which "none" and "explicit" demand, are a case of numpy's rule. Every row gets this check.
_BROADCAST = Literal["numpy", "none", "explicit"]


def _parse(text: str, kind: Any) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is UnionType:
        return _parse(text, arguments[0])
    if origin is Literal:
        return {choice: choice for choice in arguments}[text.lower()]
    if origin is tuple:
        return tuple(_parse(part.strip(), arguments[0]) for part in text.strip("[] ").split(",") if part.strip())
    if origin is np.dtype:
        return element_type(text)
    if kind is bool:
        return _FLAGS[text.lower()]
    return _guess(text) if kind is None else kind(text)


def _guess(text: str) -> Any:
    """For an attribute whose op does not tell its type."""
    for kind in (int, float, bool, *((Ints, Floats) if "," in text else ())):
        try:
            return _parse(text, kind)
        except (KeyError, ValueError):
            continue
    return text


def attribute(layer: SourceLayer, key: str, kind: Any) -> Any:
    """An attribute that the layer must have, as a value of this type."""
    if key not in layer.data:
        raise ModelError(f"it lacks the attribute {key!r}")
    try:
        return _parse(layer.data[key], kind)
    except (KeyError, ValueError):
        known = f", only {', '.join(get_args(kind))}" if get_origin(kind) is Literal else ""
        raise Refusal(f"mo does not handle {key}={layer.data[key]!r}{known}") from None


class Reading:
    """How the layers of one type, in some opsets, become ops."""

    subjects = ()  # No internal op is looked up by it.

    def __init__(self, type: str, versions: Sequence[int | str], ignore: Collection[str] = ()) -> None:
        self.type, self.ignore = type, ignore
        self.versions = [f"opset{version}" if isinstance(version, int) else version for version in versions]

    def read(self, build: Build, layer: SourceLayer, inputs: list[Tensor]) -> Any:
        raise NotImplementedError

    def _stated(self, layer: SourceLayer, kinds: Mapping[str, Any]) -> dict[str, Any]:
        found = {}
        for key in layer.data:
            if key == "auto_broadcast":
                attribute(layer, key, _BROADCAST)
            elif (name := key.replace("-", "_")) in kinds:
                found[name] = attribute(layer, key, kinds[name])
            elif key not in self.ignore:
                raise Refusal(f"mo does not handle its attribute {key!r}")
        return found


def _check_input_count(inputs: Sequence[Tensor], least: int, most: int | None) -> None:
    if len(inputs) < least or (most is not None and len(inputs) > most):
        limit = f"at least {least}" if len(inputs) < least else f"at most {most}"
        raise ModelError(f"it has {len(inputs)} inputs, but takes {limit}")


class _ByFunction(Reading):
    def __init__(
        self, function: Callable[..., Any], type: str, versions: Sequence[int | str], ignore: Collection[str]
    ) -> None:
        super().__init__(type, versions, ignore)
        self.function = function

    @cached_property
    def _parameters(self) -> list[Parameter]:
        return list(signature(self.function, eval_str=True).parameters.values())[1:]

    @cached_property
    def _kinds(self) -> dict[str, Any]:
        keywords = (x for x in self._parameters if x.kind is x.KEYWORD_ONLY)
        return {x.name: None if x.annotation is x.empty else x.annotation for x in keywords}

    def read(self, build: Build, layer: SourceLayer, inputs: list[Tensor]) -> Any:
        ports = [x for x in self._parameters if x.kind <= x.POSITIONAL_OR_KEYWORD]
        is_variadic = any(x.kind is x.VAR_POSITIONAL for x in self._parameters)
        _check_input_count(inputs, sum(x.default is x.empty for x in ports), None if is_variadic else len(ports))
        defaults = {x.name: x.default for x in self._parameters if x.name in self._kinds and x.default is not x.empty}
        given = defaults | self._stated(layer, self._kinds)
        if "layer" in self._kinds:
            given["layer"] = layer
        if missing := [name for name in self._kinds if name not in given]:
            raise ModelError(f"it lacks the attribute {missing[0]!r}")
        return self.function(build, *inputs, **given)


def reads(type: str, *versions: int | str, ignore: Collection[str] = ()) -> Callable[[_Function], _Function]:
    """Declare that a function reads the layers of this type, in these opsets.

    It gets `build`, then the layer's inputs, and returns a tensor or a list. Its keyword-only parameters are the
    attributes, parsed as their annotations say: `int`, `float`, `bool`, `str`, `Ints`, `Floats`, `Words`, `DType` or
    a `Literal` of lower-case choices. One named `layer` gets the `SourceLayer`. Any other attribute is an error,
    unless `ignore` lists it.
    """

    def add_row(function: _Function) -> _Function:
        vars(function).setdefault("rows", []).append(declare(_ByFunction(function, type, versions, ignore)))
        return function

    return add_row


class _Renaming(Reading):
    """`data` is as in a `layer` row: for each attribute of the layer, that of the op or a fixed value."""

    def __init__(
        self,
        op: type[Op],
        type: str,
        versions: Sequence[int | str],
        data: Mapping[str, Any],
        defaults: bool = False,
        ignore: Collection[str] = (),
    ) -> None:
        super().__init__(type, versions, ignore)
        self.defaults = defaults
        self.op, self.data = op, {key: entry for key, entry in data.items() if key != "auto_broadcast"}
        self._kinds = {key: self._kind(entry) for key, entry in self.data.items()}

    def _kind(self, entry: Any) -> Any:
        if isinstance(entry, literal):
            return Literal[entry.text.lower()]
        example = self.op.attributes[entry] if isinstance(entry, str) else entry
        if isinstance(example, np.dtype | type):
            return np.dtype
        if isinstance(example, tuple | list) and example:
            return tuple[type(example[0]), ...]  # type: ignore[misc]
        return type(example) if isinstance(example, int | float | str) else None

    def read(self, build: Build, layer: SourceLayer, inputs: list[Tensor]) -> Any:
        op, stated, attributes = self.op, self._stated(layer, self._kinds), {}
        least = sum(name[0] != "*" and name[-1] != "?" for name in op.inputs)
        _check_input_count(inputs, least, None if any(name[0] == "*" for name in op.inputs) else len(op.inputs))
        for key, entry in self.data.items():
            if isinstance(entry, str) and key in stated:
                attributes[entry] = stated[key]
            elif isinstance(entry, str) and op.attributes[entry] is not False and not self.defaults:
                raise ModelError(f"it lacks the attribute {key!r}")  # OpenVINO's default need not be the op's.
            elif not isinstance(entry, str | literal) and stated.get(key, entry) != entry:
                raise Refusal(f"mo does not handle {key}={layer.data[key]!r}")
        return build.all(op, *inputs, outputs=len(layer.outputs) if op.has_several_outputs() else 0, **attributes)


def renames(
    op: type[Op], type: str, *versions: int | str, defaults: bool = False, ignore: Collection[str] = (), **data: Any
) -> object:
    """Declare that a layer is this op, with the same inputs. Other keywords are as in a `layer` row.

    `defaults` says that an attribute which the layer leaves out has the op's default.
    """
    return declare(_Renaming(op, type, versions, data, defaults, ignore))


def _inverse(row: Layer) -> Reading | None:
    """The reading of a `layer` row, if it is a plain renaming."""
    if row.plan.inputs or row.children or any(isinstance(entry, Binding) for entry in row.plan.data.values()):
        return None
    mapped = [entry for entry in row.plan.data.values() if isinstance(entry, str)]
    if row.plan.when and any(name in row.op.attributes and name not in mapped for name in row.plan.when.names):
        return None  # The layer's type stands for a value of that attribute.
    return _Renaming(row.op, row.type, [row.version], row.plan.data)


class _UsersOp(Reading):
    """An op that is written as a layer of its own type and version, with its attributes as they are."""

    def __init__(self, op: type[Op]) -> None:
        super().__init__(op.type or op.op, [op.version or "extension"])
        self.op = op

    def read(self, build: Build, layer: SourceLayer, inputs: list[Tensor]) -> Any:
        if self.op.is_declarative():
            data = {name: name for name in self.op.attributes}
            return _Renaming(self.op, self.type, self.versions, data, defaults=True).read(build, layer, inputs)
        stated = {key: _guess(text) for key, text in layer.data.items()}
        return build.all(self.op, *inputs, outputs=len(layer.outputs), **stated)


def readings(registry: Registry) -> dict[tuple[str, str], Reading]:
    """By the type in lower case, as OpenVINO takes any, and the version. A later folder's row wins."""
    registry.load("front/ir", "back/ir")
    if Reading not in registry.tables:
        own = [(rank, _UsersOp(op)) for rank, op in registry.classes(Op) if rank and op.op]
        inverses = [(rank, found) for rank, row in registry.rows(Layer)[::-1] if (found := _inverse(row))]
        ranked = sorted([*own, *inverses, *registry.rows(Reading)], key=lambda entry: entry[0])
        registry.tables[Reading] = {(row.type.lower(), version): row for _, row in ranked for version in row.versions}
    return registry.tables[Reading]  # type: ignore[no-any-return]
