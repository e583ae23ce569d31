"""A worker that serves Perdure's workflows and activities."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from perdure import __version__
from perdure.activities.hooks import Hooks
from perdure.activities.lifecycle import Lifecycle
from perdure.activities.site import Site
from perdure.activities.step import Steps
from perdure.errors import UnavailableError
from perdure.worker.link import Link
from perdure.workflows.scenario import ScenarioWorkflow

TASK_QUEUE = "perdure"
WORKFLOWS = [ScenarioWorkflow]
RUNNER = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("perdure"))


@asynccontextmanager
async def hosting(link: Link, site: Site, task_queue: str = TASK_QUEUE) -> AsyncIterator[asyncio.Task[None]]:
    """Leaving drains the worker. The task ends early only if Temporal turns the worker away."""
    lifecycle, steps, hooks = Lifecycle(site), Steps(site), Hooks(site)
    worker = Worker(
        link.client,
        task_queue=task_queue,
        workflows=WORKFLOWS,
        activities=[
            lifecycle.plan,
            lifecycle.record,
            steps.step,
            steps.enter_phase,
            steps.conclude,
            hooks.setup,
            hooks.teardown,
        ],
        workflow_runner=RUNNER,
        build_id=__version__,  # the default reads the bytecode of every module that is loaded
        max_concurrent_activities=1000,
        max_heartbeat_throttle_interval=timedelta(seconds=0.5 if link.embedded else 2),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        graceful_shutdown_timeout=timedelta(hours=1),  # a step keeps to `site.drain_seconds` itself
    )

    async def serve() -> None:
        try:
            await worker.run()
        except RuntimeError as error:
            raise UnavailableError(f"Temporal turned the worker away: {str(error)[:300]}") from None

    serving = asyncio.create_task(serve())
    try:
        yield serving
    finally:
        stopping = asyncio.create_task(worker.shutdown())
        # With Temporal gone the worker cannot report its last activities, but the store has their work.
        done, _ = await asyncio.wait([serving], timeout=site.drain_seconds + 3)
        stopping.cancel()
        if done:
            serving.result()
