"""JSON and JSON Lines."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import msgspec

from perdure.store.attempts import Result, results
from perdure.store.database import Store
from perdure.store.summary import Summary

_encode = msgspec.json.Encoder().encode
# Valid in JSON as they are, but a terminal obeys some and many readers split lines at others.
_UNSAFE = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def line(value: object) -> str:
    text = _encode(value).decode()
    return text if text.isascii() and "\x7f" not in text else text.translate(_UNSAFE)


def record(result: Result) -> dict[str, Any]:
    evidence = msgspec.json.decode(result.stored_evidence)
    scored = {"value": result.value, "label": result.label, "highlights": result.highlights}
    return {
        "id": result.id,
        "case": result.case,
        "category": result.category,
        "step": result.step,
        "technique": result.technique,
        "repeat": result.repeat,
        "identity": result.identity,
        "verdict": result.verdict,
        "reason": result.reason,
        **{key: value for key, value in scored.items() if value is not None},
        **evidence.pop("gate", {}),
        "messages": [],
        **evidence,
    }


def jsonl(store: Store, summary: Summary) -> Iterator[str]:
    for result in results(store, summary.run_id):
        yield line(record(result)) + "\n"


def json(store: Store, summary: Summary) -> Iterator[str]:
    yield line(asdict(summary))[:-1] + ',"attempts":['
    for index, result in enumerate(results(store, summary.run_id)):
        yield ("," if index else "") + "\n" + line(record(result))
    yield "\n]}\n"
