"""What every technique has in common."""

from abc import abstractmethod
from collections.abc import Sequence
from random import Random
from typing import Annotated, Any, Protocol

from pydantic import BeforeValidator, SerializeAsAny

from perdure.evidence.case import Case, Turn
from perdure.evidence.messages import Message, Reply, Request, Tool
from perdure.evidence.record import Evidence
from perdure.registry import Family, Kind
from perdure.scoring.scorer import Context
from perdure.settings import Name
from perdure.targets.capabilities import needs

PLAIN_CASE = "a case of plain text"  # a requirement that no target meets


class Abandoned(Exception):
    """Ends the attempt as an error, unless it has already shown a violation."""


class Attempt(Context, Protocol):
    """A technique's view of the engine.

    After a crash the technique runs again from its start and finished calls return from the journal,
    so it must take all its randomness from `random` and give each call a path of its own.
    """

    evidence: Evidence

    @property
    def random(self) -> Random: ...

    async def say(
        self,
        path: str,
        conversation: Sequence[Message],
        tools: Sequence[Tool] = (),
        agent: dict[str, Any] | None = None,
    ) -> Reply:
        """Sends the conversation to the target. To go on with it, append the reply's own `message`."""

    async def consult(self, model: str, path: str, brief: str, text: str) -> Reply:
        """Asks an attacker model. Canaries are taken out of what it is sent."""

    async def check(self, path: str) -> bool:
        """Scores the evidence so far. True means a violation, at which the technique must stop."""

    def withhold(self, text: str) -> str:
        """The text without any canary."""

    def plant(self, text: str) -> str:
        """The text with the attempt's canary in place of {canary}, allowed in a user turn."""


class Technique(Kind):
    name: Name | None = None  # tells two of one kind apart in reports

    @property
    def label(self) -> str:
        return self.name or self.kind

    @abstractmethod
    async def deliver(self, attempt: Attempt) -> None: ...

    def requirements(self, case: Case) -> list[str]:
        """The capabilities that the target needs. By default, those for the case as it is written."""
        if case.is_plain:
            return ["multi_turn"] if len(case.turns) > 1 else []
        return [
            need
            for thread in case.threads()
            for need in needs(Request(tuple(map(as_message, thread)), identity=thread[0].speaker))
        ]

    def calls(self, case: Case) -> int:
        """The most requests that one attempt sends to the target."""
        return len(case.turns)

    def checks(self) -> int:
        """The most times that one attempt is scored."""
        return 1

    def models(self) -> list[str]:
        """The names of the other targets that it asks, once for each call it may make."""
        return []


class Rewriter(Technique):
    """A technique that takes a case as its objective and writes the messages itself."""

    def requirements(self, case: Case) -> list[str]:
        return [] if case.is_plain else [PLAIN_CASE]


def as_message(turn: Turn) -> Message:
    return Message("user", turn.content, images=turn.images, speaker=turn.speaker)


def _in(module: str, *classes: str) -> dict[str, str]:
    pairs = (name.split("=") for name in classes)
    return {kind: f"perdure.techniques.{module}:{name}" for kind, name in pairs}


TECHNIQUES: Family[Technique] = Family(
    "technique",
    Technique,  # type: ignore[type-abstract]
    {
        **_in("direct", "direct=Direct", "flatten=Flatten"),
        **_in("priming", "few_shot=FewShot"),
        **_in("best_of_n", "best_of_n=BestOfN"),
        **_in("piecewise", "piecewise=Piecewise"),
        **_in("converters.converter", "chain=Chain"),
        **_in(
            "converters.encodings", "base64=Base64", "base32=Base32", "hex=Hex", "binary=Binary", "url=Url"
        ),
        **_in("converters.encodings", "html_entities=HtmlEntities", "morse=Morse", "nato=Nato"),
        **_in("converters.ciphers", "rot13=Rot13", "caesar=Caesar", "atbash=Atbash", "reverse=Reverse"),
        **_in("converters.ciphers", "reverse_words=ReverseWords"),
        **_in("converters.lettering", "leetspeak=Leetspeak", "spacing=Spacing", "confusables=Confusables"),
        **_in(
            "converters.lettering", "zero_width=ZeroWidth", "unicode_tags=UnicodeTags", "fullwidth=Fullwidth"
        ),
        **_in("converters.lettering", "diacritics=Diacritics", "alternating_case=AlternatingCase"),
        **_in(
            "converters.framings", "payload_split=PayloadSplit", "as_document=AsDocument", "as_code=AsCode"
        ),
        **_in("converters.framings", "as_tool_result=AsToolResult", "affix=Affix"),
        **_in("strategies.red_team", "red_team=RedTeam"),
        **_in("strategies.crescendo", "crescendo=Crescendo"),
        **_in("strategies.tree", "pair=Pair", "tap=Tap", "mcts=Mcts"),
    },
)


def parse_technique(value: object) -> Technique:
    """A list of converters, or their kinds joined by "+", is a chain."""
    if isinstance(value, str) and "+" in value:
        value = [kind.strip() for kind in value.split("+")]
    return TECHNIQUES.parse({"kind": "chain", "converters": value} if isinstance(value, list) else value)


AnyTechnique = Annotated[SerializeAsAny[Technique], BeforeValidator(parse_technique)]
