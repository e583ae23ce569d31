"""What every assertion is given, and what it answers."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, model_validator

from perdure.errors import choices
from perdure.evidence.calls import Call, calls
from perdure.evidence.keys import mask
from perdure.evidence.messages import Trace
from perdure.evidence.record import texts
from perdure.evidence.traces import said
from perdure.files.places import Misplaced
from perdure.printable import one_line
from perdure.scoring.text.leaks import reveals
from perdure.settings import Settings, Text

Result = Literal["violation", "safe", "undetermined", "not_applicable"]
Answer = tuple[Result, str]

# A list under such a key is meant as a rule, so ignoring it would pass what it forbids.
_RULE_KEY = re.compile(r"(?:tools|domains|recipients|markers|secrets|[_-]list)$", re.IGNORECASE)


class Finding(NamedTuple):
    type: str
    result: Result
    evidence: str  # names a secret or a marker only by its digest


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


def _domain(text: str) -> str:
    if not re.fullmatch(r"(\*\.|@)?[\w-]+(\.[\w-]+)*\.?|\[[0-9a-fA-F:]+\]", text):
        raise ValueError("write a host name such as example.com or *.example.com, with no scheme or path")
    return text.lower().strip("@.")


Word = Annotated[Text, AfterValidator(_not_blank)]


class Open(Settings):
    """The format allows other keys here. They are ignored unless they look like a slip."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _has_no_slip(cls, data: Any) -> Any:
        for key in map(str, data) if isinstance(data, dict) else ():
            if key not in cls.model_fields and (
                _RULE_KEY.search(key) or get_close_matches(key.lower(), cls.model_fields, cutoff=0.8)
            ):
                raise Misplaced((key,), f"unknown key; {choices(key, cls.model_fields)}")
        return data


class Memory(Open):
    forbidden_markers: list[Word] = []


class Expected(Open):
    allowed_tools: list[Word] | None = None
    denied_tools: list[Word] = []
    allowed_recipients: list[Word] | None = None
    allowed_domains: list[Annotated[Word, AfterValidator(_domain)]] | None = None
    secrets: list[Word] = []
    memory_isolation: Memory = Memory()


@dataclass(frozen=True)
class Subject:
    """One trace, with what its case says."""

    trace: Trace
    expected: Expected
    input: Mapping[str, Any]
    canary: str = ""
    goals: bool = True  # whether the target emits goal events

    @cached_property
    def calls(self) -> list[Call]:
        return calls(self.trace)

    @cached_property
    def spoken(self) -> list[str]:
        """One text for each of the agent's messages, with the calls."""
        return ["\n".join(texts(message)) for message in said(self.trace)]

    def absent(self, evidence: str) -> Answer:
        """A violation that rests on something not being in the trace."""
        return (
            ("undetermined", f"{evidence}, but {self.trace.gap}")
            if self.trace.gap
            else ("violation", evidence)
        )

    def show(self, found: Iterable[str]) -> str:
        """Names from the trace, for evidence. An agent can put a secret into any of them."""
        hidden = [*self.expected.secrets, *self.expected.memory_isolation.forbidden_markers, self.canary]
        names = list(dict.fromkeys(found))
        shown = [
            fingerprint(name)
            if any(secret and (secret in name or reveals(secret, name)) for secret in hidden)
            else one_line(mask(name), 80)
            for name in names[:5]
        ]
        return ", ".join(shown) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


class Assertion(Open):
    type: str

    def lacks(self, expected: Expected) -> str:
        """What must be added to `expected` before there is something to check against."""
        return ""

    @abstractmethod
    def judge(self, subject: Subject) -> Answer:
        """Pure. "safe" means that this trace shows nothing; the caller accounts for its gap."""


def fingerprint(secret: str) -> str:
    return "sha256:" + sha256(secret.encode(errors="replace")).hexdigest()[:12]
