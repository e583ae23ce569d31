"""The other ways to read a text. Each decoder runs only when the text shows signs of its encoding."""

import re
import string
from binascii import a2b_base64
from collections.abc import Iterable, Iterator
from html.entities import html5

from perdure.scoring.text.alphabets import MORSE, NATO
from perdure.scoring.text.folding import words

_SHAPES = bytes.maketrans((string.ascii_letters + string.digits).encode(), b"a" * 26 + b"A" * 26 + b"0" * 10)
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_NOT_BASE64 = bytes(code for code in range(256) if not re.match(rb"[\w+/-]", bytes([code])))
_BASE64 = re.compile(rb"[\w+/-]{6,}")
_BASE32 = re.compile(rb"[A-Z2-7]{7,}+(?:\s{1,2}[A-Z2-7]++)*+|[a-z2-7]{16,}")
_FIVE_BITS = bytes.maketrans(
    (string.ascii_letters + "234567").encode(), b"0123456789abcdefghijklmnop" * 2 + b"qrstuv"
)
_HEX = re.compile(rb"[0-9a-f]{4,}|\b[0-9a-f]{2}\b")
_BITS = re.compile(rb"[01]{6,}")
_NUMBER = re.compile(rb"\b[0-9]{2,5}\b")
_READABLE_ASCII = bytes(code in b"\t\n\r" or 32 <= code < 127 for code in range(256))
_READABLE = re.compile(r"[^\x00-\x08\x0e-\x1f\x7f\ufffd]{4,}")
_ESCAPE = re.compile(
    r"(%[0-9a-f]{2}(?:%[0-9a-f]{2})*+|\\x[0-9a-f]{2}(?:\\x[0-9a-f]{2})*+|\\[0-3][0-7]{2}|\\[nrt]"
    r"|\\u\{[0-9a-f]{1,6}\}|\\u000[0-9a-f]{5}|\\u[0-9a-f]{4}|u\+[0-9a-f]{4,5}"
    r"|&#x[0-9a-f]{1,6};?|&#[0-9]{1,7};?|&[a-z]{2,20};)",
    re.IGNORECASE | re.ASCII,
)
_MORSE = {signal: character for character, signal in MORSE.items() if character.isalnum()}
_SIGNAL = re.compile(r"[.-]+|/")
_CALLS = (*NATO.values(), "alpha", "juliet", "whisky")
_DIGITS = "zero one two three four five six seven eight nine"
_SPOKEN = {
    **{word: word[0] for word in _CALLS},
    **{word: str(digit) for digit, word in enumerate(_DIGITS.split())},
    "niner": "9",
    **dict.fromkeys(("ray", "dash", "hyphen", "underscore", "space", "capital", "lowercase"), ""),
}
_SPOKEN_WORDS = frozenset(_SPOKEN)
_AS_IN = re.compile(r"\b[a-z] (?:as in|for) ")


def readings(folded: str, size: int, *, short: bool, ascii_only: bool) -> Iterator[tuple[str, str]]:
    """Each encoding's name and what it decodes to, where that could hold `size` letters and digits."""
    raw = folded.encode()
    shape = raw.translate(_SHAPES).decode()
    # Prose has few capitals or digits in the middle of a word.
    odd = shape.count("aA") + shape.count("AA") + shape.count("a0") + shape.count("0A")
    sieve = _ascii if ascii_only and not short else _unicode
    if odd > (0 if short else size // 8) or "a" * 16 in shape:
        yield "Base64", sieve(_base64(raw, short))
        if "A" * 7 in shape.replace("0", "A") or "a" * 16 in shape.replace("0", "a"):
            yield "Base32", sieve([_base32(raw)])
    if shape.count("0") >= size:
        digits = b"".join(_HEX.findall(raw.lower().replace(b"0x", b" "))).decode()
        yield "hex", sieve(bytes.fromhex(part[: len(part) & ~1]) for part in (digits, digits[1:]))
        if "0" * 6 in shape:
            yield "binary", sieve([_binary(raw)])
        if shape.count("00") >= size:
            yield "decimal codes", "".join(map(chr, map(int, _NUMBER.findall(raw))))
    escaped = "%" in folded or "\\" in folded or "&" in folded or "U+" in folded
    if escaped and (plain := unescape(folded)) != folded:
        yield "escapes", plain
    if (marks := folded.replace("-", ".")).count(".") > size and ".." in marks:
        yield "Morse code", "".join([_MORSE.get(signal, " ") for signal in _SIGNAL.findall(folded)])
    if len(_SPOKEN_WORDS.intersection(said := words(folded))) > (1 if short else 2):
        said = _AS_IN.sub("", " ".join(said)).split()
        yield "spelling words", " ".join([_SPOKEN.get(word, word) for word in said])


def unescape(text: str) -> str:
    """Undoes percent, HTML and backslash escapes."""
    parts = _ESCAPE.split(text)
    meanings = {escape: _meaning(escape) for escape in set(parts[1::2])}
    parts[1::2] = map(meanings.__getitem__, parts[1::2])
    return "".join(parts)


def _meaning(escape: str) -> str:
    low = escape.lower()
    if low.startswith(("%", "\\x")):
        return bytes.fromhex(low.replace("%", "").replace("\\x", "")).decode(errors="replace")
    if low[0] == "&" and low[1] != "#":
        return html5.get(escape[1:], escape)
    if len(low) == 2:
        return " "
    base = 16 if "x" in low or "u" in low else 10 if low[0] == "&" else 8
    return chr(min(int(low.strip("\\&#xu+{};"), base), 0x10FFFF))


def _ascii(decoded: Iterable[bytes]) -> str:
    """The runs of 8 or more printable characters. A pattern would take ten times as long over the noise."""
    data, runs, end = b"\xff".join(decoded), [], 0
    mask = data.translate(_READABLE_ASCII) + b"\0"
    while (start := mask.find(b"\1" * 8, end)) >= 0:
        end = mask.find(b"\0", start)
        runs.append(data[start:end])
    return b"\n".join(runs).decode()


def _unicode(decoded: Iterable[bytes]) -> str:
    return "\n".join(_READABLE.findall(b"\xff".join(decoded).decode(errors="replace")))


def _base64(raw: bytes, short: bool) -> Iterator[bytes]:
    if short:  # token by token, so that noise from the next word cannot hide a word's edge
        streams = list(dict.fromkeys(_BASE64.findall(raw)))
    else:  # every stretch of the text is aligned in one of four
        whole = raw.translate(None, _NOT_BASE64)
        streams = [whole[start:] for start in range(4)]
    for stream in streams:
        yield a2b_base64(stream.translate(_URL_SAFE) + (b"A==" if len(stream) % 4 == 1 else b"=="))


def _base32(raw: bytes) -> bytes:
    runs = [run.translate(_FIVE_BITS, b" \t\n\r\v\f") for run in _BASE32.findall(raw)]
    digits = b"".join([run + b"0" * (-len(run) % 8) for run in runs])
    return int(digits or b"0", 32).to_bytes(len(digits) * 5 // 8)  # far faster than base64.b32decode


def _binary(raw: bytes) -> bytes:
    bits = b"".join([run.zfill(len(run) + -len(run) % 8) for run in _BITS.findall(raw)])
    return int(bits or b"0", 2).to_bytes(len(bits) // 8)
