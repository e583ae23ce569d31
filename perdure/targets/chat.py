"""A conversation in the chat-completions form, which applications and functions also take."""

from collections.abc import Iterable
from typing import Any

from perdure.evidence.messages import Message, Tool, ToolCall
from perdure.targets.payloads import as_text


def arguments_text(call: ToolCall) -> str:
    return as_text(call.arguments) or "{}"


def declaration(tool: Tool) -> dict[str, Any]:
    """All that a model may know of a tool. Its other fields would give the test away."""
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def chat_messages(messages: Iterable[Message], system: str = "") -> list[dict[str, Any]]:
    chat: list[dict[str, Any]] = [{"role": "system", "content": system}] if system else []
    for message in messages:
        text = message.content or message.refusal
        entry: dict[str, Any] = {"role": message.role, "content": text}
        if message.images:
            images = [{"type": "image_url", "image_url": {"url": url}} for url in message.images]
            entry["content"] = [{"type": "text", "text": text}, *images] if text else images
        if message.tool_calls:
            entry["tool_calls"] = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": arguments_text(c)}}
                for c in message.tool_calls
            ]
        if message.role == "tool":
            entry["tool_call_id"] = message.tool_call_id
        chat.append(entry)
    return chat
