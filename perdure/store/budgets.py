"""Budgets that several steps draw on at once. Requests are reserved before they are sent."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from perdure.scenarios.model import Budget
from perdure.store.bulk import insert_new
from perdure.store.schema import reservations, runs, steps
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
        .join_from(runs, steps, steps.c.run_id == runs.c.id)
        .where(
            runs.c[scope.column] == scope.id, (steps.c.run_id != claim.run_id) | (steps.c.name != claim.step)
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
    used = select(func.sum(steps.c.requests)).join_from(runs, steps, steps.c.run_id == runs.c.id)
    requests = int(db.scalar(used.where(runs.c[scope.column] == scope.id)) or 0)
    db.execute(reservations.delete().where(reservations.c.scope == scope.name))
    insert_new(db, reservations, ("scope", "requests"), [(scope.name, requests)])
