"""Counts every finding, and chooses those that the page has room for."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from heapq import nsmallest

from perdure.evidence.verdicts import SEVERITIES
from perdure.reports.html.transcript import Entry, transcript
from perdure.reports.report import Report
from perdure.store.findings import Finding

_FINDINGS = 1000
_BYTES = 5_500_000  # of all the findings on the page
_TRANSCRIPT_BYTES = 4_000_000  # after which findings go without
_READ = 24_000_000  # characters of stored evidence, all of which must be searched for credentials
_RANK: dict[str, int] = {name: -index for index, name in enumerate(SEVERITIES)}


@dataclass(frozen=True)
class Item:
    number: int
    finding: Finding
    age: str  # "new", "known", "rare" or "within chance"; empty when there is nothing to compare with
    markup: str


@dataclass
class Group:
    severity: str
    topic: str  # the title of its findings' first tag, or else their category
    total: int
    items: list[Item] = field(default_factory=list)


@dataclass
class Listing:
    groups: list[Group] = field(default_factory=list)  # those with a finding on the page, the worst first
    sizes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by severity and topic
    severities: Counter[str] = field(default_factory=Counter)
    ages: Counter[str] = field(default_factory=Counter)
    transcripts: int = 0

    @property
    def items(self) -> list[Item]:
        return [item for group in self.groups for item in group.items]


def listing(
    report: Report, titles: dict[str, str], render: Callable[[int, Finding, str, list[Entry] | None], str]
) -> Listing:
    """Within a severity the new go first, and then the topics take turns, so that none hides another."""
    listed, age_of = Listing(), _ages(report)

    def group_of(finding: Finding) -> tuple[str, str]:
        known = (titles[tag] for tag in finding.tags if tag in titles)
        return finding.tried.severity, next(known, finding.tried.category)

    def ranked() -> Iterator[tuple[tuple[int, bool, int], Finding, str]]:
        for finding in report.findings():
            age, key = age_of(finding), group_of(finding)
            listed.sizes[key] += 1
            listed.severities[key[0]] += 1
            listed.ages[age] += 1
            yield (_RANK[key[0]], age != "new", listed.sizes[key]), finding, age

    groups: dict[tuple[str, str], Group] = {}
    written = read = 0
    for number, (_, finding, age) in enumerate(nsmallest(_FINDINGS, ranked(), key=lambda row: row[0]), 1):
        entries = None
        if written < _TRANSCRIPT_BYTES and read < _READ:
            example = report.example(finding)
            entries, read = transcript(example), read + len(example.stored_evidence)
        markup = render(number, finding, age, entries)
        if (written := written + len(markup.encode())) > _BYTES:
            break
        listed.transcripts += entries is not None
        key = group_of(finding)
        groups.setdefault(key, Group(*key, listed.sizes[key])).items.append(
            Item(number, finding, age, markup)
        )
    listed.groups = sorted(groups.values(), key=lambda group: (_RANK[group.severity], -group.total))
    return listed


def _ages(report: Report) -> Callable[[Finding], str]:
    """A fleet's record of all its nights knows better than the difference from one run."""
    changes, tracked, run_id = report.changes, report.tracked, report.summary.run_id
    if not changes:
        return lambda _: ""

    def age(finding: Finding) -> str:
        fingerprint = finding.fingerprint
        if record := tracked.get(fingerprint):
            if record.reported_in == run_id:
                return "new"
            if record.last_run == run_id:  # it holds only the present, so it cannot speak for another night
                return "rare" if record.state == "rare" else "known"
        if changes.new.has(fingerprint):
            return "new"
        return "within chance" if changes.noise.has(fingerprint) else "known"

    return age
