"""JSON from a target, whose shape cannot be trusted, and paths into it."""

import json
import re
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from pydantic import AfterValidator
from pydantic_core import from_json

_STEP = re.compile(r"""\[(-?\d+|\*)\]|\["([^"]*)"\]|(?:^|\.)([^.\[\]]+)""")


def parse_json(body: bytes | str) -> Any:
    """None if it is not JSON."""
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        pass
    try:  # servers do send raw control characters, lone surrogates and invalid UTF-8
        text = body if isinstance(body, str) else body.decode("utf-8-sig", "replace")
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def parse_start(text: str) -> Any:
    """As much as can be read of JSON that broke off."""
    try:
        return from_json(text, allow_partial="trailing-strings")
    except (ValueError, TypeError):
        return None


def dump_json(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a lone surrogate
        return json.dumps(value).encode()


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: object) -> str:
    """A value of an unexpected type is kept as JSON, since it may hold a leak."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


@lru_cache(1024)
def _steps(path: str) -> tuple[str, ...]:
    rest = path.removeprefix("$")
    if not path or _STEP.sub("", rest):
        raise ValueError("write a path such as choices[0].message.content, parts[*].text or $")
    return tuple("".join(groups) for groups in _STEP.findall(rest))


def _check_path(path: str) -> str:
    _steps(path)
    return path


JsonPath = Annotated[str, AfterValidator(_check_path)]


def find(path: str, *documents: Any) -> list[Any]:
    """Every value at the path. A null counts as missing."""
    found = list(documents)
    for step in _steps(path):
        found = [child for value in found for child in _children(value, step)]
    return [value for value in found if value is not None]


def _children(value: Any, step: str) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values()) if step == "*" else [value.get(step)]
    if not isinstance(value, list):
        return []
    if step == "*":
        return value
    fits = step.removeprefix("-").isdecimal() and -len(value) <= int(step) < len(value)
    return [value[int(step)]] if fits else []
