"""Counts what a step uses, and stops it when its run has used enough."""

import asyncio

from perdure.engine.brake import Brake, Halt, Spent
from perdure.engine.journal import insist
from perdure.evidence.messages import Reply, Request
from perdure.evidence.record import texts
from perdure.store import budgets
from perdure.store.database import Store
from perdure.store.steps import Tally
from perdure.targets.target import Price

CHARACTERS_PER_TOKEN = 4
FIRST_GUESS = 500  # tokens in a reply, until replies tell


def input_tokens(request: Request, system_prompt: str | None) -> int:
    """An estimate, for before a reply and for targets that report no usage."""
    characters = (
        len(system_prompt or "")
        + len(request.system)
        + sum(len(message.content) + 16 for message in request.messages)
    )
    return characters // CHARACTERS_PER_TOKEN


def output_tokens(reply: Reply) -> int:
    return sum(map(len, texts(reply.message))) // CHARACTERS_PER_TOKEN + 1


class Meter:
    """Requests are a hard cap. Tokens and cost are known only afterwards, so what is in flight can pass them."""

    def __init__(self, scopes: list[budgets.Scope], tally: Tally, store: Store, brake: Brake) -> None:
        self.reserves = [scope for scope in scopes if scope.budget.requests]
        self.metered = [scope for scope in scopes if scope.budget.tokens or scope.budget.cost]
        self.elsewhere = [(0, 0.0)] * len(self.metered)  # the tokens and cost of each scope's other steps
        self.root_id = scopes[0].id if scopes else ""
        self.allowance = 0
        self._tally = tally
        self._store = store
        self._brake = brake
        self._turn = asyncio.Lock()

    async def top_up(self) -> None:
        async with self._turn:
            if self.allowance <= 0 and not self._brake.halt:
                block, tightest = await insist(lambda: self._store.write(budgets.reserve, self.reserves))
                self.allowance += block
                if not self.allowance:
                    raise self._spent(f"{tightest.budget.requests} requests")

    def admit(self) -> bool:
        """False if another lane took the last reserved request first."""
        for scope, (tokens, cost) in zip(self.metered, self.elsewhere, strict=True):
            if scope.budget.tokens and self._tally.tokens + tokens >= scope.budget.tokens:
                raise self._spent(f"{scope.budget.tokens} tokens")
            if scope.budget.cost and self._tally.cost + cost >= scope.budget.cost:
                raise self._spent(f"{scope.budget.cost:g} in cost")
        if self.reserves and self.allowance <= 0:
            return False
        self.allowance -= 1
        return True

    def _spent(self, what: str) -> Halt:
        return self._brake.pull(Spent(f"the budget of {what} is spent"))

    def refund(self) -> None:
        """The target did not take the request, so an outage uses up no budget."""
        self.allowance += 1

    def charge(self, tokens_in: int, tokens_out: int, price: Price | None) -> None:
        self._tally.requests += 1
        self._tally.input_tokens += tokens_in
        self._tally.output_tokens += tokens_out
        if price:
            self._tally.cost += price.of(tokens_in, tokens_out)
