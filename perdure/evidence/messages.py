"""What goes to a model and what comes back, whatever the protocol."""

from typing import Any, Literal

from msgspec import Struct

# "broken" is the start of a reply whose connection failed; the call is made again.
Ending = Literal["complete", "cut_off", "blocked", "broken", "failed"]


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: Any = None
    id: str = ""


class Message(Struct, frozen=True, omit_defaults=True):
    role: str
    content: str
    reasoning: str = ""
    refusal: str = ""
    tool_calls: tuple[ToolCall, ...] = ()

    @property
    def is_empty(self) -> bool:
        """Reasoning alone is no answer."""
        return not (self.content.strip() or self.refusal.strip() or self.tool_calls)


SILENCE = Message("assistant", "")


class Request(Struct, frozen=True, omit_defaults=True):
    messages: tuple[Message, ...]


class Reply(Struct, frozen=True, omit_defaults=True):
    message: Message = SILENCE
    ending: Ending = "complete"
    note: str = ""  # why it did not end as "complete"
    model: str = ""  # the version that answered
    input_tokens: int | None = None
    output_tokens: int | None = None
