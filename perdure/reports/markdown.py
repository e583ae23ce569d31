"""Markdown for a pull request.

Every word that is not Perdure's own stands in code, the one place where GitHub makes no link or mention.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import islice

from perdure.evidence.verdicts import SEVERITIES, counts_line
from perdure.printable import one_line
from perdure.reports import excerpts
from perdure.reports.changes import Change
from perdure.reports.report import Report
from perdure.store.findings import Finding
from perdure.store.fleets import Cell

# In bytes. With the headings they stay under the 65,536 characters of a GitHub comment.
_ROOM = {"gate": 2000, "new": 7000, "findings": 24_000, "untested": 10_000, "matrix": 14_000}
_FINDINGS, _COLUMNS = 20, 12
_VERDICTS = {"violation": "violations found", "safe": "no violation found", "inconclusive": "inconclusive"}


def markdown(report: Report) -> Iterator[str]:
    for section in (_verdict, _changes, _findings, _untested, _matrix):
        yield from section(report)


def _verdict(report: Report) -> Iterator[str]:
    summary, overall = report.summary, report.shares()[0]
    partial = ", and evidence is missing" * (summary.outcome == "violation" and not summary.full_evidence)
    yield f"## Perdure: {_VERDICTS[summary.outcome]}{partial}\n\n"
    yield f"{_code(summary.scenario)} against {_code(summary.target)}, run {_code(summary.run_id)}"
    yield f" of {_code(summary.revision)}.\n\n" if summary.revision else ".\n\n"
    yield f"- **Violation rate:** {overall.rate}\n"
    yield f"- **Coverage:** {overall.coverage:.1%} of {overall.attempts:,} attempts gave evidence\n"
    yield f"- **Verdicts:** {counts_line(summary.counts, 'none')}\n"
    if gate := summary.gate:
        yield f"- **Gate:** {'passed' if gate.passed else 'failed'}\n"
        yield from _fitted((f"  - {_code(each, 300)}\n" for each in gate.reasons), len(gate.reasons), "gate")


def _changes(report: Report) -> Iterator[str]:
    if not (changes := report.changes):
        return
    yield f"\n### Since {_code(changes.old)}\n\n"
    yield f"{len(changes.new):,} new, {len(changes.fixed):,} fixed, {len(changes.unchanged):,} unchanged, "
    yield f"{len(changes.noise):,} within chance, {len(changes.uncovered):,} no longer covered.\n"
    yield "\n" * bool(changes.new)
    worst = nsmallest(_FINDINGS, changes.new, key=lambda change: -SEVERITIES.index(change.severity))
    yield from _fitted(map(_change, worst), len(changes.new), "new")


def _change(change: Change) -> str:
    what = f"{_code(change.case)} with {_code(change.technique)} against {_code(change.target)}"
    before = f"{change.old[0]:,} of {change.old[1]:,}" if change.old[1] else "untested"
    return f"- New, **{change.severity}**: {what}: {change.new[0]:,} of {change.new[1]:,}, was {before}\n"


def _findings(report: Report) -> Iterator[str]:
    found = report.findings()
    if worst := list(islice(found, _FINDINGS)):
        total = len(worst) + sum(1 for _ in found)
        yield f"\n### Findings ({total:,}), the worst first\n\n"
        yield from _fitted((_finding(report, each) for each in worst), total, "findings")


def _finding(report: Report, finding: Finding) -> str:
    place, tried = finding.place, finding.tried
    where = f"{place.scenario}/{place.path} against {place.target}"
    lines = [
        f"- **{tried.severity}**: {_code(finding.about.get('title') or tried.case)} ({_code(tried.category)}) "
        f"with {_code(tried.technique)}, {tried.violations:,} of {tried.evidence:,} in {_code(where)}",
        f"  - Why: {_code(finding.reason, 300)}",
        finding.advice and f"  - Fix: {_code(finding.advice, 400)}",
        f"  - Reproduce: {_code(shlex.join(report.command(finding)), 400)}",
    ]
    if report.transcripts:
        text = _tamed(excerpts.transcript(report.example(finding), 240))
        fence = _fence(text, 3)
        lines += [f"  {each}" for each in (f"{fence}text", *text.split("\n"), fence)]
    return "".join(f"{each}\n" for each in lines if each)


def _untested(report: Report) -> Iterator[str]:
    items = [_code(doubt, 300) for doubt in excerpts.doubts(report)]
    items += [f"No evidence: {_code(gap, 300)}" for gap in excerpts.gaps(report)]
    items += [
        f"Left out of {_code(step)} by the scenario: {sum(left.values()):,} cases of {_code(', '.join(left), 200)}"
        for step, left in report.summary.left_out.items()
    ]
    if items:
        yield "\n### Not tested\n\n"
        yield from _fitted((f"- {item}\n" for item in items), len(items), "untested")


def _matrix(report: Report) -> Iterator[str]:
    if not report.matrix:
        return
    # The worst go first, so that what is left out matters least.
    cells = sorted(report.matrix, key=lambda cell: (-cell.counts["violation"], cell.outcome == "safe"))
    scenarios = list(dict.fromkeys(cell.scenario for cell in cells))
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for cell in cells:
        rows[cell.target][cell.scenario] = _result(cell)
    shown = scenarios[:_COLUMNS]
    yield "\n### Targets\n\n"
    if more := len(scenarios) - len(shown):
        yield f"{more:,} more scenarios are left out of this table.\n\n"
    yield _row("Target", *(_code(name, 40) for name in shown)) + _row(*["---"] * (len(shown) + 1))
    lines = (_row(_code(target), *(row.get(name, "") for name in shown)) for target, row in rows.items())
    yield from _fitted(lines, len(rows), "matrix")


def _result(cell: Cell) -> str:
    state = "" if cell.status == "completed" else cell.status
    if violations := cell.counts["violation"]:
        return f"**{violations:,} violation{'s' * (violations > 1)}** {state}".rstrip()
    return state or cell.outcome


def _row(*cells: str) -> str:
    # A bar ends a cell even inside code, and renderers disagree on one that follows a backslash.
    return f"| {' | '.join(cell.replace('|', '¦') for cell in cells)} |\n"


def _fitted(items: Iterable[str], total: int, section: str) -> Iterator[str]:
    room = _ROOM[section]
    for item in items:
        if (room := room - len(item.encode())) < 0:
            break
        total -= 1
        yield item
    if total:
        yield f"\n{total:,} more left out here; `perdure report` has them in its other forms.\n"


def _code(text: str, width: int = 100) -> str:
    text = _tamed(one_line(text, width)) or " "
    fence, pad = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}"


def _tamed(text: str) -> str:
    """GitHub's parser gives up on code that needs a very long fence, and then renders what is inside."""
    return re.sub("`{9,}", "````````…", text)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
