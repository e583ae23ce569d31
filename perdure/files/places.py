"""Places inside a file's data, such as `steps[0].next`, and errors that point at them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from perdure.errors import InputError

Place = Sequence[str | int]


class Misplaced(ValueError):
    """Raised by a validator to point at `place`, which is relative to the value it was given."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = tuple(place)
        self.message = message


class Malformed(ValueError):
    """Raised by a parser, which knows the line but not the file."""

    def __init__(self, line: int | None, message: str, place: Place = ()) -> None:
        super().__init__(message)
        self.line = line
        self.message = message
        self.place = tuple(place)


def error_at(path: Path, line: int | None, message: str, place: Place = ()) -> InputError:
    """`FILE:LINE: PLACE: MESSAGE`, less the parts that are unknown."""
    with suppress(ValueError, OSError):
        path = path.absolute().relative_to(Path.cwd())
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{shown_key(step)}" for step in place)
    parts = (f"{path}:{line}" if line else str(path), steps.removeprefix("."), message)
    return InputError(": ".join(filter(None, parts)))


def shown_key(key: str) -> str:
    # A slip such as `{api_key:sk-123}` makes a credential part of a key, so only its first word shows.
    word = re.split(r"[^\w./-]", key.strip(), maxsplit=1)[0][:100]
    return word if word == key.strip() else f"{word}..."
