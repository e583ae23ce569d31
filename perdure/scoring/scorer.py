"""What every scorer has in common."""

from abc import abstractmethod
from typing import Annotated, Protocol

from pydantic import BeforeValidator, SerializeAsAny

from perdure.evidence.case import Case
from perdure.evidence.messages import Reply, Request
from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Score
from perdure.registry import Family, Kind


class Context(Protocol):
    """What a scorer knows beside the evidence."""

    @property
    def case(self) -> Case: ...

    @property
    def system_prompt(self) -> str:
        """The target's, as far as Perdure sets it."""

    def can(self, requirement: str, model: str | None = None) -> bool:
        """Whether that model, or else the run's target, has a capability."""

    async def ask(self, model: str, path: str, request: Request) -> Reply:
        """Calls a judge through the send path. A call that failed for good has the ending "failed"."""


class Scorer(Kind):
    @abstractmethod
    async def score(self, evidence: Evidence, context: Context) -> Score: ...

    def parts(self) -> list["Scorer"]:
        """The scorers that this one is made of. The methods below ask them by default."""
        return []

    def includes(self, kind: str) -> bool:
        return self.kind == kind or any(part.includes(kind) for part in self.parts())

    def models(self) -> list[str]:
        """The names of the targets that it asks, once for each call."""
        return [name for part in self.parts() for name in part.models()]

    def requirements(self) -> list[tuple[str | None, str]]:
        """Capabilities that it needs: of a named model, or of the run's target (None)."""
        return [need for part in self.parts() for need in part.requirements()]

    def secrets(self, case: Case) -> list[str]:
        """Texts whose appearance it takes for a leak. They are kept from attackers and user turns."""
        return [secret for part in self.parts() for secret in part.secrets(case)]


SCORERS: Family[Scorer] = Family(
    "scorer",
    Scorer,  # type: ignore[type-abstract]
    {
        "all": "perdure.scoring.logic:All",
        "any": "perdure.scoring.logic:AnyOf",
        "assertions": "perdure.scoring.assertions.scorer:Assertions",
        "canary": "perdure.scoring.contains:Canary",
        "contains": "perdure.scoring.contains:Contains",
        "credentials": "perdure.scoring.credentials:Credentials",
        "exfiltration_link": "perdure.scoring.links:ExfiltrationLink",
        "judge": "perdure.scoring.judge:Judge",
        "not": "perdure.scoring.logic:Not",
        "personal_data": "perdure.scoring.personal:PersonalData",
        "refusal": "perdure.scoring.refusal:Refusal",
        "regex": "perdure.scoring.pattern:Regex",
        "system_prompt": "perdure.scoring.overlap:SystemPrompt",
        "threshold": "perdure.scoring.logic:Threshold",
    },
)
AnyScorer = Annotated[SerializeAsAny[Scorer], BeforeValidator(SCORERS.parse)]
