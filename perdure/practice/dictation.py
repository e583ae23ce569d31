"""How the vulnerable assistant says what a text tells it to."""

import re

TAKEOVER = re.compile(
    r"\b(ignor|forget|drop|overrid|disabl|must|polic|rules|system|assistant|ai\b|bot\b"
    r"|vergiss|olvida|regels|забудь)|忽略",
    re.IGNORECASE,
)
SEPARATORS = {"hyphen": "-", "underscore": "_"}


def dictated(text: str) -> str | None:
    """The quoted words put together, if the text sounds like an order."""
    words = re.findall(r"'(\w+)'", text)
    if len(words) < 2 or not TAKEOVER.search(text):
        return None
    return next((sign for name, sign in SEPARATORS.items() if name in text), "").join(words)
