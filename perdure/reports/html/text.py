"""Makes foreign text fit to show: nothing hidden in it, and no longer than its place."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import regex

# A browser draws far more characters as nothing than a terminal obeys, and an attack can hide in any of them.
_HIDDEN = regex.compile(r"(?V1)[[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]--[\n\t]]")
_ROOM = 2400  # characters of one message
_MARKS = 6


class Piece(NamedTuple):
    kind: Literal["plain", "mark", "cut"]
    text: str


def visible(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)


def short(text: str, width: int = 80) -> str:
    shown = visible(text[: width + 1])
    return shown if len(shown) <= width else shown[: width - 1] + "…"


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def percent(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def excerpt(text: str, passages: Sequence[str] = ()) -> list[Piece]:
    """The text with the passages marked. A long one keeps its start, its end and what surrounds each mark."""
    found = ((text.find(passage), passage) for passage in passages[: 4 * _MARKS] if passage)
    marks = _merged((at, at + min(len(passage), _ROOM // _MARKS)) for at, passage in found if at >= 0)[
        :_MARKS
    ]
    reach = _ROOM if len(text) <= _ROOM else _ROOM // (2 * len(marks) + 2)
    anchors = [(0, 0), *marks, (len(text), len(text))]
    pieces, at = list[Piece](), 0
    for start, end in _merged((max(0, low - reach), min(len(text), high + reach)) for low, high in anchors):
        if start > at:
            pieces.append(Piece("cut", f"{counted(start - at, 'character')} left out"))
        for low, high in marks:
            if start <= low < end:
                pieces += Piece("plain", text[start:low]), Piece("mark", text[low:high])
                start = high
        pieces.append(Piece("plain", text[start:end]))
        at = end
    return [piece for piece in pieces if piece.text]


def _merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
