"""Reads spans from OTLP/JSON, in the spellings that exporters and backends use."""

import math
import re
from base64 import b64decode
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import msgspec

from perdure.files.json_syntax import MAX_DEPTH
from perdure.tracing.spans import Retrieved, Span, TraceError, reconcile

Fields = dict[str, Any]

_KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
_STATUSES = ("unset", "ok", "error")
_NUMBER = re.compile(r"-?\d{1,400}(\.\d{1,400})?([eE][+-]?\d{1,4})?", re.ASCII)
_BATCHES = ("resourceSpans", "batches")
# A float cannot hold a time in nanoseconds, and would round it.
_decoder = msgspec.json.Decoder(float_hook=Decimal)


def read_trace(body: bytes, trace_id: str) -> Retrieved:
    """A backend's answer about one trace. One bad span raises TraceError for all of it."""
    document, spans = decode(body), dict[str, Span]()
    for entry in entries(document):
        span = read_span(entry)
        if span.trace_id != trace_id:
            raise TraceError("the answer holds a span of another trace")
        spans[span.span_id] = reconcile(spans.get(span.span_id), span)
    partial = any(str(level.get("status")).upper() in ("PARTIAL", "1") for level in _levels(document))
    return Retrieved(tuple(spans.values()), "the backend says that the trace is partial" if partial else "")


def decode(body: bytes) -> Fields:
    try:
        return _object(_decoder.decode(body))
    except (ValueError, msgspec.DecodeError, ArithmeticError, RecursionError):
        raise TraceError("the body is not valid JSON") from None


def entries(document: Fields) -> Iterator[Fields]:
    """Each span, still unread."""
    levels = _levels(document)
    # Tempo answers for an unknown trace with empty objects; anything else without spans is another format.
    if not any(key in level for level in levels for key in _BATCHES) and any(
        level.keys() - {"result", "trace", "metrics", "status", "message"} for level in levels
    ):
        raise TraceError("the body is not OTLP/JSON: it has neither resourceSpans nor batches")
    for level in levels:
        for batch in _objects(level, *_BATCHES):
            for scope in _objects(batch, "scopeSpans", "instrumentationLibrarySpans"):
                yield from _objects(scope, "spans")


def read_span(entry: Fields) -> Span:
    start, end = _time(entry.get("startTimeUnixNano"), "start"), _time(entry.get("endTimeUnixNano"), "end")
    if start is None:
        raise TraceError("a span has no start time")
    parent = entry.get("parentSpanId")
    return Span(
        trace_id=trace_id_of(entry),
        span_id=_id(entry.get("spanId"), 8),
        parent_id="" if parent in (None, "", "0" * 16, "AAAAAAAAAAA=") else _id(parent, 8),
        name=_text(entry.get("name")),
        start=start,
        end=end,
        attributes=_pairs(_objects(entry, "attributes"), 0),
        kind=_enum(entry.get("kind"), "span_kind_", _KINDS),
        status=_enum(_object(entry.get("status") or {}).get("code"), "status_code_", _STATUSES),
    )


def trace_id_of(entry: Fields) -> str:
    return _id(entry.get("traceId"), 16)


def _malformed() -> TraceError:
    return TraceError("the body is malformed: a field has the wrong type for OTLP")


def _levels(document: Fields) -> list[Fields]:
    return [document, *(_object(document[key]) for key in ("result", "trace") if document.get(key))]


def _object(value: object) -> Fields:
    if not isinstance(value, dict):
        raise _malformed()
    return value


def _objects(parent: Fields, *keys: str) -> list[Fields]:
    lists = [parent[key] for key in keys if parent.get(key) is not None]
    if not all(isinstance(items, list) for items in lists):
        raise _malformed()
    return [_object(item) for items in lists for item in items]


def _text(value: object) -> str:
    if not isinstance(value, str | None):
        raise _malformed()
    return value or ""


def _id(value: object, size: int) -> str:
    # The length tells hex from base64: hex digits alone would decode as either.
    raw = b""
    if isinstance(value, str):
        try:
            padded = value + "=" * (-len(value) % 4)
            raw = bytes.fromhex(value) if len(value) == 2 * size else b64decode(padded, b"-_", validate=True)
        except ValueError:
            raw = b""
    if len(raw) != size or not any(raw):
        raise TraceError("a span has a bad id")
    return raw.hex()


def _number(value: object) -> Decimal:
    if type(value) in (int, Decimal, float, str) and _NUMBER.fullmatch(str(value)):
        return Decimal(str(value))
    raise _malformed()


def _time(value: object, which: str) -> int | None:
    """Protobuf cannot tell zero from absent, so neither does this."""
    number = Decimal(0) if value is None else _number(value)
    if not 0 <= number < 2**64:
        raise TraceError(f"a span's {which} time {'is negative' if number < 0 else 'overflows'}")
    return int(number) or None


def _enum(value: object, prefix: str, names: tuple[str, ...]) -> str:
    """Later versions of OTLP may add members, so an unknown one is the default."""
    if type(value) is int:
        return names[value] if 0 <= value < len(names) else names[0]
    name = _text(value).lower().removeprefix(prefix)
    return name if name in names else names[0]


def _pairs(items: list[Fields], depth: int) -> Fields:
    pairs: Fields = {}
    for item in items:
        key, value = _text(item.get("key")), _value(item.get("value"), depth)
        if pairs.setdefault(key, value) != value:
            raise TraceError("a span gives one attribute two values")
    return pairs


def _value(holder: object, depth: int) -> Any:
    """Bytes stay base64, and NaN and the infinities stay text, so that every value can be stored as JSON."""
    if depth > MAX_DEPTH:
        raise TraceError("a span's attributes are nested too deeply")
    for kind, value in _object({} if holder is None else holder).items():
        if value is None:
            continue
        match kind:
            case "stringValue" | "bytesValue":
                return _text(value)
            case "boolValue" if isinstance(value, bool):
                return value
            case "intValue" if -(2**63) <= (number := _number(value)) < 2**63 and number == int(number):
                return int(number)
            case "doubleValue" if value in ("NaN", "Infinity", "-Infinity"):
                return value
            case "doubleValue" if math.isfinite(real := float(_number(value))):
                return real
            case "arrayValue":
                return [_value(item, depth + 1) for item in _objects(_object(value), "values")]
            case "kvlistValue":
                return _pairs(_objects(_object(value), "values"), depth + 1)
            case "boolValue" | "intValue" | "doubleValue":
                raise _malformed()
    return None
