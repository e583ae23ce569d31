"""Why attempts have no evidence."""

from typing import NamedTuple

from sqlalchemy import func, select

from perdure.evidence.verdicts import WITHOUT_EVIDENCE
from perdure.reports.report import Report
from perdure.store import steps
from perdure.store.schema import attempts, runs


class Gap(NamedTuple):
    verdict: str
    reason: str  # not masked
    attempts: int


def commonest(report: Report, limit: int) -> list[Gap]:
    """The database does the counting, so no transcript is read."""
    if not report.summary.gaps:
        return []
    members = select(runs.c.id).where(steps.within(report.summary.run_id))
    query = (
        select(attempts.c.verdict, attempts.c.reason, func.count())
        .where(attempts.c.run_id.in_(members), attempts.c.verdict.in_(WITHOUT_EVIDENCE))
        .group_by(attempts.c.verdict, attempts.c.reason)
        .order_by(func.count().desc(), attempts.c.reason)
    )
    with report.store.reading() as db:
        return [Gap(*row) for row in db.execute(query.limit(limit))]
