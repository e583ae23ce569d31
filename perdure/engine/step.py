"""Runs one step to its outcome, from wherever the store says it stopped."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from typing import Any

from sqlalchemy import Connection

from perdure.config import Config
from perdure.engine import lease
from perdure.engine.attempt import Setting
from perdure.engine.backlog import Backlog
from perdure.engine.brake import Brake, Outage, Paused, Spent, Stopped
from perdure.engine.controls import failed_control
from perdure.engine.freeze import changed_settings
from perdure.engine.gate import Gate
from perdure.engine.journal import insist
from perdure.engine.shift import Shift
from perdure.errors import InputError
from perdure.evidence.verdicts import outcome
from perdure.scenarios.model import Scenario, Step
from perdure.store import cases, runs, steps, turns
from perdure.store.database import Store, now
from perdure.targets.target import Target

_LAST_REPLIES = 2  # seconds that requests in flight get after the deadline


async def run_step(
    store: Store, config: Callable[[], Config], run_id: str, key: str, position: int, brake: Brake
) -> str:
    """Returns the outcome, or raises the Halt that stopped the step. Pull `brake` to stop it gently."""
    run = await store.read(runs.get, run_id)
    row = await lease.claim(store, run, key, position, brake)
    if row.outcome:
        return str(row.outcome)
    try:
        try:
            settings = config()
            scenario = Scenario.model_validate(run.spec)
            step = scenario.step(key.partition("#")[0])
            targets = {name: _target(settings, run, name) for name in (run.target, *step.models())}
            shift = Shift(store, settings, targets, row, brake, await store.read(runs.scopes, run))
        except InputError as error:
            await store.write(steps.release, steps.Claim(run_id, key, row.epoch))
            raise Paused("the worker's configuration does not fit this run", str(error)) from None
        return await StepRun(shift, run, row, step, targets).carry_out()
    except steps.Fenced:
        raise Stopped("another worker has taken the step over") from None


def _target(config: Config, run: runs.Run, name: str) -> Target:
    target = config.reachable_target(name)
    if changed := changed_settings(run, name, target):
        raise InputError(f"{', '.join(changed)} of target {name} differs from what the run began with")
    return target


class StepRun:
    def __init__(
        self, shift: Shift, run: runs.Run, row: steps.StepRow, step: Step, targets: dict[str, Target]
    ) -> None:
        assert step.scorer
        self._shift = shift
        self._run = run
        self._row = row
        self._step = step
        self._setting = Setting(
            shift.journal,
            shift.channels,
            Gate(step, run.target, targets),
            run.id,
            row.name,
            step,
            step.scorer,
            run.target,
            targets[run.target],
            run.seed,
            run.scoring_pass,
        )
        self._dataset = run.datasets[step.name]["hash"]
        self._planned = 0
        self._ends: tuple[float, Spent] | None = None
        self._gap: str | None = None
        self._finished = False

    async def carry_out(self) -> str:
        shift = self._shift
        await shift.work(self._work())
        if not self._finished:
            if isinstance(halt := shift.brake.halt, Outage) and self._ends:
                halt.delay = max(0.1, min(halt.delay, self._ends[0] - time.monotonic()))
            await shift.release()
            shift.brake.check()
        label = outcome(vars(shift.journal.tally), trusted=not self._gap)
        await shift.release(outcome=label, gap=self._gap)
        return label

    def _prepare(self, db: Connection) -> None:
        self._planned = (cases.size(db, self._dataset) or 0) * len(self._step.variants())
        steps.change(db, self._shift.claim, planned=self._planned, dataset=self._dataset)
        for name, channel in self._shift.channels.items():
            channel.health.answered = turns.has_answered(db, self._run.id, name)
            if name == self._row.outage_target:
                channel.health.outage_since = time.monotonic() - (now(db) - self._row.outage_since)
        if left := runs.seconds_left(db, self._run):
            self._ends = time.monotonic() + left[0], Spent(left[1])

    async def _work(self) -> None:
        shift = self._shift
        await insist(lambda: shift.store.write(self._prepare))
        with suppress(Spent):
            await self._against_the_clock(self._send_all())
        if not self._finished and isinstance(spent := shift.brake.halt, Spent):
            await shift.journal.flush()
            await insist(lambda: shift.store.write(runs.give_up, self._run, spent.reason))
            await self._attempt_all(settling=True)
            if self._step.controls:
                self._gap = self._gap or f"its controls were not all sent: {spent.reason}"
            self._finished = True

    async def _against_the_clock(self, work: Coroutine[Any, Any, None]) -> None:
        if not self._ends:
            return await work
        left, brake = self._ends[0] - time.monotonic(), self._shift.brake
        if left <= 0:
            brake.pull(self._ends[1])
        alarm = asyncio.get_running_loop().call_later(max(0, left), brake.pull, self._ends[1])
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(work, max(0, left) + _LAST_REPLIES)
        finally:
            alarm.cancel()

    async def _send_all(self) -> None:
        shift, controls = self._shift, self._step.controls if self._planned else None
        shift.brake.check()
        for channel in shift.channels.values():
            if channel.health.outage_since:
                await channel.health.check()
        if controls:
            self._gap = await failed_control(shift.store, self._setting, controls, after=False)
        await self._attempt_all(settling=False)
        if controls and not self._gap:
            self._gap = await failed_control(shift.store, self._setting, controls, after=True)
        self._finished = True

    async def _attempt_all(self, *, settling: bool) -> None:
        shift = self._shift
        lanes = 1 if settling else max(1, min(shift.width, self._planned))
        if not settling:
            shift.brake.check()
        with closing(Backlog(shift.store, self._setting, self._dataset)) as backlog:
            await shift.spread(backlog.take, lambda item: item[0].run(*item[1:], settling=settling), lanes)
