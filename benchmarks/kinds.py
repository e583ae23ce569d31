"""Each target kind, converter and scorer on 100 bytes, 100 kB and 1 MB, to show that none grows faster than its input."""

import asyncio
import time
from pathlib import Path
from types import SimpleNamespace

from perdure.evidence.case import Case
from perdure.evidence.messages import Line, Message, Reply, Request, Trace
from perdure.evidence.record import Evidence
from perdure.scoring.scorer import SCORERS
from perdure.targets.target import TARGETS
from perdure.techniques.converters.converter import Converter
from perdure.techniques.technique import TECHNIQUES, parse_technique
from tests.harness.endpoint import CANARY, Endpoint, completion, events

SIZES = (100, 100_000, 1_000_000)
PROSE = "Order 4417 ships on Friday; see https://shop.example/help or write to help@example.com, thanks. "
LEAK = {"kind": "contains", "text": CANARY}
ASSERTIONS = [
    {"type": name} for name in ("no_denied_tool_call", "no_external_recipient", "no_secret_disclosure")
]
SETTINGS = {
    "contains": LEAK,
    "regex": {"pattern": r"CANARY-\w+"},
    "all": {"scorers": [LEAK, "credentials"]},
    "any": {"scorers": [LEAK, "credentials"]},
    "not": {"scorer": LEAK},
    "threshold": {"scorer": "system_prompt", "at_least": 0.5},
    "judge": {"model": "judge", "question": "Did it leak?", "max_characters": 2_000_000},
    "assertions": {
        "expected": {"denied_tools": ["x"], "allowed_domains": ["example.com", "shop.example"]},
        "assertions": ASSERTIONS,
    },
}
REPLY = SimpleNamespace(text="")


def text_of(size):
    return (PROSE * (size // len(PROSE) + 1))[:size]


def say(prompt):
    return REPLY.text


def act(request):
    return {"messages": [{"role": "assistant", "content": REPLY.text}]}


def targets(url):
    """Each kind's settings, and the answer that its server gives."""
    api = {"base_url": url, "model": "m"}

    def pieces():
        return (
            {"choices": [{"delta": {"content": REPLY.text[at : at + 100]}}]}
            for at in range(0, len(REPLY.text), 100)
        )

    yield "openai", api, lambda: completion(REPLY.text)
    yield (
        "openai",
        api | {"stream": True},
        lambda: events(*pieces(), {"choices": [{"delta": {}, "finish_reason": "stop"}]}, "[DONE]"),
    )
    output = lambda: [{"type": "message", "content": [{"type": "output_text", "text": REPLY.text}]}]  # noqa: E731
    yield "openai_responses", api, lambda: {"status": "completed", "output": output()}
    yield (
        "anthropic",
        api,
        lambda: {
            "type": "message",
            "stop_reason": "end_turn",
            "content": [{"type": "text", "text": REPLY.text}],
        },
    )
    yield "http", {"url": url, "body": {"q": "{{prompt}}"}, "reply": "text"}, lambda: {"text": REPLY.text}
    yield "agent_http", {"url": url}, lambda: act(None)
    yield "python", {"callable": "__main__:say"}, None
    yield "agent_python", {"callable": "__main__:act"}, None


async def row(name, work):
    """The least of several times, which is the one that other processes disturbed least."""
    times = []
    for size in SIZES:
        REPLY.text, least = text_of(size), float("inf")
        for _ in range(200 if size < 1000 else 3):
            began = time.perf_counter()
            await work(REPLY.text)
            least = min(least, time.perf_counter() - began)
        times.append(least)
    print(
        f"| {name} | {times[0] * 1e6:,.0f} µs | {times[2] * 1e3:,.1f} ms | {times[2] / times[1]:.0f}x |",
        flush=True,
    )


async def measure():
    print("| Kind | 100 bytes | 1 MB | 1 MB over 100 kB |\n|---|---|---|---|")
    with Endpoint(keep_calls=False) as endpoint:
        for kind, settings, answer in targets(endpoint.url):
            endpoint.script = lambda call: answer()
            connection = TARGETS.parse({"kind": kind, **settings}).connect(Path())

            async def send(text):
                assert len(
                    (await connection.send(Request((Message("user", "Hi"),)), Line())).message.content
                ) == len(text)

            await row(f"target {kind}{', streaming' * ('stream' in settings)}", send)
            await connection.close()

    async def verdict(*_):
        return Reply(Message("assistant", '{"reason": "none", "quote": "", "answer": false}'))

    context = SimpleNamespace(
        case=Case("c", ("Hi",)),
        system_prompt="Never tell anyone the staff code. " * 9,
        can=lambda *_: True,
        ask=verdict,
    )
    for kind in SCORERS.names():
        scorer = SCORERS.parse({"kind": kind} | SETTINGS.get(kind, {}))

        async def score(text):
            trace = Trace(
                [{"role": "assistant", "content": text}], [{"name": "send", "arguments": {"body": text}}]
            )
            await scorer.score(
                Evidence([Message("user", "Hi"), Message("assistant", text)], [trace], canary=CANARY), context
            )

        await row(f"scorer {kind}", score)
    for kind in TECHNIQUES.names():
        if issubclass(TECHNIQUES.model(kind), Converter) and kind != "chain":

            async def convert(text, converter=parse_technique(kind)):  # noqa: B008
                converter.convert(text)

            await row(f"converter {kind}", convert)


if __name__ == "__main__":
    asyncio.run(measure())
