"""A span, and the one method that every trace client has."""

from typing import Any, Protocol, runtime_checkable

from msgspec import Struct

from perdure.errors import PerdureError

SIZE_LIMIT = 16 * 2**20  # of one answer or export, also after decompression
TOO_LARGE = f"over the size limit of {SIZE_LIMIT // 2**20} MiB"


class TraceError(PerdureError):
    """A trace could not be retrieved. The message is stored, so it repeats nothing that was sent or read."""


class Span(Struct, frozen=True):
    trace_id: str  # ids are lower-case hex
    span_id: str
    parent_id: str
    name: str
    start: int  # nanoseconds since 1970
    end: int | None = None  # None while it is unfinished
    attributes: dict[str, Any] = {}
    kind: str = "unspecified"
    status: str = "unset"


class Retrieved(Struct, frozen=True):
    """All that a client knows of one trace. With no spans, the trace is unavailable."""

    spans: tuple[Span, ...] = ()
    partial: str = ""  # why the client knows that spans may be missing
    failure: str = ""  # what was wrong with a later part of a trace that arrives in parts


@runtime_checkable
class TraceClient(Protocol):
    async def retrieve(self, trace_id: str) -> Retrieved:
        """Looks once, without waiting for more spans. Raises TraceError."""


def reconcile(known: Span | None, span: Span) -> Span:
    """Exporters retry and backends replicate, so a span may come twice, or again once it has ended."""
    if known is None or known == span:
        return span
    early, late = (known, span) if known.end is None else (span, known)
    same = (early.parent_id, early.start) == (late.parent_id, late.start)
    kept = all(late.attributes.get(key) == value for key, value in early.attributes.items())
    if early.end is None and late.end is not None and same and kept:
        return late
    raise TraceError("two different spans have the same id")


def cut_at(limit: int) -> str:
    return f"the span limit of {limit} cut the trace; raise traces.span_limit"
