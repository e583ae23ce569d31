"""A worker that serves Perdure's workflows and activities."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from perdure import __version__
from perdure.activities.fleet import Fleets
from perdure.activities.hooks import Hooks
from perdure.activities.lifecycle import Lifecycle
from perdure.activities.notices import Notices
from perdure.activities.site import Site
from perdure.activities.step import Steps
from perdure.errors import UnavailableError
from perdure.worker.link import Link
from perdure.workflows.fleet import FleetWorkflow
from perdure.workflows.scenario import ScenarioWorkflow

TASK_QUEUE = "perdure"
WORKFLOWS: list[type] = [ScenarioWorkflow, FleetWorkflow]
RUNNER = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("perdure"))


@asynccontextmanager
async def hosting(link: Link, site: Site, *task_queues: str) -> AsyncIterator[asyncio.Future[Any]]:
    """Leaving drains the workers. The future ends early only if Temporal turns one away."""
    workers = [_worker(link, site, task_queue) for task_queue in task_queues]
    serving = asyncio.gather(*map(_serve, workers))
    try:
        yield serving
    finally:
        stopping = [asyncio.create_task(worker.shutdown()) for worker in workers]
        # With Temporal gone the worker cannot report its last activities, but the store has their work.
        done, _ = await asyncio.wait([serving], timeout=site.drain_seconds + 3)
        for task in stopping:
            task.cancel()
        if done:
            serving.result()


def _worker(link: Link, site: Site, task_queue: str) -> Worker:
    groups = [group(site) for group in (Lifecycle, Steps, Hooks, Fleets, Notices)]
    return Worker(
        link.client,
        task_queue=task_queue,
        workflows=WORKFLOWS,
        activities=[
            getattr(group, name) for group in groups for name in vars(type(group)) if not name.startswith("_")
        ],
        workflow_runner=RUNNER,
        build_id=__version__,  # the default reads the bytecode of every module that is loaded
        max_concurrent_activities=1000,
        max_heartbeat_throttle_interval=timedelta(seconds=0.5 if link.embedded else 2),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        graceful_shutdown_timeout=timedelta(hours=1),  # a step keeps to `site.drain_seconds` itself
    )


async def _serve(worker: Worker) -> None:
    try:
        await worker.run()
    except RuntimeError as error:
        raise UnavailableError(f"Temporal turned the worker away: {str(error)[:300]}") from None
