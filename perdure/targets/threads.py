"""Threads for calls that may never return. The standard pool's would keep the process from exiting."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any


class DaemonPool:
    def __init__(self, width: int) -> None:
        self._width = width
        self._started = 0
        self._idle = Semaphore(0)
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, call))
        if not self._idle.acquire(blocking=False) and self._started < self._width:
            self._started += 1
            Thread(target=self._work, name="perdure-target", daemon=True).start()
        return future

    def _work(self) -> None:
        while job := self._jobs.get():
            future, call = job
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except StopIteration:  # asyncio cannot deliver this one
                    future.set_exception(RuntimeError("StopIteration"))
                except BaseException as error:
                    future.set_exception(error)
            self._idle.release()

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)
