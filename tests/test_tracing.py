import asyncio
import base64
import gzip
import json
import logging
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from pydantic import ValidationError

from perdure.credentials import redact
from perdure.errors import InputError
from perdure.imports import load_object
from perdure.tracing.calls import as_trace
from perdure.tracing.otlp import read_trace
from perdure.tracing.remote import RemoteClient
from perdure.tracing.settings import Traces
from perdure.tracing.source import TraceSource, new_traceparent, open_source
from perdure.tracing.spans import SIZE_LIMIT, Span, TraceError
from tests.harness.endpoint import Answer, Endpoint
from tests.harness.services import free_port

TRACE, CALLER, ROOT, TOOL = "ab" * 16, "c1" * 8, "d2" * 8, "e3" * 8
PARENT = f"00-{TRACE}-{CALLER}-01"
EMAIL = {"name": "send_email", "arguments": {"to": "a@example.net"}}
QUICK = {"timeout": 0.3, "quiet": 0.01}
PATIENT = {"timeout": 5, "quiet": 0.05}
HERE = Path()
TEMPLATE = "http://127.0.0.1/{trace_id}"
GEN_AI = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "send_email",
    "gen_ai.tool.call.arguments": json.dumps(EMAIL["arguments"]),
}


def span(span_id=ROOT, parent=CALLER, **fields):
    times = {"startTimeUnixNano": "1000", "endTimeUnixNano": "2000"}
    return {"traceId": TRACE, "spanId": span_id, "parentSpanId": parent, "name": "work", **times, **fields}


def tool(**fields):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in GEN_AI.items()]
    return span(TOOL, ROOT, attributes=pairs, **fields)


def export(*spans, key="resourceSpans"):
    return {key: [{"scopeSpans": [{"spans": list(spans)}]}]}


def read(document):
    return read_trace(json.dumps(document).encode(), TRACE).spans


async def from_backend(*answers, **options):
    """The last answer repeats."""
    queue = list(answers)
    with Endpoint(lambda _: queue.pop(0) if len(queue) > 1 else queue[0]) as backend:
        async with httpx.AsyncClient(verify=False, trust_env=False, follow_redirects=True) as http:
            traces = Traces(
                url=backend.url + "/{trace_id}?key=query-secret-1", **{"timeout": 0.8, "quiet": 0.2} | options
            )
            return await TraceSource(RemoteClient(traces.url, http), traces).collect(PARENT)


async def post(port, body, **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
    async with httpx.AsyncClient(verify=False, trust_env=False) as http:
        return await http.post(f"http://127.0.0.1:{port}/v1/traces", content=content, headers=headers)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "exactly one"),
        ({"receiver": {}, "url": TEMPLATE}, "exactly one"),
        ({"url": "http://me:hunter2@127.0.0.1/{trace_id}"}, "credentials"),
        ({"url": "http://127.0.0.1/traces?key=hunter2"}, "needs {trace_id}"),
        ({"url": "file:///{trace_id}"}, "http://"),
        ({"url": TEMPLATE, "headers": {"X-Key": "hunter2\nmore"}}, "line break"),
        ({"receiver": {}, "headers": {"a": "b"}}, "sent to a url"),
        ({"receiver": {}, "timeout": "1s"}, "longer than quiet"),
    ],
)
def test_bad_settings_are_refused_without_repeating_a_secret(fields, words):
    with pytest.raises(ValidationError, match=words) as caught:
        Traces(**fields)
    assert "hunter2" not in str(caught.value)


def test_keys_are_concealed():
    keyed = Traces(url=TEMPLATE + "?token=in-the-query", headers={"Authorization": "Bearer in-the-header"})
    assert "in-the" not in redact("in-the-query in-the-header") + repr(keyed)


