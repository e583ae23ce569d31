"""What a run may use. Several steps draw on a budget at once, so requests are reserved before they are sent."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from perdure.scenarios.model import Budget
from perdure.store import runs
from perdure.store.bulk import insert_new
from perdure.store.database import now
from perdure.store.schema import reservations, steps
from perdure.store.schema import runs as run_table
from perdure.store.steps import Claim

_BLOCK = 32


class Scope(NamedTuple):
    """A budget, and the runs that share it: those whose `column` holds `id`."""

    column: str
    id: str
    budget: Budget

    @property
    def name(self) -> str:
        return f"{self.column}:{self.id}"


def used_elsewhere(db: Connection, scope: Scope, claim: Claim) -> tuple[int, float]:
    """The tokens and cost of the scope's other steps."""
    tokens, cost = db.execute(
        select(func.sum(steps.c.input_tokens + steps.c.output_tokens), func.sum(steps.c.cost))
        .join_from(run_table, steps, steps.c.run_id == run_table.c.id)
        .where(
            run_table.c[scope.column] == scope.id,
            (steps.c.run_id != claim.run_id) | (steps.c.name != claim.step),
        )
    ).one()
    return int(tokens or 0), float(cost or 0)


def reserve(db: Connection, scopes: list[Scope]) -> tuple[int, Scope]:
    """Takes a block of requests from every scope, and names the tightest. Blocks shrink towards the end."""
    left = []
    for scope in scopes:
        insert_new(db, reservations, ("scope",), [(scope.name,)])
        taken = select(reservations.c.requests).where(reservations.c.scope == scope.name).with_for_update()
        left.append((scope.budget.requests or 0) - db.execute(taken).scalar_one())
    block = max(0, min(min(left), _BLOCK, max(1, min(left) // _BLOCK)))
    give_back(db, scopes, -block)
    return block, scopes[left.index(min(left))]


def give_back(db: Connection, scopes: list[Scope], requests: int) -> None:
    for scope in scopes:
        named = reservations.c.scope == scope.name
        db.execute(update(reservations).where(named).values(requests=reservations.c.requests - requests))


def restart(db: Connection, scope: Scope) -> None:
    """For a request budget that is set or changed part way: counts from what the steps have recorded."""
    used = select(func.sum(steps.c.requests)).join_from(run_table, steps, steps.c.run_id == run_table.c.id)
    requests = int(db.scalar(used.where(run_table.c[scope.column] == scope.id)) or 0)
    db.execute(reservations.delete().where(reservations.c.scope == scope.name))
    insert_new(db, reservations, ("scope", "requests"), [(scope.name, requests)])


def allow(db: Connection, run_id: str, budget: Budget, deadline: float | None) -> None:
    """Applies the budget options of one command, and its deadline in seconds from now."""
    run = runs.get(db, run_id)
    before = Budget.model_validate(run.budget)
    budget = before.overridden_by(budget)
    if budget.requests != before.requests:
        restart(db, Scope("top_id" if run.kind == "fleet" else "root_id", run_id, budget))
    runs.change(
        db, run_id, budget=budget.model_dump(exclude_none=True), deadline_at=deadline and now(db) + deadline
    )


def scopes(db: Connection, run: runs.Run) -> list[Scope]:
    """The budgets that the run's steps draw on."""
    found = [Scope("root_id", run.root_id, Budget.model_validate(runs.root(db, run).budget))]
    if run.top_id != run.root_id:
        found.append(Scope("top_id", run.top_id, Budget.model_validate(runs.get(db, run.top_id).budget)))
    if run.id != run.root_id:  # a phase also keeps to its own scenario's
        found.append(Scope("id", run.id, Budget.model_validate(run.budget)))
    return found


def give_up(db: Connection, run: runs.Run, reason: str) -> None:
    """Every step that is still to come skips its attempts, for this reason."""
    runs.change(db, run.root_id, spent=reason)


def seconds_left(db: Connection, run: runs.Run) -> tuple[float, str] | None:
    """Time until the deadline or the end of the time budget, and which it is."""
    if (run := runs.root(db, run)).spent:
        return 0, run.spent
    ends = [(run.deadline_at, "the deadline passed")] if run.deadline_at else []
    if allowed := run.budget.get("time"):
        ends.append((run.started_at + allowed, "the time budget is spent"))
    return (min(ends)[0] - now(db), min(ends)[1]) if ends else None
