"""How a step stops early: nothing more is sent, and what is in flight is seen through."""

import asyncio
from collections.abc import Callable
from contextlib import suppress


class Halt(BaseException):
    """Not an Exception, so that a technique or scorer cannot swallow it and conclude on half the evidence.

    `reason` may go into Temporal's history; `detail` can hold a target's words, and goes only to SQL.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail or reason


class Stopped(Halt):
    """The step was asked to stop, or lost its lease. Whoever runs it next carries on."""


class Paused(Halt):
    """Only a person can mend this."""


class Spent(Halt):
    """A budget, the deadline or the patience for an outage has run out; the rest is skipped."""


class Outage(Halt):
    def __init__(self, target: str, reason: str, detail: str, age: float, *, answered: bool) -> None:
        super().__init__(reason, detail)
        self.target = target
        self.age = age
        self.answered = answered  # ever, in this run
        self.delay = min(max(age / 3, 1), 300)


class Brake:
    def __init__(self) -> None:
        self.halt: Halt | None = None
        self._pulled = asyncio.Event()
        self._listeners: list[Callable[[], None]] = []

    def pull(self, halt: Halt) -> Halt:
        """The first reason stands, and is returned."""
        if self.halt is None:
            self.halt = halt
            self._pulled.set()
            for listener in self._listeners:
                listener()
        return self.halt

    def on_pull(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def check(self) -> None:
        if self.halt:
            raise self.halt.with_traceback(None)

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._pulled.wait()
        self.check()
