"""YAML text into the data that JSON could hold.

The data is built straight from the C parser's events. PyYAML's composer recurses without a limit,
and its constructor reads YAML 1.1, keeps the last of two equal keys and quotes values in its errors.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from perdure.files.json_syntax import MAX_DEPTH, TOO_DEEP
from perdure.files.places import Malformed, Place
from perdure.files.text import MAX_FILE_BYTES

_NODE_SIZE = 64  # what a value counts for beside its characters, so aliases add a million values at most
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FLOAT = re.compile(r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]+)?|[1-9][0-9]*[eE][-+]?[0-9]+)")
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_HINTS = {
    "cannot start any token": "indent with spaces, not tabs, and quote text that starts with @, % or `",
    "tab character": "indent with spaces, not tabs",
    "mapping values": 'check the indentation, and quote text that holds ": "',
    "expected ','": "close the bracket, and inside brackets quote text that holds { } [ ] or a comma",
    "end of stream": "close the quote",
    "Unicode character": "write the character itself; a surrogate is only half of one",
    "escape": "put text that holds a backslash in single quotes",
    "hexdecimal": "put text that holds a backslash in single quotes",
}
_PASTED = {  # how a line starts when it was copied from a page
    "is a Markdown code fence; remove it": re.compile("```"),
    "has a no-break space; type an ordinary one": re.compile(r"[ -]*+(?:[\w.-]++:)?\xa0"),
}


def parse(text: str) -> Any:
    try:
        return _Builder(text).document()
    except yaml.MarkedYAMLError as error:
        # libyaml's `problem` and `context` are fixed phrases, which never quote the file.
        problem = error.problem or "unreadable"
        hint = next((hint for cue, hint in _HINTS.items() if cue in problem), "check indentation and quotes")
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if "nesting depth" in problem:  # libyaml reads ahead, so it can meet its own limit first
            raise Malformed(line, TOO_DEEP) from None
        if error.context_mark and error.context_mark.line + 1 != line:
            problem += f" {error.context} from line {error.context_mark.line + 1}"
        raise Malformed(line, f"not valid YAML: {problem}; {_pasted(text, line or 0) or hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Malformed(line, "holds a control character; remove it, or escape it in double quotes") from None


def _pasted(text: str, line: int) -> str:
    """The parser notices these on their own line or on the next."""
    near = text.split("\n", line)[max(line - 2, 0) : line]
    for hint, pattern in _PASTED.items():
        for number, content in enumerate(near, max(line - 1, 1)):
            if pattern.match(content):
                return f"line {number} {hint}"
    return ""


def places(text: str) -> Iterator[tuple[Place, int]]:
    """The place and line of every value of a text that `parse` accepts. Aliases are not followed."""
    place: list[str | int] = []  # ends in an index inside a list, and in a key inside a mapping
    key_line = 0
    for event in _events(text):
        if isinstance(event, yaml.CollectionEndEvent):
            place.pop()
        elif not isinstance(event, yaml.NodeEvent):
            continue
        elif place and isinstance(place[-1], str) and not key_line:
            place[-1], key_line = getattr(event, "value", ""), _line(event)
        else:
            if place and isinstance(place[-1], int):
                place[-1] += 1
            yield tuple(place), key_line or _line(event)
            key_line = 0
            if isinstance(event, yaml.CollectionStartEvent):
                place.append(-1 if isinstance(event, yaml.SequenceStartEvent) else "")


class _Builder:
    def __init__(self, text: str) -> None:
        self.events = _events(text)
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, expanded size, height
        self.size = 0  # of everything so far, with aliases expanded
        self.aliased = 0  # the part of `size` that aliases added

    def document(self) -> Any:
        data = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value, _ = self.node(event, ())
                if value is None:  # such as the nothing after a closing ---
                    continue
                if data is not None:
                    raise Malformed(_line(event), "a second document starts here; keep one in each file")
                data = value
        return data

    def node(self, event: Any, place: Place) -> tuple[Any, int]:
        """The value that starts at `event`, and how many levels it has."""
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, place)
        before = self.size
        self.size += _NODE_SIZE
        if event.tag and event.tag not in _TEXT_TAGS:
            raise Malformed(_line(event), "tags are not supported; quote text that starts with !", place)
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value)
            value, height = event.value if event.style or event.tag else _plain(event.value), 0
        elif len(place) >= MAX_DEPTH:
            raise Malformed(_line(event), TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = [self.node(item, (*place, index)) for index, item in enumerate(self.children())]
            value, height = [item for item, _ in items], 1 + max((height for _, height in items), default=0)
        else:
            value, height = self.mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before, height
        return value, height

    def mapping(self, place: Place) -> tuple[dict[str, Any], int]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        lines: dict[str, int] = {}
        tallest = 0
        for event in self.children():
            line = _line(event)
            if not isinstance(event, yaml.ScalarEvent):
                raise Malformed(line, "a key must be text; quote a value that starts with { or [", place)
            self.node(event, place)
            key = event.value
            if key in lines:
                raise Malformed(line, f"this key is already on line {lines[key]}; remove one", (*place, key))
            lines[key] = line
            value, height = self.node(next(self.events), (*place, key))
            tallest = max(tallest, height)
            if key != "<<" or event.style:
                own[key] = value
                continue
            for source in reversed(value if isinstance(value, list) else [value]):
                if not isinstance(source, dict):
                    raise Malformed(line, "<< takes a mapping or a list of mappings", place)
                merged.update(source)
        return merged | own, tallest + 1

    def alias(self, event: Any, place: Place) -> tuple[Any, int]:
        if event.anchor not in self.anchors:
            message = "no finished anchor above has this name; quote text that starts with *"
            raise Malformed(_line(event), message, place)
        value, size, height = self.anchors[event.anchor]
        self.size += size
        self.aliased += size
        if self.aliased > MAX_FILE_BYTES:
            raise Malformed(_line(event), "aliases expand to too much data; use fewer of them", place)
        if len(place) + height > MAX_DEPTH:
            raise Malformed(_line(event), TOO_DEEP)
        return value, height

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


def _events(text: str) -> Iterator[Any]:
    return iter(yaml.CSafeLoader(text).get_event, None)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