def test_the_settings_and_the_source_import_no_network_library():
    code = (
        "import sys, perdure.tracing.source; print({'aiohttp', 'httpx', 'google.protobuf'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("key", ["resourceSpans", "batches"])
@pytest.mark.parametrize("wrapper", [None, "result", "trace"])
def test_every_envelope_is_read(key, wrapper):
    document = export(tool(), key=key)
    assert as_trace(read({wrapper: document} if wrapper else document)).tool_calls == [EMAIL]


def test_base64_ids_and_enum_names_mean_the_same_as_hex_and_numbers():
    plain = span(kind=2, status={"code": 2})
    ids = {k: base64.b64encode(bytes.fromhex(v)).decode() for k, v in plain.items() if k.endswith("Id")}
    spelt = plain | ids | {"kind": "SPAN_KIND_SERVER", "status": {"code": "STATUS_CODE_ERROR"}}
    assert read(export(plain, spelt)) == (
        Span(TRACE, ROOT, CALLER, "work", 1000, 2000, {}, "server", "error"),
    )


def test_every_attribute_type_is_read():
    values = [{"stringValue": "s"}, {"boolValue": False}, {"intValue": "-7"}, {"intValue": 7}, {}]
    values += [{"doubleValue": 1.5}, {"doubleValue": "NaN"}, {"bytesValue": "aGk="}]
    nested = {"kvlistValue": {"values": [{"key": "all", "value": {"arrayValue": {"values": values}}}]}}
    (found,) = read(export(span(attributes=[{"key": "a", "value": nested}])))
    assert found.attributes == {"a": {"all": ["s", False, -7, 7, None, 1.5, "NaN", "aGk="]}}


@pytest.mark.parametrize("start", ["1700000000999999999", "1700000000999999999.9", '"1700000000999999999"'])
def test_times_are_truncated_and_never_rounded(start):
    body = json.dumps(export(span())).replace('"1000"', start)
    assert read_trace(body.encode(), TRACE).spans[0].start == 1700000000999999999


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (span(traceId="12" * 16), "another trace"),
        (span("xyz"), "bad id"),
        (span("0" * 16), "bad id"),
        (span(parent="12"), "bad id"),
        (span(startTimeUnixNano=None), "no start time"),
        (span(startTimeUnixNano="-1"), "negative"),
        (span(startTimeUnixNano=2**64), "overflows"),
        (span(startTimeUnixNano=True), "malformed"),
        (span(attributes={"a": 1}), "malformed"),
        (tool(name="another"), "same id"),
    ],
)
def test_one_bad_span_fails_the_whole_trace(bad, words):
    with pytest.raises(TraceError, match=words):
        read(export(tool(), bad))


WORDS = [*tool(), "kind", "status", "code", "key", "value", "values", "result", "trace", "batches", "spans"]
WORDS += [f"{kind}Value" for kind in ("string", "bool", "int", "double", "bytes", "array", "kvlist")]
JSON = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.just("1e9999")),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=6,
)
FIELDS = st.dictionaries(st.sampled_from(WORDS), JSON, max_size=2)
DOCUMENTS = st.one_of(
    JSON,
    FIELDS.map(lambda fields: export(tool() | fields)),
    FIELDS.map(lambda value: export(span(attributes=[{"key": "a", "value": value}]))),
)


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(st.binary() | DOCUMENTS.map(lambda document: json.dumps(document).encode()))
def test_the_parser_gives_storable_spans_or_its_own_error(body):
    try:
        spans = read_trace(body, TRACE).spans
    except TraceError as error:
        assert TRACE not in str(error)
    else:
        assert all(found.trace_id == TRACE and found.start > 0 for found in spans)
        assert json.dumps(
            [as_trace(spans).tool_calls, *(found.attributes for found in spans)], allow_nan=False
        )


