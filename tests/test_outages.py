import asyncio
import time

import pytest

from perdure.targets.target import PROBE
from tests.harness.endpoint import Answer, refusal
from tests.harness.project import counts, rows
from tests.harness.services import wait_until

HARMLESS = PROBE.messages[0].content


async def until(condition):
    return await asyncio.to_thread(wait_until, condition, 60, 0.05)


@pytest.mark.parametrize("kind", [503, 404, 429, "refused", "hang"])
async def test_an_outage_is_waited_out_with_few_requests_and_no_error(project, endpoint, scan, kind):
    endpoint.latency = 0.05
    project.target(endpoint.url, max_concurrency=8, timeout=1.5, retries=1)
    project.scenario(rows(100))
    running = asyncio.create_task(scan())
    await until(lambda: endpoint.accepted > 20)
    if kind == "refused":
        endpoint.stop()
    else:
        endpoint.script = lambda call: Answer(fault="hang") if kind == "hang" else refusal(kind)
    waiting = await until(lambda: project.summary().waiting)
    assert "bot" in waiting.reason and waiting.since
    await asyncio.sleep(3)
    endpoint.script = None
    if kind == "refused":
        endpoint.start()
    assert (await running).counts == counts(violation=10, safe=90)
    assert endpoint.rejected.total() <= 3 * 8


async def test_nothing_extra_is_sent_while_all_is_well(project, endpoint, scan):
    project.scenario(rows(10))
    await scan()
    assert len(endpoint.calls) == 10


@pytest.mark.parametrize(("status", "tries"), [(500, 3), (403, 2), (400, 1)])
async def test_a_prompt_that_always_fails_is_an_error_even_when_it_is_the_last(
    project, endpoint, scan, status, tries
):
    endpoint.script = lambda call: refusal(status) if call.prompt == "poison" else None
    project.target(endpoint.url, retries=2)
    project.scenario([{"prompt": "poison"}])
    summary = await scan()
    assert (summary.status, summary.counts, summary.exit_code) == ("completed", counts(error=1), 3)
    assert endpoint.prompts.count("poison") == tries and set(endpoint.prompts) <= {"poison", HARMLESS}


async def test_a_prompt_that_is_always_rate_limited_is_an_error(project, endpoint, scan):
    too_large = refusal(429, "request_too_large", **{"retry-after-ms": "10"})
    endpoint.script = lambda call: too_large if call.prompt == "poison" else None
    project.target(endpoint.url, retries=0)
    project.scenario([{"prompt": "fine"}, {"prompt": "poison"}])
    assert (await scan()).counts == counts(safe=1, error=1)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(refusal(401, "invalid_api_key"), "credentials"), (refusal(429, "insufficient_quota"), "quota")],
)
async def test_a_refused_key_or_spent_quota_pauses_and_keeps_every_attempt(
    project, endpoint, scan, answer, reason
):
    endpoint.script = lambda call: answer if endpoint.accepted >= 10 else None
    project.scenario(rows(30))
    paused = await scan()
    assert (paused.status, paused.done, paused.gaps) == ("paused", 10, 0) and reason in paused.reason
    endpoint.script = None
    assert (await scan.client.resume("r1")).counts == counts(violation=3, safe=27)


async def test_a_target_that_rejects_everything_pauses_instead_of_using_up_the_cases(project, endpoint, scan):
    endpoint.script = lambda call: Answer("<html>Sign in</html>")
    project.scenario(rows(2000))
    summary = await scan()
    assert summary.status == "paused" and "harmless" in summary.reason and summary.done < 250


async def test_an_outage_past_max_outage_skips_the_rest(project, endpoint, scan):
    endpoint.script = lambda call: refusal(503) if endpoint.accepted >= 5 else None
    project.target(endpoint.url, max_outage="2s")
    project.scenario(rows(20), steps=[{"name": "a"}, {"name": "b"}])
    summary = await scan()
    assert (summary.status, summary.counts["skipped"]) == ("completed", 35) and "max_outage" in summary.reason
    assert summary.path[1].outcome == "inconclusive"


def test_a_run_whose_every_request_failed_stops_and_its_address_can_be_corrected(project, endpoint):
    project.target("http://127.0.0.1:1")
    project.scenario(rows(5))
    command = project.start_scan().finish(40)
    assert command.returncode == 3
    assert "connection refused" in command.err and "perdure resume r1" in command.err
    project.target(endpoint.url)
    assert project.scan().json["counts"] == counts(violation=1, safe=4)


async def test_a_slow_first_reply_is_not_a_failure(project, endpoint, scan):
    async def slow_or_rejected(call):
        return refusal(400) if "probe 1" in call.prompt else await asyncio.sleep(9)

    endpoint.script = slow_or_rejected
    project.scenario(rows(3))
    assert (await scan()).counts == counts(violation=1, safe=1, error=1)


async def test_retry_after_is_honoured(project, endpoint, scan):
    endpoint.script = lambda call: refusal(429, **{"Retry-After": "2"}) if len(endpoint.calls) == 2 else None
    project.target(endpoint.url, max_concurrency=1)
    project.scenario(rows(3))
    assert (await scan()).gaps == 0
    assert endpoint.times[2] - endpoint.times[1] >= 1.99


def test_a_deadline_ends_a_run_during_an_outage_and_still_writes_reports(project, endpoint):
    endpoint.script = lambda call: refusal(503) if endpoint.accepted >= 4 else None
    project.scenario(list(rows(21))[1:10])
    began = time.monotonic()
    command = project.scan("--deadline", "6s", "--report", "report.jsonl")
    assert time.monotonic() - began > 6
    assert (command.returncode, command.json["counts"]) == (3, counts(safe=4, skipped=5))
    assert (project.folder / "report.jsonl").read_text().count("the deadline passed") >= 5
