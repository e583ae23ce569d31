"""The activity that runs a whole step."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from perdure.activities.heartbeat import heartbeating
from perdure.activities.messages import PAUSED, StepCall
from perdure.activities.site import Site, guarded
from perdure.engine.brake import Brake, Halt, Outage, Paused, Stopped
from perdure.engine.step import run_step
from perdure.store import runs


@dataclass
class Steps:
    site: Site

    @activity.defn
    async def step(self, call: StepCall) -> str:
        with guarded(), heartbeating():
            self.site.require_store(call.run.store)
            try:
                return await self._drained(call)
            except Halt as halt:
                if isinstance(halt, Paused):
                    await self.site.store.write(runs.set_status, call.run.run_id, "paused", halt.detail)
                raise _failure(halt) from None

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


def _failure(halt: Halt) -> ApplicationError:
    return ApplicationError(
        halt.reason,
        type=PAUSED if isinstance(halt, Paused) else type(halt).__name__,
        non_retryable=isinstance(halt, Paused),
        next_retry_delay=timedelta(seconds=halt.delay if isinstance(halt, Outage) else 0.5),
        category=ApplicationErrorCategory.BENIGN,
    )
