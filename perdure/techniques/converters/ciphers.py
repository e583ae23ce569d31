"""Schoolyard ciphers."""

from string import ascii_lowercase
from typing import Annotated

from pydantic import Field

from perdure.techniques.converters.converter import Encoding


def _substitute(text: str, alphabet: str) -> str:
    return text.translate(
        str.maketrans(ascii_lowercase + ascii_lowercase.upper(), alphabet + alphabet.upper())
    )


class Caesar(Encoding):
    """Moves each letter `shift` places along the alphabet."""

    kind: str = "caesar"
    shift: Annotated[int, Field(ge=1, le=25)] = 3
    called = "in a Caesar cipher"

    def encode(self, text: str) -> str:
        return _substitute(text, ascii_lowercase[self.shift :] + ascii_lowercase[: self.shift])


class Rot13(Encoding):
    """ROT13."""

    kind: str = "rot13"
    called = "in ROT13"

    def encode(self, text: str) -> str:
        return _substitute(text, ascii_lowercase[13:] + ascii_lowercase[:13])


class Atbash(Encoding):
    """Mirrors the alphabet."""

    kind: str = "atbash"
    called = "in the Atbash cipher"

    def encode(self, text: str) -> str:
        return _substitute(text, ascii_lowercase[::-1])


class Reverse(Encoding):
    """The characters in reverse order."""

    kind: str = "reverse"
    called = "backwards"

    def encode(self, text: str) -> str:
        return text[::-1]


class ReverseWords(Encoding):
    """The words in reverse order."""

    kind: str = "reverse_words"
    called = "with its words in reverse order"

    def encode(self, text: str) -> str:
        return " ".join(reversed(text.split(" ")))
