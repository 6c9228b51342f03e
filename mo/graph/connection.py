"""A source and some of its consumers, for rewiring them together."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mo.utils.error import Fault

if TYPE_CHECKING:
    from mo.graph.node import Node
    from mo.graph.port import InputPort, Tensor
    from mo.graph.views import PortData


class Connection:
    """A snapshot: edits made in other ways after `get_connection()` do not show in it."""

    __slots__ = ("destinations", "source")

    def __init__(self, source: Tensor | None, destinations: list[InputPort]) -> None:
        self.source, self.destinations = source, destinations

    @property
    def data(self) -> PortData:
        return (self.source or self.destinations[0]).data

    def get_source(self) -> Tensor | None:
        return self.source

    def get_destinations(self) -> list[InputPort]:
        return self.destinations

    def get_destination(self) -> InputPort | None:
        if len(self.destinations) > 1:
            raise Fault(f"{self.source} has {len(self.destinations)} consumers, where one was expected")
        return self.destinations[0] if self.destinations else None

    def set_source(self, port: Tensor, attributes_save_mode: str | None = "merge") -> None:
        """Repoint the consumers. Tensor names follow them once the old source has no other consumer."""
        old, self.source = self.source, port
        for destination in self.destinations:
            port.connect(destination)
        if old is None or old is port or attributes_save_mode == "source":
            return
        if old.node.op != "Parameter" and all(node is port.node for node, _ in old.consumers):
            if attributes_save_mode == "dest":
                port.names = ()
            old.move_names(port)

    def set_destination(self, port: InputPort, attributes_save_mode: str | None = None) -> None:
        if old := self.get_destination():
            old.disconnect()
        if self.source is not None:
            self.source.connect(port)
        self.destinations = [port]

    def add_destination(self, port: InputPort) -> None:
        if self.source is None:
            raise Fault(f"cannot add {port} to a connection that has no source")
        self.source.connect(port)
        self.destinations.append(port)

    def remove(self) -> None:
        for destination in self.destinations:
            destination.disconnect()
        self.source, self.destinations = None, []

    def insert_node(self, new_node: Node, attributes_save_mode: str = "merge") -> None:
        source = self.source
        self.set_source(new_node.out_port(0), attributes_save_mode)
        new_node.set_input(0, source)
