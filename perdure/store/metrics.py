"""Figures for monitoring. They come from the store, so every worker gives the same, also after a restart."""

from collections.abc import Sequence
from datetime import UTC
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from perdure.evidence.verdicts import VERDICTS
from perdure.store.database import now
from perdure.store.schema import runs, slots, steps

_DAY = 86400


class Metric(NamedTuple):
    name: str
    meaning: str
    labels: list[str]
    rows: Sequence[Sequence[Any]]  # the labels' values, then the figure


def read(db: Connection) -> list[Metric]:
    moment = now(db)

    def last_end(*wanted: Any) -> list[tuple[str, float]]:
        ended = select(runs.c.scenario, func.max(runs.c.finished_at)).where(
            runs.c.kind == "fleet", runs.c.status == "completed", *wanted
        )
        rows = db.execute(ended.group_by(runs.c.scenario))
        return [(fleet, at.replace(tzinfo=at.tzinfo or UTC).timestamp()) for fleet, at in rows]

    recent = select(runs.c.target, *(func.sum(steps.c[name]) for name in (*VERDICTS, "requests")))
    recent = recent.join_from(steps, runs, runs.c.id == steps.c.run_id).where(
        steps.c.alive_until > moment - _DAY
    )
    totals = db.execute(recent.group_by(runs.c.target)).all()
    verdicts = [
        (target, verdict, count)
        for target, *counts in totals
        for verdict, count in zip(VERDICTS, counts, strict=False)
    ]
    statuses = select(runs.c.kind, runs.c.status, func.count()).group_by(runs.c.kind, runs.c.status)
    outages = select(steps.c.outage_target, moment - func.min(steps.c.outage_since)).where(
        steps.c.outage_target.is_not(None), steps.c.alive_until > moment
    )
    held = (
        select(slots.c.name, func.sum(slots.c.held))
        .where(slots.c.lease_until > moment)
        .group_by(slots.c.name)
    )
    return [
        Metric(
            "fleet_last_completed_timestamp_seconds",
            "When the fleet last ran to its end.",
            ["fleet"],
            last_end(),
        ),
        Metric(
            "fleet_last_success_timestamp_seconds",
            "When it last did so with full evidence.",
            ["fleet"],
            last_end(runs.c.full_evidence),
        ),
        Metric("runs", "Runs in the store.", ["kind", "status"], db.execute(statuses).all()),
        Metric(
            "recent_attempts",
            "Attempts of the steps active in the last day.",
            ["target", "verdict"],
            verdicts,
        ),
        Metric(
            "recent_requests", "Requests of those steps.", ["target"], [(row[0], row[-1]) for row in totals]
        ),
        Metric(
            "outage_seconds",
            "How long a target has been down.",
            ["target"],
            db.execute(outages.group_by(steps.c.outage_target)).all(),
        ),
        Metric("slots_held", "Concurrency that is leased out.", ["limit"], db.execute(held).all()),
    ]
