"""Runs steps and phases for the Scenario workflow, and stops them when it is paused."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, FailureError, TimeoutType
from temporalio.exceptions import TimeoutError as TimedOut

from perdure.activities.messages import PAUSED, QUEUED, Plan, Start, StepCall
from perdure.activities.step import Steps
from perdure.scenarios.graph import step_of
from perdure.store.runs import Status
from perdure.store.summary import Summary
from perdure.workflows.options import QUICK, TASK_TIMEOUT, near_target


class Visits:
    def __init__(self) -> None:
        self.hold: tuple[Status, str] | None = None  # paused or queued, and why
        self.active: list[str] = []
        self._failed = False

    async def make(self, plan: Plan, calls: list[StepCall]) -> dict[str, str]:
        """The outcomes of those that finish before a hold, which lets the others journal and stop."""
        room, outcomes = asyncio.Semaphore(plan.graph.concurrency), {}

        async def visit(call: StepCall) -> None:
            async with room:
                if self._must_stop():
                    return
                self.active.append(call.step)
                try:
                    if outcome := await self._visit(plan, call):
                        outcomes[call.step] = outcome
                except Exception:
                    self._failed = True
                    raise
                finally:
                    self.active.remove(call.step)

        for result in await asyncio.gather(*map(visit, calls), return_exceptions=True):
            if result:
                raise result
        return outcomes

    def _must_stop(self) -> bool:
        return self._failed or self.hold is not None

    async def _visit(self, plan: Plan, call: StepCall) -> str | None:
        if not call.passed_over and step_of(call.step) not in plan.graph.phases:
            return await self._step(plan, call)
        if not call.passed_over and not await self._phase(call):
            return None
        summary = f"{call.step}: {call.passed_over}" if call.passed_over else call.step
        return str(await workflow.execute_activity_method(Steps.conclude, call, summary=summary, **QUICK))

    async def _step(self, plan: Plan, call: StepCall) -> str | None:
        work = workflow.start_activity_method(
            Steps.step, call, summary=call.step, **near_target(plan, call.grace)
        )
        try:
            await workflow.wait_condition(lambda: work.done() or self._must_stop())
        except asyncio.CancelledError:
            await _stopped(work)
            raise
        await _stopped(work)
        try:
            return str(work.result())
        except (asyncio.CancelledError, ActivityError) as error:
            if isinstance(cause := error.__cause__, ApplicationError) and cause.non_retryable:
                if cause.type not in (PAUSED, QUEUED):
                    raise
                self.hold = ("paused" if cause.type == PAUSED else "queued"), cause.message
            elif isinstance(cause, TimedOut) and cause.type == TimeoutType.SCHEDULE_TO_START:
                self.hold = "queued", f"no worker polls task queue {plan.task_queue}"
        return None

    async def _phase(self, call: StepCall) -> bool:
        run_id = await workflow.execute_activity_method(Steps.enter_phase, call, summary=call.step, **QUICK)
        start = Start(run_id, call.run.store, child=True, grace=call.grace)
        summary = await run_child(start, self._must_stop, call.step)
        if summary.status == "cancelled":
            raise ApplicationError(f"phase {call.step} was cancelled", non_retryable=True)
        if summary.status != "completed":
            self.hold = self.hold or (
                "queued" if summary.status == "queued" else "paused",
                summary.reason or "",
            )
        return summary.status == "completed"


async def run_child(
    start: Start, must_stop: Callable[[], bool], title: str, signal: str = "pause"
) -> Summary:
    """Runs a scenario as a child workflow. When it must stop it gets the signal, and returns."""
    # A child that an earlier execution left behind may still hold the plain id.
    child = await workflow.start_child_workflow(
        "Scenario",
        start,
        id=f"{start.run_id}@{workflow.info().run_id[-8:]}",
        result_type=Summary,
        static_summary=title,
        task_timeout=TASK_TIMEOUT,
    )
    try:
        await workflow.wait_condition(lambda: child.done() or must_stop())
        if not child.done():
            with suppress(FailureError):  # it has just ended
                await child.signal(signal)
            await workflow.wait([child])
    except asyncio.CancelledError:  # not `finally`, which would also run when a dropped workflow is collected
        await _stopped(child)
        raise
    summary: Summary = child.result()
    return summary


async def _stopped(work: asyncio.Task[Any]) -> None:
    if not work.done():
        work.cancel()
        await workflow.wait([work])
        if not work.cancelled():
            work.exception()  # marks it as seen
