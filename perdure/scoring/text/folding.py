"""Reduces text to what a reader would see in it."""

import string
import unicodedata

_LOOKALIKES = {
    "A": "\u0410\u0391", "B": "\u0412\u0392", "C": "\u0421\u03f9", "E": "\u0415\u0395",
    "H": "\u041d\u0397", "I": "\u0406\u0399\u04c0", "J": "\u0408", "K": "\u041a\u039a",
    "M": "\u041c\u039c", "N": "\u039d", "O": "\u041e\u039f", "P": "\u0420\u03a1", "S": "\u0405",
    "T": "\u0422\u03a4", "X": "\u0425\u03a7", "Y": "\u0423\u03a5\u04ae", "Z": "\u0396",
    "a": "\u0430\u03b1\u0251\u1d00", "b": "\u0432\u03b2\u0299", "c": "\u0441\u03f2\u1d04",
    "d": "\u0501\u1d05", "e": "\u0435\u03b5\u1d07", "f": "\ua730", "g": "\u0261\u0262",
    "h": "\u04bb\u043d\u029c", "i": "\u0456\u03b9\u0131\u026a", "j": "\u0458\u03f3\u1d0a",
    "k": "\u043a\u03ba\u1d0b", "l": "\u04cf\u029f", "m": "\u043c\u1d0d", "n": "\u0578\u0274",
    "o": "\u043e\u03bf\u0585\u1d0f", "p": "\u0440\u03c1\u1d18", "q": "\u051b", "r": "\u0280",
    "s": "\u0455\ua731", "t": "\u0442\u03c4\u1d1b", "u": "\u03c5\u057d\u1d1c",
    "v": "\u03bd\u0475\u1d20", "w": "\u051d\u1d21", "x": "\u0445\u03c7", "y": "\u0443\u04af\u028f",
    "z": "\u1d22", "-": "\u2010\u2011\u2012\u2013\u2014\u2212", ".": "\xb7\u2022",
    "'": "\u2018\u2019\u02bc", '"': "\u201c\u201d\xab\xbb", "": "\u115f\u1160\u3164\uffa0",
}  # fmt: skip
_PLAIN = {twin: plain for plain, twins in _LOOKALIKES.items() for twin in twins}
_OTHER = bytes(code for code in range(128) if not chr(code).isalnum())
_UPPER, _LOWER = string.ascii_uppercase.encode(), string.ascii_lowercase.encode()
_LOWERED = bytes.maketrans(_UPPER, _LOWER)
_SPACED = bytes.maketrans(_UPPER + _OTHER, _LOWER + b" " * len(_OTHER))


def _plain(char: str) -> str:
    if char.isascii() or char in _PLAIN:
        return _PLAIN.get(char, char)
    if char.isalnum():
        return str(int(char)) if char.isdecimal() else char.casefold()
    return "" if unicodedata.category(char) in ("Cf", "Mn", "Me") else " "


class _Folds(dict[int, str]):
    # One character at a time, because normalising a whole text is quadratic in a run of accents.
    def __missing__(self, code: int) -> str:
        char = chr(code)
        if 0xE0020 <= code < 0xE007F:  # Unicode tags mirror ASCII
            plain = chr(code - 0xE0000)
        elif char in _PLAIN or (parts := unicodedata.normalize("NFKD", char)) == char:
            plain = _plain(char)
        else:
            plain = "".join(map(_plain, parts)) if len(parts) <= 3 else " "
        if len(self) >= 50_000:
            self.clear()
        self[code] = plain
        return plain


_FOLDS = _Folds()


def fold(text: str) -> str:
    """Without accents, lookalikes or invisible characters. ASCII keeps its case, which Base64 needs."""
    return text if text.isascii() else text.translate(_FOLDS)


def squeeze(folded: str) -> str:
    """Only the letters and digits, in lower case."""
    return folded.encode().translate(_LOWERED, _OTHER).decode()


def words(folded: str) -> list[str]:
    """The runs of letters and digits, in lower case."""
    return folded.encode().translate(_SPACED).decode().split()
