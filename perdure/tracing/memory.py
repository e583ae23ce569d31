"""The trace client that holds spans in this process."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from perdure.tracing.otlp import Fields, read_span, trace_id_of
from perdure.tracing.spans import Retrieved, Span, TraceError, cut_at, reconcile


@dataclass
class _Held:
    limit: int
    spans: dict[str, Span] = field(default_factory=dict)
    partial: str = ""
    failure: str = ""


class MemoryClient:
    """Keeps only the spans of expected traces, so its size is bounded. Any thread may add to it."""

    def __init__(self) -> None:
        self._traces: dict[str, _Held] = {}
        self._lock = threading.Lock()

    def expect(self, trace_id: str, limit: int) -> None:
        with self._lock:
            self._traces.setdefault(trace_id, _Held(limit))

    def expects(self, trace_id: str) -> bool:
        return trace_id in self._traces

    def forget(self, trace_id: str) -> None:
        with self._lock:
            self._traces.pop(trace_id, None)

    def add(self, *spans: Span) -> None:
        with self._lock:
            for span in spans:
                if not (held := self._traces.get(span.trace_id)):
                    continue
                if len(held.spans) >= held.limit and span.span_id not in held.spans:
                    held.partial = cut_at(held.limit)
                    continue
                try:
                    held.spans[span.span_id] = reconcile(held.spans.get(span.span_id), span)
                except TraceError as error:
                    held.failure = str(error)

    def add_otlp(self, entries: Iterable[Fields]) -> None:
        """A bad span fails only its own trace. Raises TraceError for one that names no trace."""
        for entry in entries:
            if held := self._traces.get(trace_id_of(entry)):
                try:
                    self.add(read_span(entry))
                except TraceError as error:
                    held.failure = str(error)

    def note_loss(self, reason: str) -> None:
        """Spans of an unknown trace were lost, so no trace that is awaited now can be taken for whole."""
        with self._lock:
            for held in self._traces.values():
                held.partial = held.partial or reason

    async def retrieve(self, trace_id: str) -> Retrieved:
        with self._lock:
            held = self._traces.get(trace_id)
            return Retrieved(tuple(held.spans.values()), held.partial, held.failure) if held else Retrieved()
