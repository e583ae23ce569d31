"""Where a run stands. It reads a few rows, however large the run is."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import Connection

from perdure.evidence.keys import mask
from perdure.evidence.verdicts import VERDICTS, WITHOUT_EVIDENCE
from perdure.scenarios.graph import step_of
from perdure.store import fleets, runs, steps
from perdure.store.database import now


@dataclass(frozen=True)
class Visit:
    step: str
    outcome: str


@dataclass(frozen=True)
class Phase:
    step: str
    run_id: str
    outcome: str | None


@dataclass(frozen=True)
class Waiting:
    reason: str
    since: str
    unanswered: bool  # every request of the run to that model has failed


@dataclass(frozen=True)
class Usage:
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float


@dataclass(frozen=True)
class Ruling:
    passed: bool
    reasons: list[str]


@dataclass(frozen=True)
class Summary:
    run_id: str
    kind: str  # "scenario", or "fleet", for which `scenario` is the fleet's name
    scenario: str
    target: str
    status: str
    end_state: str | None
    path: list[Visit]
    counts: dict[str, int]
    planned: int  # attempts in the steps that have begun
    active: list[str]
    phases: list[Phase]
    left_out: dict[str, dict[str, int]]  # step -> category -> cases
    waiting: Waiting | None
    reason: str | None
    doubts: list[str]  # failed controls, and a fleet's runs that did not complete
    gate: Ruling | None  # of the configured policy
    usage: Usage
    revision: str | None
    evaluation: str
    created_at: str
    finished_at: str | None

    @property
    def done(self) -> int:
        return sum(self.counts.values())

    @property
    def gaps(self) -> int:
        return sum(self.counts[verdict] for verdict in WITHOUT_EVIDENCE)

    @property
    def full_evidence(self) -> bool:
        return self.status == "completed" and self.done > 0 and not (self.gaps or self.doubts)

    @property
    def outcome(self) -> str:
        return "violation" if self.counts["violation"] else "safe" if self.full_evidence else "inconclusive"

    @property
    def exit_code(self) -> int:
        return {"safe": 0, "violation": 1, "inconclusive": 3}[self.outcome]

    def public(self, reason: str | None) -> "Summary":
        """For Temporal's history and webhooks: of a bounded size, and without the words of a target or dataset."""
        doubts = [doubt.partition(" the step: ")[0] for doubt in self.doubts[:50]]
        return replace(
            self,
            waiting=None,
            left_out={},
            doubts=doubts,
            reason=reason,
            phases=self.phases[:200],
            active=self.active[:50],
        )


def summarize(db: Connection, run_id: str) -> Summary:
    # The run is read first: if it is finished, then so are the steps that are read after it.
    run = runs.get(db, run_id)
    rows = steps.in_path_order(db, run_id)
    on_path = [row for row in rows if row.position is not None]
    active = [row for row in on_path if not row.outcome and not row.child_run]
    total = steps.Tally.of(*rows)

    cells = fleets.not_completed(db, run_id) if run.kind == "fleet" else {}
    silent = {
        "/".join([run_id, *row.run_id[len(run_id) :].split("/")[1:2]]) for row in active if row.unanswered
    }
    unfinished = any(state in fleets.OPEN and cell not in silent for cell, state in cells.items())
    status, reason, waiting = run.status, run.reason or run.spent, None
    last_alive = max([run.alive_until, *(row.alive_until for row in rows)])
    if status in ("initializing", "running") and last_alive < now(db):
        status, reason = "interrupted", "no worker is serving it"
        waiting = Waiting("it needs a worker, or `perdure resume`", _iso(last_alive - steps.GRACE), False)
    elif status in ("paused", "interrupted"):
        waiting = Waiting("it needs `perdure resume`", _iso(run.alive_until - steps.GRACE), False)
    elif status in ("running", "queued") and (
        stuck := next((row for row in active if row.waiting_for), None)
    ):
        waiting = Waiting(
            mask(stuck.waiting_for), _iso(stuck.waiting_since), stuck.unanswered and not unfinished
        )

    def name(row: steps.StepRow) -> str:
        return f"{row.run_id}/{row.name}".removeprefix(f"{run_id}/")

    return Summary(
        run_id=run.id,
        kind=run.kind,
        scenario=run.scenario,
        target=run.target,
        status=status,
        end_state=run.end_state,
        path=[
            Visit(step_of(row.name), row.outcome) for row in on_path if row.outcome and row.run_id == run_id
        ],
        counts={verdict: getattr(total, verdict) for verdict in VERDICTS},
        planned=sum(row.planned for row in rows),
        active=[name(row) for row in active] if status not in runs.FINISHED else [],
        phases=[Phase(name(row), row.child_run, row.outcome) for row in rows if row.child_run],
        left_out={name(row): row.left_out for row in rows if row.left_out},
        waiting=waiting,
        reason=reason and mask(reason),  # like the others that are masked, it can quote the target
        doubts=[f"{name(row)}: {mask(row.gap)}" for row in rows if row.gap]
        + [
            f"{cell.removeprefix(f'{run_id}/')}: {state}"
            for cell, state in cells.items()
            if status in runs.FINISHED
        ],
        usage=Usage(total.requests, total.input_tokens, total.output_tokens, round(total.cost, 6)),
        gate=run.gate and Ruling(**run.gate),
        revision=run.revision,
        evaluation=run.evaluation,
        created_at=_iso(run.created_at),
        finished_at=run.finished_at and _iso(run.finished_at),
    )


def conclude(db: Connection, run_id: str) -> Summary:
    """Writes the run's outcome into its row, for those who query the store."""
    summary = summarize(db, run_id)
    runs.change(db, run_id, outcome=summary.outcome, full_evidence=summary.full_evidence)
    return summary


def _iso(moment: datetime | float) -> str:
    if not isinstance(moment, datetime):
        moment = datetime.fromtimestamp(moment, UTC)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
