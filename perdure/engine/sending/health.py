"""Tells a target that is down from a prompt that fails and from a key that is refused."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from perdure.engine.brake import Brake, Halt, Outage, Paused, Spent
from perdure.targets.failure import Cause, Failure

_ALARM = 3  # failures in a row after which nothing is sent until the probe is back
_REJECTIONS, _REJECTED_FOR = 200, 3.0  # either one makes a run of rejections suspicious


class Health:
    """A probe is one fixed harmless request. It is sent only after a failure, and all failures share it."""

    def __init__(
        self, name: str, max_outage: float, brake: Brake, probe: Callable[[], Awaitable[Failure | None]]
    ) -> None:
        self.name = name
        self.answered = False
        self.last_failure: Failure | None = None
        self.outage_since: float | None = None  # monotonic, like every time here
        self._max_outage = max_outage
        self._brake = brake
        self._send_probe = probe
        self._probe: asyncio.Future[Failure | None] | None = None
        self._streak = 0
        self._streak_since = 0.0

    @property
    def alarmed(self) -> bool:
        return self._streak >= _ALARM and self._probe is not None and not self._probe.done()

    async def all_clear(self) -> None:
        if self._probe:
            await asyncio.wait([self._probe])

    def succeeded(self) -> None:
        self.answered = True
        self._streak = 0

    def failed(self, failure: Failure, sent_at: float) -> None:
        self.last_failure = failure
        if not self._streak:
            self._streak_since = sent_at
        self._streak += 1

    async def blames_request(self, failure: Failure) -> bool:
        """Whether the failure counts against the request. Raises a Halt if the target is at fault."""
        if failure.cause is Cause.QUOTA:
            raise self._brake.pull(self._halt(failure))
        if failure.cause is Cause.REJECTED and not self._rejects_everything():
            return True
        found = await self.check()
        if found and found.cause is failure.cause is Cause.REJECTED:
            raise self._brake.pull(self._halt(found))
        return found is None or found.cause is Cause.REJECTED

    async def check(self) -> Failure | None:
        if self._probe is None or self._probe.done():
            self._probe = asyncio.ensure_future(self._examine())
        found = await asyncio.shield(self._probe)
        self._brake.check()
        return found

    def give_up_after(self, age: float, failure: Failure) -> None:
        if age >= self._max_outage:
            reason = f"{self.name} was unavailable for longer than max_outage ({failure.summary})"
            raise self._brake.pull(Spent(reason))

    def _rejects_everything(self) -> bool:
        lasted = time.monotonic() - self._streak_since
        return self._streak >= _REJECTIONS or (self._streak >= _ALARM and lasted > _REJECTED_FOR)

    async def _examine(self) -> Failure | None:
        try:
            found = await self._send_probe()
            if found and found.cause not in (Cause.LIMITED, Cause.REJECTED):
                self._brake.pull(self._halt(found))
        except Halt:
            return None
        return found

    def _halt(self, failure: Failure) -> Halt:
        if failure.cause is Cause.DOWN:
            self.outage_since = self.outage_since or self._streak_since
            age = time.monotonic() - self.outage_since
            self.give_up_after(age, failure)
            down = f"{self.name} is unavailable"
            outage = Outage(
                self.name,
                f"{down} ({failure.summary})",
                f"{down} ({failure.explanation})",
                age,
                answered=self.answered,
            )
            outage.delay = min(max(outage.delay, failure.retry_after or 0), self._max_outage - age)
            return outage
        what = {
            Cause.QUOTA: "has spent its quota",
            Cause.DENIED: "refuses its credentials",
        }.get(failure.cause, "rejects even a harmless request")
        return Paused(
            f"{self.name} {what} ({failure.summary})", f"{self.name} {what} ({failure.explanation})"
        )

    def close(self) -> None:
        if self._probe:
            self._probe.cancel()
