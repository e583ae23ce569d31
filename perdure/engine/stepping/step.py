"""Runs one step to its outcome, from wherever the store says it stopped."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection

from perdure.config import Config
from perdure.engine import lease
from perdure.engine.attempting.gate import Gate
from perdure.engine.attempting.setting import Setting
from perdure.engine.attempting.spans import Coverage
from perdure.engine.brake import Brake, Outage, Paused, Spent, Stopped
from perdure.engine.journal import insist
from perdure.engine.planning import identities
from perdure.engine.planning.drift import changed_settings
from perdure.engine.shift import Shift
from perdure.engine.stepping.backlog import Backlog
from perdure.engine.stepping.controls import failed_control, prove_tracing
from perdure.engine.stepping.custom import CustomRun
from perdure.engine.stepping.deadline import Deadline
from perdure.engine.stepping.rounds import Rounds
from perdure.errors import InputError
from perdure.scenarios.graph import step_of
from perdure.scenarios.model import Scenario, Step
from perdure.scoring.scorer import SCORERS
from perdure.store import budgets, cases, choices, outcomes, runs, selection, steps, turns
from perdure.store.database import Store, now
from perdure.targets.target import Target

_NO_SCORER = SCORERS.parse("canary")  # for a custom step that makes no attempts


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
            settings, root = config(), await store.read(runs.root, run)
            scenario = Scenario.model_validate(run.spec)
            step = scenario.step(step_of(key))
            targets = {name: _target(settings, root, name) for name in (run.target, *step.models())}
            shift = Shift(store, settings, targets, row, brake, await store.read(budgets.scopes, run))
        except (InputError, ValidationError) as error:  # such as a kind that this worker has not installed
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
            step.scorer or _NO_SCORER,
            run.target,
            targets[run.target],
            run.seed,
            run.scoring_pass,
            Coverage(declared=bool((traces := targets[run.target].traces) and traces.complete_when_quiet)),
        )
        self._dataset = ""
        self._size = 0
        self._prior = row.prior
        self._results: dict[str, Any] = {}  # for the step's row, when it is finished
        self._deadline: Deadline | None = None
        self._gap: str | None = None
        self._finished = False

    async def carry_out(self) -> str:
        shift = self._shift
        await shift.work(self._work())
        if not self._finished:
            if isinstance(halt := shift.brake.halt, Outage) and self._deadline:
                self._deadline.shorten(halt)
            await shift.release()
            shift.brake.check()
        await shift.release(**await insist(lambda: shift.store.read(self._conclude)))
        return str(self._results["outcome"])

    def _conclude(self, db: Connection) -> dict[str, Any]:
        run_id, key, tally = self._run.id, self._row.name, self._shift.journal.tally
        if not self._step.custom:
            self._results["outcome"] = outcomes.decide(
                db, run_id, key, self._step, vars(tally), trusted=not self._gap
            )
        elif self._gap and self._results["outcome"] == "safe" and "inconclusive" in self._step.labels:
            self._results["outcome"] = "inconclusive"
        return self._results | {
            "gap": self._gap,
            "planned": tally.done,
            "identity": identities.of_step(db, run_id, key),
        }

    def _select(self) -> dict[str, Any]:
        if self._row.dataset and not self._step.custom:
            return {"dataset": self._row.dataset}
        dataset, left_out = selection.select_cases(self._shift.store, self._run, self._row.name, self._step)
        return {"dataset": dataset, "left_out": left_out or None}

    def _prepare(self, db: Connection, selected: dict[str, Any]) -> None:
        self._dataset, adaptive = selected["dataset"], self._step.adaptive
        self._left_out = Counter(selected.get("left_out", self._row.left_out) or {})
        self._size = cases.size(db, self._dataset) or 0
        if adaptive and self._prior is None:
            self._prior = choices.prior(db, self._run, history=adaptive.learn_from_history)
        planned = max(self._row.planned, self._size) if adaptive else self._size * len(self._step.variants())
        words = {"advice": self._step.advice, "tags": self._step.tags}
        steps.change(
            db,
            self._shift.claim,
            scorer=self._setting.scorer.identity,
            about=words,
            planned=planned,
            prior=self._prior,
            **selected,
        )
        for name, channel in self._shift.channels.items():
            channel.health.answered = turns.has_answered(db, self._run.root_id, name)
            if name == self._row.outage_target:
                channel.health.outage_since = time.monotonic() - (now(db) - self._row.outage_since)
        if self._setting.coverage.declared:
            self._setting.coverage.proven = turns.has_proof(db, self._run.root_id)
        if left := budgets.seconds_left(db, self._run):
            self._deadline = Deadline(*left)

    async def _work(self) -> None:
        shift = self._shift
        selected = await insist(lambda: asyncio.to_thread(self._select))
        await insist(lambda: shift.store.write(self._prepare, selected))
        try:
            await shift.channels[self._run.target].open(traced=self._setting.judges_traces)
        except InputError as error:
            raise Paused("the worker cannot serve what the target calls back", str(error)) from None
        with suppress(Spent):
            work = self._send_all()
            await (self._deadline.enforce(work, shift.brake) if self._deadline else work)
        if not self._finished and isinstance(spent := shift.brake.halt, Spent):
            await shift.journal.flush()
            await insist(lambda: shift.store.write(budgets.give_up, self._run, spent.reason))
            await self._attempt_all(settling=True)
            if self._step.controls:
                self._gap = self._gap or f"its controls were not all sent: {spent.reason}"
            self._finished = True

    async def _send_all(self) -> None:
        shift, controls = self._shift, self._step.controls if self._size or self._step.custom else None
        shift.brake.check()
        for channel in shift.channels.values():
            if channel.health.outage_since:
                await channel.health.check()
        if controls:
            self._gap = await failed_control(shift.store, self._setting, controls, after=False)
        coverage, channel = self._setting.coverage, shift.channels[self._run.target]
        if (
            channel.spans
            and coverage.declared
            and not coverage.proven
            and (traces := channel.target.traces)
            and traces.control
        ):
            await prove_tracing(shift.store, self._setting, traces.control)
        await self._attempt_all(settling=False)
        if controls and not self._gap:
            self._gap = await failed_control(shift.store, self._setting, controls, after=True)
        self._finished = True

    async def _attempt_all(self, *, settling: bool) -> None:
        shift, setting = self._shift, self._setting
        if self._step.custom:
            custom = CustomRun(shift, setting, self._dataset, settling=settling)
            self._results = {"outcome": await custom.run(), "dataset": custom.attempted}
        elif self._step.adaptive:
            rounds = Rounds(shift, setting, self._dataset, self._size, self._prior)
            await rounds.run(settling=settling)
            self._results = {"left_out": dict(self._left_out + rounds.unused_tries) or None}
        else:
            with closing(
                Backlog(shift.store, setting, self._dataset, untouched=self._row.epoch == 1 and not settling)
            ) as backlog:
                most = self._size * len(self._step.variants())
                await shift.spread(
                    backlog.take,
                    lambda item: item[0].run(*item[1:], settling=settling),
                    most,
                    settling=settling,
                )
        await shift.journal.flush()
