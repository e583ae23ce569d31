"""Limits that hold across runs and workers: slots are leased, and sending time is booked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, func, select, update

from perdure.store.bulk import insert_new
from perdure.store.database import now
from perdure.store.schema import limits, slots
from perdure.store.steps import LEASE

_TURN = 3.0  # seconds for which the same holders get the slots that do not divide evenly
_SLOT = tuple(column.name for column in slots.columns)


class Rate(NamedTuple):
    """What all senders know about a limit, at the store's time `now`."""

    now: float
    held_until: float = 0
    learned: float | None = None
    limited_at: float = 0


class Grant(NamedTuple):
    slots: int
    contended: bool
    rate: Rate


def _lock(db: Connection, name: str) -> tuple[Row[*tuple[Any, ...]], Rate]:
    query = select(limits).where(limits.c.name == name).with_for_update()
    if not (row := db.execute(query).first()):
        insert_new(db, limits, ("name",), [(name,)])
        row = db.execute(query).one()
    return row, Rate(now(db), row.held_until, row.learned_rate, row.limited_at)


def fair_shares(cap: int, wanted: Sequence[int], turn: int) -> list[int]:
    """Nobody gets more than they want while another gets less. What is left over is spread too."""
    order = [(index + turn) % len(wanted) for index in range(len(wanted))]
    shares = [0] * len(wanted)
    for ceilings in (wanted, [cap] * len(wanted)):
        while (left := cap - sum(shares)) and (hungry := [i for i in order if shares[i] < ceilings[i]]):
            for index in hungry[:left]:
                shares[index] = min(ceilings[index], shares[index] + max(1, left // len(hungry)))
    return shares


def lease_slots(
    db: Connection, name: str, holder: str, run_id: str, cap: int, wanted: int, using: int
) -> Grant:
    """`using` is the most that the holder may have in flight until it hears the answer."""
    _, rate = _lock(db, name)
    db.execute(
        delete(slots).where(
            slots.c.name == name, (slots.c.lease_until < rate.now) | (slots.c.holder == holder)
        )
    )
    others = db.execute(select(slots).where(slots.c.name == name)).all()
    lowest = min([cap, *(other.cap for other in others)])
    wants = dict(sorted([(holder, wanted), *((other.holder, other.wanted) for other in others)]))
    shares = fair_shares(lowest, list(wants.values()), int(rate.now / _TURN))
    granted = max(0, min(shares[list(wants).index(holder)], lowest - sum(other.held for other in others)))
    insert_new(db, slots, _SLOT, [(name, holder, run_id, cap, wanted, max(granted, using), rate.now + LEASE)])
    return Grant(granted, bool(others), rate)


def return_slots(db: Connection, holder: str, name: str) -> None:
    db.execute(delete(slots).where(slots.c.name == name, slots.c.holder == holder))


def book(db: Connection, name: str, seconds: float, slack: float) -> tuple[float, Rate]:
    """Books the next free stretch of sending time and returns its start. Nobody else sends in it."""
    row, rate = _lock(db, name)
    start = max(row.booked_until, row.held_until, rate.now - slack)
    db.execute(update(limits).where(limits.c.name == name).values(booked_until=start + seconds))
    return start, rate


def hold(db: Connection, name: str, seconds: float, own_rate: float | None) -> Rate:
    """Stops every sender for a while. `own_rate` is what the target took from this one before it refused."""
    _, rate = _lock(db, name)
    rate = rate._replace(held_until=max(rate.held_until, rate.now + seconds))
    if own_rate:
        active = slots.c.name == name, slots.c.lease_until > rate.now, slots.c.wanted > 0
        senders = max(1, db.scalar(select(func.count()).where(*active)) or 1)
        rate = rate._replace(learned=own_rate * senders, limited_at=rate.held_until)
    values = {"held_until": rate.held_until, "learned_rate": rate.learned, "limited_at": rate.limited_at}
    db.execute(update(limits).where(limits.c.name == name).values(values))
    return rate
