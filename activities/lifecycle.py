"""The activities that begin a run and record where it is in its life."""

import asyncio
import logging
from dataclasses import asdict, dataclass
from itertools import count

from sqlalchemy import Connection
from temporalio import activity

from perdure.activities.messages import Change, Plan, Ref, Start
from perdure.activities.site import Site
from perdure.engine.planning.freeze import freeze
from perdure.errors import InputError
from perdure.reports import policy
from perdure.scenarios.graph import Graph
from perdure.scenarios.load import find_named, load
from perdure.store import budgets, fleets, runs
from perdure.store.database import Store
from perdure.store.summary import Ruling, Summary, conclude

log = logging.getLogger(__name__)


def claim_id(store: Store, info: activity.Info) -> str:
    """The run's id for a workflow that was started by name: its own, with a number if that is taken."""
    with store.reading() as db:
        if run := runs.started_by(db, info.workflow_run_id or ""):
            return str(run.id)
        names = (
            f"{info.workflow_id}.{number}" if number > 1 else str(info.workflow_id) for number in count(1)
        )
        return next(name for name in names if runs.find(db, name) is None)


@dataclass
class Lifecycle:
    site: Site

    @activity.defn
    async def plan(self, start: Start) -> Plan:
        """Also resumes: it marks the run as running."""
        with self.site.serving(start.store, patient=False):
            site, info = self.site, activity.info()
            run_id = start.run_id or await asyncio.to_thread(self._freeze, start, info)
            run, left, hooks = await site.store.write(_begin, run_id, info.workflow_id)
            facts = (
                site.task_queue(run.target),
                site.notifies(),
                site.gated() and run.id == run.top_id,
                await site.searchable(),
            )
            ref, graph = Ref(run_id, site.store.id), Graph(**run.graph)
            return Plan(ref, run.scenario, run.target, graph, left, hooks, run.status, *facts)

    def _freeze(self, start: Start, info: activity.Info) -> str:
        if not start.scenario or not start.target:
            raise InputError('the input needs "scenario" and "target", or "run_id"')
        store, config = self.site.store, self.site.config()
        loaded, run_id = load(find_named(start.scenario, config.folder), config.folder), claim_id(store, info)
        return str(
            freeze(
                store, config, loaded, start.target, run_id, start.revision, execution=info.workflow_run_id
            ).id
        )

    @activity.defn
    async def record(self, change: Change) -> Summary:
        with self.site.serving(change.run.store):
            summary = await self.site.store.write(_record, change)
            log.info(
                "run %s is %s",
                summary.run_id,
                summary.status,
                extra={"run": summary.run_id, "counts": summary.counts},
            )
            # A step that paused the run stored a fuller reason, which can quote the target and stays in SQL.
            return summary.public(summary.reason if change.status == "completed" else change.reason)

    @activity.defn
    async def gate(self, run: Ref) -> Ruling:
        """Applies the configured policy. One that cannot be read fails the gate, not the run."""
        with self.site.serving(run.store):
            try:
                ruling, _ = await self.site.store.read(policy.apply, run.run_id, self.site.config().policy)
            except InputError as error:
                ruling = Ruling(False, [str(error)])
            await self.site.store.write(runs.change, run.run_id, gate=asdict(ruling))
            return ruling


def _begin(db: Connection, run_id: str, workflow_id: str | None) -> tuple[runs.Run, float | None, bool]:
    run = runs.get(db, run_id)
    if run.kind == "fleet":
        raise InputError(f"{run_id} is a fleet's run; start it as a Fleet")
    runs.begin(db, run, workflow_id=workflow_id)
    left = budgets.seconds_left(db, run)
    hooks = bool(run.spec["setup"] or run.spec["teardown"] or (run.phases and runs.owes_teardown(db, run_id)))
    return run, left and max(0, left[0]), hooks


def _record(db: Connection, change: Change) -> Summary:
    run = runs.get(db, change.run.run_id)
    if change.status == "queued" and run.id == run.root_id:
        fleets.requeue(db, run, change.reason)
    elif run.status != change.status:
        runs.set_status(db, run.id, change.status, change.reason, change.end_state)
    if run.kind == "fleet" and change.status == "cancelled":
        fleets.close(db, run.id)
    return conclude(db, run.id)
