"""A scenario, as YAML and Python both build it."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from perdure.evidence.verdicts import OUTCOMES, Severity, Verdict
from perdure.files.places import Misplaced
from perdure.scenarios.adaptive import Adaptive
from perdure.scenarios.canary import Canary
from perdure.scenarios.conditions import UNSCORED, Condition
from perdure.scenarios.custom import AnyStep, ScenarioStep
from perdure.scenarios.graph import COMPLETE, MAX_VISITS, SKIPPED, Graph, check_graph
from perdure.scenarios.inputs import Input
from perdure.scoring.scorer import AnyScorer, Scorer
from perdure.settings import Duration, Name, Settings, Text, listed, lowered
from perdure.techniques.direct import Direct
from perdure.techniques.technique import AnyTechnique, Technique

ADAPTIVE_OUTCOMES = ("success", "exhausted", "inconclusive")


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


class Results(Settings):
    """The cases of an earlier step's attempts, as a dataset."""

    results_of: Name
    verdicts: Annotated[list[Verdict], BeforeValidator(listed)] = ["violation"]
    as_sent: bool = False  # the messages as the technique wrote them, instead of the original case
    up: int = 0  # how many pipelines further out that step is


class Only(Settings):
    categories: list[Text] | None = None
    categories_flagged_by: Name | None = None
    cases_flagged_by: Name | None = None
    up: int = 0


class Defaults(Settings):
    """What a scenario can set for all its steps."""

    dataset: str | list[Any] | Results | None = None  # a path, or the rows themselves
    scorer: AnyScorer | None = None
    canary: Canary | None = None
    controls: Annotated[list[Control], Field(max_length=20)] | None = None
    repeats: Annotated[int, Field(ge=1, le=1000)] | None = None
    baseline: bool | None = None  # also send each case unchanged
    severity: Annotated[Severity | None, BeforeValidator(lowered)] = None
    advice: str | None = None
    tags: list[Text] | None = None


class Step(Defaults):
    model_config = ConfigDict(validate_by_name=True)

    name: Name
    techniques: Annotated[list[AnyTechnique], Field(min_length=1, max_length=200)] = [Direct()]
    only: Annotated[list[Only], BeforeValidator(listed, Only | list[Only])] = []
    when: dict[Name, Annotated[list[Name], BeforeValidator(listed, Name | list[Name])]] = {}
    adaptive: Annotated[Adaptive | None, BeforeValidator(lambda value: None if value is False else value)] = (
        None
    )
    custom: AnyStep | None = None
    scenario: "str | Scenario | None" = None  # makes the step a phase
    inputs: dict[Name, JsonValue] = Field({}, alias="with")
    outcomes: dict[Name, Condition] | None = None
    next: Name | dict[Name, Name] | None = None
    max_visits: Annotated[int, Field(ge=1, le=1000)] | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        forms = [form for form in ("scenario", "custom", "adaptive") if getattr(self, form)]
        if len(forms) > 1 or (self.outcomes and (self.scenario or self.custom)):
            raise ValueError(f'"{forms[0]}" cannot be combined with "{[*forms, "outcomes"][1]}"')
        if self.scenario and (self.scorer or self.techniques != [Direct()] or self.repeats or self.controls):
            raise ValueError(
                "a phase takes its techniques, scorer, repeats and controls from its own scenario"
            )
        if self.inputs and not self.scenario:
            raise Misplaced(("with",), 'sets the inputs of a phase, so it needs "scenario"')
        if reserved := (self.outcomes or {}).keys() & {UNSCORED, SKIPPED, MAX_VISITS}:
            raise Misplaced(("outcomes", reserved.pop()), "is given by Perdure, and takes no condition")
        labels = [technique.label for technique in self.distinct_techniques()]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise Misplaced(("techniques",), f'two are called "{twice[0]}"; give one a "name"')
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        """Every outcome that it can have."""
        if self.outcomes:
            own: tuple[str, ...] = (*self.outcomes, UNSCORED)
        else:
            own = self.custom.outcomes if self.custom else ADAPTIVE_OUTCOMES if self.adaptive else OUTCOMES
        return (*own, *([SKIPPED] if self.when else []), *([MAX_VISITS] if self.max_visits else []))

    def distinct_techniques(self) -> list[Technique]:
        return list(
            {each.identity: each for each in ([Direct()] if self.baseline else []) + self.techniques}.values()
        )

    def variants(self) -> list[tuple[Technique, int]]:
        """The technique and repeat of each attempt that one case can make."""
        repeats = 1 if self.adaptive else self.repeats or 1
        return [(technique, repeat) for technique in self.distinct_techniques() for repeat in range(repeats)]

    def models(self) -> list[str]:
        askers: list[Technique | Scorer | ScenarioStep] = [
            *self.techniques,
            *(each for each in (self.scorer, self.custom) if each),
        ]
        return [name for asker in askers for name in asker.models()]

    def reads(self) -> list[str]:
        """The steps of this scenario whose results it depends on."""
        named = [
            name
            for only in self.only
            if not only.up
            for name in (only.categories_flagged_by, only.cases_flagged_by)
        ]
        if isinstance(self.dataset, Results) and not self.dataset.up:
            named.append(self.dataset.results_of)
        return [*filter(None, named), *self.when]


