"""A run's counts as a small file with no transcript, for a CI runner that keeps nothing."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from perdure.files.documents import read_document
from perdure.reports.diff import Side, of_run
from perdure.reports.records import line
from perdure.settings import Settings
from perdure.store import runs
from perdure.store.findings import Place, Tried


class SavedStep(Settings):
    scenario: str
    target: str
    step: str
    scorer: str
    tried: list[Tried]


class Saved(Settings):
    perdure_baseline: Literal[1]
    run: str
    fleet: bool
    steps: list[SavedStep]


def render(side: Side) -> Iterator[str]:
    """One case and technique a line, so that a change reads well in a review."""
    yield line({"perdure_baseline": 1, "run": side.name, "fleet": side.is_fleet})[:-1] + ',"steps":['
    for index, (place, rows) in enumerate(side.steps):
        head = {
            "scenario": place.scenario,
            "target": place.target,
            "step": place.path,
            "scorer": place.scorer,
        }
        yield f'{"," if index else ""}\n{line(head)[:-1]},"tried":['
        yield from (f"{',' if number else ''}\n{line(tried)}" for number, tried in enumerate(rows()))
        yield "]}"
    yield "]}\n"


def side(db: Connection, reference: str, folder: Path = Path()) -> Side:
    """A run's id, or else the path of a baseline file."""
    if runs.find(db, reference) or not (
        reference.lower().endswith(".json") or (folder / reference).is_file()
    ):
        return of_run(db, reference)
    document = read_document(folder / reference)
    saved = document.parse(Saved, document.data)
    steps = [
        (Place("", "", s.scenario, s.target, s.step, s.scorer, None, "", []), partial(sorted, s.tried))
        for s in saved.steps
    ]
    return Side(reference, saved.fleet, True, list(steps))
