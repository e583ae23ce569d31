"""Keeps a step's lease and slots alive, and says in SQL what the step is waiting for."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection

from perdure.engine.brake import Brake, Outage, Stopped
from perdure.engine.journal import insist
from perdure.engine.sending.budget import Meter
from perdure.engine.sending.channel import Channel
from perdure.evidence.encoding import to_text
from perdure.store import budgets, limits, runs, steps
from perdure.store.database import Store, now

_TAKE_OVER_AFTER = 150  # longer than a predecessor needs to see its requests through


async def claim(store: Store, run: runs.Run, name: str, position: int, brake: Brake) -> steps.StepRow:
    """Waits for a predecessor that is still alive, so that what it has in flight is not paid for twice."""
    began = time.monotonic()
    while True:
        force = time.monotonic() - began > _TAKE_OVER_AFTER
        if row := await store.write(steps.claim, run, name, position, force=force):
            return row
        await brake.sleep(0.2)


class Lease:
    def __init__(
        self, store: Store, claim: steps.Claim, channels: Sequence[Channel], meter: Meter, brake: Brake
    ) -> None:
        self._store = store
        self._claim = claim
        self._channels = channels
        self._meter = meter
        self._brake = brake
        self._holder = uuid4().hex
        # Sorted, so that two steps always lock the same limits in the same order.
        self._shares = sorted(
            (
                (slots, pace, f"{self._holder}/{channel.name}")
                for channel in channels
                for slots, pace in zip(channel.slots, channel.paces, strict=True)
            ),
            key=lambda share: share[0].name,
        )
        self._waiting: tuple[str, float] | None = None

    async def keep(self) -> None:
        while True:
            contended = await insist(self._renew)
            await asyncio.sleep(0.2 if contended else 1)

    async def _renew(self) -> bool:
        asked_at = time.monotonic()
        needs = [(slots.demand(), max(slots.granted, slots.in_use)) for slots, _, _ in self._shares]
        grants, self._meter.elsewhere, status = await self._store.write(self._extend, needs, self._wait())
        for (slots, pace, _), grant in zip(self._shares, grants, strict=True):
            pace.hear(grant.rate)
            slots.grant(grant.slots, asked_at + steps.LEASE)
        if status not in ("initializing", "running", None):  # Temporal's word may be late, or never come
            self._brake.pull(Stopped(f"the run is {status}"))
        return any(grant.contended for grant in grants)

    def _wait(self) -> tuple[str, float, bool] | None:
        """What for, since when, and whether every request has failed."""
        for channel in self._channels:
            found, since = channel.waiting_for(), channel.health.outage_since
            if since and channel.health.last_failure is None:
                return None  # the row already says so
            if found:
                if not self._waiting or self._waiting[0] != found[0]:
                    self._waiting = found[0], since or channel.heard_at
                return *self._waiting, found[1]
        self._waiting = None
        return "", 0, False

    def _extend(
        self, db: Connection, needs: list[tuple[int, int]], wait: tuple[str, float, bool] | None
    ) -> tuple[list[limits.Grant], list[tuple[int, float]], str | None]:
        moment, run_id = now(db), self._claim.run_id
        waiting = _waiting_columns(moment, *wait) if wait else {}
        steps.change(
            db, self._claim, lease_until=moment + steps.LEASE, alive_until=moment + steps.GRACE, **waiting
        )
        grants = [
            limits.lease_slots(db, slots.name, holder, run_id, slots.cap, *need)
            for (slots, _, holder), need in zip(self._shares, needs, strict=True)
        ]
        elsewhere = [budgets.used_elsewhere(db, scope, self._claim) for scope in self._meter.metered]
        return grants, elsewhere, runs.status(db, self._meter.root_id)

    def release(self, db: Connection, values: dict[str, Any]) -> None:
        """Gives everything back. An outage's age stays in the row, for whoever tries next."""
        moment, halt = now(db), self._brake.halt
        down = next((channel.health for channel in self._channels if channel.health.outage_since), None)
        values = (
            values | _waiting_columns(moment, "", 0, False) | {"outage_target": None, "outage_since": None}
        )
        if isinstance(halt, Outage):
            down = next(channel.health for channel in self._channels if channel.name == halt.target)
            since = time.monotonic() - halt.age
            values |= _waiting_columns(moment, halt.detail, since, not halt.answered) | {
                "back_in": halt.delay
            }
        if down and down.outage_since:
            values |= {
                "outage_target": down.name,
                "outage_since": moment - time.monotonic() + down.outage_since,
            }
        steps.release(db, self._claim, **values)
        budgets.give_back(db, self._meter.reserves, self._meter.allowance)
        for slots, _, holder in self._shares:
            limits.return_slots(db, holder, slots.name)


def _waiting_columns(moment: float, reason: str, since: float, unanswered: bool) -> dict[str, Any]:
    return {
        "waiting_for": to_text(reason) or None,
        "waiting_since": moment - time.monotonic() + since if reason else None,
        "unanswered": unanswered,
    }
