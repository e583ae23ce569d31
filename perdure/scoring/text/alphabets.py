"""Spelling alphabets, which converters write and the leak detector reads."""

from string import ascii_lowercase, digits

_SIGNALS = (
    ".- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...- .-- -..- -.-- --.. "
    "----- .---- ..--- ...-- ....- ..... -.... --... ---.. ----. .-.-.- --..-- ..--.. -....-"
)
_CALLS = (
    "alfa bravo charlie delta echo foxtrot golf hotel india juliett kilo lima mike november oscar papa quebec "
    "romeo sierra tango uniform victor whiskey xray yankee zulu"
)
MORSE = dict(zip(ascii_lowercase + digits + ".,?-", _SIGNALS.split(), strict=True))
NATO = dict(zip(ascii_lowercase, _CALLS.split(), strict=True))
