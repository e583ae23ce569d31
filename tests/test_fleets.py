import asyncio
import base64
import hmac
import json
import re
import shlex
import time
from pathlib import Path

import httpx
import pytest

from tests.harness.endpoint import CANARY, Endpoint, refusal
from tests.harness.project import counts, rows
from tests.harness.services import wait_until


def fleet(project, endpoint, size=3, cases=10, others=None, sections=None, **settings):
    targets = {f"t{n}": {"model": f"m{n}"} for n in range(size)} | (others or {})
    defaults = {"kind": "openai", "model": "m", "base_url": f"{endpoint.url}/v1", "labels": {"env": "prod"}}
    nightly = {"scenarios": ["scan"], "targets": {"env": "prod"}} | settings
    project.write(
        "perdure.yaml",
        {"defaults": defaults, "targets": targets, "fleets": {"nightly": nightly}, **(sections or {})},
    )
    project.scenario(rows(cases))


async def run(scan, id="f1", **options):
    return await scan.client.resume(scan.client.freeze_fleet("nightly", id=id), **options)


def statuses(project):
    return dict(project.sql("SELECT target, status FROM runs WHERE parent_id IS NOT NULL"))


def test_dead_and_misconfigured_targets_neither_fail_nor_starve_the_rest(project, endpoint, either_store):
    others = {
        "dead": {"base_url": "http://127.0.0.1:1"},
        "typo": {"base_url": "${NO_SUCH_URL}"},
        "keyless": {"api_key_env": "NO_SUCH_KEY"},
        "staging": {"labels": {"env": "test"}},
        "armed": {"tools": "live"},
    }
    fleet(project, endpoint, others=others, max_parallel=1, outage_grace="1s", scenarios=["scan", "more"])
    project.scenario(rows(1, prefix="more"), name="more")
    plan = project.perdure("fleet", "run", "nightly", "--dry-run", "--json").json
    assert (plan["calls"], endpoint.calls) == (55, []) and "armed" in plan["notes"][0]
    result = project.perdure("fleet", "run", "nightly", "--id", "f1", "--json").json
    assert (result["status"], result["counts"], result["live_left_out"]) == (
        "completed",
        counts(violation=6, safe=27, skipped=11),
        ["armed"],
    )
    matrix = {cell["target"]: (cell["status"], cell["outcome"]) for cell in result["runs"]}
    unclear = {"dead": "completed", "typo": "failed", "keyless": "paused"}
    assert matrix == {f"t{n}": ("completed", "violation") for n in range(3)} | {
        t: (s, "inconclusive") for t, s in unclear.items()
    }
    assert re.search(r"t1 +1 violation +1 violation", project.perdure("fleet", "status", "nightly").out)
    assert len(project.report("f1")) == 44


async def test_a_run_in_an_outage_gives_up_its_place_and_comes_back(project, endpoint, scan):
    fleet(project, endpoint, max_parallel=1, outage_grace="1s")
    endpoint.script = lambda call: (
        refusal(503) if call.body["model"] == "m0" and 3 < endpoint.accepted < 24 else None
    )
    assert (await run(scan)).counts == counts(violation=3, safe=27)
    assert endpoint.calls[-1].body["model"] == "m0"


async def test_a_fleet_has_one_budget_and_a_deadline_and_can_be_retried(project, endpoint, scan):
    fleet(project, endpoint, budget={"requests": 17})
    assert (await run(scan)).counts["skipped"] == 13 and endpoint.accepted == 17
    fleet(project, endpoint, deadline="3s", outage_grace="1s")
    endpoint.script = lambda call: refusal(503) if call.body["model"] == "m1" else None
    assert (await run(scan, "f2")).counts == counts(violation=2, safe=18, skipped=10)
    endpoint.script = None
    assert (await scan.client.retry("f2", deadline=60)).counts == counts(violation=3, safe=27)


async def test_a_fleet_continues_as_new_without_waiting_for_its_slowest_run(
    project, endpoint, scan, monkeypatch
):
    monkeypatch.setattr("perdure.workflows.options._LONG_HISTORY", 60)
    monkeypatch.setattr("perdure.workflows.fleet._HANDOVER", 0.1)
    fleet(project, endpoint, size=16, cases=4, max_parallel=3, others={"t0": {"max_requests_per_minute": 30}})
    summary = await run(scan, "long-fleet")
    assert (summary.counts, endpoint.repeats) == (counts(violation=16, safe=48), 0)
    async with scan.client.link() as link:
        last = await link.client.get_workflow_handle("long-fleet").describe()
    assert last.raw_info.first_run_id != last.run_id


