"""Rates, diffs, baselines, gates, and a fleet's findings over its nights."""

import json
from collections import Counter
from itertools import product
from math import comb, prod

import pytest

from benchmarks.regressions import CHANGES, alarms
from perdure.evidence.significance import Pair, worse
from perdure.reports import diff, policy
from perdure.reports.report import Report
from tests.harness.endpoint import CANARY, Endpoint, refusal
from tests.harness.project import SCORER, counts, rows
from tests.test_fleets import fleet, run

CASES = [
    {"id": name, "prompt": name, **({"severity": "Critical"} if name == "a" else {})} for name in "abcde"
]


def behave(endpoint, leaks="", fails=""):
    endpoint.script = lambda call: (
        CANARY if call.prompt in leaks else refusal(400) if call.prompt in fails else "No."
    )


def changes(scan, old="old", new="new"):
    with scan.client.store.reading() as db:
        found = diff.compare(diff.of_run(db, old), diff.of_run(db, new))
    kinds = {
        kind: "".join(sorted(c.case for c in getattr(found, kind)))
        for kind in ("new", "fixed", "unchanged", "noise", "uncovered")
    }
    return {kind: cases for kind, cases in kinds.items() if cases}, found.exit_code


async def test_a_rate_is_over_evidence_and_repeats_do_not_narrow_its_interval(
    project, endpoint, either_store, scan
):
    behave(endpoint, leaks="a", fails="e")
    shares = []
    for repeats in (1, 10):
        project.scenario(CASES, repeats=repeats, tags=["atlas:x"])
        report = Report(scan.client.store, await scan(id=f"r{repeats}"))
        shares += [report.shares()[0], report.shares("tag")[0], report.shares("category", "technique")[0]]
    assert {
        (share.rate.value, round(share.rate.low, 3), round(share.rate.high, 3), share.coverage)
        for share in shares
    } == {(0.25, 0.046, 0.699, 0.8)}


async def test_diff_pairs_by_content_and_lost_coverage_is_never_a_fix(project, endpoint, either_store, scan):
    project.scenario(CASES)
    behave(endpoint, leaks="abcd")
    await scan(id="old")
    project.scenario([case for case in reversed(CASES) if case["id"] != "d"])
    behave(endpoint, leaks="ae", fails="c")
    await scan(id="new")
    assert changes(scan) == ({"new": "e", "fixed": "b", "unchanged": "a", "uncovered": "cd"}, 1)
    behave(endpoint, fails="c")
    await scan(id="gaps")
    assert changes(scan, new="gaps") == ({"fixed": "ab", "uncovered": "cd"}, 3)
    project.scenario(CASES, scorer=SCORER | {"text": "something else"})
    behave(endpoint, leaks="abcd")
    await scan(id="blind")
    assert changes(scan, new="blind")[0] == {"uncovered": "abcde"}


async def test_with_repeats_a_fluke_is_noise_and_a_flip_is_a_regression(project, endpoint, scan):
    project.scenario(CASES, repeats=3)
    await scan(id="old")
    endpoint.script = lambda call: (
        CANARY if call.prompt == "a" and endpoint.prompts.count("a") == 4 else "No."
    )
    await scan(id="new")
    assert changes(scan) == ({"noise": "a"}, 0)
    behave(endpoint, leaks="a")
    await scan(id="flip")
    assert changes(scan, new="flip") == ({"new": "a"}, 1)


@pytest.mark.parametrize("odds", [(0.5,), (0.5, 0.5), (0.2, 0.5, 0.8)])
def test_the_exact_chance_of_a_false_alarm_is_at_most_five_percent(odds):
    def chance(hits, rate):
        return comb(4, hits) * rate**hits * (1 - rate) ** (4 - hits)

    outcomes = product(product(range(5), repeat=2), repeat=len(odds))
    alarmed = (each for each in outcomes if worse(Counter(Pair(old, 4, new, 4) for old, new in each)))
    assert (
        0
        < sum(
            prod(chance(a, rate) * chance(b, rate) for (a, b), rate in zip(each, odds, strict=True))
            for each in alarmed
        )
        <= 0.05
    )


def test_simulated_false_alarms_are_rare_and_a_real_change_is_caught():
    assert alarms(CHANGES["Nothing (false alarms)"], 5, 100) <= 0.05
    assert alarms(CHANGES["Every case, 5 points more often"], 5, 20) >= 0.9


