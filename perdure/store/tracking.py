"""Follows a fleet's findings over its nights."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Connection, delete, select

from perdure.store.bulk import insert_new
from perdure.store.schema import findings


@dataclass
class Tracked:
    fleet: str
    fingerprint: str
    scenario: str
    target: str
    step: str
    case_id: str
    technique: str
    severity: str
    first_run: str
    last_run: str = ""  # the latest that gave evidence about it
    state: str = "rare"  # or "open", "unconfirmed" (it could not be sent again) or "fixed"
    reported_in: str = ""  # the run in whose digest it was new
    violations: int = 0  # over all nights and resends
    attempts: int = 0
    clean_nights: int = 0  # in a row


def of_fleet(db: Connection, fleet: str, reported_in: str | None = None) -> dict[str, Tracked]:
    query = select(findings).where(
        findings.c.fleet == fleet, *([findings.c.reported_in == reported_in] if reported_in else [])
    )
    return {row.fingerprint: Tracked(**row._asdict()) for row in db.execute(query)}


def save(db: Connection, changed: Iterable[Tracked]) -> None:
    for each in changed:
        db.execute(
            delete(findings).where(findings.c.fleet == each.fleet, findings.c.fingerprint == each.fingerprint)
        )
        insert_new(db, findings, tuple(field.name for field in fields(each)), [tuple(asdict(each).values())])
