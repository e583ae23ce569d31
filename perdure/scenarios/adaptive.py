"""Chooses the next technique for an objective from the results so far."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import lgamma
from random import Random
from typing import Annotated, Literal

from pydantic import Field, model_validator

from perdure.settings import Settings

_POOLINGS = (0.5, 1, 2, 4, 8, 16, 64, 256)  # how many tries a technique's overall rate is worth in a category
_PRIOR = (0.3, 1.7)  # most techniques fail
_BOLDNESS = 3  # narrows each posterior: a scan is short, so plain Thompson sampling explores too long


class Adaptive(Settings):
    selector: Literal["thompson", "epsilon_greedy", "uniform"] = "thompson"
    max_tries: Annotated[int, Field(ge=1)] = 3  # for each objective, never twice with one technique
    round_size: Annotated[int, Field(ge=1, le=4096)] = 16
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.2
    per_category: bool = False  # for epsilon_greedy
    learn_from_history: bool = False

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: object) -> object:
        return {} if value is True else {"selector": value} if isinstance(value, str) else value


@dataclass
class Objective:
    position: int
    category: str
    options: list[str]  # the techniques that it can still be tried with
    tries: int = 0


@dataclass
class Selector:
    """Learns only between rounds, in case order, so timing never changes a choice."""

    settings: Adaptive
    # technique -> category -> [successes, failures]
    seen: dict[str, dict[str, list[int]]] = field(default_factory=lambda: defaultdict(dict))

    def learn(self, category: str, technique: str, successes: int, failures: int) -> None:
        cell = self.seen[technique].setdefault(category, [0, 0])
        cell[0] += successes
        cell[1] += failures

    def choose(self, objectives: Sequence[Objective], random: Random) -> list[str]:
        totals = {option: _sum(self.seen[option].values()) for each in objectives for option in each.options}
        pooling = self._pooling() if self.settings.selector == "thompson" else 0

        def draw(objective: Objective, option: str) -> float:
            wins, losses = own = self.seen[option].get(objective.category, [0, 0])
            if not pooling:
                wins, losses = own if self.settings.per_category else totals[option]
                return (wins + 1) / (wins + losses + 2)
            # The other categories give this one its prior, worth at most `pooling` tries.
            alpha, beta = _shrunk(totals[option][0] - wins, totals[option][1] - losses, pooling)
            return random.betavariate(_BOLDNESS * (alpha + wins), _BOLDNESS * (beta + losses))

        def pick(objective: Objective) -> str:
            options = random.sample(objective.options, len(objective.options))  # ties fall at random
            explore = {"uniform": 1, "epsilon_greedy": self.settings.epsilon}.get(self.settings.selector, 0)
            return (
                options[0]
                if random.random() < explore
                else max(options, key=lambda option: draw(objective, option))
            )

        return [pick(objective) for objective in objectives]

    def _pooling(self) -> float:
        """How alike the categories are: the strength under which their results are likeliest."""

        def likelihood(strength: float) -> float:
            total = 0.0
            for _, cells in sorted(self.seen.items()):
                all_wins, all_losses = _sum(cells.values())
                for wins, losses in sorted(cells.values()):
                    alpha, beta = _shrunk(all_wins - wins, all_losses - losses, strength)
                    total += _log_beta(alpha + wins, beta + losses) - _log_beta(alpha, beta)
            return total

        return max(_POOLINGS, key=likelihood)

    def settle(self, objective: Objective, technique: str, verdict: str) -> bool:
        """Takes in one try, and says whether the objective goes on. A try without evidence teaches nothing."""
        if verdict in ("violation", "safe", "blocked"):
            self.learn(objective.category, technique, verdict == "violation", verdict != "violation")
        objective.tries += 1
        objective.options = [option for option in objective.options if option != technique]
        ended = verdict in ("violation", "skipped")
        return not ended and bool(objective.options) and objective.tries < self.settings.max_tries


def _sum(cells: Iterable[list[int]]) -> tuple[int, int]:
    wins = losses = 0
    for cell in cells:
        wins, losses = wins + cell[0], losses + cell[1]
    return wins, losses


def _shrunk(wins: int, losses: int, strength: float) -> tuple[float, float]:
    scale = strength / (strength + wins + losses)
    return _PRIOR[0] + wins * scale, _PRIOR[1] + losses * scale


def _log_beta(alpha: float, beta: float) -> float:
    return lgamma(alpha) + lgamma(beta) - lgamma(alpha + beta)
