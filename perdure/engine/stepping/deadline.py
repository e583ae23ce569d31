"""The moment at which a step stops sending, whatever is left."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from perdure.engine.brake import Brake, Outage, Spent

_LAST_REPLIES = 2  # seconds that requests in flight get afterwards


class Deadline:
    def __init__(self, seconds: float, reason: str) -> None:
        self._at = time.monotonic() + seconds
        self._spent = Spent(reason)

    async def enforce(self, work: Coroutine[Any, Any, None], brake: Brake) -> None:
        left = max(0, self._at - time.monotonic())
        if not left:
            brake.pull(self._spent)
        alarm = asyncio.get_running_loop().call_later(left, brake.pull, self._spent)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(work, left + _LAST_REPLIES)
        finally:
            alarm.cancel()

    def shorten(self, outage: Outage) -> None:
        """So that the step is tried again in time to skip what is left."""
        outage.delay = max(0.1, min(outage.delay, self._at - time.monotonic()))
