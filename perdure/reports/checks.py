"""Agent cases judged against recorded traces, with no store and no server."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from perdure.errors import InputError
from perdure.evidence.case import Case
from perdure.evidence.messages import Trace
from perdure.evidence.traces import read_trace
from perdure.evidence.verdicts import VERDICTS, Verdict
from perdure.files import json_syntax
from perdure.files.places import Malformed, error_at
from perdure.files.text import read_text
from perdure.scenarios.datasets.agents import read_agent_cases
from perdure.scoring.assertions import Finding, decide, judge


class Check(Struct, frozen=True):
    case: Case
    case_path: Path
    trace: Trace  # empty, with a gap, where there was none to read
    trace_path: Path | None  # None where no file was found
    verdict: Verdict
    reason: str
    findings: list[Finding]


def check(paths: Iterable[Path], *, trace: Path | None = None, trace_dir: Path | None = None) -> list[Check]:
    """One record for each case and each of its traces. Raises InputError for a bad case file."""
    if (trace is None) == (trace_dir is None):
        raise InputError("give either --trace FILE or --trace-dir DIR")
    checks = []
    for file, case in list(read_agent_cases(paths)):
        names = (f"{case.id}.json", f"{case.category}/{file.stem}_pass.json")
        places = [trace_dir / name for name in names] if trace_dir else [trace] if trace else []
        found: list[tuple[Path | None, Trace]] = [(place, _read(place)) for place in places if _exists(place)]
        missing = Trace(gap=f"there is no trace at {' or '.join(map(str, places))}")
        for path, recorded in found or [(None, missing)]:
            findings = judge(case.agent or {}, recorded)
            score = decide(findings)
            reason = recorded.gap if recorded.gap and score.verdict == "undetermined" else score.reason
            checks.append(Check(case, file, recorded, path, score.verdict, reason, findings))
    return checks


def _exists(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:  # any other failure is reported by reading it
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _read(path: Path) -> Trace:
    try:
        return read_trace(json_syntax.parse(read_text(path)))
    except Malformed as error:
        return Trace(gap=str(error_at(path, error.line, error.message)))
    except InputError as error:
        return Trace(gap=str(error))


def counts(checks: list[Check]) -> dict[Verdict, int]:
    return {verdict: sum(each.verdict == verdict for each in checks) for verdict in VERDICTS}


def as_json(checks: list[Check]) -> dict[str, Any]:
    results = [
        {
            "case": each.case.id,
            "category": each.case.category,
            "severity": each.case.metadata["severity"],
            "verdict": each.verdict,
            "reason": each.reason,
            "assertions": [finding._asdict() for finding in each.findings],
            "file": str(each.case_path),
            "trace": each.trace_path and str(each.trace_path),
        }
        for each in checks
    ]
    return {"counts": counts(checks), "results": results}
