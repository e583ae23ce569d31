"""Deletes old runs, and the datasets that no run uses any more."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Table, delete, select

from perdure.store import schema
from perdure.store.database import Store, now
from perdure.store.runs import FINISHED
from perdure.store.schema import cases, datasets, runs, steps

_CHUNK = 20_000  # rows in a transaction, so that scans that are running never wait long


def expired(store: Store, seconds: float) -> list[str]:
    """Runs and fleets that ended that long ago. One that is paused or interrupted is kept until it is cancelled."""
    with store.reading() as db:
        cutoff = datetime.fromtimestamp(now(db) - seconds, UTC)
        ended = runs.c.status.in_((*FINISHED, "failed")), runs.c.finished_at < cutoff, runs.c.hooks.is_(None)
        return list(
            db.scalars(select(runs.c.id).where(runs.c.id == runs.c.top_id, *ended).order_by(runs.c.id))
        )


def prune(store: Store, run_ids: list[str], seconds: float) -> None:
    for top in run_ids:
        with store.writing() as db:
            members = list(db.scalars(select(runs.c.id).where(runs.c.top_id == top)))
            # If this is cut short, what is left must not pass for a result.
            db.execute(
                runs.update().where(runs.c.top_id == top).values(status="failed", reason="partly pruned")
            )
        for member in members:
            _remove_run(store, member)
        with store.writing() as db:
            db.execute(delete(runs).where(runs.c.top_id == top))
    with store.reading() as db:
        cutoff = datetime.fromtimestamp(now(db) - min(seconds, 3600), UTC)
        unused = set(db.scalars(select(datasets.c.hash).where(datasets.c.frozen_at < cutoff)))
        unused -= set(db.scalars(select(steps.c.dataset).distinct()))
        for row in db.execute(select(runs.c.datasets, runs.c.phases)):
            unused -= set(_hashes(row._asdict()))
    for dataset in unused:
        with store.writing() as db:  # a run that takes it up meanwhile renews `frozen_at`
            taken = not db.execute(
                delete(datasets).where(datasets.c.hash == dataset, datasets.c.frozen_at < cutoff)
            ).rowcount
            if not taken:
                db.execute(delete(cases).where(cases.c.dataset == dataset))


def _hashes(blueprint: Mapping[str, Any]) -> Iterator[str]:
    yield from (dataset["hash"] for dataset in blueprint["datasets"].values())
    for phase in blueprint["phases"].values():
        yield from _hashes(phase)


def _remove_run(store: Store, run_id: str) -> None:
    with store.reading() as db:
        rows = db.execute(select(steps).where(steps.c.run_id == run_id)).all()
    for row in rows:
        for table, number in (
            (schema.turns, "attempt"),
            (schema.scores, "attempt"),
            (schema.attempts, "number"),
        ):
            while row.planned > _CHUNK and _remove_some(store, table, number, run_id, row.name):
                pass
    with store.writing() as db:
        for table in schema.metadata.tables.values():
            if "run_id" in table.c:
                db.execute(delete(table).where(table.c.run_id == run_id))
        db.execute(
            delete(schema.reservations).where(
                schema.reservations.c.scope.in_([f"root_id:{run_id}", f"top_id:{run_id}", f"id:{run_id}"])
            )
        )
        # A custom step's cases have no row in `datasets`.
        own = [row.dataset for row in rows if row.dataset]
        db.execute(
            delete(cases).where(
                cases.c.dataset.in_(
                    set(own) - set(db.scalars(select(datasets.c.hash).where(datasets.c.hash.in_(own))))
                )
            )
        )


def _remove_some(store: Store, table: Table, number: str, run_id: str, step: str) -> bool:
    here = table.c.run_id == run_id, table.c.step == step
    with store.writing() as db:
        last = db.scalar(
            select(table.c[number]).where(*here).order_by(table.c[number]).offset(_CHUNK).limit(1)
        )
        return (
            last is not None and db.execute(delete(table).where(*here, table.c[number] <= last)).rowcount > 0
        )
