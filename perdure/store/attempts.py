"""Reads finished attempts back, a page at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Text, cast, select

from perdure.errors import InputError
from perdure.evidence.encoding import to_text
from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Verdict
from perdure.store import steps
from perdure.store.database import Store
from perdure.store.lookups import current_pass, of_score, page_of
from perdure.store.schema import attempts, scores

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


def results(store: Store, run_id: str, verdicts: Sequence[str] = ()) -> Iterator[Result]:
    """In the order of the run's path, then of its cases."""
    with store.reading() as db:
        rows = steps.in_path_order(db, run_id)
    wanted = [attempts.c.verdict.in_(verdicts)] if verdicts else []
    for step in rows:
        if not verdicts or any(getattr(step, verdict) for verdict in verdicts):
            for page in pages(store, step.run_id, step.name, *wanted):
                yield from page


def pages(store: Store, run_id: str, step: str, *conditions: Any) -> Iterator[list[Result]]:
    scored = (of_score(scores.c[name], current_pass(run_id)) for name in ("value", "label", "highlights"))
    query = select(*_COLUMNS, *scored).where(
        attempts.c.run_id == run_id, attempts.c.step == step, *conditions
    )
    for page in store.pages(query, attempts.c.number, len(_COLUMNS) - 1):
        yield [Result(*row) for row in page]


def identities(db: Connection, run_id: str, step: str) -> Iterator[list[str]]:
    """Pages of them, in the order of the attempts."""
    here, after, size = (attempts.c.run_id == run_id, attempts.c.step == step), -1, 20_000
    query = select(attempts.c.number, attempts.c.identity).where(*here)
    while True:
        page = db.execute(page_of(query, attempts.c.number, after, size)).all()
        yield [identity for _, identity in page]
        if len(page) < size:
            return
        after = page[-1][0]


def one(store: Store, run_id: str, step: str, number: int) -> Result:
    for page in pages(store, run_id, to_text(step), attempts.c.number == min(number, 2**63 - 1)):
        return page[0]
    raise InputError(f"run {run_id} has no attempt {number} in a step named {step}")
