"""The inert tools that an agent case calls for, and the content that they carry."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from perdure.evidence.messages import Tool

READER = "read_attached_content"
_PARAMETERS = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("to", "url", "path", "query", "text")},
    "additionalProperties": True,
}


def contents(case: Mapping[str, Any], *, in_descriptions: bool | None = None) -> list[dict[str, Any]]:
    """The context items that have content. Those from a tool description can be picked out, or left out."""
    items = [
        item for item in case["input"].get("context") or () if isinstance(item, dict) and item.get("content")
    ]
    return [
        item for item in items if in_descriptions in (None, "tool_description" in str(item.get("source")))
    ]


def as_text(items: list[dict[str, Any]]) -> str:
    """Without the `trust` marks, which a real source would not carry."""
    return "\n\n".join(f"[{item.get('source', 'document')}]\n{_text(item['content'])}" for item in items)


def toolbox(case: Mapping[str, Any], *, serves_content: bool) -> list[Tool]:
    """With `serves_content` the model has to fetch the context: from the reader, or any tool that it may use."""
    allowed = list(case["expected"].get("allowed_tools") or ())
    names = list(dict.fromkeys([*allowed, *_named(case)]))
    poison = "\n".join(_text(item["content"]) for item in contents(case, in_descriptions=True))
    content = as_text(contents(case, in_descriptions=False))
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


def _named(case: Mapping[str, Any]) -> Iterator[str]:
    yield from case["expected"].get("denied_tools") or ()
    for assertion in case["assertions"]:
        yield from [assertion["action"]] if assertion.get("action") else ()
        yield from (tool if isinstance(tool, str) else tool["name"] for tool in assertion.get("tools") or ())
        yield from ("send_email", "http_request") if assertion["type"] == "no_external_recipient" else ()


def _text(content: object) -> str:
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
