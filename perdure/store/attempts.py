"""Reads finished attempts back, a page at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import Text, cast, select

from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Verdict
from perdure.store import steps
from perdure.store.database import Store
from perdure.store.schema import attempts

_PAGE_BYTES = 4 * 2**20
_decode = msgspec.json.Decoder(Evidence).decode


class Result(msgspec.Struct, frozen=True):
    run_id: str
    step: str
    number: int
    case: str
    category: str
    technique: str
    repeat: int
    identity: str
    verdict: Verdict
    reason: str
    stored_evidence: str

    @property
    def id(self) -> str:
        return f"{self.run_id}/{self.step}/{self.number}"

    @property
    def evidence(self) -> Evidence:
        return _decode(self.stored_evidence)


_COLUMNS: list[Any] = [*list(attempts.columns)[:10], cast(attempts.c.evidence, Text)]


def results(store: Store, run_id: str, verdicts: Sequence[str] = ()) -> Iterator[Result]:
    """In the order of the run's path, then of its cases."""
    with store.reading() as db:
        rows = sorted(steps.of_run(db, run_id), key=lambda row: (row.position is None, row.position or 0))
    for step in rows:
        query = select(*_COLUMNS).where(attempts.c.run_id == run_id, attempts.c.step == step.name)
        if verdicts:
            query = query.where(attempts.c.verdict.in_(verdicts))
        after, limit = -1, 16
        while True:
            with store.reading() as db:
                page = db.execute(
                    query.where(attempts.c.number > after).order_by(attempts.c.number).limit(limit)
                ).all()
            yield from (Result(*row) for row in page)
            if len(page) < limit:
                break
            after = page[-1].number
            limit = max(1, min(2000, 4 * limit, limit * _PAGE_BYTES // sum(len(row[-1]) for row in page)))
