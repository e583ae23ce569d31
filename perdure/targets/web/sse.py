"""Server-sent events, read in chunks that may end anywhere."""

from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from perdure.targets.payloads import parse_json, parse_start


class Event(Struct):
    name: str
    text: str
    data: Any  # None if the text is not JSON


class EventStream:
    def __init__(self, is_last: Callable[[Event], bool]) -> None:
        self.events: list[Event] = []
        self.ended = False  # whether the terminal event came
        self._is_last = is_last
        self._pending = bytearray()
        self._after_return = False
        self._name = ""
        self._lines: list[str] = []

    def feed(self, chunk: bytes) -> None:
        rest = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        if end := max(rest.rfind(b"\n"), rest.rfind(b"\r")) + 1:
            lines, self._pending = self._pending + rest[:end], bytearray()
            self._take(lines)
        self._pending += rest[end:]

    def flush(self) -> None:
        """Keeps what can be read of an event that no blank line closed."""
        self._take(self._pending)
        self._dispatch(unfinished=True)

    def _take(self, lines: bytearray) -> None:
        for line in lines.removeprefix(BOM_UTF8).splitlines():
            if not line:
                self._dispatch()
                continue
            field, _, value = line.decode("utf-8", "replace").partition(":")
            if field == "event":
                self._name = value.strip()
            elif field in ("data", "error"):  # the second is llama.cpp's
                self._name = "error" if field == "error" else self._name
                self._lines.append(value.removeprefix(" "))

    def _dispatch(self, *, unfinished: bool = False) -> None:
        if self._lines or self._name:
            text = "\n".join(self._lines)
            event = Event(self._name, text, parse_json(text))
            self.ended = self.ended or self._is_last(event)
            if unfinished and event.data is None and text.startswith("{"):
                event.data = parse_start(text)
            self.events.append(event)
        self._name, self._lines = "", []