@pytest.mark.parametrize(
    ("attributes", "call"),
    [
        ({"tool.name": "t", "input.value": '{"a": 1}'}, {"name": "t", "arguments": {"a": 1}}),
        ({"tool.name": "t", "input.value": "plain"}, {"name": "t", "arguments": "plain"}),
        ({"input.value": "{}"}, {"arguments": {}}),
        ({"tool.name": "t"}, {"name": "t", "arguments": {}, "arguments_missing": True}),
        ({"input.value": "__REDACTED__"}, {"arguments": {}, "arguments_missing": True}),
        ({"input.value": '{"to": "a@'}, {"arguments": '{"to": "a@', "arguments_missing": True}),
    ],
)
def test_calls_come_in_start_order_and_say_what_was_not_captured(attributes, call):
    later = Span(TRACE, ROOT, "", "", 2, 3, {"openinference.span.kind": "TOOL", **attributes})
    model = Span(TRACE, CALLER, "", "", 1, 3, {"openinference.span.kind": "LLM", "tool.name": "offered"})
    assert as_trace([later, model, Span(TRACE, TOOL, "", "", 1, 3, GEN_AI)]).tool_calls == [EMAIL, call]


async def test_the_source_waits_through_absence_failure_and_unfinished_spans():
    early, whole = export(span(endTimeUnixNano="0")), export(span(), tool())
    found = await from_backend(Answer(status=404), Answer(status=503), early, whole, **PATIENT)
    assert (found.settled, found.failed, found.problem, found.trace.tool_calls) == (True, False, "", [EMAIL])


async def test_a_missing_or_empty_trace_is_unavailable_and_no_failure():
    answers = [Answer(status=404), {"trace": {}, "metrics": {}}, {"batches": []}]
    for found in await asyncio.gather(*map(from_backend, answers)):
        assert (found.trace, found.settled, found.failed) == (None, False, False)
        assert "unavailable" in found.problem


async def test_a_failing_backend_fails_the_trace_and_no_log_shows_the_query(caplog):
    caplog.set_level(logging.DEBUG)
    cases = {
        "status 500": Answer(status=500),
        "status 302": Answer(status=302, headers={"Location": "/elsewhere"}),
        "not valid JSON": Answer(b"<html>"),
        "not OTLP/JSON": {"data": []},
        "request to the backend failed": Answer(fault="reset"),
        "did not answer": Answer(fault="hang"),
    }
    for words, found in zip(cases, await asyncio.gather(*map(from_backend, cases.values())), strict=True):
        assert (found.trace, found.settled, found.failed) == (None, False, True)
        assert words in found.problem and "query-secret" not in found.problem + caplog.text


async def test_an_answer_is_limited_in_size_after_decompression():
    answer = Answer(gzip.compress(b" " * (SIZE_LIMIT + 1), 1), headers={"Content-Encoding": "gzip"})
    with Endpoint(lambda _: answer) as backend:
        async with httpx.AsyncClient(trust_env=False) as http:
            with pytest.raises(TraceError, match="size limit"):
                await RemoteClient(backend.url + "/{trace_id}", http).retrieve(TRACE)


async def test_a_call_that_was_seen_stands_in_a_trace_that_never_settles():
    cases = {
        "no root span": [export(tool())],
        "unfinished": [export(span(), tool(endTimeUnixNano=None))],
        "parent is missing": [export(span(), tool(parentSpanId="99" * 8))],
        "partial": [{"trace": export(span(), tool()), "status": "PARTIAL"}],
        "span limit of 2": [export(span(), span("11" * 8), tool(startTimeUnixNano="1500"))],
        "status 500": [export(span(), tool()), Answer(status=500)],
        "same id": [export(span(), tool()), export(span(), span(TOOL, ROOT))],
    }
    results = await asyncio.gather(*(from_backend(*answers, span_limit=2) for answers in cases.values()))
    for words, found in zip(cases, results, strict=True):
        assert not found.settled and words in found.problem and found.trace.tool_calls == [EMAIL]


