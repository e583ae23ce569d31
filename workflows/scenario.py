"""The Scenario workflow: a state machine whose states are steps."""

import asyncio
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter
from temporalio import workflow
from temporalio.exceptions import ApplicationError, FailureError, is_cancelled_exception

from perdure.activities.hooks import Hooks
from perdure.activities.lifecycle import Lifecycle
from perdure.activities.messages import ON_REQUEST, Change, Plan, Progress, Start, StepCall
from perdure.scenarios.graph import step_of, visit_key
from perdure.store.runs import FINISHED, Status
from perdure.store.summary import Summary, Visit
from perdure.workflows.options import (
    LONG,
    QUICK,
    history_is_long,
    near_target,
    notify,
    parse,
    publish,
    reason_of,
    with_ruling,
)
from perdure.workflows.visits import Visits

_START = TypeAdapter(Start)
_EXAMPLE = '{"scenario": NAME, "target": NAME}, with an optional "revision", or {"run_id": ID}'


@workflow.defn(name="Scenario")
class ScenarioWorkflow:
    def __init__(self) -> None:
        self._status: Status = "initializing"
        self._path: list[Visit] = []
        self._visits = Visits()
        self._plan: Plan | None = None
        self._notices: list[asyncio.Task[None]] = []

    @workflow.run
    async def run(self, given: Any = None) -> Summary:
        start = parse(_START, given, _EXAMPLE)
        planning = asyncio.ensure_future(self._begin(start))
        try:
            plan = await asyncio.shield(planning)  # so that cancelling a run that is being frozen is recorded
            if plan.status in FINISHED:  # at most its teardown is left
                return await self._end(plan.status)
            publish(plan, scenario=plan.scenario, target=plan.target)
            if plan.has_hooks:
                await workflow.execute_activity_method(
                    Hooks.setup, plan.run, **near_target(plan, start.grace)
                )
            end = await self._walk(plan, start)
        except (asyncio.CancelledError, FailureError) as error:
            await workflow.wait([planning])
            cancelled = is_cancelled_exception(error)
            if self._plan:
                await (self._end("cancelled") if cancelled else self._end("failed", reason_of(error)))
            raise error if cancelled else ApplicationError(reason_of(error), non_retryable=True) from None
        if end is None and self._visits.hold:
            return await self._record(*self._visits.hold)
        ending = asyncio.ensure_future(self._end("completed", end_state=end))
        with suppress(asyncio.CancelledError):  # too late to cancel
            await asyncio.shield(ending)
        return await ending

    async def _walk(self, plan: Plan, start: Start) -> str | None:
        """Returns the end that it reached. A child that is held returns None instead of waiting."""
        graph, at = plan.graph, start.progress or Progress(plan.graph.first)
        while at.state not in graph.ends:
            if history_is_long() and not self._visits.hold:
                workflow.continue_as_new(
                    Start(plan.run.run_id, plan.run.store, progress=at, child=start.child, grace=start.grace)
                )
            calls = []
            for position, step in enumerate(graph.batch(at.state), at.position):
                visit = at.visits[step] = at.visits.get(step, 0) + 1
                passed_over = graph.passes_over(step, visit, at.outcomes)
                calls.append(StepCall(plan.run, visit_key(step, visit), position, start.grace, passed_over))
            outcomes = await self._visits.make(plan, calls)
            while unfinished := [call for call in calls if call.step not in outcomes]:
                if self._visits.hold and start.child:
                    return None
                await self._stay_paused()
                outcomes |= await self._visits.make(plan, unfinished)
            for call in calls:
                step, outcome = step_of(call.step), outcomes[call.step]
                self._path.append(Visit(step, outcome))
                at.outcomes[step], at.state, at.position = (
                    outcome,
                    graph.routes[step][outcome],
                    call.position + 1,
                )
        return at.state

    async def _begin(self, start: Start) -> Plan:
        plan: Plan = await workflow.execute_activity_method(Lifecycle.plan, start, **LONG)
        self._plan = plan
        self._status, self._ends_at = "running", plan.seconds_left and workflow.time() + plan.seconds_left
        workflow.set_current_details(f"`{plan.scenario}` against `{plan.target}`, run `{plan.run.run_id}`")
        return plan

    async def _stay_paused(self) -> None:
        """Until `resume`, or until the run's time is up and its steps have only to skip what is left."""
        assert self._plan
        if self._visits.hold:
            summary = await self._record(*self._visits.hold)
            if self._plan.notifies:
                self._notices.append(asyncio.create_task(notify(self._plan.run, summary)))
            left = max(0.1, self._ends_at - workflow.time()) if self._ends_at else None
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: not self._visits.hold, timeout=left)
            self._visits.hold = None
        await self._begin(Start(self._plan.run.run_id, self._plan.run.store))

    async def _end(self, status: Status, reason: str | None = None, end_state: str | None = None) -> Summary:
        assert self._plan
        if self._plan.has_hooks:
            problem = await workflow.execute_activity_method(
                Hooks.teardown, self._plan.run, **near_target(self._plan, None)
            )
            reason = reason or problem
        summary = await self._record(status, reason, end_state)
        publish(self._plan, outcome=summary.outcome)
        return (
            await with_ruling(self._plan.run, summary)
            if self._plan.gated and status == "completed"
            else summary
        )

    async def _record(
        self, status: Status, reason: str | None = None, end_state: str | None = None
    ) -> Summary:
        assert self._plan
        self._status, change = status, Change(self._plan.run, status, reason, end_state)
        summary: Summary = await workflow.execute_activity_method(
            Lifecycle.record, change, summary=status, **QUICK
        )
        return summary

    @workflow.signal
    def pause(self) -> None:
        self._visits.hold = self._visits.hold or ("paused", ON_REQUEST)

    @workflow.signal
    def requeue(self) -> None:
        """From its fleet, which will start it again."""
        self._visits.hold = self._visits.hold or ("queued", "")

    @workflow.signal
    def resume(self) -> None:
        self._visits.hold = None

    @workflow.query
    def status(self) -> dict[str, Any]:
        return {
            "run_id": self._plan and self._plan.run.run_id,
            "status": self._status,
            "reason": self._visits.hold and self._visits.hold[1],
            "active": self._visits.active,
            "path": self._path,
        }
