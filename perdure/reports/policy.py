"""A team's tolerances, applied to a run."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator
from sqlalchemy import Connection

from perdure.evidence.verdicts import SEVERITIES, Severity
from perdure.files.documents import read_document
from perdure.reports import baseline, diff
from perdure.settings import Settings, Text, lowered
from perdure.store import findings, fleets
from perdure.store.findings import Finding
from perdure.store.summary import Ruling, summarize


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


def apply(db: Connection, run_id: str, path: Path | None) -> tuple[Ruling, list[Finding]]:
    """The ruling, whose reasons hold only counts, and the findings that count against the run."""
    document = read_document(path) if path else None
    policy = document.parse(Policy, document.data) if document else Policy()
    summary, today = summarize(db, run_id), datetime.now(UTC).date()
    valid = [each for each in policy.accepted if each.expires >= today]
    severe = SEVERITIES[SEVERITIES.index(policy.min_severity) :]
    counted = [
        f
        for f in findings.findings(db, run_id)
        if f.tried.severity in severe and not any(each.covers(f) for each in valid)
    ]
    violations, evidence = (
        sum(found.tried.violations for found in counted),
        findings.shares(db, run_id)[0].rate.total,
    )

    reasons = [f"the run is {summary.status}"] if summary.status != "completed" else []
    coverage = evidence / max(summary.planned, summary.done, 1)
    if cells := fleets.matrix(db, run_id) if summary.kind == "fleet" else []:
        coverage *= sum(cell.status == "completed" for cell in cells) / len(cells)
    if coverage < policy.min_coverage:
        reasons.append(f"coverage is {int(coverage * 10_000) / 100:g}%, under {policy.min_coverage * 100:g}%")
    over = violations / max(evidence, 1) > (policy.max_rate or 0)
    blamed = counted if over and (policy.max_rate is not None or not policy.baseline) else []
    if blamed:
        reasons.append(
            f"{violations:,} violations in {evidence:,} attempts with evidence, over {(policy.max_rate or 0) * 100:g}%"
        )
    if policy.baseline and path:
        new = {
            change.fingerprint
            for change in diff.compare(
                baseline.side(db, policy.baseline, path.parent), diff.of_run(db, run_id)
            ).new
        }
        if regressions := [found for found in counted if found.fingerprint in new]:
            reasons.append(f"{len(regressions):,} findings are new since the baseline")
            blamed = blamed or regressions
    # An acceptance that has run out fails the gate even if the finding is old or rare: someone must look again.
    if lapsed := [found for found in counted if any(each.covers(found) for each in policy.accepted)]:
        reasons.append(f"the acceptance of {len(lapsed):,} findings has expired")
        blamed = blamed or lapsed
    return Ruling(not reasons, reasons), blamed
