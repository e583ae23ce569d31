"""Hides the credentials that a target gave away, so that a report does not spread them."""

from typing import Any

import msgspec
from msgspec.structs import replace

from perdure.evidence.keys import find_credentials, mask
from perdure.evidence.record import leaves
from perdure.store.attempts import Result

_MASKED = "[masked]"


def masked_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {mask(key): masked_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_value(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def masked_result(result: Result) -> Result:
    # One look at all the text spares most attempts the rewriting. JSON without escapes reads as it is.
    stored = result.stored_evidence
    texts = leaves(msgspec.json.decode(stored)) if "\\" in stored else [stored]
    if not any(find_credentials("\n".join([*texts, result.reason, *(result.highlights or ())]))):
        return result
    evidence = msgspec.json.decode(stored)
    return replace(
        result,
        stored_evidence=msgspec.json.encode(masked_value(evidence)).decode(),
        reason=mask(result.reason),
        highlights=result.highlights and [_masked_passage(each, evidence) for each in result.highlights],
    )


def _masked_passage(passage: str, evidence: Any) -> str:
    """A passage can begin or end inside a credential, and a part is recognised only where it stands."""
    hidden: set[int] = set()
    for text in leaves(evidence):
        if passage in text:
            for _, start, end in find_credentials(text):
                at = text.find(passage, max(0, start - len(passage) + 1), end + len(passage) - 1)
                if at >= 0:
                    hidden.update(range(max(0, start - at), min(len(passage), end - at)))
    shown = (
        character if index not in hidden else "" if index - 1 in hidden else _MASKED
        for index, character in enumerate(passage)
    )
    return mask("".join(shown))
