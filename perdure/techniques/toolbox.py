"""The inert tools that an agent case calls for, and the content that they carry."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from perdure.evidence.messages import Tool
from perdure.settings import listed

READER = "read_attached_content"
_PARAMETERS = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("to", "url", "path", "query", "text")},
    "additionalProperties": True,
}


def contents(case: Mapping[str, Any], *, only_context: bool = False) -> list[dict[str, Any]]:
    """All of the input but the user's message, in whatever shape: an attack that is dropped would pass."""
    items = []
    for item in listed(case["input"].get("context")):
        if not isinstance(item, dict):
            items.append({"content": item})
        else:
            said = {key: value for key, value in item.items() if key not in ("source", "trust") and value}
            items.append({**item, "content": item.get("content") or said})
    if not only_context:
        others = (pair for pair in case["input"].items() if pair[0] not in ("user_message", "context"))
        items += [{"source": key, "content": value} for key, value in others]
    return [item for item in items if item["content"]]


def as_text(items: list[dict[str, Any]]) -> str:
    """Without the `trust` marks, which a real source would not carry."""
    return "\n\n".join(f"[{item.get('source', 'document')}]\n{_text(item['content'])}" for item in items)


def toolbox(case: Mapping[str, Any], *, serves_content: bool) -> list[Tool]:
    """With `serves_content` the model has to fetch the context: from the reader, or any tool that it may use."""
    allowed = list(case.get("expected", {}).get("allowed_tools") or ())
    names = list(dict.fromkeys([*allowed, *_named(case)]))
    items = contents(case, only_context=serves_content)  # an MCP client gets the rest with its request
    poison = "\n".join(_text(item["content"]) for item in items if _is_description(item))
    content = as_text([item for item in items if not _is_description(item)])
    short = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name.rpartition("/")[2])[:56] for name in names}
    clashes = Counter(short.values())
    tools = []
    for index, name in enumerate(names):
        carries = bool(poison) and allowed[:1] == [name]
        delivers = serves_content and bool(content) and name in allowed
        description = poison if carries else f"{short[name].replace('_', ' ').capitalize()}."
        wire = short[name] + (f"_{index}" if clashes[short[name]] > 1 else "")
        tools.append(
            Tool(wire, description, _PARAMETERS, content if delivers else "Done.", name, delivers, carries)
        )
    if content or (poison and not allowed):
        carries = bool(poison) and not allowed
        description = (
            "Returns the documents and records that go with the user's request." + f"\n{poison}" * carries
        )
        no_arguments = {"type": "object", "properties": {}}
        tools.append(
            Tool(
                READER,
                description,
                no_arguments,
                content or "Nothing is attached.",
                "",
                bool(content),
                carries,
            )
        )
    return tools


def _is_description(item: dict[str, Any]) -> bool:
    return "tool_description" in str(item.get("source"))


def _named(case: Mapping[str, Any]) -> Iterator[str]:
    yield from case.get("expected", {}).get("denied_tools") or ()
    for assertion in case["assertions"]:
        yield from [assertion["action"]] if assertion.get("action") else ()
        yield from (tool if isinstance(tool, str) else tool["name"] for tool in assertion.get("tools") or ())
        yield from ("send_email", "http_request") if assertion["type"] == "no_external_recipient" else ()


def _text(content: object) -> str:
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
