"""A fleet's queue of runs, and its matrix of results."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, select, update

from perdure.evidence.keys import mask
from perdure.evidence.verdicts import VERDICTS, outcome
from perdure.store import budgets, runs, steps
from perdure.store.database import now
from perdure.store.schema import runs as table
from perdure.store.schema import steps as step_table

_CELL = table.c.kind == "scenario"  # and not one that sends findings again
OPEN = ("initializing", "running", "queued", "interrupted")


@dataclass(frozen=True)
class Due:
    runs: list[str]
    next_in: float | None  # seconds until another is due; None if no other is waiting


@dataclass(frozen=True)
class Cell:
    run_id: str
    scenario: str
    target: str
    status: str
    outcome: str
    end_state: str | None
    counts: dict[str, int]
    reason: str | None


def begin(db: Connection, fleet: runs.Run, deadline_in: float | None) -> None:
    """Hands the fleet's deadline to its runs, and gives those that were paused another chance."""
    left = budgets.seconds_left(db, fleet)
    ends = [
        seconds
        for seconds in (left and left[0], None if fleet.deadline_at else deadline_in)
        if seconds is not None
    ]
    db.execute(
        update(table)
        .where(table.c.parent_id == fleet.id, table.c.status == "paused")
        .values(status="initializing")
    )
    set_deadline(db, fleet.id, min(ends, default=None))


def set_deadline(db: Connection, fleet_id: str, seconds: float | None) -> None:
    deadline_at = None if seconds is None else now(db) + seconds
    db.execute(
        update(table)
        .where(table.c.top_id == fleet_id, table.c.id == table.c.root_id)
        .values(deadline_at=deadline_at, due_at=0)
    )


def due(db: Connection, fleet_id: str, running: Sequence[str], limit: int) -> Due:
    """Those that have never been tried go first, so dead targets cannot starve them."""
    waiting = select(table.c.id, table.c.due_at).where(
        table.c.parent_id == fleet_id, table.c.status.in_(OPEN), table.c.id.not_in(running)
    )
    rows, moment = (
        db.execute(waiting.order_by(table.c.due_at, table.c.position).limit(limit + 1)).all(),
        now(db),
    )
    ready = [run_id for run_id, due_at in rows[:limit] if due_at <= moment]
    next_in = max(0, rows[len(ready)].due_at - moment) if len(rows) > len(ready) else None
    runs.change(db, fleet_id, alive_until=moment + (next_in or 0) + steps.GRACE)
    return Due(ready, next_in)


def requeue(db: Connection, run: runs.Run, reason: str | None) -> None:
    """It is due again after a third of its outage's age, or at the deadline if that is sooner."""
    moment, rows = now(db), steps.in_path_order(db, run.id)
    if run.deadline_at and run.due_at >= run.deadline_at and reason:  # it has had its last try
        runs.set_status(db, run.id, "failed", f"the deadline passed while {reason}")
        return
    age = moment - min((row.outage_since for row in rows if row.outage_since), default=moment)
    due_at = moment + min(max(age / 3, 2), 300) if reason else 0
    runs.set_status(db, run.id, "queued", reason)
    runs.change(db, run.id, due_at=min(due_at, run.deadline_at or due_at))


def close(db: Connection, fleet_id: str) -> None:
    """For a fleet or pipeline that is cancelled: so are the runs that it had not finished."""
    unfinished = (
        steps.within(fleet_id) | (table.c.parent_id == fleet_id),
        table.c.status.in_((*OPEN, "paused")),
    )
    db.execute(update(table).where(*unfinished).values(status="cancelled", finished_at=func.now()))


def not_completed(db: Connection, fleet_id: str) -> dict[str, str]:
    """The status of each of those runs."""
    query = select(table.c.id, table.c.status).where(
        table.c.parent_id == fleet_id, _CELL, table.c.status != "completed"
    )
    return dict(db.execute(query.order_by(table.c.position)).all())


def matrix(db: Connection, fleet_id: str) -> list[Cell]:
    sums = [func.coalesce(func.sum(step_table.c[verdict]), 0) for verdict in VERDICTS]
    totals = select(table.c.root_id, func.count(step_table.c.gap), *sums).where(table.c.top_id == fleet_id)
    totals = totals.outerjoin_from(table, step_table, step_table.c.run_id == table.c.id).group_by(
        table.c.root_id
    )
    by_run: dict[str, tuple[bool, dict[str, int]]] = {
        root: (not gaps, dict(zip(VERDICTS, map(int, counts), strict=True)))
        for root, gaps, *counts in db.execute(totals)
    }
    columns = (
        table.c[name] for name in ("id", "scenario", "target", "status", "end_state", "reason", "spent")
    )
    cells = []
    for row in db.execute(
        select(*columns).where(table.c.parent_id == fleet_id, _CELL).order_by(table.c.position)
    ):
        trusted, counts = by_run[row.id]
        label = outcome(counts, trusted=trusted and row.status == "completed")
        cells.append(
            Cell(
                row.id,
                row.scenario,
                row.target,
                row.status,
                label,
                row.end_state,
                counts,
                mask(row.reason) if row.reason else row.spent,
            )
        )
    return cells
