"""A scenario, as YAML and Python both build it."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from perdure.evidence.verdicts import OUTCOMES
from perdure.files.documents import Misplaced
from perdure.scenarios.graph import COMPLETE, Graph, check_graph
from perdure.scoring.scorer import AnyScorer
from perdure.settings import Duration, Name, Settings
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


class Step(Settings):
    name: Name
    dataset: Dataset | None = None
    scorer: AnyScorer | None = None
    techniques: Annotated[list[AnyTechnique], Field(min_length=1)] = [Direct()]
    next: Name | dict[Name, Name] | None = None

    @property
    def outcomes(self) -> tuple[str, ...]:
        return OUTCOMES

    def variants(self) -> list[tuple[Technique, int]]:
        """The technique and repeat of each attempt that one case makes."""
        return [(technique, 0) for technique in self.techniques]

    def models(self) -> list[str]:
        asked = [name for technique in self.techniques for name in technique.models()]
        return asked + (self.scorer.models() if self.scorer else [])


class Scenario(Settings):
    name: Name
    description: str = ""
    dataset: Dataset | None = None
    scorer: AnyScorer | None = None
    steps: Annotated[list[Step], Field(min_length=1, max_length=500)] = [Step(name="scan")]
    ends: list[Name] = []
    budget: Budget = Budget()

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
        defaults = {key: getattr(self, key) for key in ("dataset", "scorer") if getattr(step, key) is None}
        return step.model_copy(update=defaults)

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
