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


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MARK)
    return text