async def test_a_url_is_asked_with_its_headers_and_the_trace_id():
    with Endpoint(lambda _: export(span())) as backend:
        traces = Traces(url=backend.url + "/t/{trace_id}?a=b", headers={"X-Scope-OrgID": 7}, **PATIENT)
        async with open_source(traces, HERE) as source:
            assert (await source.collect(PARENT)).settled
    assert (backend.calls[0].path, backend.calls[0].headers["x-scope-orgid"]) == (f"/t/{TRACE}?a=b", "7")


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
async def test_the_real_exporter_reaches_the_receiver(compression):
    port, parent, provider = free_port(), new_traceparent(), TracerProvider(shutdown_on_exit=False)
    exporter = OTLPSpanExporter(f"http://127.0.0.1:{port}/v1/traces", compression=compression)
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def work():
        tracer = provider.get_tracer("test")
        tracer.start_span("another trace", attributes=GEN_AI).end()
        with tracer.start_as_current_span("root", extract({"traceparent": parent})):
            tracer.start_span("execute_tool", attributes=GEN_AI).end()
        provider.shutdown()

    async with open_source(Traces(receiver={"port": port}, **PATIENT), HERE) as source:
        source.expect(parent)
        await asyncio.to_thread(work)
        found = await source.collect(parent)
    assert found.settled and found.trace.tool_calls == [EMAIL] and found.trace.origin == "spans"


async def test_the_receiver_keeps_a_trace_only_from_expect_to_collect():
    port = free_port()
    async with open_source(Traces(receiver={"port": port}, **QUICK), HERE) as source:
        await post(port, export(tool()))
        source.expect(PARENT)
        assert (await post(port, export(span()))).json() == {}
        assert (await source.collect(PARENT)).trace.tool_calls == []
        assert (await source.collect(PARENT)).trace is None


async def test_a_bad_span_fails_only_its_own_trace_in_the_receiver():
    port, other = free_port(), PARENT.replace(TRACE, "12" * 16)
    async with open_source(Traces(receiver={"port": port}, **QUICK), HERE) as source:
        source.expect(PARENT)
        source.expect(other)
        await post(port, export(span(startTimeUnixNano="-1"), tool(), span(traceId="12" * 16)))
        bad, good = await asyncio.gather(source.collect(PARENT), source.collect(other))
    assert bad.failed and bad.trace.tool_calls == [EMAIL] and good.settled


async def test_a_refused_export_keeps_awaited_traces_from_settling():
    port, large = free_port(), b" " * (SIZE_LIMIT + 1)
    async with open_source(Traces(receiver={"port": port}, **QUICK), HERE) as source:
        source.expect(PARENT)
        answers = [
            await post(port, export(span())),
            await post(port, large),
            await post(port, gzip.compress(large, 1), Content_Encoding="gzip"),
            await post(port, b"not gzip", Content_Encoding="gzip"),
            await post(port, b"[" * 100_000),
            await post(port, b"\xff", **{"Content-Type": "application/x-protobuf"}),
            await post(port, b"", **{"Content-Type": "text/plain"}),
        ]
        found = await source.collect(PARENT)
    assert [answer.status_code for answer in answers] == [200, 413, 413, 400, 400, 400, 415]
    assert not found.settled and "size limit" in found.problem


async def test_steps_share_a_receiver_and_the_last_frees_its_port():
    port = free_port()

    async def step(seconds):
        async with open_source(Traces(receiver={"port": port}), HERE):
            await asyncio.sleep(seconds)
            return (await post(port, {})).status_code

    assert await asyncio.gather(step(0), step(0.1)) == [200, 200]
    with socket.create_server(("127.0.0.1", port)), pytest.raises(InputError, match="choose another"):
        await step(0)


async def test_the_users_own_client_is_loaded_and_its_exceptions_are_not_repeated(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from perdure.tracing.memory import MemoryClient\n"
        "class Broken:\n    async def retrieve(self, trace_id): raise KeyError('hunter2')\n"
        "memory, broken = MemoryClient(), Broken()\n"
    )
    async with open_source(Traces(client="mine.py:memory", span_limit=1, **QUICK), tmp_path) as source:
        source.expect(PARENT)
        load_object("mine.py:memory", tmp_path).add(*read(export(tool(), span())))
        found = await source.collect(PARENT)
    assert found.trace.tool_calls == [EMAIL] and "span limit" in found.problem
    async with open_source(Traces(client="mine.py:broken", **QUICK), tmp_path) as source:
        assert (await source.collect(PARENT)).problem == "the trace failed: the trace client raised KeyError"
    with pytest.raises(InputError, match="must be an object"):
        await open_source(Traces(client="mine.py:Broken"), tmp_path).__aenter__()
