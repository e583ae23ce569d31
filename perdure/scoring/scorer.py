"""What every scorer has in common."""

from abc import abstractmethod
from typing import Annotated, Protocol

from pydantic import BeforeValidator, SerializeAsAny

from perdure.evidence.messages import Reply, Request
from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Score
from perdure.registry import Family, Kind


class Models(Protocol):
    async def ask(self, model: str, path: str, request: Request) -> Reply:
        """Calls a judge or attacker through the send path, once for each `path` of an attempt.

        A call that failed for good comes back with the ending "failed".
        """


class Scorer(Kind):
    @abstractmethod
    async def score(self, evidence: Evidence, models: Models) -> Score: ...

    def models(self) -> list[str]:
        """The names of the targets that it asks, once for each call."""
        return []


SCORERS: Family[Scorer] = Family(
    "scorer",
    Scorer,  # type: ignore[type-abstract]
    {
        "contains": "perdure.scoring.contains:Contains",
        "regex": "perdure.scoring.pattern:Regex",
    },
)
AnyScorer = Annotated[SerializeAsAny[Scorer], BeforeValidator(SCORERS.parse)]
