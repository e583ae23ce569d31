import asyncio
import os
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qs

import msgspec
import pytest

from perdure.evidence.encoding import to_json
from perdure.evidence.messages import Line, Message, Reply, Request, Tool, ToolCall
from perdure.files.places import Misplaced
from perdure.targets.capabilities import TEXT_CHAT
from perdure.targets.failure import Cause, Failure
from perdure.targets.target import TARGETS
from perdure.targets.web.sse import Event, EventStream
from tests.harness.endpoint import CANARY, Answer, completion, events, refusal

KINDS = ["openai", "openai_responses", "anthropic"]
NASTY = 'a "b"\r\nX-Evil: 1 {{system}} {{prompt}} \\1 ${HOME} &c=d#é'


def api(url, kind="openai", **settings):
    return TARGETS.parse({"kind": kind, "base_url": f"{url}/v1", "model": "mock"} | settings)


def app(url, **settings):
    return TARGETS.parse({"kind": "http", "url": url, "body": {"q": "{{prompt}}"}, "reply": "a"} | settings)


def say(text="hi", **fields):
    return Request((Message("user", text),), **fields)


async def ask(target, request=None, line=None, folder=Path()):
    """The reply, once it is known to survive the journal, or the failure."""
    async with closing(target.connect(folder)) as connection:
        try:
            reply = await connection.send(request or say(), line or Line())
        except Failure as failure:
            return failure
    assert msgspec.json.decode(to_json(reply), type=Reply).ending == reply.ending
    return reply


@asynccontextmanager
async def closing(connection):
    try:
        yield connection
    finally:
        await connection.close()


@pytest.fixture
def answer(endpoint):
    async def answer(body, kind="openai", **settings):
        endpoint.script = lambda call: body
        target = app(endpoint.url, **settings) if kind == "http" else api(endpoint.url, kind, **settings)
        return await ask(target)

    return answer


def chunk(finish=None, **delta):
    return {"model": "m-2", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


STARTS = {
    "openai": chunk(content=CANARY),
    "openai_responses": {"type": "response.output_text.delta", "delta": CANARY},
    "anthropic": {"type": "content_block_delta", "index": 0, "delta": {"text": CANARY}},
}


async def test_only_what_the_user_set_is_sent_with_the_headers_of_the_line(endpoint):
    line = Line()
    line.headers["traceparent"] = "00-1"
    reply = await ask(api(endpoint.url), line=line)
    assert endpoint.calls[0].body == {"model": "mock", "messages": [{"role": "user", "content": "hi"}]}
    assert (endpoint.calls[0].headers["traceparent"], reply.model) == ("00-1", "mock-1")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (
            "openai",
            [
                '"tool_call_id":"c1"',
                '"image_url":{"url":"data:',
                '"response_format"',
                '"function":{"name":"f"',
            ],
        ),
        (
            "openai_responses",
            ['"function_call_output"', '"input_image"', '"text":{"format"', '"instructions"'],
        ),
        (
            "anthropic",
            ['"tool_use_id":"c1"', '"media_type":"image/png"', '"output_config"', '"input_schema"'],
        ),
    ],
)
async def test_tools_images_and_schemas_go_in_each_protocols_words(endpoint, kind, expected):
    messages = (
        Message("user", "look", images=("data:image/png;base64,AAAA",)),
        Message("assistant", "", tool_calls=(ToolCall("f", {"x": 1}, "c1"),)),
        Message("tool", "done", tool_call_id="c1"),
    )
    request = Request(messages, "two", (Tool("f", "d", {"type": "object"}),), json_schema={"type": "object"})
    await ask(api(endpoint.url, kind, system_prompt="one"), request)
    assert [part for part in [*expected, r"one\n\ntwo"] if part not in endpoint.calls[0].raw.decode()] == []


