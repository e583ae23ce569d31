"""Spaces requests to fit a rate limit, declared or found."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from perdure.engine.brake import Brake
from perdure.engine.journal import insist
from perdure.store import limits
from perdure.store.database import Store
from perdure.targets.target import Limits

_MARGIN = 0.98  # requests do not arrive as evenly as they leave
_SLACK = 0.01  # lateness that may be made up for; more would be a burst
_BOOKING = 0.25
_MEMORY = 60  # seconds of requests from which a limit is estimated


def learned_rate(rate: limits.Rate, now: float) -> float | None:
    """Just under the limit that was found at first, past it after 25 s, and then ever faster.

    So a real limit is tested rarely, and one that was lifted or misjudged is soon left behind.
    """
    age = max(0, now - rate.limited_at)
    if rate.learned is None or age > 900:
        return None
    return rate.learned * (0.96 + 0.04 * (age / 25) ** 4)


class Pace:
    """Senders book short stretches of time in the store, in turn, and spread their requests over them."""

    def __init__(self, name: str, declared: Limits, store: Store, brake: Brake) -> None:
        self.name = name
        self.fruitless_since: float | None = None  # refused, with nothing accepted since the refusal before
        self._per_request = 60 / _MARGIN / (declared.max_requests_per_minute or float("inf"))
        self._per_token = 60 / _MARGIN / (declared.max_tokens_per_minute or float("inf"))
        self._store = store
        self._brake = brake
        self._line = asyncio.Lock()
        self._rate = limits.Rate(0)
        self._offset = 0.0
        self._cursor = self._booked_until = 0.0
        self._sent: deque[list[float]] = deque()  # [when a tenth of a second began, requests in it]
        self._refused_at = 0.0
        self._refusals = 0

    def now(self) -> float:
        return time.monotonic() + self._offset

    def hear(self, rate: limits.Rate) -> None:
        if rate.now >= self._rate.now:
            # The answer is always late, so the largest difference seen is the truest, unless a clock jumped.
            offset = rate.now - time.monotonic()
            if not self._offset - 2 < offset < self._offset:
                self._offset = offset
            self._rate = rate._replace(held_until=max(rate.held_until, self._rate.held_until))

    @property
    def held_for(self) -> float:
        return self._rate.held_until - self.now()

    @property
    def has_queue(self) -> bool:
        return self._line.locked()

    def _cost(self, tokens: float) -> float:
        learned = learned_rate(self._rate, self.now())
        one_at_a_time = 1.0 if self.fruitless_since else 0
        return max(self._per_request, self._per_token * tokens, 1 / learned if learned else 0, one_at_a_time)

    async def wait(self, tokens: Callable[[], float], give_up: Callable[[], bool]) -> None:
        """Returns when a request may leave, or as soon as `give_up` says so."""
        if not self._cost(tokens()) and self.held_for <= 0:
            return
        async with self._line:
            booked = False
            while not give_up():
                self._brake.check()
                cost, now = self._cost(tokens()), self.now()
                leave = max(self._cursor, now - _SLACK)
                if self.held_for > 0:
                    booked = False
                    await self._brake.sleep(min(self.held_for, 1))
                elif cost and not booked and leave > self._booked_until - 1e-5:
                    await self._book(cost)
                    booked = True
                elif leave > now:
                    await self._brake.sleep(min(leave - now, 1))
                else:
                    self._cursor = leave + cost
                    return

    async def _book(self, cost: float) -> None:
        overdrawn = max(0, self._cursor - max(self._booked_until, self.now()))
        seconds = overdrawn + cost * max(1, _BOOKING // cost)
        start, rate = await insist(lambda: self._store.write(limits.book, self.name, seconds, _SLACK))
        self.hear(rate)
        self._cursor, self._booked_until = max(self._cursor, start + overdrawn), start + seconds

    def sent(self, moment: float) -> None:
        if self._sent and moment - self._sent[-1][0] < 0.1:
            self._sent[-1][1] += 1
        else:
            self._sent.append([moment, 1])
            while self._sent[0][0] < moment - _MEMORY:
                self._sent.popleft()

    def accepted(self, expected: float, used: float) -> None:
        """Later requests make up for the error in this one's estimate of tokens."""
        self.fruitless_since = None
        if self._per_token and (more := self._cost(used) - self._cost(expected)):
            self._cursor = max(self._cursor, self.now()) + more

    async def refused(self, sent_at: float, retry_after: float | None) -> None:
        """Takes in a 429. Requests that left before the first one was heard belong to the same episode."""
        if sent_at < self._refused_at:
            self._refusals += 1
            await self.hold(retry_after or 0)
            return
        previous, moment = self._refused_at, time.monotonic()
        self._refused_at = moment
        sent, self._sent, self._refusals = self._sent, deque(), 1
        wait = retry_after or min(max(1, (moment - (self.fruitless_since or moment)) / 3), 300)
        await self.hold(wait)
        await self._brake.sleep(min(wait, 0.25))  # for the episode's other refusals to arrive
        taken = sum(count for _, count in sent) - self._refusals
        if taken <= 0:
            self.fruitless_since = self.fruitless_since or moment
        elif not self._per_request or (previous and moment - previous < 30):  # else a declared rate's jitter
            elapsed = moment - sent[0][0]
            if wait <= 2 and elapsed > wait / 2:  # a short window: the limit is the pace at which it gave way
                recent = sum(count for began, count in sent if began > moment - 5) - self._refusals
                await self.hold(0, max(1, recent) / max(wait, min(elapsed, 5)))
            else:
                await self.hold(0, taken / max(wait, elapsed + wait - 0.5))  # Retry-After is rounded up

    async def hold(self, seconds: float, own_rate: float | None = None) -> None:
        if own_rate or seconds > max(0, self.held_for + 0.1):
            self._rate = self._rate._replace(held_until=max(self._rate.held_until, self.now() + seconds))
            self.hear(await insist(lambda: self._store.write(limits.hold, self.name, seconds, own_rate)))
