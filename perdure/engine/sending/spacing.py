"""Keeps a wide window of requests from moving in convoys.

Requests that leave together come back together, and then each waits while the others are read, committed and
replaced. Spread out once, they stay spread out, and a slot is hardly ever idle.
"""

import asyncio
import time

_WIDEST, _NARROWEST = 0.0006, 0.0003  # seconds between two requests; under the second it would be the limit
_TICK = 0.001  # of the event loop's timers


class Spacing:
    def __init__(self, width: int) -> None:
        self.gap = 0.0
        self._width = width
        self._latency = 0.0
        self._next = 0.0

    def observe(self, seconds: float) -> None:
        # Falls quickly and rises slowly, so that neither slow replies nor our own load hold quick ones back.
        self._latency += (seconds - self._latency) * (0.5 if seconds < self._latency else 0.02)
        gap = 0.7 * self._latency / self._width
        self.gap = min(gap, _WIDEST) if gap > _NARROWEST and self._width >= 32 else 0

    async def wait(self) -> None:
        now = time.monotonic()
        leave = max(self._next, now - _TICK)
        self._next = leave + self.gap
        if leave - now > _TICK:
            await asyncio.sleep(leave - now)
