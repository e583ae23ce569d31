"""Steps that users write in Python."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping
from random import Random
from typing import Annotated, ClassVar, Protocol

from pydantic import BeforeValidator, SerializeAsAny

from perdure.evidence.case import Case
from perdure.evidence.messages import Reply
from perdure.evidence.verdicts import OUTCOMES, Verdict
from perdure.registry import Family, Kind
from perdure.techniques.technique import Technique


class StepContext(Protocol):
    """After a crash the step runs again from its start, and what it has done returns from the store."""

    random: Random

    def cases(self) -> AsyncIterator[Case]:
        """The step's dataset, if it has one."""

    async def attempt(self, case: Case, technique: Technique | str = "direct") -> Verdict:
        """Sends any case to the target and scores it, once."""

    async def attempts(self, cases: Iterable[Case], technique: Technique | str = "direct") -> list[Verdict]:
        """The same for many, as fast as the target's limits allow."""

    async def ask(self, path: str, prompt: str, model: str | None = None) -> Reply:
        """A journaled call that is not scored: to the target, or to one of the step's `models`."""

    async def outcomes(self) -> Mapping[str, str]:
        """The latest outcome of each step that the run has finished."""


class ScenarioStep(Kind):
    outcomes: ClassVar[tuple[str, ...]] = OUTCOMES

    @abstractmethod
    async def run(self, context: StepContext) -> str:
        """Returns one of `outcomes`."""

    def models(self) -> list[str]:
        """The names of the other targets that it asks, itself or through its techniques."""
        return []


STEPS: Family[ScenarioStep] = Family("step", ScenarioStep, {})  # type: ignore[type-abstract]
AnyStep = Annotated[SerializeAsAny[ScenarioStep], BeforeValidator(STEPS.parse)]