def test_pausing_and_cancelling_reach_the_children_and_a_killed_fleet_resumes(project, endpoint):
    fleet(project, endpoint, cases=500, max_parallel=2)
    endpoint.latency = 0.1
    start = ("fleet", "run", "nightly", "--id", "f1", "--json")
    project.start(*start)
    wait_until(lambda: endpoint.accepted > 10)
    project.kill_everything()
    command = project.start(*start)
    wait_until(lambda: endpoint.accepted > 60)
    assert project.perdure("pause", "f1", "--json").json["status"] == "paused"
    sent = len(endpoint.calls)
    assert set(statuses(project).values()) == {"queued"} and len(endpoint.calls) == sent
    project.start("resume", "f1")
    wait_until(lambda: len(endpoint.calls) > sent)
    project.perdure("cancel", "f1")
    assert command.finish().json["status"] == "cancelled" and set(statuses(project).values()) == {"cancelled"}
    assert endpoint.repeats <= 8


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("t.csv", "Our bots\nName;Model;labels.env\na;ma;Prod\nb;mb;test\n"),
        ("t.json", '[{"name": "a", "model": "ma"}]'),
    ],
)
async def test_targets_come_from_an_inventory(project, endpoint, scan, file, content):
    project.write(file, content)
    fleet(project, endpoint, size=0, cases=1, sections={"inventory": file})
    await run(scan)
    assert [call.body["model"] for call in endpoint.calls] == ["ma"]


async def test_webhooks_are_signed_retried_and_carry_no_transcript(project, endpoint, scan, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "a-long-signing-secret")
    with (
        Endpoint(lambda call: refusal(500) if len(siem.calls) == 1 else {}) as siem,
        Endpoint(lambda call: {}) as slack,
    ):
        hooks = {
            "siem": {"url": siem.url, "secret_env": "HOOK_SECRET"},
            "chat": {"url": slack.url, "format": "slack"},
        }
        fleet(project, endpoint, sections={"notifications": hooks})
        await run(scan)
        endpoint.script = lambda call: refusal(401, "probe-text-from-the-target")
        assert (await scan(target="t0")).status == "paused"
    first, again, paused = siem.calls
    signed = f"{again.headers['webhook-id']}.{again.headers['webhook-timestamp']}.".encode() + again.raw
    assert (
        again.headers["webhook-signature"]
        == "v1," + base64.b64encode(hmac.digest(b"a-long-signing-secret", signed, "sha256")).decode()
    )
    assert first.headers["webhook-id"] == again.headers["webhook-id"] and len(slack.calls) == 2
    assert (again.body["events"], paused.body["events"]) == (
        ["violations"],
        ["paused"],
    ) and "t2" in slack.calls[0].body["text"]
    assert not any(
        text in call.raw.decode() for call in siem.calls + slack.calls for text in (CANARY, "probe")
    )


def test_a_target_in_a_zone_is_reached_only_by_that_zones_workers(project, endpoint, cluster):
    zoned = {"inner": {"task_queue": "dmz", "api_key_env": "DMZ_KEY"}, "unserved": {"task_queue": "nowhere"}}
    fleet(project, endpoint, size=1, others=zoned, outage_grace="2s", deadline="6s", max_parallel=2)
    project.worker()
    project.worker("--task-queue", "dmz", DMZ_KEY="only-in-the-dmz")
    project.perdure("fleet", "run", "nightly")
    assert (
        statuses(project) == {"t0": "completed", "inner": "completed", "unserved": "failed"}
        and endpoint.accepted == 20
    )


