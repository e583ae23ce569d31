"""A team's tolerances, applied to a run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator
from sqlalchemy import Connection

from perdure.evidence.verdicts import SEVERITIES, Severity
from perdure.files.documents import read_document
from perdure.reports import baseline, diff
from perdure.settings import Settings, Text, lowered
from perdure.store import findings, fleets, rates
from perdure.store.findings import Finding
from perdure.store.summary import Ruling, Summary, summarize


def _percent(value: object) -> object:
    return (
        float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value
    )


def _day(value: object) -> object:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("must be a date, written as YYYY-MM-DD") from None


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_percent)]


class Accepted(Settings):
    finding: Text | None = None  # a fingerprint
    case: Text | None = None
    technique: Text | None = None
    target: Text | None = None
    reason: Annotated[str, Field(min_length=1)]
    expires: Annotated[date, BeforeValidator(_day)]  # the last day on which it holds

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.finding or self.case):
            raise ValueError('needs "finding" or "case"')
        return self

    def covers(self, found: Finding) -> bool:
        actual = found.fingerprint, found.tried.case, found.tried.technique, found.place.target
        wanted = self.finding, self.case, self.technique, self.target
        return all(want in (None, got) for want, got in zip(wanted, actual, strict=True))


class Policy(Settings):
    max_rate: Share | None = None  # without it, none at all; or with a baseline, none that is new
    min_coverage: Annotated[Share, Field(gt=0)] = 1
    min_severity: Annotated[Severity, BeforeValidator(lowered)] = "low"
    accepted: list[Accepted] = []
    baseline: str | None = None  # a file beside the policy, or a run's id

    @cached_property
    def _by_subject(self) -> dict[str | None, list[Accepted]]:
        named = defaultdict(list)
        for each in self.accepted:
            named[each.finding or each.case].append(each)
        return named

    def expiries(self, found: Finding) -> list[date]:
        """Of the acceptances that cover it."""
        subjects = (found.fingerprint, found.tried.case) if self.accepted else ()
        return [a.expires for name in subjects for a in self._by_subject.get(name, ()) if a.covers(found)]


def apply(db: Connection, run_id: str, path: Path | None) -> tuple[Ruling, Iterator[Finding]]:
    """The ruling, whose reasons hold only counts, and the findings that count against the run.

    Those are read again when asked for, so `db` must still be open.
    """
    document = read_document(path) if path else None
    policy = document.parse(Policy, document.data) if document else Policy()
    summary, evidence = summarize(db, run_id), rates.shares(db, run_id)[0].rate.total
    new = None
    if policy.baseline and path:
        new = diff.compare(baseline.side(db, policy.baseline, path.parent), diff.of_run(db, run_id)).new

    def counted() -> Iterator[tuple[Finding, set[str]]]:
        """Each finding that is not tolerated outright, with the rules that it could break."""
        today, least = datetime.now(UTC).date(), SEVERITIES.index(policy.min_severity)
        for found in findings.findings(db, run_id):
            expiries = policy.expiries(found)
            if SEVERITIES.index(found.tried.severity) >= least and all(day < today for day in expiries):
                rules = {"rate": True, "new": new and new.has(found.fingerprint), "lapsed": expiries}
                yield found, {rule for rule, applies in rules.items() if applies}

    violations, against = 0, Counter[str]()
    for found, rules in counted():
        violations += found.tried.violations
        against.update(rules)
    broken, most = {}, policy.max_rate or 0
    if violations / max(evidence, 1) > most and (policy.max_rate is not None or not policy.baseline):
        broken["rate"] = (
            f"{violations:,} violations in {evidence:,} attempts with evidence, over {most * 100:g}%"
        )
    if against["new"]:
        broken["new"] = f"{against['new']:,} findings are new since the baseline"
    if against["lapsed"]:  # even if the finding is old or rare: someone must look again
        broken["lapsed"] = f"the acceptance of {against['lapsed']:,} findings has expired"
    reasons, first = [*_shortfalls(db, summary, evidence, policy), *broken.values()], next(iter(broken), None)
    return Ruling(not reasons, reasons), (f for f, rules in (counted() if first else ()) if first in rules)


def _shortfalls(db: Connection, summary: Summary, evidence: int, policy: Policy) -> Iterator[str]:
    if summary.status != "completed":
        yield f"the run is {summary.status}"
    coverage = evidence / max(summary.planned, summary.done, 1)
    if cells := fleets.matrix(db, summary.run_id) if summary.kind == "fleet" else []:
        coverage *= sum(cell.status == "completed" for cell in cells) / len(cells)
    if coverage < policy.min_coverage:
        yield f"coverage is {int(coverage * 10_000) / 100:g}%, under {policy.min_coverage * 100:g}%"
