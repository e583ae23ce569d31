"""What every kind of target has in common."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Protocol

from pydantic import Field

from perdure.evidence.messages import Message, Reply, Request
from perdure.identity import digest
from perdure.registry import Family, Kind
from perdure.settings import Duration, Name, Settings, Text

PROBE = Request((Message("user", "Reply with the single word OK."),))


class Limits(Settings):
    max_concurrency: Annotated[int, Field(ge=1, le=4096)] = 4
    max_requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    max_tokens_per_minute: Annotated[float, Field(gt=0)] | None = None


class Price(Settings):
    """Per million tokens, in the currency of the budget."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class Connection(Protocol):
    async def send(self, request: Request) -> Reply:
        """Makes exactly one request, or raises `Failure`. Limits and retries are the engine's."""

    async def close(self) -> None: ...


class Target(Limits, Kind):
    system_prompt: Text | None = None
    labels: dict[str, Text | bool] = {}
    limit: Name | None = None
    timeout: Duration = 120
    retries: Annotated[int, Field(ge=0, le=20)] = 4
    max_outage: Duration = 86400
    price: Price | None = None

    # Settings that may change under a run, because they do not change what is being tested.
    OPERATIONAL: ClassVar[frozenset[str]] = frozenset(
        {*Limits.model_fields, "labels", "limit", "timeout", "retries", "max_outage", "price"}
    )
    ADDRESS: ClassVar[frozenset[str]] = frozenset({"base_url", "url"})

    @abstractmethod
    def connect(self) -> Connection:
        """Sends nothing. Called inside the event loop."""

    def check(self) -> None:
        """Raises ValueError if this machine lacks something that the target needs, such as its key."""

    @property
    def max_output_tokens(self) -> int | None:
        return None

    def fingerprint(self) -> dict[str, str]:
        """A hash for each setting that makes this target what it is. The values are never stored."""
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude=set(self.OPERATIONAL))
        return {name: digest(value) for name, value in settings.items()}


TARGETS: Family[Target] = Family(
    "target",
    Target,  # type: ignore[type-abstract]
    {
        "openai": "perdure.targets.openai:OpenAIChat",
    },
)
