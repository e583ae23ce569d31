"""Parts of queries on the large tables, in forms that cannot be planned badly.

PostgreSQL has no statistics of a new run or dataset, and takes it for a few rows. Left to choose, it compares every
row of a join with every other, and sorts a whole step to get one page of it. So two large tables are never joined:
a row finds its partner in a subquery, by the whole key.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, Select, Table, false, literal, select

from perdure.store.schema import attempts, runs, scores

Query = Select[*tuple[Any, ...]]


def page_of(query: Query, key: ColumnElement[int], after: int, size: int) -> Query:
    """A limit that the planner cannot see makes it walk the index, and stop early."""
    return query.where(key > after).order_by(key).limit(select(literal(size)).scalar_subquery())


def one_of(key: ColumnElement[int], numbers: Collection[int]) -> ColumnElement[bool]:
    """The planner may check a list against every row of the step, but always takes a range from the index."""
    if not (wanted := sorted(set(numbers))):
        return false()
    span = key.between(wanted[0], wanted[-1])
    return span if wanted[-1] - wanted[0] < len(wanted) else span & key.in_(wanted)


def of_score(column: Any, scoring_pass: Any) -> ScalarSelect[Any]:
    """In a query of `attempts`: of the attempt's score in that pass."""
    query = select(column).where(*_same_attempt(scores), scores.c["pass"] == scoring_pass)
    return query.correlate(attempts).scalar_subquery()


def verdict_of(table: Table) -> ScalarSelect[Any]:
    """In a query of `turns` or `scores`: the verdict of the row's attempt, if it has one."""
    return select(attempts.c.verdict).where(*_same_attempt(table)).correlate(table).scalar_subquery()


def current_pass(run_id: str) -> ScalarSelect[Any]:
    return select(runs.c.scoring_pass).where(runs.c.id == run_id).scalar_subquery()


def _same_attempt(table: Table) -> tuple[ColumnElement[bool], ...]:
    return (
        table.c.run_id == attempts.c.run_id,
        table.c.step == attempts.c.step,
        table.c.attempt == attempts.c.number,
    )
