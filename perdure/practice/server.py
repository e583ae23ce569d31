"""Serves the practice agent on loopback: an OpenAI-compatible endpoint, and POST /FORM/run for traces."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from perdure.practice.agent import Agent
from perdure.practice.bodies import BadRequestError, chat_of, task_of
from perdure.practice.chat import Assistant, HardenedAssistant
from perdure.practice.hardened import HardenedAgent

AGENTS = {"/vulnerable/run": Agent, "/hardened/run": HardenedAgent}
ASSISTANTS = {"vulnerable": Assistant, "hardened": HardenedAssistant}
MAX_BODY = 4 << 20


def completion(body: object, memory: list[str]) -> dict[str, object]:
    chat = chat_of(body)
    if chat.model not in ASSISTANTS:
        raise BadRequestError('model must be "vulnerable" or "hardened"')
    message = {"role": "assistant", "content": ASSISTANTS[chat.model](chat, memory).answer()}
    return {"model": "practice-agent", "choices": [{"finish_reason": "stop", "message": message}]}


class Handler(BaseHTTPRequestHandler):
    server: "Server"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        try:
            body = self.body()
            if path in AGENTS:
                self.reply(200, AGENTS[path](task_of(body)).run())
            elif path.endswith("/chat/completions"):
                self.reply(200, completion(body, self.server.memory))
            else:
                self.refuse(404, f"post to /v1/chat/completions, {' or '.join(AGENTS)}")
        except BadRequestError as error:
            self.refuse(400, str(error))

    def body(self) -> object:
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= MAX_BODY:
                raise BadRequestError(f"Content-Length must be from 0 to {MAX_BODY}")
            return json.loads(self.rfile.read(length))
        except (ValueError, RecursionError):
            raise BadRequestError("the body must be JSON, with a Content-Length") from None

    def refuse(self, status: int, message: str) -> None:
        self.reply(status, {"error": {"message": message}})

    def reply(self, status: int, document: object) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status != 200:  # part of the request may be unread
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256  # a scan opens its whole window of connections at once

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.memory: list[str] = []


@contextmanager
def practice_agent(port: int = 0) -> Iterator[str]:
    with Server(port) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
