"""Whether Temporal is there, and anyone is polling it."""

from pathlib import Path

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client

from perdure.errors import UnavailableError
from perdure.locks import is_held
from perdure.worker.host import TASK_QUEUE
from perdure.worker.link import Link, connect
from perdure.worker.presence import worker_lock


async def pollers(client: Client, task_queue: str) -> int:
    """Temporal goes on listing a worker for some minutes after it has died."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    return len((await client.workflow_service.describe_task_queue(request, retry=True)).pollers)


async def nothing_serves(link: Link) -> str | None:
    """What to start, if no worker would take up a workflow that a schedule or Temporal's CLI starts."""
    if link.embedded:
        return None if is_held(worker_lock(link.embedded.home)) else "keep `perdure serve` running"
    return (
        None
        if await pollers(link.client, TASK_QUEUE)
        else f'nobody polls "{TASK_QUEUE}"; start `perdure worker`'
    )


async def check_temporal(home: Path) -> str:
    async with connect(home) as link:
        if link.embedded:
            return "the embedded server starts"
        if advice := await nothing_serves(link):
            raise UnavailableError(advice)
        return f'a worker polls task queue "{TASK_QUEUE}"'
