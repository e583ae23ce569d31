"""A run's row: what it froze, and where it is in its life."""

from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, func, select, update

from perdure.errors import InputError, choices
from perdure.evidence.encoding import to_json, to_text
from perdure.store.bulk import insert_new
from perdure.store.database import now
from perdure.store.schema import runs, slots, steps
from perdure.store.steps import GRACE, within

Run = Row[*tuple[Any, ...]]
Status = Literal[
    "initializing", "running", "paused", "queued", "interrupted", "completed", "failed", "cancelled"
]
FINISHED = ("completed", "cancelled")
_BY_ID = select(runs).where(runs.c.id == bindparam("id"))


def find(db: Connection, run_id: str) -> Run | None:
    return db.execute(_BY_ID, {"id": to_text(run_id)}).one_or_none()


def get(db: Connection, run_id: str) -> Run:
    if run := find(db, run_id):
        return run
    raise InputError(f'no run is named "{run_id}"; {choices(run_id, latest(db, 20))}')


def status(db: Connection, run_id: str) -> str | None:
    found: str | None = db.scalar(select(runs.c.status).where(runs.c.id == run_id))
    return found


def latest(db: Connection, limit: int, **equal: str | None) -> list[str]:
    """The runs inside pipelines and fleets are left out, unless looked for by target or evaluation."""
    wanted = [runs.c[column] == value for column, value in equal.items() if value]
    wanted += [] if equal.get("evaluation") or equal.get("target") else [runs.c.parent_id.is_(None)]
    return list(db.scalars(select(runs.c.id).where(*wanted).order_by(runs.c.started_at.desc()).limit(limit)))


def earlier(db: Connection, run: Run, limit: int) -> list[str]:
    """The completed runs of the same fleet, or scenario and target, before this one; the latest first."""
    same = [runs.c.kind == run.kind, runs.c.scenario == run.scenario, runs.c.id == runs.c.root_id]
    same += [] if run.kind == "fleet" else [runs.c.target == run.target]
    before = select(runs.c.id).where(*same, runs.c.status == "completed", runs.c.started_at < run.started_at)
    return list(db.scalars(before.order_by(runs.c.started_at.desc()).limit(limit)))


def family(db: Connection, run_id: str) -> list[str]:
    """The run, and those that it holds at any depth."""
    return list(db.scalars(select(runs.c.id).where(within(run_id)).order_by(runs.c.id)))


def started_by(db: Connection, execution: str) -> Run | None:
    return db.execute(select(runs).where(runs.c.execution == execution)).first()


def create(db: Connection, **values: Any) -> Run:
    """Returns the run that now has this id, which is another's if they were first."""
    create_many(db, [values])
    return get(db, values["id"])


def create_many(db: Connection, given: list[dict[str, Any]]) -> None:
    """They must all have the same keys."""
    moment = now(db)
    usual = {"status": "initializing", "started_at": moment, "alive_until": moment + GRACE}
    rows = [{"root_id": each["id"], "top_id": each["id"], **usual, **each} for each in given]
    encoded = [
        [to_json(row[key]) if isinstance(row[key], dict) else row[key] for key in rows[0]] for row in rows
    ]
    insert_new(db, runs, tuple(rows[0]), encoded)


def change(db: Connection, /, run_id: str, **values: Any) -> None:
    db.execute(update(runs).where(runs.c.id == run_id).values(values))


def set_status(
    db: Connection,
    /,
    run_id: str,
    status: Status,
    reason: str | None = None,
    end_state: str | None = None,
    **values: Any,
) -> None:
    """A finished run stays as it is: only `reopen` changes it."""
    db.execute(
        update(runs)
        .where(runs.c.id == run_id, runs.c.status.not_in(FINISHED))
        .values(
            status=status,
            reason=reason and to_text(reason),
            end_state=end_state,
            alive_until=now(db) + GRACE,
            finished_at=func.now() if status in (*FINISHED, "failed") else None,
            **values,
        )
    )


def root(db: Connection, run: Run) -> Run:
    return run if run.root_id == run.id else get(db, run.root_id)


def begin(db: Connection, /, run: Run, status: Status = "running", **values: Any) -> None:
    """Starts or resumes the run. An outage seen before it was stopped may be long over, so it is forgotten."""
    if run.status != "queued":
        forget = {"outage_target": None, "outage_since": None, "waiting_for": None, "unanswered": False}
        db.execute(update(steps).where(steps.c.run_id == run.id).values(forget))
    set_status(db, run.id, status, **values)


def reopen(db: Connection, run_id: str) -> None:
    """Each step will redo its attempts that lack evidence when the run reaches it again."""
    moment, members = now(db), select(runs.c.id).where(within(run_id))
    db.execute(update(steps).where(steps.c.run_id.in_(members)).values(position=None))
    fresh = dict.fromkeys(("end_state", "reason", "spent", "finished_at", "outcome", "full_evidence", "gate"))
    times = {"started_at": moment, "alive_until": moment + GRACE, "due_at": 0}
    sound = (runs.c.target_identity != "") | (
        runs.c.kind == "fleet"
    )  # a run that could not be frozen stays failed
    reopened = update(runs).where(within(run_id), sound)
    db.execute(reopened.values(status="initializing", generation=runs.c.generation + 1, **fresh, **times))


def drop_leases(db: Connection, run_id: str) -> None:
    """Only for a caller that knows that the run's last worker is dead."""
    members = select(runs.c.id).where(within(run_id))
    db.execute(update(steps).where(steps.c.run_id.in_(members)).values(lease_until=0))
    db.execute(slots.delete().where(slots.c.run_id.in_(members)))


def owes_teardown(db: Connection, run_id: str) -> list[str]:
    """The runs of the family whose set-up has begun and has not been undone, the innermost first."""
    owing = select(runs.c.id).where(within(run_id), runs.c.hooks.is_not(None))
    return list(db.scalars(owing.order_by(runs.c.id.desc())))
