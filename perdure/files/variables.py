"""`${VAR}` and `${VAR:-default}` in parsed data, where a variable's value cannot alter the structure."""

import os
import re
from typing import Any

from perdure.files.documents import Document
from perdure.files.places import Place

_REFERENCE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<default>(?:(?!\$\{)[^}])*))?\})?")


def expand(document: Document, value: Any, place: Place = ()) -> Any:
    """A copy of `value`, which stands at `place`, with its variables filled in. Keys are left alone."""
    if isinstance(value, dict):
        return {key: expand(document, item, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(document, item, (*place, index)) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value

    def replacement(match: re.Match[str]) -> str:
        if match[0] == "$${":
            return "${"
        if not (name := match["name"]):
            raise document.error(
                place, "write a variable as ${NAME} or ${NAME:-default}, a literal ${ as $${"
            )
        text: str | None = os.environ.get(name) or match["default"]
        if text is None:
            state = "empty" if name in os.environ else "not set"
            raise document.error(place, f"the environment variable {name} is {state}; give it a value")
        return text

    return _REFERENCE.sub(replacement, value)
