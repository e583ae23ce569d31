"""What changed between two runs. Attempts are paired by step, scorer, case content and technique."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from heapq import merge
from itertools import groupby

from sqlalchemy import Connection

from perdure.evidence.significance import ALPHA, Pair, fisher, worse
from perdure.store import findings
from perdure.store.findings import Place, Tried
from perdure.store.summary import summarize


@dataclass(frozen=True)
class Side:
    """A run, or the baseline file made from one."""

    name: str
    is_fleet: bool
    finished: bool
    steps: list[tuple[Place, Callable[[], Iterable[Tried]]]]  # each in the order of `probe`


@dataclass(frozen=True, slots=True)
class Change:
    fingerprint: str
    scenario: str
    target: str
    step: str
    case: str
    category: str
    technique: str
    severity: str
    old: tuple[int, int]  # violations, and attempts with evidence
    new: tuple[int, int]


@dataclass
class Diff:
    old: str
    run: str
    new: list[Change] = field(default_factory=list)  # or significantly more frequent
    fixed: list[Change] = field(default_factory=list)
    unchanged: list[Change] = field(default_factory=list)  # findings of both runs
    noise: list[Change] = field(default_factory=list)  # came or went, by no more than chance allows
    uncovered: list[Change] = field(default_factory=list)  # had evidence, and no longer has all of it
    still_safe: int = 0
    lost_evidence: bool = False  # rather than cases that the new run did not set out to try

    @property
    def exit_code(self) -> int:
        return 1 if self.new else 3 if self.lost_evidence else 0


def of_run(db: Connection, run_id: str) -> Side:
    summary, visits = summarize(db, run_id), defaultdict(list)
    for place in findings.places(db, run_id).values():
        visits[place.scenario, place.target, place.path].append(place)
    steps = [(each[0], partial(findings.tried, db, each)) for each in visits.values()]
    finished = summary.status == "completed" and not summary.doubts
    return Side(run_id, summary.kind == "fleet", finished, list(steps))


def compare(old: Side, new: Side) -> Diff:
    diff, repeated = Diff(old.name, new.name), list[tuple[Change, bool]]()
    for place, before, after in _paired(old, new):
        was, now = ((each.violations, each.evidence) if each else (0, 0) for each in (before, after))
        whole = bool(after and after.evidence == after.attempts)
        if not (was[0] or now[0] or (was[1] and not whole)):
            diff.still_safe += whole
            continue
        tried = after or before
        assert tried
        what = (tried.case, tried.category, tried.technique, tried.severity)
        change = Change(
            place.fingerprint(tried.probe), place.scenario, place.target, place.path, *what, was, now
        )
        if before and after and was[1] and now[1] and before.attempts + after.attempts > 2:
            repeated.append((change, whole))
        else:
            _list_for(diff, change, whole).append(change)
        diff.lost_evidence |= not now[0] and not whole and (after is not None or not new.finished)

    risen = worse([Pair(*change.old, *change.new) for change, _ in repeated])
    for change, whole in repeated:
        pair, plain = Pair(*change.old, *change.new), _list_for(diff, change, whole)
        by_chance = plain is diff.new or (plain is diff.fixed and fisher(pair.reversed()) > ALPHA + 1e-9)
        (diff.new if pair in risen else diff.noise if by_chance else plain).append(change)
    return diff


def _list_for(diff: Diff, change: Change, whole: bool) -> list[Change]:
    if change.new[0]:
        return diff.unchanged if change.old[0] else diff.new
    return diff.fixed if whole else diff.uncovered


def _paired(old: Side, new: Side) -> Iterator[tuple[Place, Tried | None, Tried | None]]:
    """Two single runs are compared whatever their targets, so that one model can be held against another."""
    named = old.is_fleet or new.is_fleet
    steps: dict[object, list[tuple[int, Place, Callable[[], Iterable[Tried]]]]] = defaultdict(list)
    for index, side in enumerate((old, new)):
        for place, rows in side.steps:
            steps[named and (place.scenario, place.target), place.path, place.scorer].append(
                (index, place, rows)
            )
    for sides in steps.values():
        streams = [_numbered(index, rows()) for index, _, rows in sides]
        for _, group in groupby(merge(*streams), lambda row: row[0]):
            found = {index: tried for _, index, tried in group}
            yield sides[-1][1], found.get(0), found.get(1)


def _numbered(index: int, rows: Iterable[Tried]) -> Iterator[tuple[str, int, Tried]]:
    return ((tried.probe, index, tried) for tried in rows)
