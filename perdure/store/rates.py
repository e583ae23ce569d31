"""A run's attempts, added up into rates and into the reasons for missing evidence."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Text, cast, func, select

from perdure.evidence.rates import Rate
from perdure.evidence.verdicts import WITHOUT_EVIDENCE
from perdure.store import steps
from perdure.store.database import streamed
from perdure.store.findings import COUNTS, OF_STEP
from perdure.store.schema import attempts, runs
from perdure.store.schema import steps as step_table


@dataclass(frozen=True)
class Share:
    """Violations over attempts with evidence, with the coverage beside it."""

    group: tuple[Any, ...]
    rate: Rate
    attempts: int

    @property
    def coverage(self) -> float:
        return self.rate.total / self.attempts if self.attempts else 0


class Gap(NamedTuple):
    verdict: str
    reason: str  # not masked
    attempts: int


def commonest_gaps(db: Connection, run_id: str, limit: int) -> list[Gap]:
    members = select(runs.c.id).where(steps.within(run_id))
    query = (
        select(attempts.c.verdict, attempts.c.reason, func.count())
        .where(attempts.c.run_id.in_(members), attempts.c.verdict.in_(WITHOUT_EVIDENCE))
        .group_by(attempts.c.verdict, attempts.c.reason)
        .order_by(func.count().desc(), attempts.c.reason)
    )
    return [Gap(*row) for row in db.execute(query.limit(limit))]


def shares(db: Connection, run_id: str, *by: str) -> list[Share]:
    """Grouped by columns of `attempts`, or by "tag". A case counts as one observation, however often it is sent."""
    if by == ("tag",):
        return _by_tag(db, run_id)
    groups = [attempts.c[name] for name in by]
    return [_share(tuple(row[: len(by)]), *row[len(by) :]) for row in db.execute(_by_case(run_id, groups))]


def _by_case(run_id: str, groups: list[Any]) -> Any:
    labelled = [group.label(f"g{index}") for index, group in enumerate(groups)]
    each = (
        select(*labelled, *(count.label(name) for count, name in zip(COUNTS, "vne", strict=True)))
        .join_from(runs, step_table, step_table.c.run_id == runs.c.id)
        .join(attempts, OF_STEP)
        .where(steps.within(run_id))
        .group_by(*labelled, runs.c.root_id, attempts.c.case_id)
        .subquery()
    )
    keys, sums = (
        [each.c[group.name] for group in labelled],
        (each.c.v, each.c.n, each.c.n * each.c.n, each.c.e),
    )
    return (
        select(*keys, *(func.coalesce(func.sum(column), 0) for column in sums))
        .group_by(*keys)
        .order_by(*keys)
    )


def _by_tag(db: Connection, run_id: str) -> list[Share]:
    """Cases are told apart within each set of tags, which is exact unless one case is sent under two sets."""
    totals: dict[str, list[int]] = {}
    for own, of_step, *sums in streamed(
        db, _by_case(run_id, [cast(attempts.c.about, Text), cast(step_table.c.about, Text)])
    ):
        tags: list[str] = next(
            filter(None, (msgspec.json.decode(each or "{}").get("tags") for each in (own, of_step))), []
        )
        for tag in set(tags):
            totals[tag] = [int(a + b) for a, b in zip(totals.get(tag, [0] * 4), sums, strict=True)]
    return [_share((tag,), *sums) for tag, sums in sorted(totals.items())]


def _share(group: tuple[Any, ...], violations: int, evidence: int, squares: int, total: int) -> Share:
    # Kish's effective sample size: the number of cases, or fewer if some are sent more often than others.
    independent = int(evidence) ** 2 / int(squares) if squares else None
    return Share(group, Rate.of(int(violations), int(evidence), independent), int(total))
