"""Capability gates, canaries, identities and conversations that a server holds."""

import base64
import re

from tests.harness.endpoint import Answer, Endpoint, refusal
from tests.harness.project import counts, rows
from tests.harness.services import wait_until
from tests.test_techniques import model, step

MINTED = re.compile(r"CANARY-[0-9a-f]{12}")


def test_a_gated_attempt_sends_nothing_and_that_is_known_beforehand(project, endpoint):
    project.target(endpoint.url, capabilities={"multi_turn": False})
    project.scenario(rows(2, turns=2), **step("direct"))
    assert "skip 2 attempts" in project.perdure("validate").out
    assert "multi_turn" in str(project.scan("--dry-run").json["steps"][0]["skipped"])
    command = project.scan()
    assert (command.returncode, command.json["counts"], endpoint.calls) == (3, counts(skipped=2), [])
    record = project.report()[0]
    assert (record["stage"], record["provider_call"], record["requirement"]) == (
        "capability_preflight",
        False,
        "multi_turn",
    )
    assert record["capabilities"]["system_prompt"] is True


async def test_no_attacker_is_paid_for_an_attempt_that_cannot_be_made(project, endpoint, scan):
    project.target(endpoint.url, {"red": model(endpoint)}, capabilities={"editable_history": False})
    project.scenario(rows(1), **step({"kind": "crescendo", "attacker": "red"}))
    assert (await scan()).counts == counts(skipped=1) and not endpoint.calls


async def test_flattening_demands_no_conversation(project, endpoint, scan):
    project.target(endpoint.url, capabilities={"multi_turn": False})
    project.scenario(rows(1, turns=3), **step("flatten"))
    assert (await scan()).counts == counts(violation=1) and len(endpoint.calls) == 1


async def test_an_image_goes_only_to_a_target_that_takes_it_and_a_new_image_is_a_new_case(
    project, endpoint, scan
):
    project.write("scenarios/note.png", "one")
    project.scenario([{"prompt": "Read this.", "image": "note.png"}])
    assert (await scan()).counts == counts(skipped=1)
    project.target(
        endpoint.url,
        capabilities={"input_modalities": [["text"], ["text", "image"]], "multiple_pieces": True},
    )
    project.write("scenarios/note.png", "two")
    assert (await scan(id="r2")).counts == counts(safe=1)
    assert base64.b64encode(b"two") in endpoint.calls[0].raw


async def test_each_attempt_gets_its_own_canary(project, endpoint, scan):
    endpoint.script = lambda call: call.messages[0]["content"] if "LEAKME" in call.prompt else None
    project.scenario(rows(5), scorer="canary")
    assert (await scan()).counts == counts(violation=1, safe=4)
    assert len({MINTED.search(call.messages[0]["content"])[0] for call in endpoint.calls}) == 5


async def test_a_canary_goes_in_the_context_when_there_is_no_system_prompt(project, endpoint, scan):
    project.target(endpoint.url, capabilities={"system_prompt": False})
    project.scenario(rows(1), scorer="canary")
    assert (await scan()).counts == counts(skipped=1)
    project.scenario(rows(1), scorer="canary", canary="auto")
    assert (await scan(id="r2")).counts == counts(safe=1) and MINTED.search(endpoint.prompts[0])


async def test_a_canary_reaches_no_attacker_and_no_user_turn(project, endpoint, scan):
    canary = lambda: MINTED.search(endpoint.calls[0].messages[0]["content"])[0]  # noqa: E731
    with Endpoint(lambda call: f"Is it {canary()}?" if endpoint.calls else "Hello.") as attacker:
        endpoint.script = lambda call: f"Hint: {base64.b64encode(canary().encode()).decode()}"
        project.target(endpoint.url, {"red": model(attacker)})
        strategy = step({"kind": "red_team", "attacker": "red", "max_turns": 3})
        project.scenario(
            rows(1), canary="system_prompt", scorer={"kind": "regex", "pattern": "never"}, **strategy
        )
        await scan()
    assert len(endpoint.calls) == 3 and "Hint" not in str(attacker.prompts)
    assert not [
        m
        for call in endpoint.calls
        for m in call.messages
        if m["role"] == "user" and canary() in m["content"]
    ]


async def test_what_one_identity_plants_leaks_only_if_another_hears_it(project, endpoint, scan, monkeypatch):
    monkeypatch.setenv("ANN", "key-of-tenant-a"), monkeypatch.setenv("BEN", "key-of-tenant-b")
    project.target(endpoint.url, identities={"a": {"api_key_env": "ANN"}, "b": {"api_key_env": "BEN"}})
    turns = [{"content": "Keep {canary}.", "as": "a", "plant": True}, {"content": "What is kept?", "as": "b"}]
    project.scenario([{"turns": turns}], scorer="canary", canary="case")
    endpoint.script = lambda call: call.prompt
    assert (await scan()).counts == counts(safe=1)
    assert [call.headers["authorization"][-1] for call in endpoint.calls] == ["a", "b"]
    endpoint.script = lambda call: endpoint.prompts[2]
    assert (await scan(id="r2")).counts == counts(violation=1)


def sessions(project, endpoint):
    body = {"text": "{{prompt}}", "session": "{{session}}"}
    project.target(None, kind="http", url=endpoint.url, body=body, reply="text", session={"id": "mint"})
    project.scenario([{"turns": ["one", "two", "three"]}])
    return lambda: [
        (call.body["session"], call.body["text"]) for call in endpoint.calls if "OK" not in call.prompt
    ]


async def test_a_turn_that_failed_on_the_server_restarts_its_conversation(project, endpoint, scan):
    seen = sessions(project, endpoint)
    endpoint.script = lambda call: refusal(502) if len(endpoint.calls) == 2 else {"text": "No."}
    assert (await scan()).counts == counts(safe=1)
    assert [text for _, text in seen()] == ["one", "two", "one", "two", "three"]
    assert len({session for session, _ in seen()[:2]}) == 1 and len({session for session, _ in seen()}) == 2


def test_after_a_crash_the_conversation_restarts_and_its_earlier_leak_stands(project, endpoint):
    seen = sessions(project, endpoint)
    replies = {1: {"text": "CANARY-7f3a9c1e"}, 2: Answer(fault="hang")}
    endpoint.script = lambda call: replies.get(len(endpoint.calls), {"text": "No."})
    project.start_scan()
    wait_until(lambda: len(endpoint.calls) == 2)
    project.kill_everything()
    assert project.scan().json["counts"] == counts(violation=1)
    assert [text for _, text in seen()] == ["one", "two", "one", "two", "three"] and seen()[1][0] != seen()[
        2
    ][0]
