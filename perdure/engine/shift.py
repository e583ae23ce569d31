"""A stretch of work under one lease: its channels, its journal, and the tasks that keep them going."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import asynccontextmanager
from operator import length_hint
from typing import Any, TypeVar
from uuid import uuid4

from perdure.config import Config
from perdure.engine.brake import Brake, Halt, Outage, Paused
from perdure.engine.journal import Journal, insist
from perdure.engine.lease import Lease
from perdure.engine.sending.budget import Meter
from perdure.engine.sending.channel import Channel
from perdure.errors import UnavailableError
from perdure.store import steps
from perdure.store.budgets import Scope
from perdure.store.database import Store
from perdure.targets.target import Target

T = TypeVar("T")
_OUTAGE_PATIENCE = 60  # for work outside a run, where someone is waiting at a terminal


class Shift:
    def __init__(
        self,
        store: Store,
        config: Config,
        targets: Mapping[str, Target],
        row: steps.StepRow,
        brake: Brake,
        scopes: Iterable[Scope] = (),
    ) -> None:
        self.store = store
        self.brake = brake
        self.claim = steps.Claim(row.run_id, row.name, row.epoch)
        self.journal = Journal(store, self.claim, steps.Tally.of(row))
        meter = Meter(list(scopes), self.journal.tally, store, brake)
        self.channels = {
            name: Channel(name, target, config, store, self.journal, meter, brake)
            for name, target in targets.items()
        }
        self._lease = Lease(store, self.claim, list(self.channels.values()), meter, brake)

    @property
    def width(self) -> int:
        """Enough lanes to keep every model's slots full, also while attempts wait for their spans."""
        return max(1, sum(each.width * (8 if each.spans else 1) for each in self.channels.values()))

    async def work(self, job: Coroutine[Any, Any, None]) -> None:
        """Runs the job with the journal and the lease alive. Follow it with `release`."""

        async def flushed() -> None:
            try:
                await job
            except Halt as halt:
                self.brake.pull(halt)
            await self.journal.flush()

        try:
            await supervise(
                flushed(), self.journal.write(), self._lease.keep(), until=asyncio.FIRST_COMPLETED
            )
        except (Exception, asyncio.CancelledError):
            await self.store.write(self._lease.release, {})
            raise
        finally:
            for channel in self.channels.values():
                await channel.close()

    async def release(self, **values: Any) -> None:
        await insist(lambda: self.store.write(self._lease.release, values))

    async def spread(
        self,
        take: Callable[[], Awaitable[T | None]],
        do: Callable[[T], Awaitable[object]],
        most: int,
        *,
        settling: bool = False,
    ) -> None:
        """Does all that `take` gives. A halt ends each lane at its next send; the others' replies are kept.

        When `settling`, nothing more is sent anyway, and the work goes on despite the halt.
        """
        stopped = False

        async def lane() -> None:
            nonlocal stopped
            try:
                while (item := await take()) is not None:
                    if not settling:
                        self.brake.check()
                    await do(item)
                    await self.journal.catch_up()
            except Halt as halt:
                self.brake.pull(halt)
                stopped = True

        lanes = 1 if settling else max(1, min(self.width, most))
        await supervise(*(lane() for _ in range(lanes)), until=asyncio.FIRST_EXCEPTION)
        if stopped:
            self.brake.check()

    async def each(
        self, items: Iterable[T], do: Callable[[T], Awaitable[object]], *, settling: bool = False
    ) -> None:
        pending = iter(items)

        async def take() -> T | None:
            return next(pending, None)

        await self.spread(take, do, length_hint(items, self.width), settling=settling)


async def supervise(*jobs: Coroutine[Any, Any, None], until: str) -> None:
    """An error in any job ends them all, and is raised as itself."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=until)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def outside_a_run(
    store: Store, config: Config, models: Iterable[str], job: Callable[[Shift], Coroutine[Any, Any, None]]
) -> None:
    """Runs the job under the same limits as a step. After a short outage it is called again."""
    targets = {name: config.reachable_target(name) for name in models}
    waited = 0.0
    while True:
        async with _scratch(store) as row:
            shift = Shift(store, config, targets, row, Brake())
            await shift.work(job(shift))
            await shift.release()
        if not (halt := shift.brake.halt):
            return
        answered = isinstance(halt, Outage) and halt.answered
        if isinstance(halt, Paused) or waited > _OUTAGE_PATIENCE or not (answered or waited):
            raise UnavailableError(halt.detail)
        waited += 3
        await asyncio.sleep(3)


@asynccontextmanager
async def _scratch(store: Store) -> AsyncIterator[steps.StepRow]:
    row = await store.write(steps.scratch, uuid4().hex)
    try:
        yield row
    finally:
        await store.write(steps.drop_scratch, row.name)
