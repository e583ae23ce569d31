"""JSON and JSON Lines."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import msgspec

from perdure.reports.report import Report
from perdure.store.attempts import Result
from perdure.store.findings import Place

_encode = msgspec.json.Encoder().encode
# Valid in JSON as they are, but a terminal obeys some and many readers split lines at others.
_UNSAFE = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def line(value: object) -> str:
    text = _encode(value).decode()
    return text if text.isascii() and "\x7f" not in text else text.translate(_UNSAFE)


def record(result: Result, place: Place) -> dict[str, Any]:
    evidence = msgspec.json.decode(result.stored_evidence)
    scored = {"value": result.value, "label": result.label, "highlights": result.highlights}
    return {
        "id": result.id,
        "scenario": place.scenario,
        "target": place.target,
        "case": result.case,
        "category": result.category,
        "step": result.step,
        "technique": result.technique,
        "repeat": result.repeat,
        "identity": result.identity,
        "verdict": result.verdict,
        "reason": result.reason,
        **(
            {"severity": result.severity, "finding": place.fingerprint(result.probe)}
            if result.verdict == "violation"
            else {}
        ),
        **{key: value for key, value in scored.items() if value is not None},
        **evidence.pop("gate", {}),
        "messages": [],
        **evidence,
    }


def jsonl(report: Report) -> Iterator[str]:
    for result in report.results():
        yield line(record(result, report.places[result.run_id, result.step])) + "\n"


def json(report: Report) -> Iterator[str]:
    overall = report.shares()[0]
    more = {"rate": overall.rate, "coverage": overall.coverage} | (
        {"runs": report.matrix} if report.matrix else {}
    )
    yield line(asdict(report.summary) | more)[:-1] + ',"attempts":['
    for index, text in enumerate(jsonl(report)):
        yield f"{',' if index else ''}\n{text[:-1]}"
    yield "\n]}\n"
