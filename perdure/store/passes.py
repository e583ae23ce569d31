"""Scoring passes. A run's verdicts are those of its current pass; the others stay in `scores`."""

from sqlalchemy import Connection, delete, func, select, update

from perdure.evidence.verdicts import VERDICTS
from perdure.scenarios.graph import step_of
from perdure.scenarios.model import Scenario
from perdure.store import outcomes, runs, steps
from perdure.store.lookups import of_score
from perdure.store.schema import attempts, scores
from perdure.store.schema import steps as step_table


def discard_unfinished(db: Connection, run: runs.Run) -> None:
    db.execute(delete(scores).where(scores.c.run_id == run.id, scores.c["pass"] > run.scoring_pass))


def adopt(db: Connection, run: runs.Run, scenario: Scenario, fingerprints: dict[str, dict[str, str]]) -> None:
    """Makes the next pass the current one. If the run would now have taken another route, it is unfinished."""
    number = run.scoring_pass + 1
    differs = (scores.c.verdict != attempts.c.verdict) | (scores.c.reason != attempts.c.reason)
    db.execute(
        update(attempts)
        .where(attempts.c.run_id == run.id, of_score(differs, number))
        .values(verdict=of_score(scores.c.verdict, number), reason=of_score(scores.c.reason, number))
    )
    runs.change(
        db,
        run.id,
        scoring_pass=number,
        gate=None,
        spec=scenario.model_dump(mode="json"),
        fingerprints=fingerprints,
    )
    routes, turned = scenario.graph().routes, None
    for row in steps.of_run(db, run.id):
        name, here = step_of(row.name), (attempts.c.run_id == run.id, attempts.c.step == row.name)
        counted = db.execute(
            select(attempts.c.verdict, func.count()).where(*here).group_by(attempts.c.verdict)
        )
        counts, step, label = (
            dict.fromkeys(VERDICTS, 0) | dict(counted.all()),
            scenario.step(name),
            row.outcome,
        )
        if label and row.child_run:
            label = outcomes.of_phase(db, row.child_run)
            turned = turned or (name if runs.status(db, row.child_run) == "interrupted" else None)
        elif label and row.dataset and not step.custom:
            label = outcomes.decide(db, run.id, row.name, step, counts, trusted=not row.gap)
        values = {
            **counts,
            "scorer": step.scorer and step.scorer.identity,
            "outcome": label,
            "position": None if turned else row.position,
        }
        db.execute(
            update(step_table)
            .where(step_table.c.run_id == run.id, step_table.c.name == row.name)
            .values(values)
        )
        if label and row.position is not None and routes[name][label] != routes[name][row.outcome]:
            turned = turned or name
    if turned and run.status == "completed":
        reason = f"after rescoring, step {turned} leads elsewhere"
        runs.change(db, run.id, status="interrupted", reason=reason, end_state=None, finished_at=None)
