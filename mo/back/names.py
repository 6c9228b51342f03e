"""Unique names for writers."""


class Names(set[str]):
    """The names that are taken in one namespace of a file."""

    def __init__(self) -> None:
        super().__init__()
        self._next: dict[str, int] = {}

    def claim(self, wish: str) -> str:
        name = wish
        while name in self:
            self._next[wish] = number = self._next.get(wish, 0) + 1
            name = f"{wish}_{number}"
        self.add(name)
        return name
