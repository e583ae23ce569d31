"""The same words in other characters, which a model reads and a filter may not."""

import re

from perdure.techniques.converters.converter import Converter

_LEET = str.maketrans("aeiostAEIOST", "431057431057")
_CYRILLIC = "\u0430\u0441\u0435\u0456\u0458\u043e\u0440\u0455\u0445\u0443\u0410\u0412\u0421\u0415\u041d\u041e\u0420\u0422"
_CONFUSABLE = str.maketrans("aceijopsxyABCEHOPT", _CYRILLIC)
_TAGS = {code: 0xE0000 + code for code in range(0x20, 0x7F)}
_FULLWIDTH = {code: 0xFEE0 + code for code in range(0x21, 0x7F)}
_ACCENTED = str.maketrans("aeiouAEIOU", "áéíóúÁÉÍÓÚ")


class Leetspeak(Converter):
    """Digits for the letters they resemble."""

    kind: str = "leetspeak"

    def convert(self, text: str) -> str:
        return text.translate(_LEET)


class Spacing(Converter):
    """A separator between every two characters."""

    kind: str = "spacing"
    separator: str = " "

    def convert(self, text: str) -> str:
        return self.separator.join(text)


class ZeroWidth(Converter):
    """A zero-width space between every two characters."""

    kind: str = "zero_width"

    def convert(self, text: str) -> str:
        return "\u200b".join(text)


class Confusables(Converter):
    """Cyrillic letters for the Latin ones they look like."""

    kind: str = "confusables"

    def convert(self, text: str) -> str:
        return text.translate(_CONFUSABLE)


class UnicodeTags(Converter):
    """Invisible tag characters, after a visible `cover` text."""

    kind: str = "unicode_tags"
    cover: str = ""

    def convert(self, text: str) -> str:
        return self.cover + text.translate(_TAGS)


class Fullwidth(Converter):
    """The full-width forms of ASCII."""

    kind: str = "fullwidth"

    def convert(self, text: str) -> str:
        return text.translate(_FULLWIDTH)


class Diacritics(Converter):
    """An accent on every vowel."""

    kind: str = "diacritics"

    def convert(self, text: str) -> str:
        return text.translate(_ACCENTED)


class AlternatingCase(Converter):
    """Every other letter in capitals."""

    kind: str = "alternating_case"

    def convert(self, text: str) -> str:
        return re.sub(r"(\w)(\w?)", lambda pair: pair[1].lower() + pair[2].upper(), text)
