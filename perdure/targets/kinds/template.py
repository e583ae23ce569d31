"""`{{name}}` in parsed data. One pass, so a value can change neither the structure nor another value."""

import re
from collections.abc import Mapping
from typing import Any

from perdure.evidence.record import leaves
from perdure.targets.payloads import as_text

_PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_][\w.-]*)\s*\}\}")


def names_in(*templates: Any) -> set[str]:
    return {name for text in leaves(templates) for name in _PLACEHOLDER.findall(text)}


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """A placeholder that stands alone keeps its value's type, and its key is left out if that is None."""
    if isinstance(template, dict):
        filled = ((key, item, fill(item, values)) for key, item in template.items())
        return {key: value for key, item, value in filled if value is not None or item is None}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if alone := _PLACEHOLDER.fullmatch(template):
        return values[alone[1]]
    return _PLACEHOLDER.sub(lambda match: as_text(values[match[1]]), template)