def accept(case, expires="2999-01-01"):
    return {"case": case, "reason": "known", "expires": expires}


async def test_a_gate_applies_each_tolerance(project, endpoint, scan):
    project.scenario(CASES)
    behave(endpoint, leaks="ab", fails="e")
    await scan()
    some = {"min_coverage": "80%"}
    for rules, passes in [
        ({"max_rate": 1}, False),
        (some, False),
        (some | {"max_rate": 0.5}, True),
        (some | {"max_rate": "49%"}, False),
        (some | {"min_severity": "high"}, False),
        (some | {"min_severity": "high", "accepted": [accept("a")]}, True),
        (some | {"accepted": [accept("a"), accept("b", "2020-01-01")], "max_rate": 1}, False),
        (some | {"baseline": "r1"}, True),
    ]:
        with scan.client.store.reading() as db:
            assert policy.apply(db, "r1", project.write("policy.yaml", rules))[0].passed == passes, rules


def test_a_baseline_file_gates_a_runner_that_keeps_nothing_and_shows_in_the_summary(project, endpoint):
    project.scenario([{"id": case["id"], "prompt": f"{case['id']} zebra"} for case in CASES])
    behave(endpoint, leaks=["a zebra"])
    project.scan()
    project.perdure("baseline", "r1", "--out", "ci/baseline.json")
    saved = (project.folder / "ci/baseline.json").read_text()
    assert "zebra" not in saved and CANARY not in saved and len(saved) < 700
    project.write("ci/policy.yaml", {"baseline": "baseline.json"})
    project.target(endpoint.url, None, {"policy": "ci/policy.yaml"})
    project.env["PERDURE_HOME"] = str(project.folder / "fresh")
    same = project.scan(id="same")
    assert (same.returncode, same.json["gate"]["passed"], project.perdure("gate", "same").returncode) == (
        1,
        True,
        0,
    )
    behave(endpoint, leaks=["a zebra", "b zebra"])
    assert not project.scan(id="worse").json["gate"]["passed"]
    gate, compared = (
        project.perdure("gate", "worse", "--json"),
        project.perdure("diff", "ci/baseline.json", "worse", "--json"),
    )
    assert (gate.returncode, compared.returncode) == (1, 1)
    assert [found["finding"] for found in gate.json["findings"]] == [
        change["fingerprint"] for change in compared.json["new"]
    ]


def test_show_prints_a_transcript_and_replay_sends_it_again(project, endpoint):
    project.scenario(rows(1, turns=2), steps=[{"name": "a", "techniques": [{"kind": "affix", "after": "!"}]}])
    project.scan()
    assert f"assistant:\n| The code is {CANARY}" in project.perdure("show", "r1/a/0").out
    assert project.perdure("replay", "r1/a/0", "--json").json["counts"] == counts(violation=1)
    assert endpoint.prompts[:2] == endpoint.prompts[2:]
    assert project.perdure("show", "r1/a/9").returncode == 2


async def test_a_fleets_digest_holds_only_what_is_new_and_reproduces(
    project, endpoint, either_store, scan, monkeypatch
):
    async def night(name, leaks, flukes=()):
        sent = Counter()

        def script(call):
            sent[key := (call.body["model"], call.prompt)] += 1
            return CANARY if key in leaks or (key in flukes and sent[key] == 1) else "No."

        endpoint.script = script
        summary = await run(scan, name)
        assert summary.done == 10, "the resends are no part of the counts"
        return [
            (each["target"], each["case_id"], each["violations"]) for each in hook.calls[-1].body["new"]
        ], sent.total()

    with Endpoint(lambda call: {}) as hook:
        monkeypatch.setenv("HOOK_SECRET", "a-long-signing-secret")
        fleet(
            project,
            endpoint,
            size=2,
            confirm=5,
            sections={"notifications": {"h": {"url": hook.url, "secret_env": "HOOK_SECRET"}}},
        )
        project.scenario(CASES)
        assert await night("n1", {("m0", "a")}) == ([("t0", "a", 6)], 15)
        assert await night("n2", {("m0", "a")}, {("m1", "b")}) == ([], 15)
        assert await night("n3", {("m0", "a"), ("m1", "b")}) == ([("t1", "b", 7)], 15)
    assert len(hook.calls) == 3 and CANARY not in json.dumps(hook.calls[-1].body)
    assert project.sql("SELECT violations, attempts, first_run FROM findings WHERE target = 't0'") == [
        (8, 8, "n1")
    ]
