"""A step's row: its lease, its running totals and its outcome."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, delete, func, or_, select, update

from perdure.evidence.verdicts import VERDICTS, WITHOUT_EVIDENCE
from perdure.store.bulk import insert_new
from perdure.store.database import now
from perdure.store.lookups import verdict_of
from perdure.store.schema import attempts, runs, scores, steps, turns

StepRow = Row[*tuple[Any, ...]]
# How long a run counts as alive between one activity's last sign of life and the next one's first.
GRACE = 12.0
LEASE = 8.0  # shorter than an activity's heartbeat time-out, so its successor never waits for it


class Fenced(Exception):
    """Another activity attempt has taken the step over."""


@dataclass
class Tally:
    """Totals that are committed with the rows they count. Only the lease's holder writes them."""

    violation: int = 0
    safe: int = 0
    blocked: int = 0
    undetermined: int = 0
    error: int = 0
    skipped: int = 0
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0

    @property
    def done(self) -> int:
        return sum(getattr(self, verdict) for verdict in VERDICTS)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def of(cls, *rows: StepRow) -> "Tally":
        return cls(**{field.name: sum(getattr(row, field.name) for row in rows) for field in fields(cls)})


@dataclass(frozen=True)
class Claim:
    run_id: str
    step: str
    epoch: int


_THIS = runs.alias()
_FENCED_UPDATE = update(steps).where(
    steps.c.run_id == bindparam("at_run"),
    steps.c.name == bindparam("at_step"),
    steps.c.epoch == bindparam("at_epoch"),
)


def change(db: Connection, claim: Claim, **values: Any) -> None:
    """Checks the epoch and locks the row, so whatever else the transaction writes is fenced too."""
    where = {"at_run": claim.run_id, "at_step": claim.step, "at_epoch": claim.epoch}
    if not db.execute(_FENCED_UPDATE, where | values).rowcount:
        raise Fenced


def of_run(db: Connection, run_id: str) -> list[StepRow]:
    return list(
        db.execute(
            select(steps)
            .where(steps.c.run_id == run_id)
            .order_by(steps.c.position.nulls_last(), steps.c.name)
        )
    )


def within(run_id: str) -> ColumnElement[bool]:
    """Selects the run and all that it holds: a pipeline's phases, a fleet's runs."""
    root = select(_THIS.c.root_id).where(_THIS.c.id == run_id).scalar_subquery()
    inside = func.substr(runs.c.id, 1, len(run_id) + 1) == f"{run_id}/"
    # Two tests that can each use an index, so that one run of a large fleet is found quickly.
    return ((runs.c.root_id == root) | (runs.c.top_id == run_id)) & ((runs.c.id == run_id) | inside)


def in_path_order(db: Connection, run_id: str) -> list[StepRow]:
    """The run's steps, each phase followed by its own. A fleet's are those of its runs."""
    by_run = defaultdict(list)
    for row in db.execute(_in_order(run_id)):
        by_run[row.run_id].append(row)

    def walk(run: str) -> Iterator[StepRow]:
        for row in by_run.pop(run, ()):
            yield row
            yield from walk(row.child_run) if row.child_run else ()

    return [row for run in [run_id, *by_run] for row in walk(run)]


def _in_order(run_id: str) -> Select[*tuple[Any, ...]]:
    order = runs.c.position.nulls_last(), runs.c.id, steps.c.position.nulls_last(), steps.c.name
    return select(steps).join(runs, runs.c.id == steps.c.run_id).where(within(run_id)).order_by(*order)


def mark(db: Connection, /, run: Row[*tuple[Any, ...]], name: str, position: int, **values: Any) -> None:
    """Records a step that sends nothing itself: a phase, or one that was passed over."""
    insert_new(db, steps, ("run_id", "name"), [(run.id, name)])
    values |= {"position": position, "generation": run.generation, "alive_until": now(db) + GRACE}
    db.execute(update(steps).where(steps.c.run_id == run.id, steps.c.name == name).values(values))


def claim(
    db: Connection, run: Row[*tuple[Any, ...]], name: str, position: int, *, force: bool
) -> StepRow | None:
    """Takes the lease, unless the step is finished. None while its last holder may still be working."""
    insert_new(db, steps, ("run_id", "name", "generation"), [(run.id, name, run.generation)])
    this = (steps.c.run_id == run.id, steps.c.name == name)
    row = db.execute(select(steps).where(*this).with_for_update()).one()
    if row.outcome and row.dataset and row.generation == run.generation:
        db.execute(update(steps).where(*this).values(position=position))
        return row
    moment = now(db)
    if row.lease_until > moment and not force:
        return None
    values = {
        "epoch": row.epoch + 1,
        "outcome": None,
        "position": position,
        "lease_until": moment + LEASE,
        "alive_until": moment + GRACE,
    }
    if row.generation < run.generation:
        # After a failed control, only the violations can be believed.
        redo = [verdict for verdict in VERDICTS if verdict != "violation"] if row.gap else WITHOUT_EVIDENCE
        _forget(db, run.id, name, redo)
        values |= dict.fromkeys(redo, 0) | dict.fromkeys(("gap", "dataset", "finished_at"))
        values["generation"] = run.generation
    return db.execute(update(steps).where(*this).values(values).returning(steps)).one()


def _forget(db: Connection, run_id: str, step: str, verdicts: Sequence[str]) -> None:
    """Removes those attempts and the controls. Good turns before an error or a spent budget are kept."""
    doubtful = [verdict for verdict in verdicts if verdict not in ("error", "skipped")]
    unsound = or_(
        turns.c.attempt.between(-100, -1),
        verdict_of(turns).in_(doubtful),
        (turns.c.ending != "complete") & verdict_of(turns).in_(verdicts),
    )
    for table, wanted in (
        (turns, unsound & (turns.c.role != "live")),  # so that what is in doubt is never sent again
        (scores, verdict_of(scores).in_(verdicts)),
        (attempts, attempts.c.verdict.in_(verdicts)),
    ):
        db.execute(delete(table).where(table.c.run_id == run_id, table.c.step == step, wanted))


def release(db: Connection, /, claim: Claim, *, back_in: float = 0, **values: Any) -> None:
    """A new epoch, so that a renewal which was already on its way cannot bring the lease back."""
    finished_at = datetime.now(UTC) if values.get("outcome") else None
    values |= {"lease_until": 0, "alive_until": now(db) + back_in + GRACE, "finished_at": finished_at}
    change(db, claim, epoch=claim.epoch + 1, **values)


def scratch(db: Connection, name: str) -> StepRow:
    """A step of no run, whose lease lets a command such as `calibrate` share the limits."""
    insert_new(db, steps, ("run_id", "name"), [("", name)])
    return db.execute(select(steps).where(steps.c.run_id == "", steps.c.name == name)).one()


def drop_scratch(db: Connection, name: str) -> None:
    db.execute(delete(turns).where(turns.c.run_id == "", turns.c.step == name))
    db.execute(delete(steps).where(steps.c.run_id == "", steps.c.name == name))


def add_usage(db: Connection, run_id: str, name: str, used: Tally) -> None:
    more = {
        key: steps.c[key] + getattr(used, key)
        for key in ("requests", "input_tokens", "output_tokens", "cost")
    }
    db.execute(update(steps).where(steps.c.run_id == run_id, steps.c.name == name).values(more))
