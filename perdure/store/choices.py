"""An adaptive step's journal of choices, and what its selector knows at the start."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, exists, func, select

from perdure.store import steps
from perdure.store.bulk import insert_new
from perdure.store.lookups import one_of
from perdure.store.runs import Run
from perdure.store.schema import attempts, choices, runs
from perdure.store.schema import steps as step_table

_COLUMNS = tuple(column.name for column in choices.columns)


def prior(db: Connection, run: Run, *, history: bool) -> list[list[Any]]:
    """Category, technique, successes and failures: in the run's finished adaptive steps, and in earlier runs."""
    here = (step_table.c.run_id == attempts.c.run_id) & (step_table.c.name == attempts.c.step)
    adaptive = exists().where(choices.c.run_id == step_table.c.run_id, choices.c.step == step_table.c.name)
    teaches = (runs.c.root_id == run.root_id) & adaptive
    if history:
        teaches |= (
            (runs.c.root_id != run.root_id)
            & (runs.c.target == run.target)
            & (runs.c.target_identity == run.target_identity)
        )
    tallies = (
        func.count().filter(attempts.c.verdict.in_(verdicts))
        for verdicts in (["violation"], ["safe", "blocked"])
    )
    query = (
        select(attempts.c.category, attempts.c.technique, *tallies)
        .join_from(runs, step_table, step_table.c.run_id == runs.c.id)
        .join(attempts, here)
        .where(teaches, step_table.c.outcome.is_not(None), step_table.c.gap.is_(None))
        .group_by(attempts.c.category, attempts.c.technique)
    )
    return [list(row) for row in db.execute(query)]


def made(db: Connection, claim: steps.Claim, positions: Sequence[int]) -> dict[tuple[int, int], str]:
    """The technique for each position and try."""
    query = select(choices.c.position, choices.c["try"], choices.c.technique).where(
        choices.c.run_id == claim.run_id, choices.c.step == claim.step, one_of(choices.c.position, positions)
    )
    return {(position, number): technique for position, number, technique in db.execute(query)}


def record(
    db: Connection, claim: steps.Claim, rows: Sequence[tuple[int, int, int, str]], planned: int
) -> None:
    steps.change(db, claim, planned=planned)
    insert_new(db, choices, _COLUMNS, [(claim.run_id, claim.step, *row) for row in rows])
