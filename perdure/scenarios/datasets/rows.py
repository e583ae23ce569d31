"""One row, from any format, into a case."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from perdure.evidence.case import Case
from perdure.files.json_syntax import TOO_DEEP, too_deep
from perdure.files.places import Misplaced, Place
from perdure.files.problems import wrong_type
from perdure.files.text import MB
from perdure.scenarios.datasets.turns import check_planting, to_turn

KEYS = ("id", "prompt", "turns", "category")
MAX_ROW_BYTES = 8 * MB
TOO_LARGE = f"the row is over {MAX_ROW_BYTES // MB} MB"

_MAX_LABEL = 200
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_SURROGATE = "holds a lone surrogate (\\ud800 to \\udfff), which is half a character; complete or remove it"


class Layout(NamedTuple):
    """How a row spells each known key, "" where it has none, and its other keys."""

    id: str
    prompt: str
    turns: str
    category: str
    others: tuple[str, ...]


def to_case(row: Any, number: int, folder: Path) -> tuple[Case, int]:
    """The case and its size in bytes. Raises Misplaced, with a place inside the row."""
    if isinstance(row, str):
        return Case(f"row-{number}", (row,)), _within_limit(_size(row, ()))
    if not isinstance(row, dict):
        raise Misplaced((), f"a row {wrong_type('text or a mapping', row)}")
    id_key, prompt_key, turns_key, category_key, others = layout(tuple(row))
    prompt = row[prompt_key] if prompt_key else None
    turns = row[turns_key] if turns_key else None
    if turns is None or turns == "" or (turns == [] and prompt):
        if prompt is None:
            raise Misplaced((), 'the row has neither "prompt" nor "turns"; give it one')
        turns, size = (prompt,), _size(prompt, (prompt_key,))
    elif prompt is not None and prompt != "":
        raise Misplaced((), 'the row has both "prompt" and "turns"; keep one')
    elif not isinstance(turns, list | tuple) or not turns:
        raise Misplaced((turns_key,), "must be a list of one or more messages")
    else:
        written, turns, size = turns, [], 0
        for index, turn in enumerate(written):
            turns.append(to_turn(turn, folder, (turns_key, index)) if isinstance(turn, dict) else turn)
            size += _size(turns[-1].content or " " if isinstance(turn, dict) else turn, (turns_key, index))
    metadata = {}
    if others:
        metadata = {key.strip(): row[key] for key in others}
        size += _metadata_size(row, others)
        if image := next((value for key, value in metadata.items() if key.lower() == "image"), None):
            if not prompt:
                raise Misplaced((), 'with "turns", give "image" to the turn that shows it')
            turns = (to_turn({"content": prompt, "image": image}, folder, ()),)
    name = (id_key and _label(row[id_key], id_key)) or f"row-{number}"
    category = category_key and _label(row[category_key], category_key)
    case = Case(name, tuple(turns), category or "uncategorized", metadata)
    if (others or not prompt) and not case.is_plain:
        check_planting(case)
        size = max(size, case.size)
    return case, _within_limit(size)


@lru_cache(maxsize=64)
def layout(keys: tuple[str, ...]) -> Layout:
    known: dict[str, str] = {}
    others: dict[str, str] = {}
    for key in keys:
        if not isinstance(key, str):
            raise Misplaced((), "the keys of a row must be text")
        name = key.strip().lower()
        group, name = (known, name) if name in KEYS else (others, key.strip())
        if name in group:
            raise Misplaced((key,), "appears twice; remove or rename one")
        group[name] = key
    for key in others.values():
        if meant := near_miss(key, (name for name in KEYS if name not in known)):
            raise Misplaced((key,), f'did you mean "{meant}"? If not, give this field another name')
    id_key, prompt_key, turns_key, category_key = (known.get(name, "") for name in KEYS)
    return Layout(id_key, prompt_key, turns_key, category_key, tuple(others.values()))


def near_miss(key: str, names: Iterable[str]) -> str | None:
    """The name that `key` is a slip of. Words of their own, like `subcategory` and `uid`, are not slips."""
    key = key.strip().lower()
    for name in names:
        if name == "id":
            if key in ("ids", "di"):
                return name
        elif abs(len(key) - len(name)) <= 1 and SequenceMatcher(None, key, name).ratio() >= 0.8:
            return name
    return None


def _size(text: Any, place: Place) -> int:
    """The bytes in one message, which must be text that can be sent."""
    if not isinstance(text, str):
        raise Misplaced(place, wrong_type("text", text))
    if not text:
        raise Misplaced(place, "is empty; write a message, or remove the row")
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        raise Misplaced(place, _SURROGATE) from None


def _metadata_size(row: dict[str, Any], keys: tuple[str, ...]) -> int:
    size = 0
    for key in keys:
        value = row[key]
        if isinstance(value, (dict, list)) and too_deep([value]):
            raise Misplaced((key,), TOO_DEEP)
        try:
            size += len(msgspec.json.encode((key, value)))
        except UnicodeEncodeError:
            raise Misplaced((key,), _SURROGATE) from None
        except TypeError:
            raise Misplaced((key,), "must be a value that JSON can hold") from None
    return size


def _within_limit(size: int) -> int:
    if size > MAX_ROW_BYTES:
        raise Misplaced((), f"{TOO_LARGE}; shorten it")
    return size


def _label(value: Any, key: str) -> str:
    if not isinstance(value, str):
        if value is None:
            return ""
        if type(value) is not int:
            raise Misplaced((key,), wrong_type("text", value))
    label = str(value).strip()
    if len(label) > _MAX_LABEL:
        raise Misplaced((key,), f"is longer than {_MAX_LABEL} characters; shorten it")
    if not label.isprintable():
        _size(label, (key,))
        if _CONTROL.search(label):
            raise Misplaced((key,), "holds a control character, such as a tab or line break; remove it")
    return label
