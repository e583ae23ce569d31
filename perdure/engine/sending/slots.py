"""One step's share of a concurrency limit."""

import asyncio
import time
from collections import deque

from perdure.engine.brake import Brake


class Slots:
    """A semaphore whose size is leased from the store. Once the lease has run out it admits nobody."""

    def __init__(self, name: str, cap: int, brake: Brake) -> None:
        self.name = name
        self.cap = cap
        self.granted = 0
        self.in_use = 0
        self.valid_until = 0.0
        self._demand = cap
        self._brake = brake
        self._queue: deque[asyncio.Future[None]] = deque()
        brake.on_pull(self._wake)

    @property
    def starved(self) -> bool:
        return bool(self._queue) and not self.in_use

    def demand(self) -> int:
        """The most that were in use or waited for since this was last asked."""
        peak, self._demand = self._demand, self.in_use + len(self._queue)
        return min(self.cap, max(peak, self._demand))

    def grant(self, slots: int, valid_until: float) -> None:
        self.granted, self.valid_until = slots, valid_until
        self._wake()

    async def acquire(self) -> None:
        self._brake.check()
        self._demand = max(self._demand, self.in_use + len(self._queue) + 1)
        if not self._queue and self._has_room():
            self.in_use += 1
            return
        self._queue.append(turn := asyncio.get_running_loop().create_future())
        await turn

    def release(self) -> None:
        self.in_use -= 1
        self._wake()

    def _has_room(self) -> bool:
        return self.in_use < self.granted and time.monotonic() < self.valid_until

    def _wake(self) -> None:
        while self._queue and (self._brake.halt or self._has_room()):
            if not (turn := self._queue.popleft()).done():
                self.in_use += 1  # after a halt the caller's own check gives it back
                turn.set_result(None)
