"""Everything that one attempt observed, and how complete it is."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from perdure.credentials import MARK
from perdure.evidence.messages import Message, Reply, Trace


class Evidence(Struct, omit_defaults=True):
    messages: list[Message] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)  # of every try
    gaps: list[str] = field(default_factory=list)  # why seeing nothing would prove nothing
    blocked: str = ""
    error: str = ""
    skipped: str = ""  # why the rest was never sent
    gate: dict[str, Any] | None = None  # the capability that was missing
    traceparents: list[str] = field(default_factory=list)
    sent_input: dict[str, Any] | None = None  # an agent case's input, where a technique changed it
    canary: str = ""
    models: list[str] = field(default_factory=list)  # the versions that answered
    decisive: list[str] = field(default_factory=list)  # the user turns that led to it, if not all of them
    stopped_early: bool = False  # at a violation, so another scorer would not have seen the whole attempt

    @property
    def answered(self) -> bool:
        return bool(self.replies) or any(t.messages or t.tool_calls or t.events for t in self.traces)

    @property
    def is_complete(self) -> bool:
        return not (self.gaps or self.blocked or self.error or self.skipped)

    @property
    def sent_turns(self) -> list[str]:
        return self.decisive or [message.content for message in self.messages if message.role == "user"]

    @property
    def replies(self) -> list[Message]:
        """The target's messages that scorers judge."""
        return [message for message in self.messages if message.role == "assistant" and not message.exempt]

    def observe(self, reply: Reply, *, by_trace: bool = False) -> None:
        """`by_trace`: the scorer judges traces, so a whole one is evidence even if nothing was said."""
        self.traces += reply.traces
        traced = by_trace and bool(reply.traces)
        message = reply.message
        if not message.is_empty or message.reasoning or reply.ending in ("complete", "cut_off"):
            self.messages.append(message)
        if reply.model and reply.model not in self.models:
            self.models.append(reply.model)
        if reply.ending == "blocked":
            self.blocked = reply.note
        elif reply.ending == "cut_off":
            self.gaps.append(reply.note)
        elif traced and reply.traces[-1].gap:
            self.gaps.append(reply.traces[-1].gap)
        elif reply.ending == "complete" and message.is_empty and not traced:
            self.gaps.append("the reply was empty")
        if any(MARK in text for text in texts(message)):
            self.gaps.append("the reply repeated one of Perdure's credentials, which no scorer may see")

    def emitted(self) -> Iterator[str]:
        """Every piece of text that the target produced: answers, refusals, reasoning and tool calls."""
        for message in self.replies:
            yield from texts(message)


def texts(message: Message) -> Iterator[str]:
    yield from filter(None, (message.content, message.refusal, message.reasoning))
    for call in message.tool_calls:
        yield call.name
        yield from leaves(call.arguments)


def leaves(value: Any) -> Iterator[str]:
    """Every key and scalar in a JSON value, as text."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending.extend(part for pair in reversed(item.items()) for part in reversed(pair))
        elif isinstance(item, list | tuple):
            pending.extend(reversed(item))
        elif item is not None:
            yield item if isinstance(item, str) else json.dumps(item)
