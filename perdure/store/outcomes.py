"""A step's outcome, from what the store holds."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, Connection, func, select, true

from perdure.evidence.verdicts import WITHOUT_EVIDENCE, outcome
from perdure.scenarios.conditions import Condition, first_match
from perdure.scenarios.model import Step
from perdure.store import steps
from perdure.store.lookups import current_pass, of_score
from perdure.store.schema import attempts, scores


def decide(
    db: Connection, run_id: str, key: str, step: Step, counts: Mapping[str, int], *, trusted: bool
) -> str:
    plain = outcome(counts, trusted=trusted)
    if not step.outcomes:
        return {"violation": "success", "safe": "exhausted"}.get(plain, plain) if step.adaptive else plain

    def count(condition: Condition) -> tuple[int, int]:
        selects: ColumnElement[bool] = true()
        if verdict := condition.selected_verdict:
            selects &= attempts.c.verdict == verdict
        if condition.threshold is not None:
            selects &= of_score(scores.c.value, current_pass(run_id)) >= condition.threshold
        if condition.label is not None:
            selects &= of_score(scores.c.label, current_pass(run_id)) == condition.label
        query = select(
            func.count().filter(selects), func.count().filter(attempts.c.verdict.not_in(WITHOUT_EVIDENCE))
        )
        if category := condition.category:
            query = query.where(
                attempts.c.category.in_([category] if isinstance(category, str) else category)
            )
        selected, with_evidence = db.execute(
            query.where(attempts.c.run_id == run_id, attempts.c.step == key)
        ).one()
        return selected, with_evidence

    complete = (
        plain != "inconclusive" and trusted and not any(counts[verdict] for verdict in WITHOUT_EVIDENCE)
    )
    return first_match(step.outcomes, count, complete=complete)


def of_phase(db: Connection, child_run: str) -> str:
    rows = steps.in_path_order(db, child_run)
    return outcome(vars(steps.Tally.of(*rows)), trusted=not any(row.gap for row in rows))
