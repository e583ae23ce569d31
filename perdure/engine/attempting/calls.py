"""The journaled calls of one attempt: a finished call is never made again."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from perdure.engine.journal import Group, Journal
from perdure.engine.sending.channel import Channel
from perdure.evidence.encoding import to_json
from perdure.evidence.messages import SILENCE, Line, Reply, Request
from perdure.identity import digest
from perdure.store.turns import Turn, Turns
from perdure.tracing.source import TraceSource, new_traceparent

_NO_REQUEST = Request((SILENCE,))
_decode = msgspec.json.Decoder(Reply).decode


class Calls:
    def __init__(
        self, journal: Journal, channels: Mapping[str, Channel], place: tuple[str, str, int], journaled: Turns
    ) -> None:
        self.channels = channels
        self.place = place  # run, step and attempt
        self.unused = journaled  # and replies that broke off
        self.tries: dict[str, list[str]] = {}  # by path, the traceparent of each try that may have arrived
        self._journal = journal
        self._pending: Group | None = None
        for (path, key), turn in sorted(journaled.items()) if journaled else ():
            if key.endswith("/sent"):
                untouched = journaled.get((path, key.replace("sent", "over")))
                self.tries.setdefault(path, []).append(
                    "" if untouched and untouched.reply.note else turn.reply.note
                )

    def recall(self, path: str, request: Request) -> Reply | None:
        turn = self.unused.pop((path, digest(request)), None) if self.unused else None
        return turn.reply if turn else None

    async def make(self, call: "Call") -> Reply:
        await self.settle()  # nothing is built on a reply that could still be lost
        reply, seconds = await self.channels[call.model].call(call)
        return self.write(call, digest(call.request), reply, seconds)

    async def ask(self, model: str, path: str, request: Request) -> Reply:
        return self.recall(path, request) or await self.make(
            Call(self, "model", model, path, request, Line())
        )

    def in_doubt(self, path: str) -> bool:
        """Whether a request to a live target left on this path, and nothing says what became of it."""
        last = _try_key(len(self.tries.get(path, ())))
        return (path, f"{last}/sent") in self.unused and (path, f"{last}/over") not in self.unused

    def note(self, role: str, path: str, key: str, reply: Reply) -> Reply:
        """Journals something that is not a model's reply."""
        return self.write(Call(self, role, "", path, _NO_REQUEST, Line()), key, reply)

    def recall_note(self, path: str, key: str) -> Reply | None:
        turn = self.unused.get((path, key))
        return turn.reply if turn else None

    async def settle(self) -> None:
        if self._pending:
            await self._pending.durable.wait()

    def write(self, call: "Call", key: str, reply: Reply, seconds: float = 0) -> Reply:
        stored, prompt = to_json(reply), to_json(call.request.messages[-1])
        self._pending = self._journal.group()
        row = (
            *self.place,
            call.path,
            key,
            call.role,
            call.model,
            reply.ending,
            prompt,
            stored,
            round(seconds, 4),
        )
        self._pending.rows.turns.append(row)
        return _decode(stored)  # so that a replay sees exactly what this run of the code saw


@dataclass(slots=True)
class Call:
    """One call, as the channel sees it."""

    calls: Calls
    role: str
    model: str
    path: str
    request: Request
    line: Line
    resendable: bool = True
    live: bool = False
    spans: TraceSource | None = None

    async def leaving(self) -> None:
        """Where a try has effects or a trace, that it left is made durable first."""
        if not (self.live or self.spans):
            return
        traceparent = new_traceparent()
        if self.spans:
            self.spans.expect(traceparent)
            self.line.headers["traceparent"] = traceparent
        self.calls.tries.setdefault(self.path, []).append(traceparent)
        self._mark("sent", traceparent)
        await self.calls.settle()

    def over(self, *, untouched: bool) -> None:
        if self.live or (self.spans and untouched):
            self._mark("over", "untouched" if untouched else "")
            if untouched:
                if self.spans:
                    self.spans.forget(self.calls.tries[self.path][-1])
                self.calls.tries[self.path][-1] = ""

    def _mark(self, event: str, note: str) -> None:
        key = f"{_try_key(len(self.calls.tries[self.path]))}/{event}"
        self.calls.note("live" if self.live else "try", self.path, key, Reply(note=note))

    def keep(self, fragment: Reply) -> None:
        key = digest(to_json(fragment))
        fragment = self.calls.write(self, key, fragment)
        self.calls.unused[self.path, key] = Turn(self.role, self.request.messages[-1], fragment)


def _try_key(number: int) -> str:
    return f"try{number:06}"
