"""The activities that begin a run and record where it is in its life."""

import asyncio
from dataclasses import dataclass, replace
from itertools import count

from sqlalchemy import Connection
from temporalio import activity

from perdure.activities.heartbeat import heartbeating
from perdure.activities.messages import Change, Plan, Ref, Start
from perdure.activities.site import Site, guarded
from perdure.engine.freeze import freeze
from perdure.errors import InputError
from perdure.scenarios.graph import Graph
from perdure.scenarios.load import find_named, load
from perdure.store import runs
from perdure.store.summary import Summary, summarize


@dataclass
class Lifecycle:
    site: Site

    @activity.defn
    async def plan(self, start: Start) -> Plan:
        """Also resumes: it marks the run as running."""
        with guarded(), heartbeating():
            self.site.require_store(start.store, patient=False)
            run_id = start.run_id or await asyncio.to_thread(self._freeze, start, activity.info())
            return await self.site.store.write(self._begin, run_id, activity.info().workflow_id)

    def _freeze(self, start: Start, info: activity.Info) -> str:
        store, config, execution = self.site.store, self.site.config(), info.workflow_run_id or ""
        with store.reading() as db:
            if run := runs.started_by(db, execution):
                return str(run.id)
        if not start.scenario or not start.target:
            raise InputError('the input needs "scenario" and "target", or "run_id"')
        loaded = load(find_named(start.scenario, config.folder), config.folder)
        for number in count(1):
            run_id = f"{info.workflow_id}.{number}" if number > 1 else str(info.workflow_id)
            with store.reading() as db:
                if runs.find(db, run_id) is None:
                    break
        return str(
            freeze(store, config, loaded, start.target, run_id, start.revision, execution=execution).id
        )

    def _begin(self, db: Connection, run_id: str, workflow_id: str | None) -> Plan:
        run = runs.get(db, run_id)
        runs.begin(db, run_id)
        runs.change(db, run_id, workflow_id=workflow_id)
        left = runs.seconds_left(db, run)
        ref, graph = Ref(run_id, self.site.store.id), Graph(**run.graph)
        hooks = bool(run.spec["setup"] or run.spec["teardown"] or runs.owes_teardown(db, run_id))
        return Plan(ref, run.scenario, run.target, graph, left and max(0, left[0]), hooks, run.status)

    @activity.defn
    async def record(self, change: Change) -> Summary:
        def write(db: Connection) -> Summary:
            # A step that paused the run stored a fuller reason, which can quote the target and stays in SQL.
            if runs.status(db, change.run.run_id) != change.status:
                runs.set_status(db, change.run.run_id, change.status, change.reason, change.end_state)
            summary = summarize(db, change.run.run_id)
            return replace(
                summary,
                waiting=None,
                left_out={},
                doubts=[doubt.partition(" the step: ")[0] for doubt in summary.doubts],
                reason=summary.reason if change.status == "completed" else change.reason,
            )

        with guarded():
            self.site.require_store(change.run.store)
            return await self.site.store.write(write)
