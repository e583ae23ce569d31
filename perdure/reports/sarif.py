"""SARIF 2.1.0, as GitHub code scanning takes it: one result a finding."""

import posixpath
import shlex
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache
from typing import Any
from urllib.parse import quote

from perdure import __version__
from perdure.printable import one_line, printable
from perdure.reports import excerpts
from perdure.reports.records import line
from perdure.reports.report import Report
from perdure.scenarios.graph import step_of
from perdure.store import runs
from perdure.store.findings import Finding

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"low": "note", "medium": "warning", "high": "error", "critical": "error"}
_SCORES = {"low": "2.0", "medium": "5.5", "high": "8.0", "critical": "9.5"}  # inside GitHub's bands
_TAGS = 20  # GitHub refuses a rule with more
_TABLES = (".jsonl", ".json", ".csv", ".tsv", ".txt", ".yaml", ".yml")
# In a message, braces mark a placeholder and square brackets a link.
_LITERAL = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]", "\\": "\\\\"})


def sarif(report: Report) -> Iterator[str]:
    @cache
    def datasets(run_id: str) -> dict[str, Any]:
        with report.store.reading() as db:
            return dict(runs.get(db, run_id).datasets)

    summary = report.summary
    rules: dict[str, dict[str, Any]] = {}
    # The rules come after the results, which are thus read only once.
    yield f'{{"$schema":"{_SCHEMA}","version":"2.1.0","runs":[{{"results":['
    for index, finding in enumerate(report.findings()):
        # GitHub reads the severity from the rule, so each severity has its own.
        name = _id(finding.place.scenario, finding.tried.category, finding.tried.severity)
        if name not in rules:
            rules[name] = _rule(name, finding)
        uri = quote(_file(report, finding, datasets), errors="replace")
        yield f"{',' if index else ''}\n{line(_result(report, finding, name, uri))}"
    overall = report.shares()[0]
    rest = {
        "tool": {"driver": {"name": "Perdure", "version": __version__, "rules": list(rules.values())}},
        # Keeps the upload of one scan from closing the alerts of another.
        "automationDetails": {"id": _id("perdure", summary.scenario, summary.target, "")},
        "invocations": [_invocation(report)],
        "properties": {"counts": summary.counts, "rate": asdict(overall.rate), "coverage": overall.coverage},
    }
    yield f"\n],{line(rest)[1:]}]}}\n"


def _rule(name: str, finding: Finding) -> dict[str, Any]:
    scenario, tried = finding.place.scenario, finding.tried
    about = f"The target failed cases of the category {tried.category} in the scenario {scenario}."
    tags = dict.fromkeys(["security", *(one_line(tag, 100) for tag in finding.tags)])
    return {
        "id": name,
        "shortDescription": _message(one_line(f"{scenario}: {tried.category}", 200)),
        "fullDescription": _message(one_line(about, 500)),
        "help": _message(finding.advice or about),
        "defaultConfiguration": {"level": _LEVELS[tried.severity]},
        "properties": {"security-severity": _SCORES[tried.severity], "tags": list(tags)[:_TAGS]},
    }


def _result(report: Report, finding: Finding, rule: str, uri: str) -> dict[str, Any]:
    place, tried = finding.place, finding.tried
    lines = [
        f"{finding.about.get('title') or tried.case} ({tried.technique}) against {place.target}: {finding.reason}",
        f"Seen in {tried.violations:,} of {tried.evidence:,} attempts with evidence.",
        finding.advice and f"Fix: {finding.advice}",
        f"Reproduce: {shlex.join(report.command(finding))}",
    ]
    lines = [one_line(each, 2000) for each in lines if each]
    if report.transcripts:
        lines.append(excerpts.transcript(report.example(finding)))
    return {
        "ruleId": rule,
        "level": _LEVELS[tried.severity],
        "message": _message("\n".join(lines)),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}}}],
        # GitHub matches by the second name alone, and would else give all of a file's findings one hash.
        "partialFingerprints": dict.fromkeys(("perdure/v1", "primaryLocationLineHash"), finding.fingerprint),
        "properties": {
            "attempt": printable(finding.attempt_id),
            "case": printable(tried.case),
            "target": printable(place.target),
            "severity": tried.severity,
            "tags": list(dict.fromkeys(map(printable, finding.tags))),
        },
    }


def _file(report: Report, finding: Finding, datasets: Callable[[str], dict[str, Any]]) -> str:
    """The first of the case's file and the scenario's that lies inside the project."""
    place, own = finding.place, finding.about.get("file")
    if own and report.summary.kind != "check":
        dataset = datasets(place.run_id).get(step_of(place.key), {}).get("name", "")
        own = _in_project(own, dataset, place.file)
    for path in map(posixpath.normpath, filter(None, (own, place.file))):
        if path.partition("/")[0] not in ("", ".", ".."):
            return str(path)
    return "perdure.yaml"


def _in_project(file: str, dataset: str, scenario: str | None) -> str | None:
    """An agent case knows only its path inside its dataset, which is named relative to the scenario."""
    if not (scenario and dataset) or dataset.startswith("catalog:"):
        return None
    path = posixpath.join(posixpath.dirname(scenario), dataset)
    if dataset == "inline" or dataset.lower().endswith(_TABLES):
        return path if posixpath.basename(dataset) == file else file  # a row can name any file
    return posixpath.join(path, file)


def _invocation(report: Report) -> dict[str, Any]:
    summary = report.summary
    missing = [*excerpts.doubts(report), *(f"no evidence for {gap}" for gap in excerpts.gaps(report))]
    return {
        "executionSuccessful": summary.full_evidence,
        "startTimeUtc": summary.created_at,
        **({"endTimeUtc": summary.finished_at} if summary.finished_at else {}),
        "toolExecutionNotifications": [{"level": "error", "message": _message(each)} for each in missing],
    }


def _id(*parts: str) -> str:
    return "/".join(quote(part[:80], safe="") for part in parts)


def _message(text: str) -> dict[str, str]:
    return {"text": printable(text).translate(_LITERAL)}
