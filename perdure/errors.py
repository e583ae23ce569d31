"""The errors that Perdure reports to its user without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PerdureError(Exception):
    """The message says what is wrong, where, and what to do."""


class InputError(PerdureError):
    """A file, name or option is wrong, and nothing was sent."""


class UnavailableError(PerdureError):
    """The store or Temporal cannot be reached."""


def choices(given: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the likely one, else those there are."""
    names = sorted(known)
    if close := get_close_matches(given.lower(), names, n=1):
        return f'did you mean "{close[0]}"?'
    if not names:
        return "there are none"
    return f"choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}"
