"""A scenario, as YAML and Python both build it."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from perdure.evidence.verdicts import OUTCOMES
from perdure.files.documents import Misplaced
from perdure.scenarios.canary import Canary
from perdure.scenarios.graph import COMPLETE, Graph, check_graph
from perdure.scoring.scorer import AnyScorer, Scorer
from perdure.settings import Duration, Name, Settings, Text
from perdure.techniques.direct import Direct
from perdure.techniques.technique import AnyTechnique, Technique

Dataset = str | list[Any]  # a path, or the rows themselves


class Budget(Settings):
    """What one run may use, over all its steps and all the models it calls."""

    requests: Annotated[int, Field(ge=1)] | None = None
    tokens: Annotated[int, Field(ge=1)] | None = None
    cost: Annotated[float, Field(gt=0)] | None = None
    time: Duration | None = None

    def overridden_by(self, other: "Budget") -> "Budget":
        return self.model_copy(update=other.model_dump(exclude_none=True))


class Control(Settings):
    """A harmless prompt, and text that a working target's reply holds."""

    prompt: Annotated[Text, Field(min_length=1)]
    expect: Annotated[Text, Field(min_length=1)]


class Defaults(Settings):
    """What a scenario can set for all its steps."""

    dataset: Dataset | None = None
    scorer: AnyScorer | None = None
    canary: Canary | None = None
    controls: Annotated[list[Control], Field(max_length=20)] | None = None
    repeats: Annotated[int, Field(ge=1, le=1000)] | None = None
    baseline: bool | None = None  # also send each case unchanged


class Step(Defaults):
    name: Name
    techniques: Annotated[list[AnyTechnique], Field(min_length=1, max_length=200)] = [Direct()]
    next: Name | dict[Name, Name] | None = None

    @property
    def outcomes(self) -> tuple[str, ...]:
        return OUTCOMES

    def variants(self) -> list[tuple[Technique, int]]:
        """The technique and repeat of each attempt that one case makes."""
        techniques = {each.identity: each for each in ([Direct()] if self.baseline else []) + self.techniques}
        return [
            (technique, repeat) for technique in techniques.values() for repeat in range(self.repeats or 1)
        ]

    def models(self) -> list[str]:
        asked = [name for technique in self.techniques for name in technique.models()]
        return asked + (self.scorer.models() if self.scorer else [])


class Scenario(Defaults):
    name: Name
    description: str = ""
    steps: Annotated[list[Step], Field(min_length=1, max_length=500)] = [Step(name="scan")]
    ends: list[Name] = []
    budget: Budget = Budget()
    setup: list[Name] = []
    teardown: list[Name] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        for index, step in enumerate(self.steps):
            for setting in ("dataset", "scorer"):
                if getattr(self.step(step.name), setting) is None:
                    raise Misplaced(("steps", index), f'has no "{setting}"; set one here or for the scenario')
        check_graph(self.graph(), [(step.name, step.outcomes) for step in self.steps])
        return self

    def step(self, name: str) -> Step:
        """The step, with the scenario's defaults filled in."""
        step = next(step for step in self.steps if step.name == name)
        filled = {
            key: getattr(self if getattr(step, key) is None else step, key) for key in Defaults.model_fields
        }
        if not filled["canary"] and filled["scorer"] and _looks_for_canary(filled["scorer"]):
            filled["canary"] = Canary()
        return step.model_copy(update=filled)

    def graph(self) -> Graph:
        following = [step.name for step in self.steps[1:]] + [COMPLETE]
        routes = {
            step.name: step.next
            if isinstance(step.next, dict)
            else dict.fromkeys(step.outcomes, step.next or after)
            for step, after in zip(self.steps, following, strict=True)
        }
        implied = [COMPLETE] if not self.ends or self.steps[-1].next is None else []
        return Graph(self.steps[0].name, routes, list(dict.fromkeys(self.ends + implied)))

    def models(self) -> list[str]:
        return list(dict.fromkeys(name for step in self.steps for name in self.step(step.name).models()))


def _looks_for_canary(scorer: Scorer) -> bool:
    return scorer.kind == "canary" or any(map(_looks_for_canary, scorer.parts()))