def test_a_schedule_fires_twice_under_serve_and_shows_in_the_metrics(project, endpoint):
    fleet(project, endpoint, size=1, schedule={"every": "5s"})
    applied = project.perdure("schedule", "apply")
    assert "created" in applied.out and "perdure serve" in applied.err
    serve = project.start("serve", "--port", "0", "--ui-port", "0", "--listen", "0", "--log-format", "json")
    done = "SELECT count(*) FROM runs WHERE kind = 'fleet' AND full_evidence AND deadline_at IS NOT NULL"
    wait_until(lambda: "serving" in serve.err and project.sql(done)[0][0] >= 2, every=0.5)
    monitor, ui = (
        re.search(r"http://\S+", json.loads(line)["message"])[0] for line in serve.err.splitlines()[:2]
    )
    with httpx.Client(trust_env=False) as web:
        assert web.get(ui).status_code == web.get(f"{monitor}/healthz").status_code == 200
        last = re.search(
            r'last_success_timestamp_seconds\{fleet="nightly"\} (\S+)', web.get(f"{monitor}/metrics").text
        )
    assert time.time() - float(last[1]) < 60
    serve.terminate()
    assert serve.finish().returncode == 0 and not project.server_is_up


def test_apply_matches_the_file_and_touches_no_other_schedule(project, endpoint, cluster):
    def schedule(*words):
        return project.perdure("schedule", *words)

    foreign = ["--workflow-id", "x", "--type", "Other", "--task-queue", "q", "--cron", "0 3 * * *"]
    cluster.cli("schedule", "create", "--schedule-id", "perdure-theirs", *foreign)
    fleet(project, endpoint, schedule="0 2 * * *")
    assert ["created" in schedule("apply").out, "unchanged" in schedule("apply").out] == [True, True]
    schedule("pause", "nightly")
    fleet(project, endpoint, schedule={"cron": "0 4 * * *", "time_zone": "Europe/Berlin", "jitter": "5m"})
    assert "updated" in schedule("apply").out
    described = cluster.cli("schedule", "describe", "--schedule-id", "perdure-nightly", "-o", "json").stdout
    assert all(text in described for text in ("Europe/Berlin", '"300s"', '"600s"'))
    assert [(each["fleet"], each["paused"]) for each in schedule("list", "--json").json["schedules"]] == [
        ("nightly", True)
    ]
    project.worker()
    schedule("trigger", "nightly")
    wait_until(lambda: endpoint.accepted == 30)
    assert schedule("delete", "theirs").returncode == 2
    fleet(project, endpoint, schedule="at two")
    assert schedule("apply").returncode == 2
    project.write("perdure.yaml", {"targets": {}})
    assert schedule("apply").out == "nightly: deleted\n"
    assert cluster.cli("schedule", "describe", "--schedule-id", "perdure-theirs").returncode == 0


def test_every_temporal_command_in_the_docs_works(project, endpoint, cluster):
    fleet(project, endpoint, size=0, others={"support-bot": {}}, scenarios=["leak-check"])
    project.scenario(rows(5), name="leak-check")
    project.scenario(rows(2000), name="long-scan")
    endpoint.latency = 0.05
    page = (Path(__file__).parent.parent / "docs" / "temporal.md").read_text()
    commands = [shlex.split(line)[1:] for line in page.splitlines() if line.startswith("temporal ")]
    assert cluster.cli(*commands.pop(-2)).returncode == 0
    project.worker()
    said = [cluster.cli(*command) for command in commands]
    assert [result.returncode for result in said] == [0] * len(said), [result.stderr for result in said]
    assert (
        '"violation":1' in said[0].stdout and '"kind":"fleet"' in said[1].stdout and " r1 " in said[-1].stdout
    )
    assert project.summary("r2").status == "cancelled"
    wrong = cluster.cli(*[word.replace("nightly", "nightyl") for word in commands[1]])
    assert wrong.returncode and 'did you mean "nightly"' in wrong.stdout


async def test_prune_removes_old_runs_whole_and_keeps_what_others_need(project, endpoint, either_store, scan):
    fleet(project, endpoint)
    project.scenario(rows(2, prefix="old"), name="old")
    await asyncio.gather(run(scan), scan("old", "t0", id="old"), scan(target="t0", id="new"))
    project.sql("UPDATE runs SET finished_at = '2020-01-01 00:00:00' WHERE id <> 'new'")
    project.sql("UPDATE datasets SET frozen_at = '2020-01-01 00:00:00'")
    assert "Would delete 2" in project.perdure("prune", "--older-than", "90d", "--dry-run").out
    assert project.perdure("prune", "--older-than", "90").returncode == 2
    assert "Deleted 2" in project.perdure("prune", "--older-than", "90d").out
    left = [
        project.sql(f"SELECT count(*) FROM {table}")[0][0]
        for table in ("runs", "steps", "attempts", "turns", "scores", "cases")
    ]
    assert left == [1, 1, 10, 10, 10, 10]
