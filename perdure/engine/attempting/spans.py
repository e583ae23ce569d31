"""Adds what OpenTelemetry saw of an attempt's requests to its evidence."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from perdure.engine.attempting.calls import Calls
from perdure.evidence.messages import Ending, Reply
from perdure.evidence.record import Evidence
from perdure.tracing.source import TraceSource


@dataclass
class Coverage:
    """Whether a settled trace may be taken as whole. That takes the user's word, and a control's proof."""

    declared: bool
    proven: bool = False

    @property
    def gap(self) -> str:
        if not self.declared:
            return "spans can be sampled or lost, so a call that was not seen is not ruled out"
        return "" if self.proven else "no control prompt has shown a tool span in this run"


async def add_spans(
    evidence: Evidence, calls: Calls, source: TraceSource, coverage: Coverage, *, control: bool
) -> None:
    """Every try is judged. Only the last of each call has to be whole."""
    tries = [
        (path, traceparent) for path, parents in calls.tries.items() for traceparent in parents if traceparent
    ]

    async def spans(traceparent: str) -> Reply:
        if stored := calls.recall_note("spans", traceparent):
            return stored
        found = await source.collect(traceparent)
        traces = (found.trace,) if found.trace else ()
        role = "proof" if control and found.trace and found.trace.tool_calls else "spans"
        ending: Ending = "complete" if found.settled else "failed" if found.failed else "cut_off"
        return calls.note(role, "spans", traceparent, Reply(ending=ending, note=found.problem, traces=traces))

    replies = await asyncio.gather(*(spans(traceparent) for _, traceparent in tries))
    for (path, traceparent), reply in zip(tries, replies, strict=True):
        if control:
            coverage.proven |= any(trace.tool_calls for trace in reply.traces)
            continue
        gap = coverage.gap if reply.ending == "complete" else reply.note or "the trace did not settle"
        last = traceparent == calls.tries[path][-1]
        evidence.traces += [replace(trace, gap=gap if last else "an earlier try") for trace in reply.traces]
        evidence.traceparents.append(traceparent)
        evidence.gaps += [gap] if gap and last else []
    if replies and not control and all(reply.ending == "failed" and not reply.traces for reply in replies):
        evidence.error = evidence.error or f"no trace could be retrieved: {replies[-1].note}"
