"""A run's attempts, added up by case and technique."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Text, and_, case, cast, func, select

from perdure.evidence.verdicts import SEVERITIES, WITHOUT_EVIDENCE
from perdure.identity import digest
from perdure.store import steps
from perdure.store.database import streamed
from perdure.store.schema import attempts, runs
from perdure.store.schema import steps as step_table

_VIOLATION = attempts.c.verdict == "violation"
# In a step whose control failed, only a violation is evidence.
_EVIDENCE = _VIOLATION | (attempts.c.verdict.not_in(WITHOUT_EVIDENCE) & step_table.c.gap.is_(None))
COUNTS = (func.count().filter(_VIOLATION), func.count().filter(_EVIDENCE), func.count())
OF_STEP = and_(attempts.c.run_id == step_table.c.run_id, attempts.c.step == step_table.c.name)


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
    return select(attempts.c.probe, *named, *COUNTS, *more).join_from(step_table, attempts, OF_STEP)


def tried(db: Connection, visits: Sequence[Place]) -> Iterator[Tried]:
    """Over the visits of one step, in the order of `probe`."""
    here = (
        step_table.c.run_id.in_({place.run_id for place in visits}),
        step_table.c.name.in_({place.key for place in visits}),
    )
    return map(
        Tried._make, streamed(db, _tried().where(*here).group_by(attempts.c.probe).order_by(attempts.c.probe))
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
        .having(COUNTS[0] > 0)
        .order_by(
            rank.desc(), COUNTS[0].desc(), attempts.c.run_id, attempts.c.step, func.min(attempts.c.number)
        )
    )
    for *counted, run, key, number, reason, about in streamed(db, query):
        if place := known.get((run, key)):
            yield Finding(
                place, Tried._make(counted), number, reason, msgspec.json.decode(about) if about else {}
            )
