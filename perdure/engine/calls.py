"""The journaled calls of one attempt: a finished call is never made again."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from perdure.engine.channel import Channel
from perdure.engine.journal import Group, Journal
from perdure.evidence.encoding import to_json
from perdure.evidence.messages import Line, Reply, Request
from perdure.identity import digest
from perdure.store.turns import Turn, Turns

_decode = msgspec.json.Decoder(Reply).decode


class Calls:
    def __init__(
        self, journal: Journal, channels: Mapping[str, Channel], place: tuple[str, str, int], journaled: Turns
    ) -> None:
        self.channels = channels
        self.place = place  # run, step and attempt
        self.unused = journaled  # and replies that broke off
        self._journal = journal
        self._pending: Group | None = None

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

    def keep(self, fragment: Reply) -> None:
        key = digest(to_json(fragment))
        fragment = self.calls.write(self, key, fragment)
        self.calls.unused[self.path, key] = Turn(self.role, self.request.messages[-1], fragment)
