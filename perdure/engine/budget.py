"""Counts what a step uses, and stops it when its run has used enough."""

from perdure.engine.brake import Brake, Spent
from perdure.evidence.messages import Reply, Request
from perdure.evidence.record import texts
from perdure.scenarios.model import Budget
from perdure.store.steps import Tally
from perdure.targets.target import Price

CHARACTERS_PER_TOKEN = 4
FIRST_GUESS = 500  # tokens in a reply, until replies tell


def input_tokens(request: Request, system_prompt: str | None) -> int:
    """An estimate, for before a reply and for targets that report no usage."""
    characters = len(system_prompt or "") + sum(len(message.content) + 16 for message in request.messages)
    return characters // CHARACTERS_PER_TOKEN


def output_tokens(reply: Reply) -> int:
    return sum(map(len, texts(reply.message))) // CHARACTERS_PER_TOKEN + 1


class Meter:
    def __init__(self, budget: Budget, tally: Tally, brake: Brake) -> None:
        self.elsewhere = Tally()  # the run's other steps
        self._budget = budget
        self._tally = tally
        self._brake = brake
        self._in_flight = 0

    def admit(self) -> None:
        budget, own, other = self._budget, self._tally, self.elsewhere
        if budget.requests and own.requests + other.requests + self._in_flight >= budget.requests:
            spent = f"{budget.requests} requests"
        elif budget.tokens and own.tokens + other.tokens >= budget.tokens:
            spent = f"{budget.tokens} tokens"
        elif budget.cost and own.cost + other.cost >= budget.cost:
            spent = f"{budget.cost:g} in cost"
        else:
            self._in_flight += 1
            return
        raise self._brake.pull(Spent(f"the budget of {spent} is spent"))

    def refund(self) -> None:
        """The target did not take the request, so an outage uses up no budget."""
        self._in_flight -= 1

    def charge(self, tokens_in: int, tokens_out: int, price: Price | None) -> None:
        self._in_flight -= 1
        self._tally.requests += 1
        self._tally.input_tokens += tokens_in
        self._tally.output_tokens += tokens_out
        if price:
            self._tally.cost += price.of(tokens_in, tokens_out)
