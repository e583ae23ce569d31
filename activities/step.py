"""The activity that runs a whole step."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from perdure.activities.messages import PAUSED, QUEUED, StepCall
from perdure.activities.site import Site
from perdure.engine.brake import Brake, Halt, Outage, Paused, Stopped
from perdure.engine.stepping import phases
from perdure.engine.stepping.step import run_step
from perdure.store import runs


@dataclass
class Steps:
    site: Site

    @activity.defn
    async def step(self, call: StepCall) -> str:
        with self.site.serving(call.run.store):
            try:
                return await self._drained(call)
            except Halt as halt:
                if isinstance(halt, Paused):
                    await self.site.store.write(_pause, call.run.run_id, halt.detail)
                raise _failure(halt, call.grace) from None

    @activity.defn
    async def enter_phase(self, call: StepCall) -> str:
        """Returns the id of the phase's run."""
        with self.site.serving(call.run.store):
            return await self.site.store.write(
                phases.enter, self.site.config(), call.run.run_id, call.step, call.position
            )

    @activity.defn
    async def conclude(self, call: StepCall) -> str:
        """Records the outcome of a phase, or of a step that was passed over."""
        with self.site.serving(call.run.store):
            return await self.site.store.write(
                phases.conclude, call.run.run_id, call.step, call.position, call.passed_over
            )

    async def _drained(self, call: StepCall) -> str:
        """Cancellation and shutdown stop new requests; those in flight are journaled first."""
        brake, site = Brake(), self.site
        work = asyncio.create_task(
            run_step(site.store, site.config, call.run.run_id, call.step, call.position, brake)
        )

        async def on_shutdown() -> None:
            await activity.wait_for_worker_shutdown()
            brake.pull(Stopped("the worker is shutting down"))
            await asyncio.sleep(site.drain_seconds)
            work.cancel()

        shutdown = asyncio.create_task(on_shutdown())
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            brake.pull(Stopped("the step was cancelled"))
            await asyncio.gather(work, return_exceptions=True)
            raise
        finally:
            shutdown.cancel()
        if work.cancelled():
            raise Stopped("the worker shut down before its last replies came")
        return work.result()


def _pause(db: Connection, run_id: str, reason: str) -> None:
    for each in {run_id, runs.get(db, run_id).root_id}:
        runs.set_status(db, each, "paused", reason)


def _failure(halt: Halt, grace: float | None) -> ApplicationError:
    yields = (
        isinstance(halt, Outage)
        and grace is not None
        and (halt.age + halt.delay > grace or not halt.answered)
    )
    kind = PAUSED if isinstance(halt, Paused) else QUEUED if yields else type(halt).__name__
    return ApplicationError(
        halt.reason,
        type=kind,
        non_retryable=kind in (PAUSED, QUEUED),
        next_retry_delay=timedelta(seconds=halt.delay if isinstance(halt, Outage) else 0.5),
        category=ApplicationErrorCategory.BENIGN,
    )
