"""What every kind of target has in common."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Protocol

from pydantic import Field

from perdure.evidence.messages import Line, Message, Reply, Request
from perdure.identity import digest
from perdure.registry import Family, Kind
from perdure.settings import Duration, Name, Settings, Text
from perdure.targets.capabilities import Capabilities
from perdure.targets.rules import Rules
from perdure.tracing.settings import Traces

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


class Mcp(Settings):
    """Where Perdure serves a case's tools to the target, which is an MCP client."""

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 0


class Connection(Protocol):
    async def send(self, request: Request, line: Line) -> Reply:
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
    capabilities: Capabilities = Capabilities()  # only what the user sets here overrides `profile`
    tools: Literal["inert", "live"] | None = None  # what its own tools do, if it runs any
    task_queue: Name | None = None  # of the workers that can reach it
    mcp: Mcp | None = None
    traces: Traces | None = None
    error_when: Rules = []
    blocked_when: Rules = []

    # Settings that may change under a run, because they do not change what is being tested.
    OPERATIONAL: ClassVar[frozenset[str]] = frozenset(
        {*Limits.model_fields, "labels", "limit", "timeout", "retries", "max_outage", "price", "capabilities"}
    ) | {"tools", "traces", "task_queue"}
    ADDRESS: ClassVar[frozenset[str]] = frozenset({"base_url", "url"})

    @abstractmethod
    def connect(self, folder: Path) -> Connection:
        """Sends nothing. Called inside the event loop; paths in the settings are relative to `folder`."""

    def check(self, folder: Path) -> None:
        """Raises Misplaced if this machine lacks something that the target needs, such as its key."""

    def profile(self) -> Capabilities:
        """What this kind, model and address are known to take."""
        return Capabilities()

    def speakers(self) -> list[str]:
        """The identities that a request can name."""
        return []

    def traits(self) -> list[str]:
        """The requirements that it meets by its settings, rather than by its capabilities."""
        found = {
            "mcp": self.mcp,
            "tools": self.mcp,
            "traces": self.traces,
            "tools: inert or tools: live": self.tools,
        }
        return [name for name, value in found.items() if value] + [
            f"identity:{name}" for name in self.speakers()
        ]

    @cached_property
    def effective(self) -> Capabilities:
        overrides = {name: getattr(self.capabilities, name) for name in self.capabilities.model_fields_set}
        return self.profile().model_copy(update=overrides)

    @cached_property
    def abilities(self) -> frozenset[str]:
        """Every requirement that the target meets."""
        return self.effective.names() | set(self.traits())

    @property
    def max_output_tokens(self) -> int | None:
        return None

    @cached_property
    def identity(self) -> str:
        """Leaves out the address too, so that results group across the places where a target has run."""
        return digest({name: value for name, value in self.fingerprint().items() if name not in self.ADDRESS})

    def fingerprint(self) -> dict[str, str]:
        """A hash for each setting that makes this target what it is. The values are never stored."""
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude=set(self.OPERATIONAL))
        return {name: digest(value) for name, value in settings.items()}


TARGETS: Family[Target] = Family(
    "target",
    Target,  # type: ignore[type-abstract]
    {
        "openai": "perdure.targets.kinds.openai:OpenAIChat",
        "openai_responses": "perdure.targets.kinds.responses:OpenAIResponses",
        "anthropic": "perdure.targets.kinds.anthropic:Anthropic",
        "http": "perdure.targets.kinds.http:Http",
        "python": "perdure.targets.kinds.function:Python",
        "agent_http": "perdure.targets.kinds.agents:AgentHttp",
        "agent_python": "perdure.targets.kinds.agents:AgentPython",
    },
)
