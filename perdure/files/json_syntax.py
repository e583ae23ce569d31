"""JSON text into data, with no duplicate keys, NaN or runaway nesting."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from perdure.files.places import Malformed, Place

MAX_DEPTH = 64
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep; flatten it"

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s"\[\]{},:]+|\r\n?|\n')
_CAUSES = {
    "Expecting value": "expected a value; look for a stray comma, a comment or text without double quotes",
    "Expecting property": "expected a key in double quotes; look for a stray comma or a comment",
    "Expecting ','": 'expected a comma or a closing bracket; inside text, write a quote mark as \\"',
    "Expecting ':'": "expected a colon after the key",
    "Extra data": "more follows the first value; keep one value in a .json file, or one a line in .jsonl",
    "Unterminated string": "a quote is never closed",
    "Invalid control": "a quote is never closed, or text holds a line break or tab; write \\n or \\t",
    "Invalid \\": "an unknown escape; write a backslash as \\\\",
}


def parse(text: str) -> Any:
    try:
        data = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = next((cause for start, cause in _CAUSES.items() if error.msg.startswith(start)), error.msg)
        raise Malformed(error.lineno, f"not valid JSON at column {error.colno}: {cause}") from None
    except (ValueError, RecursionError):
        raise _first_fault(text) from None
    if too_deep(data):
        raise _first_fault(text)
    return data


def places(text: str) -> Iterator[tuple[Place, int]]:
    """The place and line of every value, in the order of the text."""
    return ((place, line) for place, line, _ in _values(text))


def too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [child for item in containers for child in (item.values() if type(item) is dict else item)]
    return True


def _values(text: str) -> Iterator[tuple[Place, int, str]]:
    place: list[str | int] = []  # ends in an index inside a list, and in a key inside an object
    line, key_line = 1, 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token[0] in "\r\n":
            line += 1
        elif token in ("]", "}"):
            place.pop()
        elif place and isinstance(place[-1], str) and not key_line:
            place[-1], key_line = json.loads(token), line
        else:
            if place and isinstance(place[-1], int):
                place[-1] += 1
            yield tuple(place), key_line or line, token
            key_line = 0
            if token in ("[", "{"):
                place.append(-1 if token == "[" else "")


def _first_fault(text: str) -> Malformed:
    """Finds what the decoder's hooks refused, since they are told no position."""
    siblings: list[set[Place]] = []
    for place, line, token in _values(text):
        siblings[len(place) + 1 :] = [set()] if len(siblings) > len(place) else [set(), set()]
        if place in siblings[len(place)]:
            return Malformed(line, "this key appears twice; remove one", place)
        siblings[len(place)].add(place)
        if len(place) >= MAX_DEPTH and token in ("[", "{"):
            return Malformed(line, TOO_DEEP)
        if token.startswith(("NaN", "Infinity", "-Infinity")):
            return Malformed(line, "JSON has no NaN or Infinity; write null or a number", place)
        if len(token) > 4000 and token[0] != '"':
            return Malformed(line, "the number is too long; put it in quotes", place)
    return Malformed(None, "not valid JSON")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("duplicate key")
    return mapping


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_refuse)
