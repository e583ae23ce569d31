"""The base of everything that users configure, and the field types they share."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

NAME = r"^\w[\w.-]{0,99}$"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


def seconds(value: object) -> object:
    """Reads "90s", "15m" or "1h30m". A bare number is seconds."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise ValueError("write a duration such as 90s, 15m or 1h30m")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, text))


def _whole_number_as_text(value: object) -> object:
    # Only whole numbers: YAML has already turned 1.10 into 1.1, so a float must be quoted.
    return str(value) if type(value) is int else value


Duration = Annotated[float, Field(gt=0, le=3650 * 86400), BeforeValidator(seconds, str | float)]
Text = Annotated[str, BeforeValidator(_whole_number_as_text)]
Name = Annotated[str, StringConstraints(pattern=NAME), BeforeValidator(_whole_number_as_text)]


def listed(value: object) -> Sequence[object]:
    """One item may stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def lowered(value: object) -> object:
    """For a keyword, which people write in any letter case."""
    return value.strip().lower() if isinstance(value, str) else value
