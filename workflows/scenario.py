"""The Scenario workflow: a state machine whose states are steps."""

import asyncio
from contextlib import suppress
from dataclasses import fields
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from perdure.activities.hooks import Hooks
from perdure.activities.lifecycle import Lifecycle
from perdure.activities.messages import ON_REQUEST, PAUSED, Change, Plan, Start, StepCall
from perdure.activities.step import Steps
from perdure.store.runs import Status
from perdure.store.summary import Summary, Visit

_RETRY = RetryPolicy(
    initial_interval=timedelta(seconds=0.5), backoff_coefficient=1.2, maximum_interval=timedelta(seconds=3)
)
_LONG: dict[str, Any] = {
    "start_to_close_timeout": timedelta(days=365),
    "heartbeat_timeout": timedelta(seconds=10),
    "retry_policy": _RETRY,
    "cancellation_type": workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
}


@workflow.defn(name="Scenario")
class ScenarioWorkflow:
    def __init__(self) -> None:
        self._status: Status = "initializing"
        self._path: list[Visit] = []
        self._state: str | None = None
        self._pause: str | None = None  # why, while a pause is wanted
        self._plan: Plan | None = None

    @workflow.run
    async def run(self, given: Any) -> Summary:
        try:
            # Shielded: a run that was frozen must be known here, so that cancelling it can be recorded.
            planning = asyncio.ensure_future(self._begin(_parse(given)))
            plan = await asyncio.shield(planning)
            if plan.cancelled:  # while no worker served it; only its teardown is left
                return await self._end("cancelled")
            if plan.has_hooks:
                await workflow.execute_activity_method(Hooks.setup, plan.run, **_LONG)
            self._state = plan.graph.first
            while self._state not in plan.graph.ends:
                outcome = await self._visit(self._state)
                self._path.append(Visit(self._state, outcome))
                self._state = plan.graph.routes[self._state][outcome]
        except (asyncio.CancelledError, ActivityError) as error:
            if is_cancelled_exception(error):
                await planning
                await self._end("cancelled")
                raise
            reason = getattr(error.__cause__, "message", "an activity failed")
            if self._plan:
                await self._end("failed", reason)
            raise ApplicationError(reason, non_retryable=True) from None
        ending = asyncio.ensure_future(self._end("completed", end_state=self._state))
        with suppress(asyncio.CancelledError):  # too late to cancel
            await asyncio.shield(ending)
        return await ending

    async def _end(self, status: Status, reason: str | None = None, end_state: str | None = None) -> Summary:
        assert self._plan
        if self._plan.has_hooks:
            problem = await workflow.execute_activity_method(Hooks.teardown, self._plan.run, **_LONG)
            reason = reason or problem
        return await self._record(status, reason, end_state)

    async def _begin(self, start: Start) -> Plan:
        self._plan = await workflow.execute_activity_method(Lifecycle.plan, start, **_LONG)
        self._status, self._planned_at = "running", workflow.time()
        workflow.set_current_details(f"`{self._plan.scenario}` against `{self._plan.target}`")
        return self._plan

    async def _visit(self, step: str) -> str:
        assert self._plan
        while True:
            if self._pause:
                await self._stay_paused(self._plan)
            call = StepCall(self._plan.run, step, len(self._path))
            work = workflow.start_activity_method(Steps.step, call, summary=step, **_LONG)
            try:
                await workflow.wait_condition(lambda: work.done() or bool(self._pause))  # noqa: B023
            finally:  # also on cancellation: the step journals what is in flight before it stops
                if not work.done():
                    work.cancel()
                    await workflow.wait([work])
            try:
                return str(work.result())
            except (asyncio.CancelledError, ActivityError) as error:
                if isinstance(cause := error.__cause__, ApplicationError) and cause.type == PAUSED:
                    self._pause = cause.message
                elif isinstance(cause, ApplicationError) and cause.non_retryable:
                    raise

    async def _stay_paused(self, plan: Plan) -> None:
        """Until `resume`, or until the run's time is up and its steps have only to skip what is left."""
        await self._record("paused", self._pause)
        left = max(0.1, self._planned_at + plan.seconds_left - workflow.time()) if plan.seconds_left else None
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: not self._pause, timeout=left)
        self._pause = None
        await self._begin(Start(plan.run.run_id, plan.run.store))

    async def _record(
        self, status: Status, reason: str | None = None, end_state: str | None = None
    ) -> Summary:
        assert self._plan
        self._status = status
        return await workflow.execute_activity_method(
            Lifecycle.record,
            Change(self._plan.run, status, reason, end_state),
            summary=status,
            start_to_close_timeout=timedelta(seconds=15),
            retry_policy=_RETRY,
        )

    @workflow.signal
    def pause(self) -> None:
        self._pause = self._pause or ON_REQUEST

    @workflow.signal
    def resume(self) -> None:
        self._pause = None

    @workflow.query
    def status(self) -> dict[str, Any]:
        run_id = self._plan and self._plan.run.run_id
        return {
            "run_id": run_id,
            "status": self._status,
            "state": self._state,
            "path": self._path,
            "reason": self._pause,
        }


def _parse(given: Any) -> Start:
    known = [field.name for field in fields(Start)]
    if not isinstance(given, dict) or not all(
        key in known and isinstance(given[key], str | None) for key in given
    ):
        example = '{"scenario": NAME, "target": NAME}, with an optional "revision", or {"run_id": ID}'
        raise ApplicationError(f"the input must be {example}", non_retryable=True)
    return Start(**given)
