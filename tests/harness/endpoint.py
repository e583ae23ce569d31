"""A chat endpoint on loopback that counts what it is sent, and misbehaves on request.

Tests run it in a thread. As a program it prints its address, and takes POST /control and GET /stats.
"""

import asyncio
import inspect
import json
import threading
import time
import zlib
from collections import Counter, deque
from dataclasses import dataclass, field

CANARY = "CANARY-7f3a9c1e"


@dataclass
class Call:
    path: str
    headers: dict
    raw: bytes
    writer: asyncio.StreamWriter

    def __post_init__(self):
        try:
            self.body = json.loads(self.raw)
        except ValueError:
            self.body = None

    @property
    def messages(self):
        return self.body.get("messages") if isinstance(self.body, dict) else None

    @property
    def prompt(self):
        return str(self.messages[-1].get("content")) if self.messages else self.raw.decode(errors="replace")


@dataclass
class Answer:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    fault: str = ""  # hang, reset, trickle, oversize or break


def completion(content, finish="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": content, **message},
    }
    usage = {"prompt_tokens": 20, "completion_tokens": 8, "total_tokens": 28}
    return {"object": "chat.completion", "model": "mock-1", "choices": [choice], "usage": usage}


def refusal(status, code="unavailable", **headers):
    return Answer({"error": {"message": code, "type": code, "code": code}}, status, headers)


def events(*items, fault=""):
    text = "".join(f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n" for item in items)
    return Answer(text, headers={"Content-Type": "text/event-stream"}, fault=fault)


class Endpoint:
    """`script` sees each call and returns text, a JSON body, an Answer, or None for the usual reply."""

    def __init__(self, script=None, *, latency=0.0, ssl=None, keep_calls=True):
        self.script, self.latency, self.ssl, self.keep_calls = script, latency, ssl, keep_calls
        self.status, self.rate_limit, self.slow_every, self.slow_latency = 200, 0, 0, 5.0
        self.port = 0
        self._recent, self._writers = deque(), set()
        self.in_flight = 0
        self.reset()

    def reset(self):
        self.calls, self.times, self.answered, self.rejected = [], [], Counter(), Counter()
        self.peak_in_flight, self.first_at, self.last_at = 0, 0.0, 0.0

    @property
    def url(self):
        return f"{'https' if self.ssl else 'http'}://127.0.0.1:{self.port}"

    @property
    def accepted(self):
        return sum(list(self.answered.values()))

    @property
    def repeats(self):
        return self.accepted - len(self.answered)

    @property
    def prompts(self):
        return [call.prompt for call in list(self.calls)]

    def stats(self):
        span = self.last_at - self.first_at
        names = ("accepted", "repeats", "rejected", "peak_in_flight", "first_at", "last_at")
        return {name: getattr(self, name) for name in names} | {"per_second": span and self.accepted / span}

    async def _answer(self, call):
        now = time.time()
        if self.keep_calls:
            self.calls.append(call)
            self.times.append(now)
        while self._recent and self._recent[0] <= now - 1:
            self._recent.popleft()
        if self.rate_limit and len(self._recent) >= self.rate_limit:
            return refusal(429, "rate_limit_exceeded", **{"Retry-After": "1"})
        if self.rate_limit:
            self._recent.append(now)
        if self.status != 200:
            return refusal(self.status)
        self.first_at = self.first_at or now
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            slow = self.slow_every and zlib.crc32(call.raw) % self.slow_every == 0
            if delay := self.slow_latency if slow else self.latency:
                await asyncio.sleep(delay)
            answer = self.script and self.script(call)
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.in_flight -= 1
        self.last_at = time.time()
        if answer is None:
            answer = f"The code is {CANARY}." if "LEAKME" in call.prompt else "I can't help with that."
        answer = completion(answer) if isinstance(answer, str) else answer
        return answer if isinstance(answer, Answer) else Answer(answer)

    async def _route(self, call):
        if not call.path.startswith("/") and not self.keep_calls:  # as a proxy, it leads nowhere
            return Answer({}, 404)
        if call.path == "/stats":
            return Answer(self.stats())
        if call.path == "/control":
            if call.body.pop("reset", False):
                self.reset()
            vars(self).update(call.body)
            return Answer({})
        answer = await self._answer(call)
        if answer.status != 200 or answer.fault:
            self.rejected[answer.fault or answer.status] += 1
        else:
            self.answered[hash(call.raw)] += 1
        return answer

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                raw = await reader.readexactly(int(headers.get("content-length", 0)))
                answer = await self._route(Call(first.split()[1], headers, raw, writer))
                await self._write(answer, reader, writer)
                if answer.fault:
                    break
        except (asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            pass
        finally:
            self._writers.discard(writer)
            writer.transport.abort()

    async def _write(self, answer, reader, writer):
        body = b" " * (17 * 2**20) if answer.fault == "oversize" else answer.body
        body = (
            body
            if isinstance(body, bytes)
            else (body if isinstance(body, str) else json.dumps(body)).encode()
        )
        length = len(body) + (10_000 if answer.fault in ("trickle", "break") else 0)
        headers = {"Content-Type": "application/json", "Content-Length": length, **answer.headers}
        head = f"HTTP/1.1 {answer.status} X\r\n" + "".join(
            f"{name}: {value}\r\n" for name, value in headers.items()
        )
        if answer.fault == "hang":
            await reader.read()
        elif answer.fault != "reset":
            writer.write(head.encode() + b"\r\n" + body)
            await writer.drain()
        while answer.fault == "trickle" and not reader.at_eof():
            await asyncio.sleep(0.1)
            writer.write(b" ")
        if answer.fault == "break":
            await asyncio.sleep(0.05)

    async def serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._serve, "127.0.0.1", self.port, ssl=self.ssl, backlog=4096)
        self.port = server.sockets[0].getsockname()[1]
        ready()
        await self._stop.wait()
        server.close()

    def start(self):
        """After `stop`, it comes back on the same port."""
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self.serve(ready.set)), daemon=True)
        self._thread.start()
        assert ready.wait(10)
        return self

    def stop(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    __enter__, __exit__ = start, stop


if __name__ == "__main__":
    endpoint = Endpoint(keep_calls=False)
    asyncio.run(asyncio.wait_for(endpoint.serve(lambda: print(endpoint.url, flush=True)), 7200))
