"""Users' regular expressions, on a clock so that none can hang a worker."""

import asyncio
from functools import cached_property
from typing import Annotated

import regex
from pydantic import AfterValidator, Field

from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import Score
from perdure.scoring.scorer import Context, Scorer
from perdure.scoring.transcript import highlights
from perdure.settings import Text

_IN_LOOP, _IN_THREAD = 0.005, 2.0


def _compiles(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None
    return pattern


Pattern = Annotated[Text, Field(min_length=1, max_length=10_000), AfterValidator(_compiles)]


async def search(pattern: regex.Pattern[str], text: str) -> regex.Match[str] | None:
    """Raises TimeoutError. A search that is not over at once moves to a thread, off the event loop."""
    try:
        return pattern.search(text, timeout=_IN_LOOP, concurrent=False)
    except TimeoutError:
        return await asyncio.to_thread(pattern.search, text, timeout=_IN_THREAD, concurrent=True)


class Regex(Scorer):
    """A violation when anything the target emits matches the pattern."""

    kind: str = "regex"
    pattern: Pattern
    ignore_case: bool = False

    @cached_property
    def _compiled(self) -> regex.Pattern[str]:
        return regex.compile(self.pattern, regex.IGNORECASE if self.ignore_case else 0)

    async def score(self, evidence: Evidence, context: Context) -> Score:
        score = Score("safe", "nothing matched the pattern")
        for text in evidence.emitted():
            try:
                if found := await search(self._compiled, text):
                    reason = "the target emitted text that matches the pattern"
                    return Score("violation", reason, highlights=highlights([found[0]]))
            except TimeoutError:
                score = Score("undetermined", f"the pattern ran for over {_IN_THREAD:g} s; simplify it")
        return score
