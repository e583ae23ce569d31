"""Tells Temporal that an activity is alive. Cancellation arrives only in the answers."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio import activity


@contextmanager
def heartbeating() -> Iterator[None]:
    async def beat() -> None:
        await asyncio.sleep(1.5)  # so that a short activity costs Temporal no heartbeat at all
        while True:
            activity.heartbeat()  # the worker throttles these
            await asyncio.sleep(0.5)

    task = asyncio.create_task(beat())
    try:
        yield
    finally:
        task.cancel()
