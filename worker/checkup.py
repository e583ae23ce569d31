"""Whether Temporal is there, and anyone is polling it."""

from pathlib import Path

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError

from perdure.errors import UnavailableError
from perdure.worker.host import TASK_QUEUE
from perdure.worker.link import connect


async def pollers(client: Client, task_queue: str) -> int:
    """Temporal goes on listing a worker for some minutes after it has died."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    return len((await client.workflow_service.describe_task_queue(request, retry=True)).pollers)


async def check_temporal(home: Path) -> str:
    async with connect(home) as link:
        try:
            count = await pollers(link.client, TASK_QUEUE)
        except RPCError as error:
            raise UnavailableError(f"{error.message}; check TEMPORAL_NAMESPACE and the credentials") from None
        if link.embedded:
            return "the embedded server starts"
        if not count:
            raise UnavailableError(f'nobody polls task queue "{TASK_QUEUE}"; start `perdure worker`')
        return f'{count} polling task queue "{TASK_QUEUE}"'
