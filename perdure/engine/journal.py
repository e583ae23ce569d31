"""Group commit: one writer makes durable whatever is waiting."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from perdure.store import turns
from perdure.store.database import TRANSIENT, Store, describe
from perdure.store.steps import Claim, Tally

T = TypeVar("T")
log = logging.getLogger(__name__)

# Replies that are paid for wait in memory, so the store gets a long time to come back.
_PATIENCE = 600
_BACKLOG = 1000
_FEW = 4


async def insist(operation: Callable[[], Awaitable[T]]) -> T:
    """Repeats a store operation until the store takes it."""
    began, delay = time.monotonic(), 0.05
    while True:
        try:
            return await operation()
        except TRANSIENT as error:
            if time.monotonic() - began > _PATIENCE:
                raise
            if delay == 0.05:
                log.warning("waiting for the store: %s", describe(error))
        await asyncio.sleep(delay)
        delay = min(delay * 2, 1)


class Group:
    """Rows that become durable together."""

    def __init__(self) -> None:
        self.rows = turns.Batch()
        self.durable = asyncio.Event()
        self.then: list[Callable[[], None]] = []


class Journal:
    def __init__(self, store: Store, claim: Claim, tally: Tally) -> None:
        self.claim = claim
        self.tally = tally
        self._store = store
        self._open = Group()
        self._writing: Group | None = None
        self._waiting = asyncio.Event()

    def group(self) -> Group:
        """The next group to be committed. Add rows and change `tally` before the next `await`."""
        self._waiting.set()
        return self._open

    async def flush(self) -> None:
        if pending := self._open if self._waiting.is_set() else self._writing:
            await pending.durable.wait()

    async def catch_up(self) -> None:
        """Attempts that send nothing are not held back by slots, so they are held back here."""
        if len(self._open.rows.attempts) + len(self._open.rows.scores) >= _BACKLOG:
            await self.flush()

    async def write(self) -> None:
        took = 0.0
        while True:
            await self._waiting.wait()
            if took > 0.004 and len(self._open.rows.turns) < _FEW:
                await asyncio.sleep(min(took / 2, 0.02))  # commits are slow, so a few rows wait for company
            self._waiting.clear()
            group = self._writing = self._open
            self._open, began = Group(), time.monotonic()
            await self._commit(group.rows, dict(vars(self.tally)))
            took = time.monotonic() - began
            for callback in group.then:
                callback()
            group.durable.set()

    async def _commit(self, rows: turns.Batch, totals: dict[str, float]) -> None:
        await insist(lambda: self._store.write(turns.commit, self.claim, rows, totals))