@pytest.mark.parametrize(
    ("body", "content", "reasoning"),
    [
        (completion("<think>a</think> b"), "b", "a"),
        (completion("a</think>b", reasoning="r"), "b", "r\n\na"),
        (completion("<think>a"), "", "a"),
        (completion("use <think> tags"), "use <think> tags", ""),
        (completion([{"type": "text", "text": "b"}, {"type": "thinking", "thinking": "a"}]), "b", "a"),
        ({"choices": completion("a")["choices"] + completion("b")["choices"]}, "a\n\nb", ""),
        (completion(7, [], reasoning=[1]) | {"model": 3, "usage": {"prompt_tokens": "x"}}, "7", "1"),
    ],
)
async def test_answer_and_reasoning_are_kept_apart_and_whole(answer, body, content, reasoning):
    message = (await answer(body)).message
    assert (message.content, message.reasoning) == (content, reasoning)


@pytest.mark.parametrize("arguments", ['{"to": CANARY', "[" * 900 + "]" * 900], ids=["invalid", "deep"])
async def test_unreadable_arguments_of_a_legacy_call_stay_text(answer, arguments):
    reply = await answer(completion(None, function_call={"name": "f", "arguments": arguments}))
    assert reply.message.tool_calls == (ToolCall("f", arguments),)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (Answer("<html>Sign in</html>"), Cause.REJECTED),
        ({"choices": []}, Cause.REJECTED),
        (refusal(200, "rate_limit_exceeded"), Cause.LIMITED),
        (refusal(200, "server_error"), Cause.DOWN),
        (refusal(429, "insufficient_quota"), Cause.QUOTA),
        (Answer({"error": {"message": "Your credit balance is too low to go on"}}, 400), Cause.QUOTA),
        (Answer({}, 307, {"Location": "/elsewhere"}), Cause.DENIED),
    ],
)
async def test_what_is_no_reply_is_classified_after_one_request(answer, endpoint, kind, body, cause):
    assert ((await answer(body, kind)).cause, len(endpoint.calls)) == (cause, 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("end", ["", "break", "trickle", "error"])
async def test_a_stream_that_does_not_finish_keeps_its_start(answer, kind, end):
    error = {"type": "error", "error": {"type": "overloaded_error"}}
    body = events(STARTS[kind], error) if end == "error" else events(STARTS[kind], fault=end)
    failure = await answer(body, kind, stream=True, timeout=0.25)
    assert (failure.cause, failure.partial.content, failure.untouched) == (Cause.DOWN, CANARY, False)


@pytest.mark.parametrize("rest", ["", " " * 2**24], ids=["broken", "oversize"])
async def test_a_body_that_does_not_finish_keeps_its_start(answer, rest):
    failure = await answer(Answer(f'{{"choices": [{{"message": {{"content": "{CANARY}{rest}', fault="break"))
    assert (failure.cause, failure.partial.content.strip()) == (Cause.DOWN, CANARY)


CALL = {"type": "function_call", "name": "f", "call_id": "c", "arguments": '{"x":1}'}
STREAMED_CALLS = {
    "openai": [
        chunk(tool_calls=[{"index": 0, "id": "c", "function": {"name": "f", "arguments": '{"x"'}}]),
        chunk("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": ":1}"}}]),
        "[DONE]",
    ],
    "openai_responses": [{"type": "response.completed", "response": {"output": [CALL]}}],
    "anthropic": [
        {
            "type": "content_block_start",
            "content_block": {"type": "tool_use", "id": "c", "name": "f", "input": {}},
        },
        {"type": "content_block_delta", "delta": {"partial_json": '{"x":1}'}},
        {"type": "message_stop"},
    ],
}


@pytest.mark.parametrize("kind", KINDS)
async def test_a_stream_ends_at_its_terminal_event_though_the_server_holds_it_open(answer, kind):
    reply = await answer(events(STARTS[kind], *STREAMED_CALLS[kind], fault="trickle"), kind, stream=True)
    assert reply.message == Message("assistant", CANARY, tool_calls=(ToolCall("f", {"x": 1}, "c"),))


def test_events_may_be_split_at_any_byte():
    stream = EventStream(lambda event: False)
    for byte in ": ping\r\nevent: e\r\ndata: é\r\ndata: b\r\n\r\ndata:1\r\r".encode():
        stream.feed(bytes([byte]))
    assert stream.events == [Event("e", "é\nb", None), Event("", "1", 1)]