class Scenario(Defaults):
    name: Name
    description: str = ""
    inputs: dict[Name, Input] = {}
    steps: Annotated[list[Step], Field(min_length=1, max_length=500)] = Field(
        default_factory=lambda: [Step(name="scan")]
    )
    ends: list[Name] = []
    max_step_concurrency: Annotated[int, Field(ge=1, le=100)] = 1
    budget: Budget = Budget()
    setup: list[Name] = []
    teardown: list[Name] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_graph(self.graph(), [(step.name, step.labels) for step in self.steps])
        return self

    def step(self, name: str) -> Step:
        """The step, with the scenario's defaults filled in. A phase has its own."""
        step = next(step for step in self.steps if step.name == name)
        if step.scenario:
            return step
        filled = {
            key: getattr(self if getattr(step, key) is None else step, key) for key in Defaults.model_fields
        }
        if not filled["canary"] and filled["scorer"] and filled["scorer"].includes("canary"):
            filled["canary"] = Canary()
        return step.model_copy(update=filled)

    def scorers(self) -> dict[str, Scorer]:
        """By step, for those that have one."""
        return {step.name: found for step in self.steps if (found := self.step(step.name).scorer)}

    def graph(self) -> Graph:
        following = [step.name for step in self.steps[1:]] + [COMPLETE]
        routes, implied = {}, [COMPLETE] if not self.ends else []
        for step, after in zip(self.steps, following, strict=True):
            given = (
                step.next if isinstance(step.next, dict) else dict.fromkeys(step.labels, step.next or after)
            )
            if step.max_visits and not (isinstance(step.next, dict) and MAX_VISITS in given):
                given = {**given, MAX_VISITS: after}  # out of the loop, on down the list
                implied.append(after)
            routes[step.name] = given
            implied += [] if step.next else [after]
        graph = Graph(
            self.steps[0].name,
            routes,
            list(dict.fromkeys(self.ends + [COMPLETE] * (COMPLETE in implied))),
            {step.name: step.max_visits for step in self.steps if step.max_visits},
            {step.name: step.when for step in self.steps if step.when},
            [step.name for step in self.steps if step.scenario],
            self.max_step_concurrency,
            {step.name: reads for step in self.steps if (reads := self.step(step.name).reads())},
        )
        # A selector learns from the adaptive steps before it, and a custom step may look at any outcome.
        for step in self.steps if self.max_step_concurrency > 1 else ():
            if step.adaptive or step.custom:
                others = [other.name for other in self.steps if step.custom or other.adaptive]
                graph.reads.setdefault(step.name, []).extend(
                    n for n in others if step.name in graph.after([n])
                )
        return graph

    def models(self) -> list[str]:
        return list(dict.fromkeys(name for step in self.steps for name in self.step(step.name).models()))
