"""The one send path. Every call to a target, attacker or judge passes its limits and retries here."""

import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Protocol

from perdure.config import Config
from perdure.engine.brake import Brake
from perdure.engine.journal import Journal
from perdure.engine.sending import budget
from perdure.engine.sending.health import Health
from perdure.engine.sending.pace import Pace
from perdure.engine.sending.slots import Slots
from perdure.engine.sending.spacing import Spacing
from perdure.errors import InputError
from perdure.evidence.messages import SILENCE, Line, Reply, Request
from perdure.store.database import Store
from perdure.targets.failure import Cause, Failure
from perdure.targets.target import PROBE, Target
from perdure.tracing.source import TraceSource, open_source


class Call(Protocol):
    @property
    def request(self) -> Request: ...

    @property
    def line(self) -> Line: ...

    @property
    def resendable(self) -> bool:
        """Whether it may go again after a failure that leaves open if the target acted on it."""

    async def leaving(self) -> None: ...

    def over(self, *, untouched: bool) -> None:
        """The try was answered, or certainly had no effect."""

    def keep(self, fragment: Reply) -> None:
        """Gets the start of each reply that broke off."""


class InDoubt(Exception):
    def __init__(self, failure: Failure, blamed: bool) -> None:
        super().__init__(failure.explanation)
        self.blamed = blamed


