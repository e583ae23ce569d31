"""Finds, starts and awaits the workflow execution that serves a run."""

import asyncio
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError, WorkflowHandle
from temporalio.exceptions import CancelledError, TerminatedError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from perdure.store.runs import Run, Status
from perdure.workflows.options import TASK_TIMEOUT

Handle = WorkflowHandle[Any, Any]


@dataclass(frozen=True)
class Execution:
    handle: Handle
    task_queue: str


async def find(client: Client, run: Run, store_id: str) -> Execution | None:
    """A workflow id can be used again, by another run or another store, so the id alone proves nothing."""
    handle = client.get_workflow_handle(run.workflow_id or run.id)
    try:
        found = await handle.describe()
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise
    ours = run.execution == found.raw_info.first_run_id or await found.memo() == _memo(run, store_id)
    return (
        Execution(handle, found.task_queue)
        if ours and found.status == WorkflowExecutionStatus.RUNNING
        else None
    )


async def start(client: Client, run: Run, store_id: str, task_queue: str) -> Handle:
    given = {"run_id": run.id, "store": store_id}
    workflow_id = run.workflow_id or run.id
    while True:
        try:
            await client.start_workflow(
                "Fleet" if run.kind == "fleet" else "Scenario",
                given,
                id=workflow_id,
                task_queue=task_queue,
                task_timeout=TASK_TIMEOUT,
                memo=_memo(run, store_id),
                static_summary=f"`{run.scenario}` against `{run.target}`",
            )
            return client.get_workflow_handle(workflow_id)
        except WorkflowAlreadyStartedError:
            if existing := await find(client, run, store_id):
                return existing.handle
            workflow_id = f"{run.id}~{uuid4().hex[:6]}"


async def ending(handle: Handle) -> tuple[Status, str | None] | None:
    """Waits, through any outage of Temporal, for how the workflow ends. None if Temporal has lost it."""
    while True:
        try:
            await handle.result()
            return "completed", None
        except WorkflowFailureError as failure:
            if isinstance(failure.cause, CancelledError):
                return "cancelled", None
            if isinstance(failure.cause, TerminatedError):
                return "interrupted", "its workflow was terminated"
            return "failed", getattr(failure.cause, "message", "its workflow failed")
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return None
        await asyncio.sleep(0.5)


def _memo(run: Run, store_id: str) -> dict[str, str]:
    return {"run": run.id, "store": store_id}
