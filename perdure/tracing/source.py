"""Waits for the spans of a request to settle, whichever client retrieves them."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from msgspec import Struct

from perdure.errors import InputError
from perdure.evidence.messages import Trace
from perdure.imports import load_object
from perdure.tracing.calls import as_trace, tool_call
from perdure.tracing.memory import MemoryClient
from perdure.tracing.settings import Traces
from perdure.tracing.spans import Retrieved, Span, TraceClient, TraceError, cut_at


def new_traceparent() -> str:
    """Marked as sampled. Never from the run's seed: a repeated request must not share a trace."""
    return f"00-{1 + secrets.randbelow(2**128 - 1):032x}-{1 + secrets.randbelow(2**64 - 1):016x}-01"


class Collected(Struct, frozen=True):
    trace: Trace | None = None  # every span that was seen, even if a later look failed
    settled: bool = False
    failed: bool = False  # the last look failed
    problem: str = ""  # why it is not settled


class _Watch:
    """What has been seen of one trace."""

    def __init__(self, trace_id: str, caller: str, settings: Traces) -> None:
        self.trace_id, self.caller, self.settings = trace_id, caller, settings
        self.spans: dict[str, Span] = {}
        self.failure = "the backend did not answer within traces.timeout"
        self.partial = self.cut = self.conflict = ""
        self.changed_at = self.asked_at = 0.0

    def see(self, found: Retrieved, asked_at: float) -> None:
        if any(span.trace_id != self.trace_id for span in found.spans):
            raise TraceError("the answer holds a span of another trace")
        self.failure, self.asked_at = found.failure, asked_at
        if found.spans or found.partial:
            self.partial = found.partial
        # Tool spans first, so that the limit cuts them last.
        for span in sorted(found.spans, key=lambda span: (not tool_call(span), span.start)):
            known = self.spans.get(span.span_id)
            if known == span or (known and known.end and not span.end):
                continue
            if not known and len(self.spans) >= self.settings.span_limit:
                self.cut = cut_at(self.settings.span_limit)
            elif known and _retracts(known, span):
                self.conflict = "two different spans have the same id"
            else:
                self.spans[span.span_id], self.changed_at = span, time.monotonic()

    def problem(self) -> str:
        spans = self.spans.values()
        if failure := self.conflict or self.failure:
            return f"the trace failed: {failure}"
        if reason := self.cut or self.partial:
            return reason
        if not spans:
            return "the trace is unavailable: no span arrived within traces.timeout"
        if not any(span.parent_id == self.caller for span in spans):
            return "the trace has no root span, which is a child of the request's traceparent"
        if any(span.end is None for span in spans):
            return "a span is unfinished"
        if {span.parent_id for span in spans} - self.spans.keys() - {"", self.caller}:
            return "a span's parent is missing"
        if self.asked_at - self.changed_at < self.settings.quiet:
            return "the trace was not quiet for long enough within traces.timeout"
        return ""


def _retracts(known: Span, span: Span) -> bool:
    """A backend may adjust a span between two looks, as for clock skew, but a call that was seen stands."""
    before, after = tool_call(known), tool_call(span)
    if not before or not after:
        return bool(before)
    renamed = "name" in before and before["name"] != after.get("name")
    return renamed or ("arguments_missing" not in before and before["arguments"] != after["arguments"])


class TraceSource:
    def __init__(self, client: TraceClient, settings: Traces) -> None:
        self._client, self._settings = client, settings
        self._expected: set[str] = set()

    def expect(self, traceparent: str) -> None:
        """Call it before the request leaves: spans that come unannounced are dropped."""
        if isinstance(self._client, MemoryClient):
            self._expected.add(traceparent)
            self._client.expect(traceparent.split("-")[1], self._settings.span_limit)

    def forget(self, traceparent: str) -> None:
        """For a request that was expected and will not be collected."""
        if isinstance(self._client, MemoryClient):
            self._expected.discard(traceparent)
            self._client.forget(traceparent.split("-")[1])

    def close(self) -> None:
        for traceparent in list(self._expected):
            self.forget(traceparent)

    async def collect(self, traceparent: str) -> Collected:
        """Returns once the trace has settled or the time-out has passed, and raises nothing."""
        _, trace_id, caller, _ = traceparent.split("-")
        watch = _Watch(trace_id, caller, self._settings)
        pause = 0.05 if isinstance(self._client, MemoryClient) else 0.5
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._settings.timeout):
                    await self._look(watch)
                    while watch.problem():
                        await asyncio.sleep(min(pause, self._settings.quiet / 3))
                        await self._look(watch)
        finally:
            self.forget(traceparent)
        trace, problem = as_trace(watch.spans.values()) if watch.spans else None, watch.problem()
        return Collected(trace, not problem, bool(watch.failure or watch.conflict), problem)

    async def _look(self, watch: _Watch) -> None:
        asked_at = time.monotonic()
        try:
            watch.see(await self._client.retrieve(watch.trace_id), asked_at)
        except TraceError as error:
            watch.failure = str(error) or "the trace client gave no reason"
        except Exception as error:
            # Only the type: the message of the user's exception may hold one of their keys.
            watch.failure = f"the trace client raised {type(error).__name__}"


@asynccontextmanager
async def open_source(settings: Traces, folder: Path) -> AsyncIterator[TraceSource]:
    """Raises InputError if the receiver cannot listen or the user's client cannot be loaded."""
    async with AsyncExitStack() as stack:
        source = TraceSource(await _open_client(settings, folder, stack), settings)
        stack.callback(source.close)
        yield source


async def _open_client(settings: Traces, folder: Path, stack: AsyncExitStack) -> TraceClient:
    # Imported late, so that a run pays only for the libraries of the client that it uses.
    if settings.receiver:
        from perdure.tracing.receiver import open_receiver

        return await stack.enter_async_context(open_receiver(settings.receiver))
    if settings.url:
        import httpx

        from perdure.tracing.remote import RemoteClient

        try:
            http = httpx.AsyncClient(timeout=settings.timeout)
        except (ValueError, ImportError, OSError, httpx.InvalidURL):
            raise InputError("traces.url: check the environment's proxy and certificate variables") from None
        return RemoteClient(settings.url, await stack.enter_async_context(http), settings.headers)
    client = load_object(settings.client or "", folder)
    if isinstance(client, type) or not isinstance(client, TraceClient):
        raise InputError(
            f"traces.client: {settings.client} must be an object with `async retrieve(trace_id)`"
        )
    return client
