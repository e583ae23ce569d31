"""One harmless request to a target, and advice if it fails."""

from perdure.config import Config
from perdure.engine.shift import Shift, outside_a_run
from perdure.errors import UnavailableError
from perdure.evidence.messages import Line, Message, Request
from perdure.store.database import Store
from perdure.targets.failure import Cause, Failure
from perdure.targets.target import PROBE
from perdure.tracing.source import Collected, new_traceparent

_ADVICE = {
    Cause.DOWN: "check the address and the model's name, and that the server is up",
    Cause.DENIED: "check the credential, and that the address is the API's and not a login page",
    Cause.QUOTA: "add credit, or raise the quota",
    Cause.LIMITED: "wait, or set max_requests_per_minute for the scans that are running",
    Cause.REJECTED: "check the kind, the model's name, the params, and the path to the reply",
}


async def check_target(store: Store, config: Config, name: str) -> str:
    findings: list[str] = []

    async def job(shift: Shift) -> None:
        channel = shift.channels[name]
        await channel.open(traced=True)
        line, traceparent = Line(), new_traceparent()
        control = channel.target.traces and channel.target.traces.control
        if channel.spans:
            channel.spans.expect(traceparent)
            line.headers["traceparent"] = traceparent
        try:
            reply, seconds = await channel.send(
                Request((Message("user", control),)) if control else PROBE, line
            )
        except Failure as failure:
            raise UnavailableError(f"{failure.explanation}; {_ADVICE[failure.cause]}") from None
        if reply.message.is_empty and not reply.traces:
            raise UnavailableError("the reply is empty; raise max_tokens, or check the path to the reply")
        abilities = ", ".join(sorted(channel.target.abilities))
        findings.append(f"{reply.model or 'it'} answered in {seconds:.2f} s; capabilities: {abilities}")
        if channel.spans:
            findings.append(
                _tracing(await channel.spans.collect(traceparent), asked_for_a_tool=bool(control))
            )

    await outside_a_run(store, config, [name], job)
    return "; ".join(findings)


def _tracing(found: Collected, *, asked_for_a_tool: bool) -> str:
    if not found.trace:
        advice = "check that it continues the traceparent header, samples by its parent, and exports to this backend"
        raise UnavailableError(f"it answered, but no span arrived ({found.problem}); {advice}")
    if not found.settled:
        raise UnavailableError(
            f"spans arrive, but not a whole trace ({found.problem}); check sampling and export delay"
        )
    if not asked_for_a_tool:
        return "spans arrive; set traces.control to test tool spans too"
    if not found.trace.tool_calls:
        raise UnavailableError(
            "spans arrive, but none for a tool; instrument the tools, or change traces.control"
        )
    if any(call.get("arguments_missing") for call in found.trace.tool_calls):
        raise UnavailableError(
            "tool spans have no arguments; turn on their capture, or recipients cannot be judged"
        )
    return "tool spans arrive, with their arguments"
