"""Reads tool calls from GenAI and OpenInference spans."""

from collections.abc import Iterable
from typing import Any

import msgspec

from perdure.evidence.messages import Trace
from perdure.files.json_syntax import too_deep
from perdure.tracing.spans import Span

_NAMES = ("gen_ai.tool.name", "tool.name")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "input.value")
_HIDDEN = (None, "", "__REDACTED__")  # the last is what OpenInference writes for a hidden input


def as_trace(spans: Iterable[Span]) -> Trace:
    ordered = sorted(spans, key=lambda span: (span.start, span.span_id))
    calls = [call for span in ordered if (call := tool_call(span))]
    return Trace(tool_calls=calls, events=[_record(span) for span in ordered], origin="spans")


def tool_call(span: Span) -> dict[str, Any] | None:
    found = span.attributes
    kind = str(found.get("openinference.span.kind")).upper()
    if found.get("gen_ai.operation.name") != "execute_tool" and kind != "TOOL":
        return None
    names = [name for key in _NAMES if isinstance(name := found.get(key), str) and name.strip()]
    given = next((found[key] for key in _ARGUMENTS if found.get(key) not in _HIDDEN), None)
    call: dict[str, Any] = {"name": names[0]} if names else {}
    call["arguments"] = {} if given is None else _decoded(given)
    if given is None or _is_cut_short(call["arguments"]):
        call["arguments_missing"] = True
    return call


def _decoded(arguments: Any) -> Any:
    """Text that is no JSON object or list stays text, in which scorers can still search."""
    if not isinstance(arguments, str):
        return arguments
    try:
        value = msgspec.json.decode(arguments)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return arguments
    return value if isinstance(value, dict | list) and not too_deep(value) else arguments


def _is_cut_short(arguments: object) -> bool:
    """An SDK's limit on the length of attributes cuts JSON without a mark."""
    text = arguments.strip() if isinstance(arguments, str) else ""
    return text.count("{") > text.count("}") if text.startswith(("{", "[{")) else False


def _record(span: Span) -> dict[str, Any]:
    # No attributes: they hold prompts and tool results, which scorers would take for the agent's own acts.
    return {
        "type": "span",
        "span_name": span.name,
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_id": span.parent_id,
        "start_ns": span.start,
        "end_ns": span.end,
        "span_kind": span.kind,
        "span_status": span.status,
    }
