"""Reads finished attempts back, a page at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import Select, Text, cast, select

from perdure.errors import InputError
from perdure.evidence.encoding import to_text
from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Verdict
from perdure.store import steps
from perdure.store.database import Store
from perdure.store.schema import attempts, runs, scores

_PAGE_BYTES = 4 * 2**20
_decode = msgspec.json.Decoder(Evidence).decode


class Result(msgspec.Struct, frozen=True):
    run_id: str
    step: str
    number: int
    case: str
    position: int
    category: str
    technique: str
    repeat: int
    probe: str  # the same for the same case and technique, in any run
    identity: str
    verdict: Verdict
    reason: str
    severity: str
    about: dict[str, Any] | None  # the case's own title, advice, tags and file
    stored_evidence: str
    value: float | None
    label: str | None
    highlights: list[str] | None

    @property
    def id(self) -> str:
        return f"{self.run_id}/{self.step}/{self.number}"

    @property
    def evidence(self) -> Evidence:
        return _decode(self.stored_evidence)


_COLUMNS: list[Any] = [*list(attempts.columns)[:14], cast(attempts.c.evidence, Text)]
_COLUMNS += [scores.c.value, scores.c.label, scores.c.highlights]
_SCORED = (
    (scores.c.run_id == attempts.c.run_id)
    & (scores.c.step == attempts.c.step)
    & (scores.c.attempt == attempts.c.number)
)


def results(store: Store, run_id: str, verdicts: Sequence[str] = ()) -> Iterator[Result]:
    """In the order of the run's path, then of its cases."""
    with store.reading() as db:
        rows = steps.in_path_order(db, run_id)
    wanted = [attempts.c.verdict.in_(verdicts)] if verdicts else []
    for step in rows:
        if not verdicts or any(getattr(step, verdict) for verdict in verdicts):
            for page in pages(store, step.run_id, step.name, *wanted):
                yield from page


def scored(query: Select[*tuple[Any, ...]], run_id: str, step: str) -> Select[*tuple[Any, ...]]:
    """Over a step's attempts, each with its current score."""
    current = select(runs.c.scoring_pass).where(runs.c.id == run_id).scalar_subquery()
    joined = query.outerjoin_from(attempts, scores, _SCORED & (scores.c["pass"] == current))
    return joined.where(attempts.c.run_id == run_id, attempts.c.step == step)


def pages(store: Store, run_id: str, step: str, *conditions: Any) -> Iterator[list[Result]]:
    query = scored(select(*_COLUMNS), run_id, step).where(*conditions).order_by(attempts.c.number)
    after, limit = -1, 16
    while True:
        with store.reading() as db:
            page = [
                Result(*row) for row in db.execute(query.where(attempts.c.number > after).limit(limit)).all()
            ]
        if page:
            yield page
        if len(page) < limit:
            return
        after, weight = page[-1].number, sum(len(result.stored_evidence) for result in page)
        limit = max(1, min(2000, 4 * limit, limit * _PAGE_BYTES // weight))


def one(store: Store, run_id: str, step: str, number: int) -> Result:
    for page in pages(store, run_id, to_text(step), attempts.c.number == min(number, 2**63 - 1)):
        return page[0]
    raise InputError(f"run {run_id} has no attempt {number} in a step named {step}")