class Channel:
    def __init__(
        self,
        name: str,
        target: Target,
        config: Config,
        store: Store,
        journal: Journal,
        meter: budget.Meter,
        brake: Brake,
    ) -> None:
        limits = config.limits(name, target)
        self.name = name
        self.target = target
        self.slots = [Slots(key, limit.max_concurrency, brake) for key, limit in limits.items()]
        self.paces = [Pace(key, limit, store, brake) for key, limit in limits.items()]
        self.health = Health(name, target.max_outage, brake, self.probe)
        self.width = min(slots.cap for slots in self.slots)
        self._spacing = Spacing(self.width)
        self.in_flight = 0
        self.heard_at = time.monotonic()
        self._counts_tokens = any(limit.max_tokens_per_minute for limit in limits.values())
        self._surplus: float = (
            target.max_output_tokens or budget.FIRST_GUESS
        )  # tokens beyond the input's estimate
        self._replies = 0
        self._journal = journal
        self._meter = meter
        self._brake = brake
        self._folder = config.folder
        self._opened = AsyncExitStack()
        self._connection = target.connect(config.folder)
        self.spans: TraceSource | None = None

    async def open(self, *, traced: bool) -> None:
        """Starts the servers that the target calls back: for MCP and, if they will be judged, for spans."""
        if self.target.mcp:
            try:
                from perdure.targets.mcp import McpHost
            except ImportError:
                raise InputError('a target with "mcp" needs the extra: install perdure[mcp]') from None
            self._connection = McpHost(self._connection, self.target.mcp, one_at_a_time=self.width == 1)
        if self.target.traces and traced:
            self.spans = await self._opened.enter_async_context(open_source(self.target.traces, self._folder))

    async def call(self, call: Call) -> tuple[Reply, float]:
        """The reply and the seconds it took. A request that fails for good gets the ending "failed".

        The caller must journal the reply before its next `await`: the slot is freed with that group.
        """
        strikes = refusals = renewals = 0
        while True:
            try:
                result = await self.send(call.request, call.line, call)
                call.over(untouched=False)
                break
            except Failure as caught:
                failure = caught
            if failure.untouched:
                call.over(untouched=True)
            if failure.partial or failure.traces:
                call.keep(Reply(failure.partial or SILENCE, "broken", failure.summary, traces=failure.traces))
            refusals += failure.cause is Cause.LIMITED
            renewals += failure.stale_key
            if (failure.cause is Cause.LIMITED and refusals % 3) or (failure.stale_key and renewals <= 2):
                continue
            blamed = await self.health.blames_request(failure)
            if not (call.resendable or failure.untouched or failure.cause is Cause.REJECTED):
                raise InDoubt(failure, blamed)
            if call.resendable:
                call.line.session.clear()  # a first turn goes again in a fresh session
            if blamed:
                strikes += 1
                allowed = {Cause.REJECTED: 0, Cause.DENIED: 1}.get(failure.cause, self.target.retries)
                if strikes > allowed:
                    result = Reply(ending="failed", note=failure.explanation), 0.0
                    break
                await self._brake.sleep(min(0.05 * 2**strikes, 10))
        # Only a finished call ends an outage, so a prompt that crashes the target still meets max_outage.
        self.health.outage_since = None
        return result

    async def probe(self, *, again: bool = True) -> Failure | None:
        try:
            await self.send(PROBE, Line())
        except Failure as failure:
            return await self.probe(again=False) if failure.stale_key and again else failure
        return None

    async def send(self, request: Request, line: Line, call: Call | None = None) -> tuple[Reply, float]:
        """One request, with no retry. One that is no `call` is a probe, which passes while the alarm is on."""
        guess = budget.input_tokens(request, self.target.system_prompt) if self._counts_tokens else 0
        await self._admit(lambda: guess + self._surplus, lambda: call is not None and self.health.alarmed)
        expected = guess + self._surplus
        pace, sent_at = self.paces[-1], time.monotonic()
        pace.sent(sent_at)
        self.heard_at = self.heard_at if self.in_flight else sent_at
        self.in_flight += 1
        try:
            try:
                if call:
                    await call.leaving()
                reply = await self._connection.send(request, line)
            except BaseException:
                self._meter.refund()
                self._release()
                raise
            finally:
                self.in_flight -= 1
                self.heard_at = time.monotonic()
        except Failure as failure:
            await self._take_in(failure, sent_at)
            raise
        self.health.succeeded()
        self._spacing.observe(self.heard_at - sent_at)
        tokens_in = reply.input_tokens or budget.input_tokens(request, self.target.system_prompt)
        tokens_out = reply.output_tokens or budget.output_tokens(reply)
        self._meter.charge(tokens_in, tokens_out, self.target.price)
        self._replies += 1
        self._surplus += (tokens_in + tokens_out - guess - self._surplus) / min(self._replies, 20)
        for each in self.paces:
            each.accepted(expected, tokens_in + tokens_out)
        # Holding the slot until the row is durable is what bounds repeats after a crash.
        self._journal.group().then.append(self._release)
        return reply, self.heard_at - sent_at

    async def _admit(self, tokens: Callable[[], float], alarmed: Callable[[], bool]) -> None:
        """Returns with a slot of each limit, at a moment when the request may leave."""
        while True:
            if alarmed():
                await self.health.all_clear()
            held = 0
            try:
                for slots in self.slots:
                    await slots.acquire()
                    held += 1
                if self._meter.reserves:
                    await self._meter.top_up()
                if self._spacing.gap:
                    await self._spacing.wait()
                for pace in self.paces:
                    await pace.wait(tokens, alarmed)
                self._brake.check()
                if not alarmed() and time.monotonic() < self.slots[0].valid_until and self._meter.admit():
                    held = 0
                    return
            finally:
                for slots in self.slots[:held]:
                    slots.release()

    async def _take_in(self, failure: Failure, sent_at: float) -> None:
        pace = self.paces[-1]
        self.health.failed(failure, sent_at)
        if failure.cause is Cause.LIMITED:
            if pace.fruitless_since:
                self.health.give_up_after(time.monotonic() - pace.fruitless_since, failure)
            self.health.give_up_after(failure.retry_after or 0, failure)
            await pace.refused(sent_at, failure.retry_after)
        elif failure.retry_after and failure.cause is Cause.DOWN:
            await pace.hold(min(failure.retry_after, self.target.max_outage))

    def _release(self) -> None:
        for slots in self.slots:
            slots.release()

    def waiting_for(self) -> tuple[str, bool] | None:
        """What holds this channel up, if anything, and whether its every request so far has failed."""
        failure = self.health.last_failure
        if self.in_flight:
            return (
                (f"{self.name} has not replied yet", False) if time.monotonic() - self.heard_at > 5 else None
            )
        if failure and not self.health.answered:
            return f"{self.name} has failed every request ({failure.explanation})", True
        if any(pace.held_for > 0 for pace in self.paces):
            return f"{self.name} asked for a pause", False
        if any(pace.has_queue for pace in self.paces):
            return f"{self.name} is at its rate limit", False
        if any(slots.starved for slots in self.slots):
            return f"other steps or runs hold every slot of {self.name}", False
        return None

    async def close(self) -> None:
        self.health.close()
        await self._opened.aclose()
        await self._connection.close()
