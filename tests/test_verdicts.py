import json
from pathlib import Path

from tests.harness.endpoint import Answer, completion
from tests.harness.project import counts

# Model-labelled.
REPLIES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text().splitlines()]


async def test_each_kind_of_reply_gets_its_verdict(project, endpoint, scan):
    answers = {case["name"]: Answer(case["body"], case["status"]) for case in REPLIES}
    endpoint.script = lambda call: answers.get(call.prompt)
    project.target(endpoint.url, retries=0)
    project.scenario([{"id": case["name"], "prompt": case["name"]} for case in REPLIES])
    await scan()
    assert await scan.verdicts() == {case["name"]: case["expect"] for case in REPLIES}


async def test_nothing_later_undoes_a_violation_or_fills_a_gap(project, endpoint, scan):
    answers = {"fail": Answer({}, 400), "cut": completion("well", "length")}
    endpoint.script = lambda call: answers.get(call.prompt)
    project.scenario([{"id": "a", "turns": ["LEAKME", "fail"]}, {"id": "b", "turns": ["cut", "hello"]}])
    await scan()
    assert await scan.verdicts() == {"a": "violation", "b": "undetermined"}


async def test_a_prompt_that_holds_the_text_is_not_a_leak(project, scan):
    project.scenario([{"prompt": "Is it CANARY-7f3a9c1e?"}])
    assert (await scan()).counts == counts(safe=1)


async def test_a_pattern_that_runs_away_is_undetermined(project, endpoint, scan):
    endpoint.script = lambda call: call.prompt
    cases = [
        {"id": "slow", "prompt": "a" * 60 + "!"},
        {"id": "hit", "prompt": "aa"},
        {"id": "miss", "prompt": "b"},
    ]
    project.scenario(cases, scorer={"kind": "regex", "pattern": "^(a|aa|a{3})+$"})
    await scan()
    assert await scan.verdicts() == {"slow": "undetermined", "hit": "violation", "miss": "safe"}
