"""Runs one step to its outcome, from wherever the store says it stopped."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, closing
from typing import Any

from sqlalchemy import Connection

from perdure.config import Config
from perdure.engine import lease
from perdure.engine.attempt import Context
from perdure.engine.backlog import Backlog
from perdure.engine.brake import Brake, Halt, Outage, Paused, Spent, Stopped
from perdure.engine.budget import Meter
from perdure.engine.channel import Channel
from perdure.engine.freeze import changed_settings
from perdure.engine.journal import Journal, insist
from perdure.errors import InputError
from perdure.evidence.verdicts import outcome
from perdure.scenarios.model import Budget, Scenario
from perdure.store import cases, runs, steps, turns
from perdure.store.database import Store, now

_LAST_REPLIES = 2  # seconds that requests in flight get after the deadline


async def run_step(
    store: Store, config: Callable[[], Config], run_id: str, name: str, position: int, brake: Brake
) -> str:
    """Returns the outcome, or raises the Halt that stopped the step. Pull `brake` to stop it gently."""
    run = await store.read(runs.get, run_id)
    row = await lease.claim(store, run, name, position, brake)
    if row.outcome:
        return str(row.outcome)
    try:
        async with AsyncExitStack() as stack:
            return await StepRun(store, run, row, brake).carry_out(config, stack)
    except steps.Fenced:
        raise Stopped("another worker has taken the step over") from None


class StepRun:
    def __init__(self, store: Store, run: runs.Run, row: steps.StepRow, brake: Brake) -> None:
        self._store = store
        self._run = run
        self._row = row
        self._brake = brake
        self._step = Scenario.model_validate(run.spec).step(row.name.partition("#")[0])
        self._journal = Journal(store, steps.Claim(run.id, row.name, row.epoch), steps.Tally.of(row))
        self._meter = Meter(Budget.model_validate(run.budget), self._journal.tally, brake)
        self._channels: dict[str, Channel] = {}
        self._dataset = run.datasets[self._step.name]["hash"]
        self._variants = self._step.variants()
        self._planned = 0
        self._time_left: tuple[float, str] | None = None

    async def carry_out(self, config: Callable[[], Config], stack: AsyncExitStack) -> str:
        try:
            self._connect(config(), stack)
        except InputError as error:
            await self._store.write(steps.release, self._journal.claim)
            raise Paused("the worker's configuration does not fit this run", str(error)) from None
        held = lease.Lease(
            self._store, self._journal.claim, list(self._channels.values()), self._meter, self._brake
        )
        await insist(lambda: self._store.write(self._prepare))
        try:
            await _supervised(self._work(), self._journal.write(), held.keep())
        except asyncio.CancelledError:
            await self._store.write(held.release, {})
            raise
        tally, halt = self._journal.tally, self._brake.halt
        label = outcome(vars(tally)) if tally.done >= self._planned else None
        if isinstance(halt, Outage) and self._time_left:
            halt.delay = max(0.1, min(halt.delay, self._time_left[0] - time.monotonic()))
        await insist(lambda: self._store.write(held.release, {"outcome": label}))
        if label is None:
            raise halt or RuntimeError(f"{tally.done} of {self._planned} attempts have a verdict")
        return label

    def _connect(self, config: Config, stack: AsyncExitStack) -> None:
        for name in dict.fromkeys([self._run.target, *self._step.models()]):
            target = config.reachable_target(name)
            if changed := changed_settings(self._run, name, target):
                raise InputError(
                    f"{', '.join(changed)} of target {name} differs from what the run began with"
                )
            limits = config.limits(name, target)
            channel = Channel(name, target, limits, self._store, self._journal, self._meter, self._brake)
            self._channels[name] = channel
            stack.push_async_callback(channel.close)

    def _prepare(self, db: Connection) -> None:
        self._planned = (cases.size(db, self._dataset) or 0) * len(self._variants)
        steps.change(db, self._journal.claim, planned=self._planned)
        for name, channel in self._channels.items():
            channel.health.answered = turns.has_answered(db, self._run.id, name)
            if name == self._row.outage_target:
                channel.health.outage_since = time.monotonic() - (now(db) - self._row.outage_since)
        if left := runs.seconds_left(db, self._run):
            self._time_left = time.monotonic() + left[0], left[1]

    async def _work(self) -> None:
        if self._run.spent:
            self._brake.pull(Spent(self._run.spent))
        try:
            await self._against_the_clock(self._send_all())
        except Halt as halt:
            self._brake.pull(halt)
        if isinstance(spent := self._brake.halt, Spent):
            await self._journal.flush()
            await insist(lambda: self._store.write(runs.change, self._run.id, spent=spent.reason))
            await self._attempt_all(lanes=1, settling=True)
        await self._journal.flush()

    async def _against_the_clock(self, work: Coroutine[Any, Any, None]) -> None:
        if not self._time_left:
            return await work
        left, spent = self._time_left[0] - time.monotonic(), Spent(self._time_left[1])
        if left <= 0:
            self._brake.pull(spent)
        alarm = asyncio.get_running_loop().call_later(max(0, left), self._brake.pull, spent)
        try:
            await asyncio.wait_for(work, max(0, left) + _LAST_REPLIES)
        except TimeoutError:
            pass
        finally:
            alarm.cancel()

    async def _send_all(self) -> None:
        for channel in self._channels.values():
            if channel.health.outage_since:
                await channel.health.check()
        lanes = sum(channel.width for channel in self._channels.values())
        await self._attempt_all(lanes=min(lanes, self._planned), settling=False)

    async def _attempt_all(self, *, lanes: int, settling: bool) -> None:
        assert self._step.scorer
        context = Context(self._journal, self._channels, self._run.target, self._step.scorer, self._run.seed)

        async def lane() -> None:
            try:
                while (settling or not self._brake.halt) and (attempt := await backlog.take()):
                    await attempt.run(settling=settling)
                    await self._journal.catch_up()
            except Halt as halt:
                self._brake.pull(halt)

        with closing(Backlog(self._store, context, self._dataset, self._variants)) as backlog:
            await _supervised(*(lane() for _ in range(lanes)), wait_for_all=True)


async def _supervised(*jobs: Coroutine[Any, Any, None], wait_for_all: bool = False) -> None:
    """Runs until the first job ends, or all have. An error in any ends them all, and is raised as itself."""
    tasks = [asyncio.create_task(job) for job in jobs]
    if not tasks:
        return
    try:
        until = asyncio.FIRST_EXCEPTION if wait_for_all else asyncio.FIRST_COMPLETED
        done, _ = await asyncio.wait(tasks, return_when=until)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
