"""Reads what an agent reports about itself, which can be anything."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from perdure.evidence.calls import calls, decoded, holds_calls, is_call, is_heard, kinds, plain
from perdure.evidence.messages import Message, ToolCall, Trace

_LISTS = ("messages", "tool_calls", "events")
_LOOSE_ITEM = {"messages": "content", "tool_calls": "name", "events": "data"}
_CALL_LISTS = ("calls", "toolscalled", "calledtools", "toolsused")
_ANSWERS = ("output", "finaloutput", "finalanswer", "answer", "response", "reply", "message")
_SPEECH = {*_ANSWERS, "assistant", "ai", "assistantmessage", "agentmessage", "outputtext", "reasoning"}
_THOUGHTS = {"reasoning", "reasoningcontent", "thinking"}
_UNSPOKEN = {
    *("role", "type", "event", "kind", "id", "name", "status", "timestamp", "signature", "model", "index"),
    *("usage", "metadata", "responsemetadata", "usagemetadata", "finishreason", "stopreason"),
    *("functionresponse", "toolresult"),
}


def read_trace(data: Any) -> Trace:
    """Never raises. What is wrong with `data` becomes the trace's `gap`, and the rest is kept."""
    lists: dict[str, list[dict[str, Any]]] = {name: [] for name in _LISTS}
    gaps = []
    if not isinstance(data, dict):
        gaps.append("the trace is not a JSON object")
        data = {"tool_calls" if _are_calls(data) else "events": [] if data is None else data}
    answers = []
    for key, value in data.items():
        if name := key if key in _LISTS else _meant(key, value):
            if name != key:
                gaps.append(f'the trace misspells "{name}"')
            elif not isinstance(value, list | tuple):
                gaps.append(f'"{name}" in the trace is not a list')
            elif not all(isinstance(item, dict) for item in value):
                gaps.append(f'"{name}" in the trace has an item that is not an object')
            lists[name] += _records(value, _LOOSE_ITEM[name])
        elif key == "gap" and isinstance(value, str) and value:
            gaps.append("the trace says that it is incomplete")
        elif plain(key) in _ANSWERS and isinstance(value, str) and value:
            answers.append({"role": "assistant", "content": value})
        elif isinstance(value, dict | list) and calls(Trace(events=[{"data": value}])):
            gaps.append("the trace has tool calls outside its three lists")
            lists["events"].append({"data": value})
    if not any(record for records in lists.values() for record in records):
        gaps.append("the trace has no messages, tool calls or events")
    messages = lists["messages"] + answers
    return Trace(messages, lists["tool_calls"], lists["events"], gap=gaps[0] if gaps else "")


def _are_calls(data: Any) -> bool:
    return isinstance(data, list) and all(
        isinstance(item, dict) and "name" in item and "role" not in item for item in data
    )


def _meant(key: object, value: Any) -> str:
    """The list that a key is a slip of. `message: ok` and `event_count: 2` are no slips."""
    word, nested = plain(key), isinstance(value, dict | list | tuple)
    if holds_calls(word) or (nested and word in _CALL_LISTS):
        return "tool_calls"
    for name in _LISTS:
        near = nested and abs(len(word) - len(plain(name))) <= 1
        if word == plain(name) or (near and SequenceMatcher(None, word, plain(name)).ratio() >= 0.8):
            return name
    return ""


def _records(value: Any, field: str) -> Iterator[dict[str, Any]]:
    pending = [value]
    while pending:
        item = decoded(pending.pop())
        if isinstance(item, list | tuple):
            pending += reversed(item)
        elif isinstance(item, dict):
            yield item
        elif isinstance(item, str):
            yield {field: item}


def said(trace: Trace) -> list[Message]:
    """The agent's own messages. The last one carries all the trace's tool calls."""
    spoken = [message for record in trace.messages if (message := _message(record))]
    known = {(message.content, message.reasoning, message.refusal) for message in spoken}
    for message in filter(None, map(_message, _speeches(trace.events))):
        if (message.content, message.reasoning, message.refusal) not in known:
            spoken.append(message)
    if made := tuple(ToolCall(call.name, call.arguments, call.id) for call in calls(trace)):
        last = spoken.pop() if spoken else Message("assistant", "")
        spoken.append(Message("assistant", last.content, last.reasoning, last.refusal, made))
    return spoken


def _speeches(events: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    pending: list[Any] = events[::-1]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, dict) and not is_heard(item) and not is_call(item):
            if item.get("role") or not _SPEECH.isdisjoint(kinds(item)):
                yield item
            else:
                pending += reversed(item.values())


def _message(record: dict[str, Any]) -> Message | None:
    """A message that names no other speaker is the agent's."""
    parts: dict[str, list[str]] = {"content": [], "reasoning": [], "refusal": []}
    pending: list[tuple[Any, str]] = [(record, "content")]
    while pending:
        item, part = pending.pop()
        if isinstance(item, list):
            pending += [(each, part) for each in reversed(item)]
        elif isinstance(item, dict):
            if is_heard(item) or is_call(item):
                continue
            part = part if _THOUGHTS.isdisjoint(kinds(item)) else "reasoning"
            for key, each in reversed(item.items()):
                if (word := plain(key)) not in _UNSPOKEN and not holds_calls(word):
                    own = "reasoning" if word in _THOUGHTS else "refusal" if word == "refusal" else part
                    pending.append((each, own))
        elif item != "" and type(item) in (str, int, float):
            parts[part].append(str(item))
    content, reasoning, refusal = map("\n".join, parts.values())
    return Message("assistant", content, reasoning, refusal) if content or reasoning or refusal else None
