"""CSV for a spreadsheet: one row an attempt."""

import re
from collections.abc import Iterator

from perdure.evidence.verdicts import WITHOUT_EVIDENCE
from perdure.printable import printable
from perdure.reports import excerpts
from perdure.reports.report import Report

_COLUMNS = "id,scenario,target,step,case,category,technique,repeat,verdict,evidence,severity,finding,reason,prompt,reply"
_FORMULA = re.compile(r"[\t\n]|[\s\u200b-\u200f\ufeff]*+[=+\-@\uff1d\uff0b\uff0d\uff20]")
_LIMIT = 32_767  # Excel's, in UTF-16 code units
_CUT = "… [cut; `perdure show` has the rest]"


def csv(report: Report) -> Iterator[str]:
    doubted = {key for key, row in excerpts.step_rows(report).items() if row.gap}
    yield _COLUMNS + "\r\n"
    for result in report.results():
        key, violation = (result.run_id, result.step), result.verdict == "violation"
        place, prompt, reply = report.places[key], "", ""
        for message in result.evidence.messages:
            if message.role == "user":
                prompt, reply = message.content, ""
            elif message.role == "assistant":
                reply = excerpts.spoken(message)
        evidence = violation or (result.verdict not in WITHOUT_EVIDENCE and key not in doubted)
        cells = (
            *(result.id, place.scenario, place.target, result.step, result.case, result.category),
            *(result.technique, str(result.repeat), result.verdict, "yes" if evidence else "no"),
            *((result.severity, place.fingerprint(result.probe)) if violation else ("", "")),
            *(result.reason, prompt, reply),
        )
        yield ",".join(map(_cell, cells)) + "\r\n"


def _cell(text: str) -> str:
    text = text if text.isprintable() else printable(text[: _LIMIT + 1])
    if _FORMULA.match(text):
        text = "'" + text
    if len(text) > _LIMIT // 2 and len(units := text.encode("utf-16-le")) > 2 * _LIMIT:
        text = units[: 2 * (_LIMIT - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
    # Always quoted, since some locales also split at semicolons or tabs.
    return '"' + text.replace('"', '""') + '"'
