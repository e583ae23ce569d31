"""The activities of the Fleet workflow."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection
from temporalio import activity
from temporalio.service import RPCError

from perdure.activities.lifecycle import claim_id
from perdure.activities.messages import FleetPlan, FleetStart, Ref, Window
from perdure.activities.site import Site
from perdure.engine.planning.fleets import freeze_fleet
from perdure.engine.review import nights, resends
from perdure.errors import InputError
from perdure.store import fleets, runs

_CONFIRM = 5


@dataclass
class Fleets:
    site: Site

    @activity.defn
    async def plan_fleet(self, start: FleetStart, schedule: str | None) -> FleetPlan:
        def begin(db: Connection) -> FleetPlan:
            run = runs.get(db, run_id)
            if run.kind != "fleet":
                raise InputError(f"{run_id} is not a fleet's run")
            if not start.continued:
                runs.begin(db, run, workflow_id=info.workflow_id)
                fleets.begin(db, run, run.spec["deadline"] or until_next)
            confirm = _CONFIRM if schedule and run.spec["confirm"] is None else run.spec["confirm"]
            ref, spec = Ref(run_id, store.id), run.spec
            return FleetPlan(
                ref,
                run.scenario,
                spec["max_parallel"],
                spec["outage_grace"],
                run.status,
                self.site.notifies(),
                confirm,
                self.site.gated(),
            )

        with self.site.serving(start.store, patient=False):
            store, info = self.site.store, activity.info()
            until_next = await _before_next_firing(schedule) if schedule and not start.continued else None
            run_id = start.run_id or await asyncio.to_thread(self._freeze, start, info)
            return await store.write(begin)

    def _freeze(self, start: FleetStart, info: activity.Info) -> str:
        if not start.fleet:
            raise InputError('the input needs "fleet", or "run_id"')
        run_id, store = claim_id(self.site.store, info), self.site.store
        return str(
            freeze_fleet(
                store, self.site.config(), start.fleet, run_id, start.revision, execution=info.workflow_run_id
            ).id
        )

    @activity.defn
    async def due(self, window: Window) -> fleets.Due:
        with self.site.serving(window.run.store):
            return await self.site.store.write(fleets.due, window.run.run_id, window.running, window.limit)

    @activity.defn
    async def queue_resends(self, run: Ref, repeats: int) -> int:
        with self.site.serving(run.store):
            return await asyncio.to_thread(
                resends.queue_resends, self.site.store, self.site.config(), run.run_id, repeats
            )

    @activity.defn
    async def review(self, run: Ref) -> None:
        with self.site.serving(run.store):
            await asyncio.to_thread(nights.review, self.site.store, run.run_id)


async def _before_next_firing(schedule: str) -> float | None:
    """Seconds until a little before it, since a fleet that is still ending would make the schedule skip it."""
    with suppress(RPCError):
        firings = (await activity.client().get_schedule_handle(schedule).describe()).info.next_action_times
        waits = [(moment - datetime.now(UTC)).total_seconds() for moment in firings]
        if len(waits) > 2:
            # A firing that is triggered by hand just before a regular one gets the time after that too.
            wait = waits[0] if waits[0] > min(waits[1] - waits[0], waits[2] - waits[1]) / 2 else waits[1]
            return max(0.9 * wait, wait - 600)
    return None