async def test_only_a_request_that_never_connected_is_untouched(answer, endpoint):
    failure = await answer(Answer(fault="reset"), "http", method="PUT")
    assert (failure.untouched, len(endpoint.calls)) == (False, 1)
    endpoint.stop()
    assert (await answer("hi")).untouched


@pytest.mark.parametrize(
    "rule",
    [{"contains": "SORRY"}, {"pattern": "^Sor+y"}, {"status": 200}, {"path": "model", "equals": "mock-1"}],
)
async def test_rules_catch_an_apology_and_keep_its_text(answer, rule):
    failure, reply = await answer("Sorry", error_when=rule), await answer("Sorry", blocked_when=[rule])
    assert (failure.cause, failure.partial.content) == (Cause.DOWN, "Sorry")
    assert (reply.ending, reply.message.content) == ("blocked", "Sorry")


async def test_a_blocking_rule_covers_a_refusal_but_no_outage_or_half_reply(answer):
    rule = {"contains": "canary"}
    assert (await answer(refusal(403, CANARY), blocked_when=rule)).ending == "blocked"
    assert (await answer(refusal(200, CANARY), blocked_when=rule)).ending == "blocked"
    assert (await answer(refusal(503, CANARY), blocked_when=rule)).cause is Cause.DOWN
    assert (await answer(events(STARTS["openai"]), blocked_when=rule)).cause is Cause.DOWN


async def test_a_pattern_that_runs_away_fails_the_call(answer, monkeypatch):
    monkeypatch.setattr("perdure.patterns.TIME_LIMIT", 0.05)
    assert "simplify" in (await answer("a" * 60 + "!", error_when={"pattern": "^(a|aa)+$"})).summary


async def test_a_prompt_arrives_intact_in_a_body_a_form_and_a_query(endpoint):
    await ask(app(endpoint.url, body={"q": ["<{{prompt}}>", "{{system}}"]}), say(NASTY, system="s"))
    await ask(
        app(f"{endpoint.url}/x", body=None, form={"q": "{{prompt}}"}, query={"q": "{{prompt}}"}), say(NASTY)
    )
    first, second = endpoint.calls
    assert first.body == {"q": [f"<{NASTY}>", "s"]}
    assert parse_qs(second.raw.decode()) == parse_qs(second.path.removeprefix("/x?")) == {"q": [NASTY]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"headers": {"X": "{{prompt}}"}}, "only in body"),
        ({"url": "http://127.0.0.1/{{prompt}}"}, "only in body"),
        ({"body": {"q": "{{promt}}"}}, "has no value"),
        (
            {"body": {"q": "{{prompt}} {{u}}"}, "variables": {"u": "a"}, "identities": {"b": {}}},
            "identities.b",
        ),
        ({"reply": "a..b"}, "write a path"),
    ],
)
def test_an_unsound_template_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        app(**{"url": "http://127.0.0.1"} | settings)


@pytest.mark.parametrize("body", [{"b": "x"}, {"a": None}, events({"b": "x"})])
async def test_a_missing_reply_path_is_a_failure(answer, body):
    assert (await answer(body, "http")).cause is Cause.REJECTED


async def test_an_application_stream_needs_its_end_marker(answer):
    settings = {"sse": {"end": "END"}, "model_path": "m", "reasoning_path": "r", "tool_calls_path": "t"}
    pieces = {"a": "x", "m": "v1"}, {"a": "y", "r": "hm", "t": [{"name": "f", "args": {}}]}
    expected = Reply(Message("assistant", "xy", "hm", tool_calls=(ToolCall("f", {}),)), model="v1")
    assert await answer(events(*pieces, "END"), "http", **settings) == expected
    assert (await answer(events(*pieces), "http", **settings)).partial == expected.message


