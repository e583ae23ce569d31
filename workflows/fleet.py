"""The Fleet workflow: a sliding window of Scenario workflows over a queue that lives in SQL."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter
from temporalio import workflow
from temporalio.common import SearchAttributeKey
from temporalio.exceptions import ApplicationError, FailureError, is_cancelled_exception

from perdure.activities.fleet import Fleets
from perdure.activities.lifecycle import Lifecycle
from perdure.activities.messages import ON_REQUEST, Change, FleetPlan, FleetStart, Start, Window
from perdure.store.runs import FINISHED, Status
from perdure.store.summary import Summary
from perdure.workflows.options import LONG, QUICK, history_is_long, notify, parse, reason_of, with_ruling
from perdure.workflows.visits import run_child

_START = TypeAdapter(FleetStart)
_SCHEDULE = SearchAttributeKey.for_keyword("TemporalScheduledById")
_PAGE = 100
_HANDOVER = 1  # seconds that children get to finish before they are queued again for the next execution


@workflow.defn(name="Fleet")
class FleetWorkflow:
    def __init__(self) -> None:
        self._status: Status = "initializing"
        self._plan: FleetPlan | None = None
        self._children: dict[str, asyncio.Task[None]] = {}
        self._notices: list[asyncio.Task[None]] = []
        self._paused = self._handing_over = self._look_again = False

    @workflow.run
    async def run(self, given: Any = None) -> Summary:
        start = parse(_START, given, '{"fleet": NAME}, with an optional "revision", or {"run_id": ID}')
        planning = asyncio.ensure_future(self._begin(start))
        try:
            plan = await asyncio.shield(planning)
            again = FleetStart(run_id=plan.run.run_id, store=plan.run.store)
            while plan.status not in FINISHED and not await self._work(plan):
                if not self._paused and history_is_long():
                    workflow.continue_as_new(
                        FleetStart(run_id=again.run_id, store=again.store, continued=True)
                    )
                if self._paused:
                    summary = await self._record("paused", ON_REQUEST)
                    if plan.notifies:
                        self._notices.append(asyncio.create_task(notify(plan.run, summary)))
                    await workflow.wait_condition(lambda: not self._paused)
                await self._begin(again)
        except (asyncio.CancelledError, FailureError) as error:
            for child in self._children.values():
                child.cancel()
            await workflow.wait([planning, *self._children.values()])
            cancelled = is_cancelled_exception(error)
            if self._plan:
                await (self._record("cancelled") if cancelled else self._record("failed", reason_of(error)))
            raise error if cancelled else ApplicationError(reason_of(error), non_retryable=True) from None
        summary = await self._record("completed")
        summary = await with_ruling(plan.run, summary) if plan.gated else summary
        if plan.notifies and plan.status not in FINISHED:
            await notify(plan.run, summary)
        return summary

    async def _work(self, plan: FleetPlan) -> bool:
        """Whether all is done: the runs, then the resends of their new findings, then the night's record."""
        while await self._slide(plan):
            if plan.confirm is None:
                return True
            if not await workflow.execute_activity_method(
                Fleets.queue_resends, args=[plan.run, plan.confirm], **LONG
            ):
                await workflow.execute_activity_method(Fleets.review, plan.run, **LONG)
                return True
        return False

    async def _slide(self, plan: FleetPlan) -> bool:
        """Whether every run has ended. If not, it stopped them all for a pause or for a long history."""
        ready: deque[str] = deque()
        next_at: float | None = 0
        self._handing_over = False
        while not self._paused and not history_is_long():
            if not ready and (self._look_again or (next_at is not None and next_at <= workflow.time())):
                self._look_again, window = False, Window(plan.run, list(self._children), _PAGE)
                due = await workflow.execute_activity_method(Fleets.due, window, **QUICK)
                ready, next_at = (
                    deque(due.runs),
                    None if due.next_in is None else workflow.time() + due.next_in,
                )
            while ready and len(self._children) < plan.max_parallel:
                run_id = ready.popleft()
                self._children[run_id] = asyncio.create_task(self._child(plan, run_id))
            if not (self._children or ready or self._look_again) and next_at is None:
                return True
            await self._next_change(next_at, full=len(self._children) == plan.max_parallel)
        await self._until(lambda: self._paused or not self._children, _HANDOVER)
        self._handing_over = True
        await self._until(lambda: not self._children, None)
        return False

    async def _child(self, plan: FleetPlan, run_id: str) -> None:
        start = Start(run_id, plan.run.store, child=True, grace=plan.grace)
        try:
            summary = await run_child(start, lambda: self._handing_over, run_id.rpartition("/")[2], "requeue")
            self._look_again |= summary.status == "queued"
        except FailureError as error:  # one run's failure is a result, not the fleet's
            status: Status = "cancelled" if is_cancelled_exception(error) else "failed"
            change = Change(plan.run.of(run_id), status, reason_of(error))
            await workflow.execute_activity_method(Lifecycle.record, change, **QUICK)
        finally:
            del self._children[run_id]

    async def _next_change(self, next_at: float | None, *, full: bool) -> None:
        running = len(self._children)
        wait = None if full or next_at is None else max(0.01, next_at - workflow.time())
        await self._until(
            lambda: self._paused or len(self._children) < running or (self._look_again and not full), wait
        )

    async def _until(self, condition: Callable[[], bool], seconds: float | None) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(condition, timeout=seconds)

    async def _begin(self, start: FleetStart) -> FleetPlan:
        schedule = workflow.info().typed_search_attributes.get(_SCHEDULE)
        plan: FleetPlan = await workflow.execute_activity_method(
            Fleets.plan_fleet, args=[start, schedule], **LONG
        )
        self._plan, self._status = plan, "running"
        workflow.set_current_details(f"Fleet `{plan.fleet}`, run `{plan.run.run_id}`")
        return plan

    async def _record(self, status: Status, reason: str | None = None) -> Summary:
        assert self._plan
        self._status, change = status, Change(self._plan.run, status, reason)
        summary: Summary = await workflow.execute_activity_method(
            Lifecycle.record, change, summary=status, **QUICK
        )
        return summary

    @workflow.signal
    def pause(self) -> None:
        self._paused = True

    @workflow.signal
    def resume(self) -> None:
        self._paused, self._look_again = False, True

    @workflow.query
    def status(self) -> dict[str, Any]:
        return {
            "run_id": self._plan and self._plan.run.run_id,
            "status": self._status,
            "active": list(self._children),
        }
