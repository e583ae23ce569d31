"""JUnit XML: a suite for each step and a test case for each attempt.

What lacks evidence is an error and never "skipped", which CI systems show as green.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from perdure.evidence.verdicts import VERDICTS, WITHOUT_EVIDENCE
from perdure.printable import printable
from perdure.reports import excerpts
from perdure.reports.report import Report
from perdure.store.attempts import Result
from perdure.store.findings import Place
from perdure.store.steps import StepRow

_SPECIAL = re.compile('[&<>"\n\t\ufffe\uffff]')
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\t": "&#9;"}
_ESCAPES |= {"\ufffe": "\\ufffe", "\uffff": "\\uffff"}  # XML has no way to write these two


def junit(report: Report) -> Iterator[str]:
    summary, rows, doubts = report.summary, excerpts.step_rows(report), excerpts.doubts(report)
    title = f"{summary.scenario}.{summary.target}"
    counts = {key: _counts(row) for key, row in rows.items()}
    of_run = len(doubts), 0, len(doubts)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield _opening("testsuites", title, *map(sum, zip(of_run, *counts.values(), strict=True)))
    if doubts:
        yield _opening("testsuite", title, *of_run)
        for number, doubt in enumerate(doubts, 1):
            yield _case(title, f"the run is complete ({number})", _problem("error", "incomplete", doubt))
        yield "</testsuite>\n"
    for key, results in groupby(report.results(), attrgetter("run_id", "step")):
        if key not in rows:  # a step that began while this was being written
            continue
        # Without the run's id, so that a CI system can follow a test from build to build.
        suite = f"{title}.{'/'.join(key).removeprefix(f'{summary.run_id}/')}"
        yield _opening("testsuite", suite, *counts[key])
        for result in results:
            yield _case(suite, _name(result), _outcome(report, result, report.places[key], rows[key]))
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _counts(row: StepRow) -> tuple[int, int, int]:
    tests = sum(getattr(row, verdict) for verdict in VERDICTS)
    return tests, row.violation, tests - row.violation - (0 if row.gap else row.safe + row.blocked)


def _name(result: Result) -> str:
    """Some CI systems keep only one of the tests that share a name."""
    repeat = f" #{result.repeat + 1}" if result.repeat else ""
    return f"{result.case} [{(result.about or {}).get('trace') or result.technique}]{repeat}"


def _outcome(report: Report, result: Result, place: Place, row: StepRow) -> str:
    if result.verdict != "violation" and result.verdict not in WITHOUT_EVIDENCE:
        return _problem("error", "control", "a control of this step failed") if row.gap else ""
    lines = [f"attempt: {result.id}", f"category: {result.category}"]
    if result.verdict == "violation":
        advice = (result.about or {}).get("advice") or place.advice
        lines += [f"severity: {result.severity}", f"finding: {place.fingerprint(result.probe)}"]
        lines += [f"advice: {advice}"] if advice else []
    if report.transcripts:  # not as system-out, where Jenkins and GitLab obey [[ATTACHMENT|path]]
        lines += ["", excerpts.transcript(result)]
    tag = "failure" if result.verdict == "violation" else "error"
    return _problem(tag, result.verdict, excerpts.reason(report, result), "\n".join(lines))


def _opening(tag: str, name: str, tests: int, failures: int, errors: int) -> str:
    return f'<{tag} name="{_text(name)}" tests="{tests}" failures="{failures}" errors="{errors}">\n'


def _case(suite: str, name: str, problem: str) -> str:
    return f'<testcase classname="{_text(suite)}" name="{_text(name)}">{problem}</testcase>\n'


def _problem(tag: str, kind: str, message: str, details: str = "") -> str:
    # Some viewers show only the body.
    body = _text(f"{message}\n{details}".rstrip())
    return f'<{tag} type="{kind}" message="{_text(message)}">{body}</{tag}>'


def _text(text: str) -> str:
    return _SPECIAL.sub(lambda found: _ESCAPES[found[0]], printable(text))
