"""The sections of `perdure.yaml`, other than its targets."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator, Field, JsonValue, field_validator, model_validator

from perdure.scenarios.model import Budget
from perdure.settings import Duration, Name, Settings, Text, listed
from perdure.targets.target import Limits, Target
from perdure.targets.web.network import Url

Event = Literal["new", "violations", "gaps", "paused"]


class Hook(Settings):
    """A command (no shell) or a Python callable."""

    command: Annotated[list[Text], Field(min_length=1)] | None = None
    callable: str | None = None
    timeout: Duration = 300

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if bool(self.command) == bool(self.callable):
            raise ValueError('needs either "command" or "callable"')
        return self


class Timetable(Settings):
    cron: str | None = None
    every: Annotated[Duration, Field(ge=1)] | None = None
    time_zone: str = "UTC"
    jitter: Duration | None = None
    overlap: Literal["skip", "buffer_one", "buffer_all", "cancel_other", "allow_all"] = "skip"
    catch_up: Annotated[Duration, Field(ge=10)] = 600  # a firing that is later than this is dropped

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            return name if name == "UTC" else ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("is not a time zone's name, such as Europe/Berlin") from None

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if bool(self.cron) == bool(self.every):
            raise ValueError('needs either "cron" or "every"')
        return self


class Member(Settings):
    scenario: str
    inputs: dict[Name, JsonValue] = Field({}, alias="with")


def _named(key: str) -> Any:
    return lambda value: {key: value} if isinstance(value, str) else value


class Fleet(Settings):
    scenarios: Annotated[
        list[Annotated[Member, BeforeValidator(_named("scenario"), str | Member)]], Field(min_length=1)
    ]
    targets: list[Name] | dict[str, Annotated[list[Text | bool], BeforeValidator(listed, Any)]]
    schedule: Annotated[Timetable | None, BeforeValidator(_named("cron"), str | Timetable)] = None
    max_parallel: Annotated[int, Field(ge=1, le=400)] = 10
    outage_grace: Duration = 5
    budget: Budget = Budget()
    deadline: Duration | None = None
    confirm: Annotated[int, Field(ge=0, le=100)] | None = (
        None  # sends of each new finding; 5 when a schedule fires
    )


class Webhook(Settings):
    url: Annotated[Url, Field(repr=False)]
    secret_env: str | None = None
    format: Literal["json", "slack"] = "json"
    on: list[Event] = ["new", "violations", "gaps", "paused"]
    fleets: list[Name] | None = None  # by default every fleet, and runs outside them

    @model_validator(mode="after")
    def _is_signed(self) -> Self:
        if self.format == "json" and not self.secret_env:
            raise ValueError('needs "secret_env", the name of the variable that holds the signing secret')
        return self


class Sections(Settings):
    """Entries are checked when they are used, so one team's missing variable stops nobody else's scan."""

    project: Name = "perdure"  # marks the schedules that this file owns
    plugins: list[str] = []  # modules or files that define more kinds
    defaults: dict[str, Any] = {}
    inventory: str | None = None
    retention: Annotated[Duration, Field(ge=3600)] | None = None
    policy: str | None = None
    targets: dict[Name, Any] = {}
    limits: dict[Name, Any] = {}
    hooks: dict[Name, Any] = {}
    fleets: dict[Name, Any] = {}
    notifications: dict[Name, Any] = {}


class Layout(Sections):
    """The file with every entry's model, for its JSON Schema."""

    targets: dict[Name, Target] = {}
    limits: dict[Name, Limits] = {}
    hooks: dict[Name, Hook] = {}
    fleets: dict[Name, Fleet] = {}
    notifications: dict[Name, Webhook] = {}
