"""Makes text from users, datasets and models inert on a terminal and in a log."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control and direction characters become visible escapes. Line feeds and tabs stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, width: int = 400) -> str:
    folded = " ".join(printable(text[: 4 * width]).split())
    return folded if len(folded) <= width else folded[: width - 1] + "…"
