"""Whether anyone is there to work on a run. With the embedded server, file locks tell."""

from datetime import timedelta
from pathlib import Path

from perdure.identity import digest
from perdure.locks import is_held
from perdure.store import runs
from perdure.worker import executions
from perdure.worker.executions import Execution
from perdure.worker.host import TASK_QUEUE
from perdure.worker.link import Link

_FIRST_ANSWER = 7  # seconds that a target which has failed every request gets to come up
_NO_WORKER = 3
_LAST_WORDS = 15  # seconds without progress after which a run that should have ended is left
_POLL = 0.25
_BRIEFLY = timedelta(seconds=3)


def host_lock(home: Path, run_id: str) -> Path:
    return home / "locks" / f"run-{digest(run_id)}"


def worker_lock(home: Path) -> Path:
    return home / "locks" / "worker"


async def served(link: Link, run: runs.Run, store_id: str) -> Execution | None:
    """The run's execution, if anything can be expected to work on it."""
    found = await executions.find(link.client, run, store_id)
    if found and link.embedded:
        home = link.embedded.home
        return (
            found
            if is_held(worker_lock(home) if found.task_queue == TASK_QUEUE else host_lock(home, run.id))
            else None
        )
    return found
