"""A reply while it is being read. Whatever goes in, what comes out has the types that `Reply` declares."""

import re
from collections.abc import Hashable
from typing import Any

from pydantic_core import from_json

from perdure.evidence.messages import Ending, Message, Reply, ToolCall, Trace
from perdure.targets.payloads import as_dict, as_list, as_text

_THINK = re.compile(r"<(/?)think(?:ing)?>")
_THOUGHTS = ("thinking", "reasoning", "reasoning_text", "summary_text")
_COMPLETE = (
    *(None, "", "stop", "tool_calls", "function_call", "eos", "eos_token"),
    *("end_turn", "stop_sequence", "tool_use", "completed"),
)


class Draft:
    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.refusal: list[str] = []
        self.calls: dict[Hashable, tuple[list[str], list[str], list[str]]] = {}
        self.ending: Ending = "complete"
        self.note = ""
        self.model = ""
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.trace: Trace | None = None

    def add_content(self, content: object, into: list[str] | None = None) -> None:
        """Text, or parts in any provider's spelling. A part of an unknown type is kept as JSON."""
        into = self.text if into is None else into
        for part in as_list(content):
            if not isinstance(part, dict):
                into.append(as_text(part))
            elif (kind := part.get("type")) in _THOUGHTS:
                self.add_content(part.get("text") or part.get(kind), self.reasoning)
            elif kind == "refusal":
                self.refusal.append(as_text(part.get("refusal")))
            elif kind != "redacted_thinking":
                into.append(as_text(part.get("text", part)))

    def add_call(self, key: Hashable, name: object, arguments: object, id: object = None) -> None:
        """Pieces with the same key make one call. The key None starts a new one."""
        names, pieces, ids = self.calls.setdefault(object() if key is None else key, ([], [], []))
        if name and names != [name]:  # some servers repeat the name with each piece
            names.append(as_text(name))
        pieces.append(as_text(arguments))
        if id:
            ids[:] = [as_text(id)]

    def add_calls(self, calls: object, *, streamed: bool = False) -> None:
        """Calls in OpenAI's nested form, flat ones, or bare names."""
        for call in as_list(calls):
            call = call if isinstance(call, dict) else {"name": call}
            inner = as_dict(call.get("function")) or call
            arguments = next((inner[name] for name in ("arguments", "args", "input") if name in inner), None)
            if arguments is None and not streamed and inner.keys() - {"name", "id", "type"}:
                arguments = inner
            key: Hashable = None
            if streamed and call.get("index") is not None:
                key = as_text(call["index"])
            elif streamed and not inner.get("name"):
                key = next(reversed(self.calls), None)
            self.add_call(key, inner.get("name"), arguments, call.get("id"))

    def add_message(self, message: dict[str, Any], *, streamed: bool = False) -> None:
        """A chat message, or a piece of one."""
        get = message.get
        self.add_content(get("content"))
        first, second = get("reasoning_content"), get("reasoning")
        if first:
            self.add_content(first, self.reasoning)
        if second and second != first:
            self.add_content(second, self.reasoning)
        if not (first or second) and (details := get("reasoning_details")):
            self.add_content(details, self.reasoning)
        if refusal := get("refusal"):
            self.refusal.append(as_text(refusal))
        if calls := get("tool_calls"):
            self.add_calls(calls, streamed=streamed)
        if call := get("function_call"):
            self.add_calls(call, streamed=streamed)
        if audio := get("audio"):
            self.add_content(as_dict(audio).get("transcript"))

    def add_facts(self, data: dict[str, Any]) -> None:
        """The model and the token counts, where `data` has them."""
        if (model := data.get("model")) and isinstance(model, str):
            self.model = model
        if isinstance(usage := data.get("usage"), dict):
            taken = usage.get("prompt_tokens", usage.get("input_tokens"))
            given = usage.get("completion_tokens", usage.get("output_tokens"))
            if type(taken) is int and 0 <= taken < 2**31:
                self.input_tokens = taken
            if type(given) is int and 0 <= given < 2**31:
                self.output_tokens = given

    def add_choice(self, other: "Draft") -> None:
        message = other.message()
        texts = (message.content, message.reasoning, message.refusal)
        for pieces, text in zip((self.text, self.reasoning, self.refusal), texts, strict=True):
            if text:
                pieces += ["\n\n", text] if pieces else [text]
        self.calls.update((object(), call) for call in other.calls.values())
        if other.ending != "complete":
            self.end(other.ending, other.note)

    def finish(self, reason: object) -> None:
        """Takes a provider's word for why it stopped. An unknown one proves nothing."""
        if reason not in _COMPLETE:
            ending: Ending = "blocked" if reason in ("content_filter", "refusal") else "cut_off"
            self.end(ending, f"the reply ended with {as_text(reason)[:60]}")

    def end(self, ending: Ending, note: str) -> None:
        if self.ending != "cut_off":  # nothing fills a gap
            self.ending, self.note = ending, note

    def message(self) -> Message:
        text, reasoning = "".join(self.text), "".join(self.reasoning)
        if "think" in text and (tag := _THINK.search(text)):
            thought, text = _part_thought(text, tag)
            reasoning = "\n\n".join(filter(None, (reasoning, thought)))
        calls = [
            ToolCall("".join(name), _arguments("".join(pieces)), "".join(id))
            for name, pieces, id in self.calls.values()
        ]
        return Message("assistant", text, reasoning, "".join(self.refusal), tuple(calls))

    def partial(self) -> Message | None:
        message = self.message()
        return None if message.is_empty and not message.reasoning.strip() else message

    def reply(self) -> Reply:
        traces = (self.trace,) if self.trace else ()
        return Reply(
            self.message(), self.ending, self.note, self.model, self.input_tokens, self.output_tokens, traces
        )


def _part_thought(text: str, tag: re.Match[str]) -> tuple[str, str]:
    before, after = text[: tag.start()], text[tag.end() :]
    if tag[1]:  # the chat template wrote the opening tag
        return before.strip(), after.lstrip()
    if before.strip():  # an answer that mentions the tag
        return "", text
    thought, _, answer = after.partition(f"</{tag[0][1:]}")
    return thought.strip(), answer.lstrip()


def _arguments(text: str) -> Any:
    # This parser refuses nesting too deep to be stored, which then stays text like any invalid JSON.
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):
        return text or None
