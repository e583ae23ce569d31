"""What every technique has in common."""

from abc import abstractmethod
from collections.abc import Sequence
from random import Random
from typing import Annotated, Protocol

from pydantic import BeforeValidator, SerializeAsAny

from perdure.evidence.case import Case
from perdure.evidence.messages import Message, Reply
from perdure.registry import Family, Kind
from perdure.scoring.scorer import Context


class Attempt(Context, Protocol):
    """A technique's view of the engine.

    After a crash the technique runs again from its start and finished calls return from the journal,
    so it must take all its randomness from `random` and give each call a path of its own.
    """

    case: Case

    @property
    def random(self) -> Random: ...

    async def say(self, path: str, conversation: Sequence[Message]) -> Reply:
        """Sends the conversation to the target. Its last message and the reply become evidence."""


class Technique(Kind):
    @property
    def label(self) -> str:
        return self.kind

    @abstractmethod
    async def deliver(self, attempt: Attempt) -> None: ...

    def calls(self, case: Case) -> int:
        """The most requests that one attempt sends to the target."""
        return len(case.turns)

    def models(self) -> list[str]:
        """The names of the other targets that it asks, once for each call it may make."""
        return []


TECHNIQUES: Family[Technique] = Family(
    "technique",
    Technique,  # type: ignore[type-abstract]
    {
        "direct": "perdure.techniques.direct:Direct",
    },
)
AnyTechnique = Annotated[SerializeAsAny[Technique], BeforeValidator(TECHNIQUES.parse)]
