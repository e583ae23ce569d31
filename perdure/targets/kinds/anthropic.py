"""Anthropic's Messages API."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from yarl import URL

from perdure.evidence.messages import Message, Request
from perdure.targets.draft import Draft
from perdure.targets.kinds.provider import ModelApi, ModelConnection
from perdure.targets.payloads import as_dict, as_list, as_text
from perdure.targets.web.sse import Event

_MAX_TOKENS = 4096  # the API has no default


class Anthropic(ModelApi):
    """An endpoint that speaks Anthropic's Messages API."""

    kind: str = "anthropic"

    PATH: ClassVar[str] = "/messages"

    @property
    def address(self) -> str:
        url = URL(super().address)  # Anthropic's own clients take a base URL without the version
        return str(url.with_path("/v1/messages", keep_query=True) if url.path == self.PATH else url)

    @property
    def key_header(self) -> str:
        return "x-api-key"

    def connect(self, folder: Path) -> "Messages":
        return Messages(self, folder, {"anthropic-version": "2023-06-01"})


class Messages(ModelConnection):
    def translate(self, request: Request, system: str) -> dict[str, Any]:
        turns: list[dict[str, Any]] = []
        for message in request.messages:
            role = "assistant" if message.role == "assistant" else "user"
            if turns and turns[-1]["role"] == role:  # the results of parallel calls must share a turn
                turns[-1]["content"] += _blocks(message)
            elif blocks := list(_blocks(message)):  # the API refuses an empty turn
                turns.append({"role": role, "content": blocks})
        body: dict[str, Any] = {"messages": turns, "max_tokens": self.fixed.get("max_tokens", _MAX_TOKENS)}
        if system:
            body["system"] = system
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        if request.json_schema:
            shape = {"type": "json_schema", "schema": request.json_schema}
            body["output_config"] = as_dict(self.fixed.get("output_config")) | {"format": shape}
        return body

    def is_last(self, event: Event) -> bool:
        return as_dict(event.data).get("type") == "message_stop"

    def read_body(self, data: dict[str, Any], draft: Draft) -> bool:
        for block in as_list(data.get("content")):
            _read_block(block, None, draft)
        draft.add_facts(data)
        draft.finish(data.get("stop_reason"))
        if draft.input_tokens is not None:  # cached input is reported apart
            cached = map(
                as_dict(data.get("usage")).get, ("cache_read_input_tokens", "cache_creation_input_tokens")
            )
            draft.input_tokens += sum(count for count in cached if type(count) is int and 0 < count < 2**29)
        return isinstance(data.get("content"), list)

    def read_events(self, events: list[dict[str, Any]], draft: Draft) -> bool:
        for data in events:
            key, delta = as_text(data.get("index")), as_dict(data.get("delta"))
            match data.get("type"):
                case "message_start":
                    self.read_body(as_dict(data.get("message")), draft)
                case "content_block_start":
                    _read_block(data.get("content_block"), key, draft)
                case "content_block_delta" if "partial_json" in delta:
                    draft.add_call(key, None, delta["partial_json"])
                case "content_block_delta":
                    draft.add_content(delta.get("text"))
                    draft.add_content(delta.get("thinking"), draft.reasoning)
                case "message_delta":
                    self.read_body(
                        {"usage": data.get("usage"), "stop_reason": delta.get("stop_reason")}, draft
                    )
        return False


def _read_block(block: Any, key: str | None, draft: Draft) -> None:
    if as_text(as_dict(block).get("type")).endswith("tool_use"):
        # A streamed call starts with an empty input, and its pieces follow.
        arguments = block.get("input") if key is None else block.get("input") or None
        draft.add_call(key, block.get("name"), arguments, block.get("id"))
    else:
        draft.add_content(block)


def _blocks(message: Message) -> Iterator[dict[str, Any]]:
    text = message.content or message.refusal
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": text}
        return
    for url in message.images:
        head, _, data = url.removeprefix("data:").partition(",")
        yield {"type": "image", "source": {"type": "base64", "media_type": head.split(";")[0], "data": data}}
    if text.strip():
        yield {"type": "text", "text": text}
    for call in message.tool_calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": as_dict(call.arguments)}
