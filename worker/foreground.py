"""Gets a run going and waits for it: on a worker of its own when the server is embedded."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio.service import RPCError

from perdure.activities.messages import ON_REQUEST
from perdure.activities.site import Site
from perdure.identity import digest
from perdure.locks import is_held, try_lock
from perdure.store import fleets, runs
from perdure.store.database import TRANSIENT
from perdure.store.summary import Summary, summarize
from perdure.worker import executions
from perdure.worker.executions import Handle
from perdure.worker.host import TASK_QUEUE, hosting
from perdure.worker.link import Link
from perdure.worker.presence import host_lock, served

_FIRST_ANSWER = 7  # seconds that a target which has failed every request gets to come up
_NO_WORKER = 3
_LAST_WORDS = 15  # seconds without progress after which a run that should have ended is left
_POLL = 0.25
_BRIEFLY = timedelta(seconds=3)


class Watcher:
    """Hears how a run is going. The default keeps quiet."""

    def progress(self, summary: Summary) -> None: ...

    def notice(self, message: str) -> None: ...


class Foreground:
    def __init__(self, link: Link, site: Site, run: runs.Run, watcher: Watcher) -> None:
        self._link = link
        self._site = site
        self._store = site.store
        self._run = run
        self._watcher = watcher
        self._queue = TASK_QUEUE
        self._handle: Handle | None = None
        self._warned = False
        self._last: tuple[object, float] = None, 0
        self._hosted_elsewhere: Callable[[], bool] | None = None

    async def launch(self) -> None:
        """Starts the run's workflow, or resumes the one that it has."""
        run, client = self._run, self._link.client
        found = await executions.find(client, run, self._store.id)
        if found and self._queue != TASK_QUEUE:  # its worker is dead; a new execution need not time it out
            await found.handle.terminate("resumed by a new command")
            found = None
        if not found or run.status not in ("initializing", "running"):
            await self._store.write(runs.begin, run, "running" if found else "initializing")
        if found:
            await found.handle.signal("resume")
        self._handle = (
            found.handle if found else await executions.start(client, run, self._store.id, self._queue)
        )
        await self._store.write(runs.change, run.id, workflow_id=self._handle.id)

    async def see_through(self, deadline: float | None) -> None:
        """Returns when the run ends or needs a person. Cancelling it stops the run until it is resumed."""
        reason = "stopped by a signal"
        async with AsyncExitStack() as stack:
            serving = await self._take_part(stack)
            try:
                async with AsyncExitStack() as working:
                    worker = (
                        await working.enter_async_context(hosting(self._link, self._site, self._queue))
                        if serving
                        else None
                    )
                    reason = await self._follow(worker, deadline)
            finally:
                if not self._hosted_elsewhere:
                    await self._leave(reason)

    async def _take_part(self, stack: AsyncExitStack) -> bool:
        """Whether this process is to be the run's worker."""
        if not (server := self._link.embedded):
            return False
        found = await served(self._link, self._run, self._store.id)
        if found and found.task_queue == TASK_QUEUE:
            return False
        path = host_lock(server.home, self._run.id)
        for _ in range(5):  # another command may hold it for an instant, only to see whether it is free
            if held := try_lock(path):
                stack.enter_context(held)
                self._queue = f"{TASK_QUEUE}-{digest(self._run.id)[:8]}-{time.time_ns():x}"
                await self._store.write(runs.drop_leases, self._run.id)
                return True
            await asyncio.sleep(0.02)
        self._watcher.notice(f"Another command is running {self._run.id}; attached to it.")
        self._hosted_elsewhere = lambda: is_held(path)
        if found:
            await self.launch()
        return False

    async def _follow(self, worker: asyncio.Future[Any] | None, deadline: float | None) -> str:
        """Returns why it stopped, which matters only if the run is unfinished."""
        self._began, ending, pause = time.monotonic(), None, _POLL
        try:
            while not (worker and worker.done()):
                if ending is None and not self._hosted_elsewhere:
                    await self.launch()
                    assert self._handle
                    ending = asyncio.create_task(executions.ending(self._handle))
                await (asyncio.wait([ending], timeout=pause) if ending else asyncio.sleep(pause))
                with suppress(*TRANSIENT):
                    if not (ending and ending.done()):
                        asked = time.monotonic()
                        summary = await self._store.read(summarize, self._run.id)
                        pause = min(
                            max(_POLL, 20 * (time.monotonic() - asked)), 2
                        )  # a large fleet is costly to sum up
                        self._watcher.progress(summary)
                        if (reason := await self._reason_to_leave(summary, deadline)) is not None:
                            return reason
                    elif ended := ending.result():
                        if await self._store.read(runs.status, self._run.id) != ended[0]:
                            await self._store.write(runs.set_status, self._run.id, *ended)
                        self._handle = None
                        return ""
                    else:
                        self._watcher.notice(
                            "Temporal has lost this run's workflow; resuming from the store."
                        )
                        ending = None
            return "its worker stopped"
        finally:
            if ending:
                ending.cancel()

    async def _reason_to_leave(self, summary: Summary, deadline: float | None) -> str | None:
        waited, stalled = time.monotonic() - self._began, self._stalled_for(summary)
        if self._hosted_elsewhere and (summary.status in runs.FINISHED or not self._hosted_elsewhere()):
            return ""
        own = self._queue != TASK_QUEUE
        if (
            summary.status in runs.FINISHED
            and stalled > _LAST_WORDS
            and self._run.status not in runs.FINISHED
        ):
            self._watcher.notice(
                "A notification is still undelivered" + (", and is dropped." if own else ".")
            )
            return ""
        if summary.status == "paused" and summary.reason != ON_REQUEST:
            return None if own and self._site.notifies() and stalled < 3 else ""
        if summary.waiting and summary.waiting.unanswered and waited > _FIRST_ANSWER:
            if summary.kind != "fleet":
                return f"gave up waiting for a first answer: {summary.waiting.reason}"
            if self._handle and not (await self._store.read(runs.get, self._run.id)).deadline_at:
                self._watcher.notice("Only targets that have never answered are left; ending their runs.")
                await self._store.write(fleets.set_deadline, self._run.id, 0)
                await self._handle.signal("resume")
        if deadline and stalled > _LAST_WORDS and waited > deadline + _LAST_WORDS:
            return "the deadline passed, and no worker ended the run"
        if (
            summary.status in ("initializing", "interrupted")
            and waited > _NO_WORKER
            and not own
            and not self._warned
        ):
            queue = self._zone() if summary.status == "interrupted" else TASK_QUEUE
            self._watcher.notice(f'No worker is polling task queue "{queue}"; start `perdure worker`.')
            self._warned = True
        return None

    def _zone(self) -> str:
        return replace(self._site, zones=True).task_queue(self._run.target) or TASK_QUEUE

    def _stalled_for(self, summary: Summary) -> float:
        if (state := (summary.status, summary.done)) != self._last[0]:
            self._last = state, time.monotonic()
        return time.monotonic() - self._last[1]

    async def _leave(self, reason: str) -> None:
        """Makes sure that an unfinished run sends nothing more until it is resumed by name."""
        status = await self._store.read(runs.status, self._run.id)
        if status in (*runs.FINISHED, "failed") or not self._handle:
            return
        own = self._queue != TASK_QUEUE
        with suppress(RPCError):
            if own:
                await self._handle.terminate("its command stopped", rpc_timeout=_BRIEFLY)
            else:
                await self._handle.signal("pause", rpc_timeout=_BRIEFLY)
        if status != "paused":
            await self._store.write(runs.set_status, self._run.id, "interrupted" if own else "paused", reason)
