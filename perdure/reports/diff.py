"""What changed between two runs. Attempts are paired by step, scorer, case content and technique."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from heapq import merge
from itertools import groupby

from sqlalchemy import Connection

from perdure.evidence.significance import ALPHA, Pair, fisher, worse
from perdure.reports.changes import Change, Changes, Listed, Shape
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


@dataclass(frozen=True)
class Diff:
    old: str
    run: str
    new: Listed  # or significantly more frequent
    fixed: Listed
    unchanged: Listed  # findings of both runs
    noise: Listed  # came or went, by no more than chance allows
    uncovered: Listed  # had evidence, and no longer has all of it
    still_safe: int
    lost_evidence: bool  # rather than cases that the new run did not set out to try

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
    still_safe, lost_evidence = 0, False

    def found() -> Iterator[tuple[Shape, Change]]:
        nonlocal still_safe, lost_evidence
        for place, before, after in _paired(old, new):
            was = (before.violations, before.evidence) if before else (0, 0)
            now = (after.violations, after.evidence) if after else (0, 0)
            whole = bool(after and after.evidence == after.attempts)
            if not (was[0] or now[0] or (was[1] and not whole)):
                still_safe += whole
            elif tried := after or before:
                lost_evidence |= not now[0] and not whole and (after is not None or not new.finished)
                repeated = before and after and was[1] and now[1] and before.attempts + after.attempts > 2
                where = place.fingerprint(tried.probe), place.scenario, place.target, place.path
                what = tried.case, tried.category, tried.technique, tried.severity
                yield Shape(Pair(*was, *now), whole, bool(repeated)), Change(*where, *what, was, now)

    changes, pairs = Changes(found()), Counter[Pair]()
    for shape, count in changes.counts.items():
        pairs[shape.pair] += count * shape.repeated
    risen = worse(+pairs)
    lists = {
        name: Listed(changes, [shape for shape in changes.counts if _list_for(shape, risen) == name])
        for name in ("new", "fixed", "unchanged", "noise", "uncovered")
    }
    return Diff(old.name, new.name, **lists, still_safe=still_safe, lost_evidence=lost_evidence)


def _list_for(shape: Shape, risen: set[Pair]) -> str:
    pair, whole, repeated = shape
    if repeated and pair in risen:
        return "new"
    if pair.new:
        return "unchanged" if pair.old else "noise" if repeated else "new"
    if not whole:
        return "uncovered"
    return "noise" if repeated and fisher(pair.reversed()) > ALPHA + 1e-9 else "fixed"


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