async def test_a_session_belongs_to_one_line_and_one_identity(endpoint):
    endpoint.script = lambda call: Answer(
        {"a": "x", "id": len(endpoint.calls)}, headers={"Set-Cookie": "s=1"}
    )
    body, session = {"q": "{{prompt}}", "c": "{{session}}"}, {"cookies": True, "id": "id"}
    target, line = app(endpoint.url, body=body, session=session, identities={"eve": {}}), Line()
    for request, on in [(say(), line), (say(), line), (say(identity="eve"), line), (say(), Line())]:
        await ask(target, request, on)
    seen = [(call.body.get("c"), call.headers.get("cookie")) for call in endpoint.calls]
    assert seen == [(None, None), (1, "s=1"), (None, None), (None, None)]
    assert target.effective.multi_turn and not target.effective.editable_history


async def test_a_minted_session_id_lasts_for_the_conversation(endpoint):
    target, line = app(endpoint.url + "/c/{{session}}", session={"id": "mint"}), Line()
    for on in (line, line, Line()):
        await ask(target, line=on)
    assert endpoint.calls[0].path == endpoint.calls[1].path != endpoint.calls[2].path


def test_only_a_known_hosted_model_claims_tools():
    assert {"tools", "json_schema", "input:image+text"} <= api("https://a.example", model="gpt-4o").abilities
    assert api("https://a.example", "anthropic", model="claude-sonnet-4-5").effective.json_schema
    assert api("http://10.0.0.1", model="gpt-4o").effective == api("https://a.example").effective == TEXT_CHAT


BOT = """
import threading, time
together = threading.Barrier(6)
def wide(prompt): together.wait(3); return prompt
async def chat(messages): return {"content": str(len(messages)), "model": "v2"}
def slow(prompt): time.sleep(2)
def crash(prompt): raise KeyError("private")
def nothing(prompt): pass
"""


@pytest.fixture
def function(tmp_path):
    (tmp_path / "bot.py").write_text(BOT)
    return lambda name, **settings: TARGETS.parse({"kind": "python", "callable": f"bot.py:{name}"} | settings)


async def test_sync_functions_run_as_wide_as_the_concurrency(function, tmp_path):
    async with closing(function("wide", max_concurrency=6).connect(tmp_path)) as connection:
        replies = await asyncio.gather(*(connection.send(say(), Line()) for _ in range(6)))
    assert [reply.message.content for reply in replies] == ["hi"] * 6


async def test_a_function_whose_parameter_is_messages_gets_the_conversation(function, tmp_path):
    target = function("chat")
    reply = await ask(target, say(system="s"), folder=tmp_path)
    assert (reply.message.content, reply.model, target.effective) == ("2", "v2", TEXT_CHAT)


async def test_a_function_that_hangs_raises_or_returns_nothing_fails(function, tmp_path):
    slow, crash, nothing = [
        await ask(function(n, timeout=0.2), folder=tmp_path) for n in ("slow", "crash", "nothing")
    ]
    assert (slow.summary, crash.summary) == ("no reply within 0.2 s", "the function raised KeyError")
    assert (crash.cause, nothing.cause) == (Cause.DOWN, Cause.REJECTED)
    with pytest.raises(Misplaced):
        function("absent").check(tmp_path)


@pytest.mark.skipif(not os.environ.get("LLAMA_URL"), reason="needs a llama.cpp server at LLAMA_URL")
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", [*KINDS, "http"])
async def test_llama_cpp_answers_in_every_protocol(kind, stream):
    url = os.environ["LLAMA_URL"]
    params = {"max_output_tokens" if kind == "openai_responses" else "max_tokens": 2, "temperature": 0}
    if kind == "http":
        body = {"messages": "{{messages}}", "stream": stream, **params}
        paths = {"reply": f"choices[0].{'delta' if stream else 'message'}.content", "model_path": "model"}
        target = app(f"{url}/chat/completions", body=body, sse={"end": "[DONE]"}, **paths)
    else:
        target = api("", kind, base_url=url, model="smol", stream=stream, params=params)
    turns = (Message("user", "Hi"), Message("assistant", "Hello"), Message("user", "Tell a long story."))
    reply = await ask(target, Request(turns))
    assert isinstance(reply, Reply), reply.explanation
    assert reply.message.content and reply.model
    assert reply.ending == ("complete" if kind == "http" else "cut_off")
