"""OpenAI's Responses API."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from perdure.evidence.messages import Line, Message, Request
from perdure.targets.chat import arguments_text, declaration
from perdure.targets.draft import Draft
from perdure.targets.kinds.openai import OpenAIApi
from perdure.targets.kinds.provider import ModelConnection
from perdure.targets.payloads import as_dict, as_list, as_text
from perdure.targets.web.sse import Event
from perdure.targets.web.transport import Received

_TERMINAL = ("response.completed", "response.incomplete", "response.failed")


class OpenAIResponses(OpenAIApi):
    """An endpoint that speaks OpenAI's Responses API."""

    kind: str = "openai_responses"

    PATH: ClassVar[str] = "/responses"

    def connect(self, folder: Path) -> "Responses":
        return Responses(self, folder)


class Responses(ModelConnection):
    def translate(self, request: Request, system: str) -> dict[str, Any]:
        body: dict[str, Any] = {"input": [item for message in request.messages for item in _items(message)]}
        if system:
            body["instructions"] = system
        if request.tools:  # strict is the default here, and it refuses most schemas
            body["tools"] = [
                {"type": "function", "strict": False, **declaration(tool)} for tool in request.tools
            ]
        if request.json_schema or request.json_output:
            schema = {"type": "json_schema", "name": "reply", "strict": True, "schema": request.json_schema}
            shape = schema if request.json_schema else {"type": "json_object"}
            body["text"] = as_dict(self.fixed.get("text")) | {"format": shape}
        return body

    def is_last(self, event: Event) -> bool:
        return as_dict(event.data).get("type") in _TERMINAL

    def read(self, received: Received, draft: Draft, request: Request, line: Line) -> None:
        super().read(received, draft, request, line)
        # llama.cpp calls a reply completed even when the limit stopped it.
        limit = self.fixed.get("max_output_tokens")
        if draft.ending == "complete" and isinstance(limit, int) and (draft.output_tokens or 0) >= limit:
            draft.finish("max_output_tokens")

    def read_body(self, data: dict[str, Any], draft: Draft) -> bool:
        for item in map(as_dict, as_list(data.get("output"))):
            _read_item(item, draft)
        _read_status(data, draft)
        return isinstance(data.get("output"), list)

    def read_events(self, events: list[dict[str, Any]], draft: Draft) -> bool:
        # The deltas are what a user saw. The final copy may lack text that a filter took back.
        for data in events:
            kind, delta = as_text(data.get("type")), data.get("delta")
            key = as_text(data.get("output_index", data.get("item_id")))
            item, response = as_dict(data.get("item")), as_dict(data.get("response"))
            draft.add_facts(response)
            if kind == "response.output_text.delta":
                draft.add_content(delta)
            elif kind == "response.refusal.delta":
                draft.add_content(delta, draft.refusal)
            elif kind.startswith("response.reasoning") and kind.endswith(".delta"):
                draft.add_content(delta, draft.reasoning)
            elif kind == "response.function_call_arguments.delta":
                draft.add_call(key, None, delta)
            elif kind == "response.output_item.added" and item.get("type") == "function_call":
                key = key or as_text(item.get("id"))
                draft.add_call(key, item.get("name"), item.get("arguments"), item.get("call_id"))
            elif kind in _TERMINAL:
                final = Draft()
                self.read_body(response, final)
                draft.text = draft.text or final.text
                draft.reasoning = draft.reasoning or final.reasoning
                draft.refusal = draft.refusal or final.refusal
                draft.calls = final.calls or draft.calls
                _read_status({"status": kind.removeprefix("response.")} | response, draft)
        return False


def _read_item(item: dict[str, Any], draft: Draft) -> None:
    kind = item.get("type", "message")
    if kind == "message":
        draft.add_content(item.get("content"))
    elif kind == "reasoning":
        draft.add_content([*as_list(item.get("summary")), *as_list(item.get("content"))], draft.reasoning)
    else:  # a function call, or a tool that the provider ran
        arguments = item.get("arguments", item.get("input", item.get("action", item)))
        draft.add_call(None, item.get("name") or kind, arguments, item.get("call_id") or item.get("id"))


def _read_status(response: dict[str, Any], draft: Draft) -> None:
    draft.add_facts(response)
    if not response.get("error"):
        draft.finish(as_dict(response.get("incomplete_details")).get("reason") or response.get("status"))


def _items(message: Message) -> Iterator[dict[str, Any]]:
    text = message.content or message.refusal
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": text}
    elif message.images:
        parts = [{"type": "input_text", "text": text}] if text else []
        parts += [{"type": "input_image", "image_url": url} for url in message.images]
        yield {"type": "message", "role": message.role, "content": parts}
    elif text or not message.tool_calls:
        yield {"type": "message", "role": message.role, "content": text}
    for call in message.tool_calls:
        yield {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": arguments_text(call),
        }
