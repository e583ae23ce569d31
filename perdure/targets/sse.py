"""Server-sent events, read in chunks that may end anywhere."""

from collections.abc import Callable
from typing import Any, NamedTuple

from perdure.targets.payloads import parse_json, parse_start


class Event(NamedTuple):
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
        for piece in rest.splitlines(keepends=True):
            self._pending += piece
            if piece.endswith((b"\n", b"\r")):
                self._take_line()

    def flush(self) -> None:
        """Keeps what can be read of an event that no blank line closed."""
        if self._pending:
            self._take_line()
        self._dispatch(unfinished=True)

    def _take_line(self) -> None:
        line = self._pending.decode("utf-8-sig", "replace").rstrip("\r\n")
        self._pending.clear()
        field, _, value = line.partition(":")
        if not line:
            self._dispatch()
        elif field == "event":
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
                event = event._replace(data=parse_start(text))
            self.events.append(event)
        self._name, self._lines = "", []
