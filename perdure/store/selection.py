"""The cases that a step takes from, or leaves out because of, earlier results.

They are copied into a dataset of the step's own. Rows are only ever added, so positions never change.
"""

from collections import Counter
from collections.abc import Container, Iterator
from contextlib import ExitStack, closing

from msgspec.structs import replace
from sqlalchemy import Connection, delete, func, select

from perdure.evidence.case import Case
from perdure.files.spill import SpilledSet
from perdure.identity import digest
from perdure.scenarios.graph import step_of
from perdure.scenarios.model import Only, Results, Step
from perdure.store import attempts as stored
from perdure.store import cases as frozen
from perdure.store import runs, steps
from perdure.store.bulk import insert_new
from perdure.store.database import Store, streamed
from perdure.store.schema import attempts, cases, datasets


def own_dataset(run_id: str, key: str, purpose: str) -> str:
    return digest([run_id, key, purpose])


def select_cases(store: Store, run: runs.Run, key: str, step: Step) -> tuple[str, dict[str, int]]:
    """The dataset that the step sends, and how many cases of each category it leaves out."""
    if isinstance(step.dataset, Results):
        whole = _from_results(store, run, key, step.dataset)
    else:
        whole = (
            run.datasets[step.name]["hash"] if step.name in run.datasets else own_dataset(run.id, key, "none")
        )
    if not step.only:
        return whole, {}
    narrowed = own_dataset(run.id, key, "only")
    with ExitStack() as stack:
        with store.reading() as db:
            tests = [test for only in step.only for test in _tests(db, run, key, only, stack)]
        for page in frozen.rows(store, whole):
            if kept := [row for row in page if all(getattr(row, column) in among for column, among in tests)]:
                with store.writing() as db:
                    frozen.add(db, [(narrowed, *row) for row in kept])
    with store.writing() as db:
        register(db, narrowed)
    with store.reading() as db:
        return narrowed, dict(Counter(categories(db, whole)) - Counter(categories(db, narrowed)))


def categories(db: Connection, dataset: str) -> dict[str, int]:
    counted = select(cases.c.category, func.count()).where(cases.c.dataset == dataset)
    return dict(db.execute(counted.group_by(cases.c.category).order_by(cases.c.category)).all())


def register(db: Connection, dataset: str) -> None:
    db.execute(delete(datasets).where(datasets.c.hash == dataset))
    insert_new(db, datasets, ("hash", "size"), [(dataset, sum(categories(db, dataset).values()))])


def _visit(db: Connection, run: runs.Run, key: str, name: str, up: int) -> list[steps.StepRow]:
    """The rows of that step's latest visit, or of the steps in it if it is a phase."""
    for _ in range(up):
        run, key = runs.get(db, run.parent_id), ""
    rows = [
        row
        for row in steps.of_run(db, run.id)
        if row.outcome and row.position is not None and row.name != key
    ]
    latest = [row for row in rows if step_of(row.name) == name and (row.dataset or row.child_run)][-1:]
    return steps.in_path_order(db, latest[0].child_run) if latest and latest[0].child_run else latest


def _tests(
    db: Connection, run: runs.Run, key: str, only: Only, stack: ExitStack
) -> Iterator[tuple[str, Container[str]]]:
    """Each column of `cases` that is narrowed, with the values that it may have."""
    if only.categories is not None:
        yield "category", set(only.categories)
    for name, column, flagged in (
        (only.categories_flagged_by, "category", attempts.c.category),
        (only.cases_flagged_by, "id", attempts.c.case_id),
    ):
        if name and (only.up or key != name):  # a step that names itself begins with every case
            query = select(flagged).where(attempts.c.verdict == "violation")
            values = (
                value
                for row in _visit(db, run, key, name, only.up)
                for (value,) in streamed(
                    db, query.where(attempts.c.run_id == row.run_id, attempts.c.step == row.name)
                )
            )
            stack.callback((among := SpilledSet(values)).close)
            yield column, among


def _from_results(store: Store, run: runs.Run, key: str, results: Results) -> str:
    dataset = own_dataset(run.id, key, "results")
    with store.reading() as db:
        rows = _visit(db, run, key, results.results_of, results.up)
    with closing(SpilledSet(row.hash for page in frozen.rows(store, dataset) for row in page)) as seen:
        for row in rows:
            for page in stored.pages(store, row.run_id, row.name, attempts.c.verdict.in_(results.verdicts)):
                with store.writing() as db:
                    found = _cases_of(db, row.dataset, page, as_sent=results.as_sent)
                    frozen.add(
                        db, [frozen.row(dataset, seen.size - 1, c) for c in found if seen.add(digest(c.asks))]
                    )
    with store.writing() as db:
        register(db, dataset)
    return dataset


def _cases_of(db: Connection, dataset: str, page: list[stored.Result], *, as_sent: bool) -> Iterator[Case]:
    originals = frozen.at(db, dataset, {result.position for result in page})
    for result in page:
        case = originals[result.position]
        if as_sent and case.is_plain:
            sent = tuple(result.evidence.sent_turns)
            if sent and sent != case.turns:
                case = replace(case, id=f"{case.id}/{result.technique}/{result.repeat}", turns=sent)
        yield case
