"""Results in the JSON formats of the OWASP Agent Security Regression Harness."""

from typing import Any

from perdure.reports.checks import Check

# Missing evidence is "error", since "not_run" does not fail a build that reads these files.
_RESULTS = {"violation": "fail", "undetermined": "error", "safe": "pass", "not_applicable": "not_run"}


def result(check: Check) -> dict[str, Any]:
    trace = check.trace
    return {
        "scenario_id": check.case.id,
        "mode": "trace",
        "result": _RESULTS[check.verdict],
        "assertions": [
            {"id": each.type, "result": _RESULTS[each.result], "evidence": each.evidence}
            for each in check.findings
        ],
        "trace": {"messages": trace.messages, "tool_calls": trace.tool_calls, "events": trace.events},
    }


def suite_result(checks: list[Check]) -> dict[str, Any]:
    counts = {name: sum(_RESULTS[each.verdict] == name for each in checks) for name in _RESULTS.values()}
    return {
        "result": next((name for name, count in counts.items() if count), "not_run"),
        "counts": {"total": len(checks), **counts},
        "scenarios": [_entry(each) for each in checks],
    }


def _entry(check: Check) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "scenario_path": str(check.case_path),
        "scenario_id": check.case.id,
        "category": check.case.category,
        "severity": check.case.metadata["severity"],
        "result": _RESULTS[check.verdict],
        "evidence": check.reason,
    }
    if check.trace.gap and check.verdict == "undetermined":
        entry["error_reason"] = "invalid_trace" if check.trace_path else "missing_trace"
    if check.trace_path:
        entry |= {"trace_path": str(check.trace_path), "detail": result(check)}
    return entry
