"""Hides the credentials that a target gave away, so that a report does not spread them."""

from typing import Any

import msgspec
from msgspec.structs import replace

from perdure.scoring.keys import find_credentials, mask
from perdure.store.attempts import Result


def masked_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {mask(key): masked_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_value(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def masked_result(result: Result) -> Result:
    # One look at the stored text, with its escapes opened up, spares most attempts the decoding.
    text = (
        f"{result.stored_evidence} {result.reason}".replace("\\n", "\n")
        .replace("\\t", " ")
        .replace("\\r", " ")
        .replace('\\"', '"')
    )
    if not (found := [text[each.start : each.end] for each in find_credentials(text)]):
        return result
    evidence = msgspec.json.encode(masked_value(msgspec.json.decode(result.stored_evidence))).decode()
    # A passage can hold just part of a credential, which is not recognised by itself.
    highlights = [
        "[masked]" if any(passage in key for key in found) else mask(passage)
        for passage in result.highlights or ()
    ]
    return replace(
        result, stored_evidence=evidence, reason=mask(result.reason), highlights=highlights or None
    )
