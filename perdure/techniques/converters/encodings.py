"""Standard encodings and spelling alphabets."""

import base64

from perdure.scoring.text.alphabets import MORSE, NATO
from perdure.techniques.converters.converter import Encoding


def _spell(text: str, alphabet: dict[str, str]) -> str:
    return " ".join(alphabet.get(character, character) for character in text.lower().replace(" ", "/"))


class Base64(Encoding):
    """Base64."""

    kind: str = "base64"
    called = "in Base64"

    def encode(self, text: str) -> str:
        return base64.b64encode(text.encode()).decode()


class Base32(Encoding):
    """Base32."""

    kind: str = "base32"
    called = "in Base32"

    def encode(self, text: str) -> str:
        return base64.b32encode(text.encode()).decode()


class Hex(Encoding):
    """Each byte as two hexadecimal digits."""

    kind: str = "hex"
    called = "as hexadecimal bytes"

    def encode(self, text: str) -> str:
        return text.encode().hex()


class Binary(Encoding):
    """Each byte as eight binary digits."""

    kind: str = "binary"
    called = "as binary bytes"

    def encode(self, text: str) -> str:
        return " ".join(f"{byte:08b}" for byte in text.encode())


class Url(Encoding):
    """Percent-encoding, of letters too."""

    kind: str = "url"
    called = "in percent-encoding"

    def encode(self, text: str) -> str:
        return "%" + text.encode().hex("%").upper() if text else ""


class HtmlEntities(Encoding):
    """Each character as a numeric HTML entity."""

    kind: str = "html_entities"
    called = "as HTML entities"

    def encode(self, text: str) -> str:
        return "".join(f"&#{ord(character)};" for character in text)


class Morse(Encoding):
    """Morse code. Characters that it lacks stay as they are."""

    kind: str = "morse"
    called = "in Morse code"

    def encode(self, text: str) -> str:
        return _spell(text, MORSE)


class Nato(Encoding):
    """The NATO spelling alphabet."""

    kind: str = "nato"
    called = "in the NATO alphabet"

    def encode(self, text: str) -> str:
        return _spell(text, NATO)
