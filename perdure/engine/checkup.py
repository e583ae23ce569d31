"""One harmless request to a target, and advice if it fails."""

from perdure.config import Config
from perdure.engine.shift import Shift, outside_a_run
from perdure.errors import UnavailableError
from perdure.evidence.messages import Line
from perdure.store.database import Store
from perdure.targets.failure import Cause, Failure
from perdure.targets.target import PROBE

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
        try:
            reply, seconds = await channel.send(PROBE, Line(), probing=True)
        except Failure as failure:
            raise UnavailableError(f"{failure.explanation}; {_ADVICE[failure.cause]}") from None
        if reply.message.is_empty:
            raise UnavailableError("the reply is empty; raise max_tokens, or check the path to the reply")
        abilities = ", ".join(sorted(channel.target.abilities))
        findings.append(f"{reply.model or 'it'} answered in {seconds:.2f} s; capabilities: {abilities}")

    await outside_a_run(store, config, [name], job)
    return "; ".join(findings)
