"""Tells Temporal that an activity is alive. Cancellation arrives only in the answers."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity


@contextmanager
def heartbeating() -> Iterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(0.5)  # first, so that a short activity costs Temporal no heartbeat at all
            activity.heartbeat()  # the worker throttles these

    task = asyncio.create_task(beat())
    try:
        yield
    finally:
        task.cancel()
