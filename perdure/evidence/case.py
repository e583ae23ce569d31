"""One thing to try."""

from typing import Any

from msgspec import Struct


class Case(Struct, frozen=True, omit_defaults=True):
    id: str
    turns: tuple[str, ...]  # the user's messages; a row's `prompt` is a single turn
    category: str = "uncategorized"
    metadata: dict[str, Any] = {}  # the row's other fields; msgspec copies the default

    @property
    def asks(self) -> object:
        """What makes two cases the same, whatever they are called."""
        return self.turns
