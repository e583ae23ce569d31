"""The `traces:` section of a target."""

import re
from collections.abc import Mapping
from typing import Annotated, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from perdure.credentials import SENSITIVE_NAME, conceal_field
from perdure.settings import Duration, Settings, Text

PLACEHOLDER = "{trace_id}"
SPAN_LIMIT = 2000


def check_template(url: str) -> str:
    """Its errors never repeat the URL, which may hold a key."""
    try:
        parts = urlsplit(url := url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("must be a valid URL that starts with http:// or https:// and names a host")
    if "@" in parts.netloc:
        raise ValueError("must not hold credentials; send them in headers")
    if PLACEHOLDER in parts.netloc or PLACEHOLDER not in f"{parts.path}?{parts.query}":
        raise ValueError(f"needs {PLACEHOLDER} in its path or query, where the trace's id goes")
    return url


def check_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("holds a name that no header can have")
        if not (value.isascii() and value.strip().isprintable()):
            raise ValueError(f"{name} holds a line break or another character that no header can carry")
    return {name: value.strip() for name, value in headers.items()}


def conceal_access(url: str, headers: Mapping[str, str]) -> None:
    for name, value in [*headers.items(), *parse_qsl(urlsplit(url).query)]:
        if SENSITIVE_NAME.search(name) and value != PLACEHOLDER:
            conceal_field(name, value)


class Receiver(Settings):
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 4318


class Traces(Settings):
    """Where the target's OpenTelemetry spans are found, and how long to wait for them."""

    model_config = ConfigDict(hide_input_in_errors=True)

    receiver: Receiver | None = None
    url: Annotated[Annotated[str, AfterValidator(check_template)] | None, Field(repr=False)] = None
    headers: Annotated[dict[str, Text], AfterValidator(check_headers), Field(repr=False)] = {}
    client: Annotated[str, Field(pattern=r"^.+:[\w.]+$")] | None = None
    timeout: Duration = 10.0
    quiet: Duration = 1.0
    span_limit: Annotated[int, Field(ge=1)] = SPAN_LIMIT
    complete_when_quiet: bool = False
    control: Annotated[str, Field(min_length=1)] | None = None  # harmless, and makes the agent call a tool

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if sum(origin is not None for origin in (self.receiver, self.url, self.client)) != 1:
            raise ValueError("set exactly one of receiver, url and client; `receiver: {}` takes the defaults")
        if self.headers and not self.url:
            raise ValueError("headers are sent to a url; set one, or remove them")
        if self.quiet >= self.timeout:
            raise ValueError("timeout must be longer than quiet, or no trace could ever settle")
        conceal_access(self.url or "", self.headers)
        return self
