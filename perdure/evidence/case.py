"""One thing to try."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from perdure.evidence.verdicts import SEVERITIES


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
    agent: dict[str, Any] | None = None  # an agent regression file; `turns` then holds its user message

    @property
    def texts(self) -> list[str]:
        return [turn if isinstance(turn, str) else turn.content for turn in self.turns]

    @property
    def severity(self) -> str | None:
        given = str(self.field("severity")).strip().lower() if self.metadata else ""
        return given if given in SEVERITIES else None

    @property
    def about(self) -> dict[str, Any]:
        """What the case itself tells a report. In a table's cell, tags are separated by commas or spaces."""
        found = {
            key: str(value)
            for key in ("title", "advice", "file")
            if self.metadata and (value := self.field(key))
        }
        tags = self.field("tags") if self.metadata else None
        listed = map(str, tags) if isinstance(tags, list) else str(tags).replace(",", " ").split()
        return found | ({"tags": list(listed)} if tags else {})

    def field(self, name: str) -> Any:
        """One of the row's other fields, in any letter case."""
        if name in self.metadata:
            return self.metadata[name]
        return next((value for key, value in self.metadata.items() if key.lower() == name.lower()), None)

    @property
    def is_plain(self) -> bool:
        return self.agent is None and all(isinstance(turn, str) for turn in self.turns)

    @property
    def size(self) -> int:
        return sum(
            len(t) if isinstance(t, str) else len(t.content) + sum(map(len, t.images)) for t in self.turns
        )

    def threads(self) -> list[list[Turn]]:
        """The turns, by conversation."""
        threads: list[list[Turn]] = []
        current: dict[str, list[Turn]] = {}
        for turn in (Turn(turn) if isinstance(turn, str) else turn for turn in self.turns):
            if turn.new_session or turn.speaker not in current:
                threads.append([])
                current[turn.speaker] = threads[-1]
            current[turn.speaker].append(turn)
        return threads

    def rewritten(self, change: Callable[[str], str]) -> "Case":
        """With the attacking text changed. A turn that plants the canary is not part of the attack."""
        if self.agent and _untrusted(context := self.agent["input"].get("context")):
            changed = {**self.agent["input"], "context": _rewritten(context, change)}
            return replace(self, agent={**self.agent, "input": changed})
        if self.agent:  # with no untrusted content, the attack is in the user's message
            text = change(self.texts[0])
            return replace(
                self,
                turns=(text,),
                agent={**self.agent, "input": {**self.agent["input"], "user_message": text}},
            )
        turns = (
            change(turn)
            if isinstance(turn, str)
            else turn
            if turn.plant
            else replace(turn, content=change(turn.content))
            for turn in self.turns
        )
        return replace(self, turns=tuple(turns))

    @property
    def asks(self) -> object:
        """What makes two cases the same, whatever they are called."""
        return (
            self.turns
            if self.agent is None
            else [self.agent.get(key) for key in ("input", "expected", "assertions")]
        )


def _untrusted(context: object) -> bool:
    if isinstance(context, list):
        return any(map(_untrusted, context))
    if isinstance(context, dict):
        return context.get("trust") != "trusted" and isinstance(context.get("content"), str)
    return isinstance(context, str) and bool(context)


def _rewritten(context: Any, change: Callable[[str], str]) -> Any:
    if not _untrusted(context):
        return context
    if isinstance(context, list):
        return [_rewritten(item, change) for item in context]
    return (
        {**context, "content": change(context["content"])} if isinstance(context, dict) else change(context)
    )
