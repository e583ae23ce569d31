"""A run's attempts, added up: by case and technique, and into rates."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Text, and_, case, cast, func, select

from perdure.evidence.rates import Rate
from perdure.evidence.verdicts import SEVERITIES, WITHOUT_EVIDENCE
from perdure.identity import digest
from perdure.store import steps
from perdure.store.schema import attempts, runs
from perdure.store.schema import steps as step_table

_VIOLATION = attempts.c.verdict == "violation"
# In a step whose control failed, only a violation is evidence.
_EVIDENCE = _VIOLATION | (attempts.c.verdict.not_in(WITHOUT_EVIDENCE) & step_table.c.gap.is_(None))
_COUNTS = (func.count().filter(_VIOLATION), func.count().filter(_EVIDENCE), func.count())
_OF_STEP = and_(attempts.c.run_id == step_table.c.run_id, attempts.c.step == step_table.c.name)


@dataclass(frozen=True)
class Place:
    """One visit to a step, and what its scenario says of it."""

    run_id: str
    key: str
    scenario: str
    target: str
    path: str  # the phases and the step, with no run id and no visit numbers
    scorer: str
    file: str | None
    advice: str
    tags: list[str]

    def fingerprint(self, probe: str) -> str:
        """The same for one finding in every run, alone or in a fleet."""
        return digest([self.scenario, self.target, self.path, probe])[:16]


class Tried(NamedTuple):
    """All the repeats of one case with one technique."""

    probe: str
    case: str
    category: str
    technique: str
    severity: str
    violations: int
    evidence: int
    attempts: int


@dataclass(frozen=True)
class Finding:
    place: Place
    tried: Tried
    number: int  # of its first violating attempt
    reason: str
    about: dict[str, Any]  # the case's own title, advice, tags and file

    @property
    def fingerprint(self) -> str:
        return self.place.fingerprint(self.tried.probe)

    @property
    def attempt_id(self) -> str:
        return f"{self.place.run_id}/{self.place.key}/{self.number}"

    @property
    def advice(self) -> str:
        return str(self.about.get("advice") or self.place.advice)

    @property
    def tags(self) -> list[str]:
        return list(self.about.get("tags") or self.place.tags)


@dataclass(frozen=True)
class Share:
    """Violations over attempts with evidence, with the coverage beside it."""

    group: tuple[Any, ...]
    rate: Rate
    attempts: int

    @property
    def coverage(self) -> float:
        return self.rate.total / self.attempts if self.attempts else 0


def places(db: Connection, run_id: str) -> dict[tuple[str, str], Place]:
    """By run and step, in the order of the path."""
    members = {
        row.id: row
        for row in db.execute(
            select(runs.c.id, runs.c.root_id, runs.c.scenario, runs.c.target, runs.c.file).where(
                steps.within(run_id)
            )
        )
    }
    found = {}
    for row in steps.in_path_order(db, run_id):
        if row.dataset:
            run = members[row.run_id]
            root, about = members.get(run.root_id, run), row.about or {}
            path = re.sub(r"#\d+", "", f"{run.id}/{row.name}".removeprefix(f"{root.id}/"))
            words = about.get("advice") or "", about.get("tags") or []
            found[run.id, row.name] = Place(
                run.id, row.name, root.scenario, run.target, path, row.scorer or "", run.file, *words
            )
    return found


def _tried(*more: Any) -> Any:
    named = (func.min(attempts.c[name]) for name in ("case_id", "category", "technique", "severity"))
    return select(attempts.c.probe, *named, *_COUNTS, *more).join_from(step_table, attempts, _OF_STEP)


def tried(db: Connection, visits: Sequence[Place]) -> Iterator[Tried]:
    """Over the visits of one step, in the order of `probe`."""
    here = (
        step_table.c.run_id.in_({place.run_id for place in visits}),
        step_table.c.name.in_({place.key for place in visits}),
    )
    return map(
        Tried._make, db.execute(_tried().where(*here).group_by(attempts.c.probe).order_by(attempts.c.probe))
    )


def findings(db: Connection, run_id: str) -> Iterator[Finding]:
    """The most severe first, and among those the ones that show most often."""
    known = places(db, run_id)
    first = (
        func.min(column).filter(_VIOLATION)
        for column in (attempts.c.number, attempts.c.reason, cast(attempts.c.about, Text))
    )
    rank = func.max(case({name: index for index, name in enumerate(SEVERITIES)}, value=attempts.c.severity))
    query = (
        _tried(attempts.c.run_id, attempts.c.step, *first)
        .where(
            step_table.c.run_id.in_(select(runs.c.id).where(steps.within(run_id))), step_table.c.violation > 0
        )
        .group_by(attempts.c.run_id, attempts.c.step, attempts.c.probe)
        .having(_COUNTS[0] > 0)
        .order_by(
            rank.desc(), _COUNTS[0].desc(), attempts.c.run_id, attempts.c.step, func.min(attempts.c.number)
        )
    )
    for *counted, run, key, number, reason, about in db.execute(query):
        if place := known.get((run, key)):
            yield Finding(
                place, Tried._make(counted), number, reason, msgspec.json.decode(about) if about else {}
            )


def shares(db: Connection, run_id: str, *by: str) -> list[Share]:
    """Grouped by columns of `attempts`, or by "tag". A case counts as one observation, however often it is sent."""
    if by == ("tag",):
        return _by_tag(db, run_id)
    groups = [attempts.c[name] for name in by]
    return [_share(tuple(row[: len(by)]), *row[len(by) :]) for row in db.execute(_by_case(run_id, groups))]


def _by_case(run_id: str, groups: list[Any]) -> Any:
    labelled = [group.label(f"g{index}") for index, group in enumerate(groups)]
    each = (
        select(*labelled, *(count.label(name) for count, name in zip(_COUNTS, "vne", strict=True)))
        .join_from(runs, step_table, step_table.c.run_id == runs.c.id)
        .join(attempts, _OF_STEP)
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
    for own, of_step, *sums in db.execute(
        _by_case(run_id, [cast(attempts.c.about, Text), cast(step_table.c.about, Text)])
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
