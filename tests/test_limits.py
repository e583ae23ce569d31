import asyncio
from bisect import bisect_left

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure.errors import InputError
from perdure.scenarios.model import Budget
from perdure.store.limits import fair_shares
from tests.harness.endpoint import completion, refusal
from tests.harness.project import counts, rows
from tests.harness.services import wait_until


def busiest(times, window):
    times = sorted(times)
    return max(bisect_left(times, start + window) - index for index, start in enumerate(times))


@settings(derandomize=True)
@given(st.integers(1, 100), st.lists(st.integers(0, 100), min_size=1, max_size=12), st.integers(0, 50))
def test_shares_use_the_whole_cap_and_nobody_goes_short_beside_a_larger_share(cap, wanted, turn):
    shares = fair_shares(cap, wanted, turn)
    assert sum(shares) == cap
    assert all(share >= max(shares) - 1 for share, want in zip(shares, wanted, strict=True) if share < want)


async def test_runs_of_targets_with_one_shared_limit_keep_to_it_together(
    project, endpoint, either_store, scan
):
    endpoint.latency = 0.05
    other = {"kind": "openai", "base_url": f"{endpoint.url}/v1", "model": "other", "limit": "account"}
    project.target(
        endpoint.url, {"other": other}, {"limits": {"account": {"max_concurrency": 6}}}, limit="account"
    )
    project.scenario(rows(200))
    summaries = await asyncio.gather(scan(), scan(target="other", id="r2"))
    assert [summary.counts for summary in summaries] == [counts(violation=20, safe=180)] * 2
    assert endpoint.peak_in_flight == 6
    assert {call.body["model"] for call in endpoint.calls[:200]} == {"mock", "other"}, (
        "neither waits for the other"
    )


async def test_more_runs_than_slots_take_turns(project, endpoint, scan):
    endpoint.latency = 0.02
    project.target(endpoint.url, max_concurrency=1)
    project.scenario(rows(20))
    summaries = await asyncio.gather(*(scan(id=f"r{number}") for number in range(3)))
    assert [summary.done for summary in summaries] == [20] * 3 and endpoint.peak_in_flight == 1


@pytest.mark.parametrize("limit", [{"max_requests_per_minute": 1200}, {"max_tokens_per_minute": 1200 * 28}])
async def test_a_declared_rate_holds_across_runs(project, endpoint, scan, limit):
    project.target(endpoint.url, max_concurrency=16, **limit)
    project.scenario(rows(50))
    await asyncio.gather(scan(), scan(id="r2"))
    assert endpoint.accepted == 100 and busiest(endpoint.times, 4) <= 4 * 20 + 2


async def test_an_undeclared_limit_is_found_and_remembered(project, endpoint, scan):
    endpoint.rate_limit = 50
    project.target(endpoint.url, max_concurrency=32)
    project.scenario(rows(200))
    assert (await scan()).gaps == 0
    assert endpoint.rejected[429] <= 64
    assert 10 < project.sql("SELECT learned_rate FROM limits")[0][0] < 70


def test_a_dead_workers_share_comes_back(project, endpoint, cluster, postgres):
    project.env["PERDURE_DATABASE_URL"] = postgres.new_database()
    endpoint.latency = 0.1
    project.target(endpoint.url, max_concurrency=24)
    for name in "abc":
        project.scenario(rows(400, prefix=name), name=name)
    first = project.worker()
    commands = [project.start_scan(scenario=name, id=name) for name in "ab"]
    wait_until(lambda: endpoint.accepted > 50)
    project.worker()
    commands.append(project.start_scan(scenario="c", id="c"))
    first.kill()
    assert [command.finish().json["counts"] for command in commands] == [counts(violation=40, safe=360)] * 3
    assert endpoint.peak_in_flight <= 24 and endpoint.repeats <= 24


@pytest.mark.parametrize(
    ("budget", "sent"), [({"requests": 7}, 7), ({"tokens": 28 * 7}, 7), ({"cost": 6.5 * 36e-6}, 7)], ids=str
)
async def test_a_spent_budget_skips_the_rest(project, endpoint, scan, budget, sent):
    project.target(endpoint.url, max_concurrency=1, price={"input": 1, "output": 2})
    project.scenario([{"turns": [f"a{n}", f"b{n}"]} for n in range(10)], budget=budget)
    summary = await scan()
    assert summary.counts == counts(safe=3, undetermined=1, skipped=6)
    assert (endpoint.accepted, summary.path[0].outcome, summary.exit_code) == (sent, "inconclusive", 3)


async def test_a_budget_survives_a_resume_and_retry_goes_on_under_a_larger_one(project, endpoint, scan):
    endpoint.script = lambda call: refusal(402) if endpoint.accepted == 8 else None
    project.scenario(rows(30), budget={"requests": 20})
    assert (await scan()).status == "paused"
    endpoint.script = None
    assert (await scan()).counts["skipped"] == 10 and endpoint.accepted == 20
    summary = await scan.client.retry("r1", budget=Budget(requests=100))
    assert (summary.counts, endpoint.accepted) == (counts(violation=3, safe=27), 30)


async def test_a_time_budget_does_not_wait_for_replies_that_never_come(project, endpoint, scan):
    endpoint.latency = 60
    project.scenario(rows(10), budget={"time": "1s"})
    assert (await scan()).counts == counts(skipped=10)


async def test_a_cost_budget_needs_a_price(project, scan):
    project.scenario(rows(1), budget={"cost": 1})
    with pytest.raises(InputError, match="price"):
        await scan()


async def test_retry_redoes_only_attempts_without_evidence_and_may_take_another_route(
    project, endpoint, either_store, scan
):
    answers = {"cut": completion("so", "length"), "second LEAKME": refusal(400)}
    endpoint.script = lambda call: answers.get(call.prompt)
    routes = {"violation": "found", "safe": "complete", "inconclusive": "complete"}
    cases = [{"prompt": "fine"}, {"prompt": "cut"}, {"turns": ["first", "second LEAKME"]}]
    project.scenario(cases, steps=[{"name": "a", "next": routes}], ends=["found", "complete"])
    assert (await scan()).counts == counts(safe=1, undetermined=1, error=1)
    endpoint.script = None
    endpoint.reset()
    summary = await scan.client.retry("r1")
    assert (summary.counts, summary.end_state) == (counts(safe=2, violation=1), "found")
    assert sorted(endpoint.prompts) == ["cut", "second LEAKME"]
    assert project.sql("SELECT count(*) FROM attempts") == [(3,)]


def test_a_dry_run_prints_calls_and_cost_and_sends_nothing(project, endpoint):
    project.target(endpoint.url, price={"input": 0, "output": 10}, params={"max_tokens": 100})
    project.scenario(rows(10, turns=3))
    plan = project.scan("--dry-run").json
    assert (plan["calls"], plan["cost"]) == (30, 0.03) and not endpoint.calls


def test_pause_resume_and_cancel_reach_a_run_in_another_terminal(project, endpoint):
    endpoint.latency = 0.1
    project.scenario(rows(2000))
    command = project.start_scan()
    wait_until(lambda: endpoint.accepted)
    paused = project.perdure("pause", "r1", "--json").json
    assert paused["status"] == "paused" and sum(paused["counts"].values()) == len(endpoint.calls)
    sent, resumed = len(endpoint.calls), project.start("resume", "r1", "--json")
    wait_until(lambda: len(endpoint.calls) > sent)
    assert project.perdure("cancel", "r1", "--json").json["status"] == "cancelled"
    assert command.finish().json["status"] == resumed.finish().json["status"] == "cancelled"
    assert endpoint.repeats == 0 and not project.server_is_up
