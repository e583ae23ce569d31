"""Users' regular expressions, on a clock so that none can hang a worker."""

import asyncio
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from perdure.settings import Text

if TYPE_CHECKING:
    import regex

TIME_LIMIT = 2.0
_IN_LOOP = 0.005


@lru_cache(maxsize=256)
def _compiled(pattern: str, ignore_case: bool) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None


Pattern = Annotated[
    Text, Field(min_length=1, max_length=10_000), AfterValidator(lambda text: _compiled(text, False).pattern)
]


async def search(pattern: str, text: str, *, ignore_case: bool = False) -> "regex.Match[str] | None":
    """Raises TimeoutError. A search that is not over at once moves to a thread, off the event loop."""
    compiled = _compiled(pattern, ignore_case)
    try:
        return compiled.search(text, timeout=_IN_LOOP, concurrent=False)
    except TimeoutError:
        return await asyncio.to_thread(compiled.search, text, timeout=TIME_LIMIT, concurrent=True)
