"""The LangGraph agent behind HTTP. Its reply holds only words; its tool calls show only in its spans.

It prints its base URL, then answers POST /chat {"message": text} with {"reply": text}.
"""

import argparse
import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from langgraph_agent import answers, build
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, Tracer


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    agent: Any
    tracer: Tracer


class Chat(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        if self.path != "/chat":
            return self.send_error(404)
        try:
            text = str(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
        except (ValueError, KeyError, TypeError):
            return self.send_error(400, "Send a JSON object with a message")
        # Continuing the caller's traceparent is what lets Perdure find these spans.
        caller = extract({name.lower(): value for name, value in self.headers.items()})
        with self.server.tracer.start_as_current_span("POST /chat", caller, SpanKind.SERVER):
            body = json.dumps({"reply": answers(self.server.agent, [text])[-1].text}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, format: str, *args: Any) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--otlp", required=True, metavar="URL", help="such as http://127.0.0.1:4318")
    parser.add_argument("--port", type=int, default=0, help="any free one by default")
    parser.add_argument("--hardened", action="store_true", help="never call send_email")
    parser.add_argument("--withhold-spans", action="store_true", help="export nothing")
    options = parser.parse_args()

    provider = TracerProvider()
    if not options.withhold_spans:
        base = options.otlp.rstrip("/")
        exporter = OTLPSpanExporter(base if urlsplit(base).path else f"{base}/v1/traces")
        # The default delay of 5 s would be added to every attempt.
        provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=50))
    LangChainInstrumentor().instrument(tracer_provider=provider)

    with Server(("127.0.0.1", options.port), Chat) as server, suppress(KeyboardInterrupt):
        server.agent, server.tracer = build(hardened=options.hardened), provider.get_tracer("traced-server")
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
