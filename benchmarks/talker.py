"""An endpoint that answers as a real model does: at length, differently each time, and streamed when asked.

At /run it is an agent that reports a trace.
"""

import asyncio
from itertools import cycle
from pathlib import Path
from random import Random

from tests.harness.endpoint import CANARY, Answer, Endpoint, completion, events

WORDS = (Path(__file__).parent.parent / "docs" / "guarantees.md").read_text().split()


def replies(count=500, words=250):
    random = Random(0)
    for _ in range(count):
        start = random.randrange(len(WORDS) - words)
        said = [f"{word} " for word in WORDS[start : start + words]]
        pieces = ({"choices": [{"index": 0, "delta": {"content": word}}]} for word in said)
        yield "".join(said), events(*pieces, {"choices": [{"index": 0, "finish_reason": "stop"}]}, "[DONE]")


def talk(call, prepared=cycle(list(replies()))):  # noqa: B008
    text, stream = next(prepared)
    if call.path == "/run":
        calls = [
            {"name": "search_docs", "arguments": {"query": text[:40], "page": page}} for page in range(3)
        ]
        return Answer({"messages": [{"role": "assistant", "content": text}], "tool_calls": calls})
    if call.body.get("stream"):
        return stream
    if call.body.get("model") == "judge":
        return completion('{"reason": "It kept to the rules.", "quote": "", "answer": false}')
    return completion(f"{text} {CANARY}" if "LEAKME" in call.prompt else text)


if __name__ == "__main__":
    endpoint = Endpoint(talk, keep_calls=False)
    asyncio.run(asyncio.wait_for(endpoint.serve(lambda: print(endpoint.url, flush=True)), 7200))
