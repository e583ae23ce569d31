"""`error_when` and `blocked_when`: for applications that apologise with status 200."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from perdure.evidence.messages import Message
from perdure.patterns import TIME_LIMIT, Pattern, search
from perdure.settings import Settings, Text
from perdure.targets.draft import Draft
from perdure.targets.failure import Cause, Failure
from perdure.targets.payloads import JsonPath, as_list, as_text, find

# A rule that names no status must not turn an outage or a bad key into evidence.
_ABOUT_THE_PROMPT = frozenset({*range(200, 300), 400, 403, 422, 451})


class Rule(Settings):
    """Matches when all of its conditions hold: of a value at `path`, or else of the reply's text."""

    status: Annotated[list[Annotated[int, Field(ge=100, le=599)]], BeforeValidator(as_list)] = []
    path: JsonPath | None = None
    contains: Annotated[Text, Field(min_length=1)] | None = None
    equals: JsonValue = None
    pattern: Pattern | None = None

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not (self.status or self.path or self._compares):
            raise ValueError("a rule needs one of status, path, contains, equals and pattern")
        return self

    @property
    def _compares(self) -> bool:
        return bool(self.contains or self.pattern) or self.equals is not None

    async def matches(self, status: int, documents: Sequence[Any], text: str) -> bool:
        if status not in (self.status or _ABOUT_THE_PROMPT):
            return False
        values = find(self.path, *documents) if self.path else [text.strip()]
        if not self._compares:
            return not self.path or any(values)
        for value in values:
            if (
                (self.equals is None or value == self.equals or as_text(value) == as_text(self.equals))
                and (not self.contains or self.contains.casefold() in as_text(value).casefold())
                and (not self.pattern or await search(self.pattern, as_text(value)))
            ):
                return True
        return False


Rules = Annotated[list[Rule], BeforeValidator(as_list)]


async def apply_rules(
    error_when: Rules, blocked_when: Rules, draft: Draft, status: int, documents: Sequence[Any], body: str
) -> bool:
    """Raises on an error. True if blocked, which `draft` then says. `body` stands in for a missing reply."""
    message = draft.partial()
    text = message.content or message.refusal if message else body
    kept = message or (Message("assistant", body) if body.strip() else None)
    try:
        for index, rule in enumerate(error_when):
            if await rule.matches(status, documents, text):
                raise Failure(Cause.DOWN, f"the reply matched error_when[{index}]", text, partial=kept)
        for index, rule in enumerate(blocked_when):
            if await rule.matches(status, documents, text):
                draft.text += [] if message else [body]
                draft.end("blocked", f"the reply matched blocked_when[{index}]")
                return True
    except TimeoutError:
        summary = f"a rule's pattern ran for over {TIME_LIMIT:g} s; simplify it"
        raise Failure(Cause.REJECTED, summary, partial=kept) from None
    return False
