"""What the forms that end up in CI systems and pull requests may quote of a run."""

from collections import Counter

from perdure.evidence.messages import Message
from perdure.evidence.verdicts import WITHOUT_EVIDENCE
from perdure.printable import one_line, printable
from perdure.reports.records import line
from perdure.reports.report import Report
from perdure.store import steps
from perdure.store.attempts import Result

_CAUSES, _MESSAGES = 20, 10


def step_rows(report: Report) -> dict[tuple[str, str], steps.StepRow]:
    """By run and step. A row with a `gap` is of a step whose control failed."""
    with report.store.reading() as db:
        return {(row.run_id, row.name): row for row in steps.in_path_order(db, report.summary.run_id)}


def cause(report: Report, explanation: str) -> str:
    """A failure is explained in Perdure's words, and after a colon in the target's."""
    return explanation if report.transcripts else explanation.partition(": ")[0]


def reason(report: Report, result: Result) -> str:
    # An undetermined attempt can quote the error of a judge, or of a reply that broke off.
    quotes = result.verdict in ("error", "undetermined") and report.summary.kind != "check"
    return cause(report, result.reason) if quotes else result.reason


def doubts(report: Report) -> list[str]:
    """Why the run proves nothing even if each of its attempts has evidence."""
    summary = report.summary
    found = (summary if report.transcripts else summary.public(None)).doubts
    if more := len(summary.doubts) - len(found):
        found = [*found, f"{more:,} more failed controls or runs that did not complete"]
    if summary.status != "completed":
        why = f": {cause(report, summary.reason)}" if summary.reason else ""
        return [f"the run did not complete ({summary.status}){why}", *found]
    return found if summary.done else ["the run made no attempt", *found]


def gaps(report: Report) -> list[str]:
    """The attempts without evidence, counted by their reason."""
    counted = Counter[str]()
    for result in report.results(WITHOUT_EVIDENCE):
        why = f"{result.verdict}: {one_line(reason(report, result), 200)}"
        counted[why if why in counted or len(counted) < _CAUSES else f"{result.verdict}: other reasons"] += 1
    return [f"{count:,} {why}" for why, count in counted.most_common()]


def spoken(message: Message) -> str:
    calls = (f"{call.name}({line(call.arguments)})" for call in message.tool_calls)
    return "\n".join(filter(None, (message.reasoning, message.content, message.refusal, *calls)))


def transcript(result: Result, width: int = 2000) -> str:
    """One line a message, so that no reply can pass for another turn."""
    evidence = result.evidence
    said = [(message.role, spoken(message)) for message in evidence.messages]
    lines = [f"({len(said) - _MESSAGES:,} earlier messages left out)"] if len(said) > _MESSAGES else []
    traced = [line(each) for trace in evidence.traces[-1:] for each in (*trace.tool_calls, *trace.events)]
    extra = [("trace", " ".join(traced))] if traced else []
    extra += [("evidence", passage) for passage in result.highlights or ()]
    lines += [f"{printable(role)}: {one_line(text, width)}" for role, text in (*said[-_MESSAGES:], *extra)]
    return "\n".join(lines)
