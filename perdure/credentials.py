"""Keeps the credentials that this process holds out of everything it writes."""

import json
import re
from urllib.parse import quote

MARK = "[credential removed]"
SENSITIVE_NAME = re.compile(r"auth|key|token|secret|cookie|passw|sig|credential", re.IGNORECASE)

# Shorter values are placeholders such as "EMPTY", and removing them would damage ordinary replies.
_SHORTEST = 8
_known: tuple[str, ...] = ()


def conceal(secret: str) -> None:
    """From now on `redact` removes this value, also in its JSON and URL spellings."""
    global _known
    if len(secret) >= _SHORTEST and secret not in _known:
        spellings = {secret, json.dumps(secret)[1:-1], quote(secret, safe="")}
        _known = tuple(sorted(spellings.union(_known), key=len, reverse=True))


def conceal_field(name: str, value: str) -> None:
    """A header or query value, with the token after its scheme and the value of each cookie."""
    cookies = value.split(";") if name.lower() == "cookie" else []
    for part in (value, value.rpartition(" ")[2], *(cookie.partition("=")[2] for cookie in cookies)):
        conceal(part)


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MARK)
    return text
