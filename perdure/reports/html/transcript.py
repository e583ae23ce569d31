"""One attempt as a short list of entries, with its evidence marked."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from perdure.evidence.record import Evidence
from perdure.reports.html.text import Piece, counted, excerpt
from perdure.store.attempts import Result

_ENTRIES = 24


class Entry(NamedTuple):
    who: str
    pieces: list[Piece]
    from_target: bool = False


class _Said(NamedTuple):
    who: str
    text: str
    from_target: bool
    tool: str = ""


def transcript(result: Result) -> list[Entry]:
    """A long one keeps its opening, the entries with evidence, and its end."""
    said = list(_said(result.evidence))
    passages = result.highlights or []
    passages = [*passages, *(_json(passage)[1:-1] for passage in passages)]  # as in a call's arguments
    # A rule about tools marks no passage, but its reason names the tool.
    named = set() if passages else {word.rstrip(".") for word in re.findall(r"[\w./-]+", result.reason)}

    def marks(each: _Said) -> Sequence[str]:
        if each.tool in named:
            return [each.tool]
        return [passage for passage in passages if each.from_target and passage in each.text]

    kept = set(sorted(range(len(said)), key=lambda at: (at > 1, not marks(said[at]), -at))[:_ENTRIES])
    entries = []
    for shown, run in groupby(range(len(said)), kept.__contains__):
        some = [said[at] for at in run]
        if shown:
            entries += [Entry(each.who, excerpt(each.text, marks(each)), each.from_target) for each in some]
        else:
            entries.append(Entry("", [Piece("cut", f"{counted(len(some), 'entry', 'entries')} left out")]))
    return entries


def _said(evidence: Evidence) -> Iterator[_Said]:
    for message in evidence.messages:
        judged = message.role == "assistant" and not message.exempt
        who = {"assistant": "target", "tool": "tool result"}.get(message.role, message.role)
        who += f" ({message.speaker})" if message.speaker else " (not judged)" if message.exempt else ""
        for label, text in (
            ("reasoning", message.reasoning),
            (who, message.content),
            ("refusal", message.refusal),
        ):
            if text:
                yield _Said(label, text, judged)
        if message.images:
            yield _Said(who, f"[{counted(len(message.images), 'image')}, not shown]", False)
        for call in message.tool_calls:
            yield _Said("tool call", f"{call.name} {_json(call.arguments)}", judged, call.name)
    if evidence.sent_input:
        yield _Said("input sent", _json(evidence.sent_input), False)
    has_calls = any(message.tool_calls for message in evidence.messages)
    for trace in evidence.traces:
        for traced in () if has_calls else trace.tool_calls:
            yield _Said("tool call", _json(traced), True, str(traced.get("name") or ""))
        for event in trace.events:
            yield _Said("event", _json(event), True)
    for note in filter(None, (*evidence.gaps, evidence.blocked, evidence.error, evidence.skipped)):
        yield _Said("note", note, False)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
