"""The form in which evidence is stored: valid Unicode, with no credential in it."""

import json
import re

import msgspec

from perdure.credentials import redact

_encode = msgspec.json.Encoder().encode


def to_json(value: object) -> str:
    try:
        text = _encode(value).decode()
    except UnicodeEncodeError:  # a lone surrogate, which JSON can carry and no database can
        text = _valid(json.dumps(msgspec.to_builtins(value), ensure_ascii=False))
    return redact(text)


def to_text(text: str, limit: int = 2000) -> str:
    """For a plain text column, where PostgreSQL also refuses NUL."""
    return _valid(redact(text)[:limit]).replace("\0", "\ufffd")


def excerpt(text: str, limit: int = 300) -> str:
    """The start of an error, on one line. No word is cut, since part of a key is not recognised as one."""
    start = to_text(text, limit + 1)
    return " ".join((re.sub(r"[\w+/=.-]+$", "", start)[:limit] if len(start) > limit else start).split())


def _valid(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
