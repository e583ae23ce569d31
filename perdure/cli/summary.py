"""A run's summary and first findings, for people."""

import shlex
from collections import defaultdict
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from perdure.cli.options import CONFIG
from perdure.cli.terminal import out, out_json, table
from perdure.evidence.record import texts
from perdure.evidence.verdicts import WITHOUT_EVIDENCE, counts_line
from perdure.printable import one_line
from perdure.reports.report import Report
from perdure.store import fleets, runs
from perdure.store.database import Store
from perdure.store.runs import FINISHED
from perdure.store.summary import Summary

_FINDINGS = 5


def tell(store: Store, summary: Summary, *, as_json: bool) -> None:
    """The summary, and a fleet's matrix."""
    cells, live = [], []
    if summary.kind == "fleet":
        with store.reading() as db:
            cells, live = fleets.matrix(db, summary.run_id), runs.get(db, summary.run_id).spec["live"]
    if as_json:
        out_json(
            asdict(summary)
            | ({"fleet": summary.scenario, "runs": cells, "live_left_out": live} if cells else {})
        )
        return
    show(summary)
    if cells:
        out()
        _show_matrix(cells)
    if live:
        out(f"\nLeft out, because a target with live tools is taken only by name: {', '.join(live)}")


def _show_matrix(cells: list[fleets.Cell]) -> None:
    def result(cell: fleets.Cell) -> str:
        if cell.status != "completed":
            return cell.status + (
                f", {cell.counts['violation']:,} violation" if cell.counts["violation"] else ""
            )
        return f"{cell.counts['violation']:,} violation" if cell.outcome == "violation" else cell.outcome

    rows = defaultdict(list)
    for cell in cells:
        rows[cell.target].append(result(cell))
    table(
        [
            ("TARGET", *dict.fromkeys(cell.scenario for cell in cells)),
            *((target, *row) for target, row in rows.items()),
        ]
    )
    for cell in [cell for cell in cells if cell.reason][:20]:
        out(one_line(f"{cell.run_id}: {cell.reason}"))


def show(summary: Summary) -> None:
    usage = summary.usage
    path = [f"{visit.step} ({visit.outcome})" for visit in summary.path] + [" | ".join(summary.active[:10])]
    rows = {
        "Run": f"{summary.run_id}: {summary.scenario} against {summary.target}",
        "Status": f"{summary.status}: {summary.reason}" if summary.reason else summary.status,
        "Waiting": summary.waiting and f"since {summary.waiting.since}: {summary.waiting.reason}",
        "Path": " -> ".join(filter(None, [*path, summary.end_state])),
        "Verdicts": f"{counts_line(summary.counts)} (of {summary.planned:,})",
        "Phases": ", ".join(f"{phase.run_id} ({phase.outcome or 'unfinished'})" for phase in summary.phases),
        "Left out": "; ".join(f"{step}: {counts_line(left)}" for step, left in summary.left_out.items()),
        "Gate": summary.gate
        and ("passed" if summary.gate.passed else f"failed: {'; '.join(summary.gate.reasons)}"),
        "Doubt": "; ".join(summary.doubts[:10]),
        "Used": f"{usage.requests:,} requests, {usage.input_tokens + usage.output_tokens:,} tokens"
        + (f", cost {usage.cost:,.4f}" if usage.cost else ""),
    }
    for label, text in rows.items():
        if text:
            out(f"{label:<9} {one_line(text, 1000)}")


def show_findings(store: Store, summary: Summary) -> None:
    report = Report(store, summary)
    if summary.done:
        overall = report.shares()[0]
        out(f"{'Rate':<9} {overall.rate}; coverage {overall.coverage:.1%}")
    if total := summary.counts["violation"]:
        out(f"\nViolations{f' (the first {_FINDINGS} of {total:,})' if total > _FINDINGS else ''}:")
        for result in islice(report.results(["violation"]), _FINDINGS):
            out(
                one_line(
                    f"- {result.id}: {result.case} [{result.category}, {result.technique}]: {result.reason}"
                )
            )
            for message in result.evidence.messages[-2:]:
                out(f"    {message.role}: {one_line(' '.join(texts(message)), 200)}")
    if summary.gaps:
        first = next(report.results(WITHOUT_EVIDENCE), None)
        example = f", such as {first.case}: {one_line(first.reason)}" if first else ""
        out(f"\nNo evidence for {summary.gaps:,} of {summary.planned:,} attempts{example}")


def next_step(summary: Summary, config: Path) -> str | None:
    options = f" --config {shlex.quote(str(config))}" if config != CONFIG else ""
    run = shlex.quote(summary.run_id)
    if summary.status not in FINISHED:
        return f"Run {run} is {summary.status}: {summary.reason}\nGo on with: perdure resume {run}{options}"
    return (
        f"Redo the attempts without evidence with: perdure retry {run}{options}"
        if summary.gaps or summary.doubts
        else None
    )
