"""Everything that the forms of a report show. What it hands out is already masked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from perdure.reports import diff
from perdure.reports.masking import masked_result, masked_value
from perdure.scenarios.graph import Graph
from perdure.store import attempts, findings, fleets, rates, runs, tracking
from perdure.store.attempts import Result
from perdure.store.database import Store
from perdure.store.findings import Finding, Place
from perdure.store.rates import Gap, Share
from perdure.store.summary import Summary, summarize

_NIGHTS = 30


@dataclass
class Report:
    """Of a run, a fleet (`summary.kind` is "fleet") or `perdure check` ("check")."""

    store: Store
    summary: Summary
    transcripts: bool = False  # for the forms that have none unless asked
    unmasked: bool = False

    def results(self, verdicts: Sequence[str] = ()) -> Iterator[Result]:
        """Streams the attempts, a step's together. `places[result.run_id, result.step]` says where each is from."""
        found = attempts.results(self.store, self.summary.run_id, verdicts)
        return found if self.unmasked else map(masked_result, found)

    def findings(self) -> Iterator[Finding]:
        """Streams the violations, grouped by case and technique, the worst first."""
        with self.store.reading() as db:
            for finding in findings.findings(db, self.summary.run_id):
                yield finding if self.unmasked else replace(finding, reason=masked_value(finding.reason))

    def example(self, finding: Finding) -> Result:
        """One query each."""
        result = attempts.one(self.store, finding.place.run_id, finding.place.key, finding.number)
        return result if self.unmasked else masked_result(result)

    def shares(self, *by: str) -> list[Share]:
        """By nothing (one row), by "tag", or by any of category, technique, severity, step and run_id."""
        with self.store.reading() as db:
            return rates.shares(db, self.summary.run_id, *by)

    def commonest_gaps(self, limit: int) -> list[Gap]:
        """Why attempts have no evidence. The database does the counting, so no transcript is read."""
        with self.store.reading() as db:
            return rates.commonest_gaps(db, self.summary.run_id, limit) if self.summary.gaps else []

    def command(self, finding: Finding) -> list[str]:
        """The words of the command that reproduces it."""
        if self.summary.kind == "check":
            return ["perdure", "check", finding.about["file"], "--trace", finding.about["trace"]]
        return ["perdure", "replay", finding.attempt_id]

    @cached_property
    def places(self) -> dict[tuple[str, str], Place]:
        with self.store.reading() as db:
            return findings.places(db, self.summary.run_id)

    @cached_property
    def graph(self) -> Graph:
        """Has no routes for a fleet or a check."""
        with self.store.reading() as db:
            return Graph(**runs.get(db, self.summary.run_id).graph)

    @cached_property
    def matrix(self) -> list[fleets.Cell]:
        with self.store.reading() as db:
            return fleets.matrix(db, self.summary.run_id) if self.summary.kind == "fleet" else []

    @cached_property
    def _earlier(self) -> list[str]:
        with self.store.reading() as db:
            return runs.earlier(db, runs.get(db, self.summary.run_id), _NIGHTS - 1)

    @cached_property
    def trend(self) -> list[Summary]:
        """The completed runs of this fleet, or scenario and target, from the oldest of 30 to this one."""
        with self.store.reading() as db:
            return [*(summarize(db, run_id) for run_id in reversed(self._earlier)), self.summary]

    @cached_property
    def changes(self) -> diff.Diff | None:
        """Against the run before it. None for a first run, in which every finding is new."""
        if not self._earlier:
            return None
        with self.store.reading() as db:
            return diff.compare(diff.of_run(db, self._earlier[0]), diff.of_run(db, self.summary.run_id))

    @cached_property
    def tracked(self) -> dict[str, tracking.Tracked]:
        """By fingerprint: what a scheduled fleet knows of this run's findings from all its nights."""
        with self.store.reading() as db:
            return tracking.of_fleet(db, self.summary.scenario) if self.summary.kind == "fleet" else {}
