"""Puts the results of `perdure check` into a passing store, so that every form of report serves them too."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from perdure.evidence.encoding import to_json, to_text
from perdure.evidence.messages import Message
from perdure.evidence.record import Evidence
from perdure.evidence.traces import said
from perdure.evidence.verdicts import outcome
from perdure.identity import digest
from perdure.reports.checks import Check, counts
from perdure.reports.report import Report
from perdure.scenarios.graph import Graph
from perdure.store import runs, steps, turns
from perdure.store.database import Store
from perdure.store.summary import summarize

_NAME = "check"


@contextmanager
def report_of(checks: list[Check], **options: bool) -> Iterator[Report]:
    rows = turns.Batch()
    for number, each in enumerate(checks):
        case, probe = each.case, digest(each.case.asks)
        evidence = Evidence([Message("user", case.texts[0]), *said(each.trace)], [each.trace])
        about = case.about | {"file": _shown(each.case_path), "trace": _shown(each.trace_path or Path())}
        what = case.id, number, case.category, "direct", 0, probe, probe, each.verdict, to_text(each.reason)
        rows.attempts.append(
            (_NAME, _NAME, number, *what, case.severity or "medium", to_json(about), to_json(evidence))
        )
    totals = {str(verdict): count for verdict, count in counts(checks).items()}
    with TemporaryDirectory() as folder, Store.open(f"sqlite:///{folder}/check.db") as store:
        with store.writing() as db:
            blank = {name: {} for name in ("spec", "phases", "datasets", "fingerprints", "budget")}  # type: ignore[var-annotated]
            names = {
                "id": _NAME,
                "kind": _NAME,
                "scenario": _NAME,
                "target": "recorded traces",
                "target_identity": "",
            }
            run = runs.create(db, **names, **blank, seed=0, evaluation="", graph=asdict(Graph("", {}, [])))
            steps.mark(db, run, _NAME, 0, dataset=_NAME, planned=len(checks), outcome=outcome(totals))
            turns.commit(db, steps.Claim(_NAME, _NAME, 0), rows, totals)
            runs.set_status(db, _NAME, "completed")
            summary = summarize(db, _NAME)
        yield Report(store, summary, **options)


def _shown(path: Path) -> str:
    whole = path.absolute()
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else path)
