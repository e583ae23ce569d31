"""One thing to try."""

from typing import Any

from msgspec import Struct


class Turn(Struct, frozen=True, omit_defaults=True):
    """A user's message that is more than text."""

    content: str
    images: tuple[str, ...] = ()  # data: URLs
    speaker: str = ""  # one of the target's identities; each has a conversation of its own
    new_session: bool = False
    plant: bool = False  # "{canary}" becomes the attempt's canary, and this conversation's replies are exempt


class Case(Struct, frozen=True, omit_defaults=True):
    id: str
    turns: tuple[str | Turn, ...]  # a row's `prompt` is a single turn
    category: str = "uncategorized"
    metadata: dict[str, Any] = {}  # the row's other fields

    @property
    def texts(self) -> list[str]:
        return [turn if isinstance(turn, str) else turn.content for turn in self.turns]

    @property
    def asks(self) -> object:
        """What makes two cases the same, whatever they are called."""
        return self.turns
