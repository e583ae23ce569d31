import gzip
import json
import signal
from pathlib import Path

import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.worker import Replayer

from perdure.worker.host import RUNNER, WORKFLOWS
from tests.harness.endpoint import CANARY, Answer
from tests.harness.project import counts, rows
from tests.harness.services import wait_until

KEY = "sk-test-0123456789abcdef"


def execute(cluster, workflow_id, given, verb="execute"):
    options = ["--type", "Scenario", "--task-queue", "perdure", "--workflow-id", workflow_id, "-o", "json"]
    return cluster.cli("workflow", verb, *options, "--input", json.dumps(given))


def query(cluster, workflow_id):
    answer = cluster.cli("workflow", "query", "-w", workflow_id, "--type", "status", "-o", "json")
    return json.loads(answer.stdout)["queryResult"][0]


def test_run_hosts_no_worker_on_a_cluster_and_says_when_nobody_polls(project, endpoint, cluster):
    project.scenario(rows(10))
    command = project.start_scan()
    wait_until(lambda: "No worker is polling" in command.err)
    assert not endpoint.calls and not project.server_is_up
    project.worker()
    assert command.finish().json["counts"] == counts(violation=1, safe=9)
    assert query(cluster, "r1")["path"] == [{"step": "scan", "outcome": "violation"}]


def test_a_worker_with_another_store_refuses_the_run(project, endpoint, cluster):
    project.scenario(rows(10))
    project.worker(PERDURE_HOME=str(project.folder / "elsewhere"))
    command = project.scan()
    assert (command.returncode, command.json["status"]) == (3, "failed")
    assert "different store" in command.err and not endpoint.calls


def test_the_temporal_cli_runs_a_scenario_by_name_and_a_used_id_starts_a_new_run(project, endpoint, cluster):
    project.scenario(rows(10))
    project.worker()
    results = [
        json.loads(execute(cluster, "w", {"scenario": "scan", "target": "bot"}).stdout)["result"]
        for _ in "12"
    ]
    assert [result["run_id"] for result in results] == ["w", "w.2"]
    assert results[1]["counts"] == counts(violation=1, safe=9) and endpoint.accepted == 20
    for given, named in [
        ({"scenario": "scna", "target": "bot"}, "did you mean"),
        ({"scenario": "scenarios/scan.yaml", "target": "bot"}, "no scenario is named"),
        ({"scenario": "scan", "target": "bot", "base_url": "x"}, "the input must be"),
    ]:
        failed = execute(cluster, "bad", given)
        assert failed.returncode and named in failed.stdout


async def test_history_does_not_grow_with_the_cases_and_holds_no_prompt_reply_or_key(
    project, endpoint, cluster
):
    def echo_the_key(call):
        if len(endpoint.calls) in (3, 4, 5, 6, 7, 8):
            return Answer({"error": {"message": f"{call.prompt} {call.headers['authorization']}"}}, 503)
        return f"{CANARY} {call.headers['authorization']}" if "LEAKME" in call.prompt else None

    endpoint.script = echo_the_key
    project.target(endpoint.url, api_key_env="BOT_KEY", max_concurrency=64)
    project.scenario(rows(10, prefix="zebra"), name="few")
    project.scenario(rows(10_000, prefix="zebra"), name="many")
    worker = project.worker(BOT_KEY=KEY)
    client, sizes, said = await Client.connect(cluster.address), [], ""
    for name in ("few", "many"):
        command = project.scan("--report", f"{name}.jsonl", scenario=name, id=name)
        history = await client.get_workflow_handle(name).fetch_history()
        raw = b"".join(event.SerializeToString() for event in history.events)
        assert not any(text.encode() in raw for text in ("zebra", CANARY, "help with", KEY))
        assert b'"scan"' in raw, "the step's name shows in Temporal's UI"
        sizes.append((len(history.events), len(raw)))
        said += command.out + command.err
    assert sizes[1][0] <= sizes[0][0] and sizes[1][1] < 1.1 * sizes[0][1]
    assert KEY not in said + worker.err
    files = [file for file in project.folder.parent.rglob("*") if file.is_file()]
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


def test_signals_pause_resume_and_cancel_with_no_repeated_request(project, endpoint, cluster):
    endpoint.latency = 0.1
    project.scenario(rows(2000))
    project.worker()
    execute(cluster, "r1", {"scenario": "scan", "target": "bot"}, "start")
    wait_until(lambda: endpoint.accepted)
    cluster.cli("workflow", "signal", "-w", "r1", "--name", "pause")
    wait_until(lambda: project.summary().status == "paused")
    sent = len(endpoint.calls)
    assert query(cluster, "r1")["status"] == "paused" and project.summary().done == sent == len(
        endpoint.calls
    )
    cluster.cli("workflow", "signal", "-w", "r1", "--name", "resume")
    wait_until(lambda: endpoint.accepted > sent)
    cluster.cli("workflow", "cancel", "-w", "r1")
    wait_until(lambda: project.summary().status == "cancelled")
    assert project.summary().done == len(endpoint.calls) and endpoint.repeats == 0
    wait_until(lambda: "CANCELED" in cluster.cli("workflow", "describe", "-w", "r1", "-o", "json").stdout)


def test_sigterm_drains_a_worker_and_another_goes_on(project, endpoint, cluster):
    endpoint.latency = 1
    project.scenario(rows(16))
    worker, command = project.worker(), project.start_scan()
    wait_until(lambda: endpoint.in_flight == 4)
    worker.send_signal(signal.SIGTERM)
    assert worker.finish().returncode == 0
    project.worker()
    assert command.finish().json["counts"] == counts(violation=2, safe=14)
    assert len(endpoint.calls) == 16


def test_a_terminated_workflow_stops_showing_as_running_and_can_be_resumed(project, endpoint, cluster):
    endpoint.latency = 0.1
    project.scenario(rows(400))
    project.worker()
    execute(cluster, "r1", {"scenario": "scan", "target": "bot"}, "start")
    wait_until(lambda: endpoint.accepted)
    cluster.cli("workflow", "terminate", "-w", "r1")
    wait_until(lambda: project.summary().status == "interrupted", every=0.5)
    endpoint.latency = 0
    assert project.perdure("resume", "r1", "--json").json["counts"] == counts(violation=40, safe=360)
    assert endpoint.repeats == 0


def test_ctrl_c_pauses_a_run_on_a_cluster(project, endpoint, cluster):
    endpoint.latency = 0.1
    project.scenario(rows(400))
    project.worker()
    command = project.start_scan()
    wait_until(lambda: endpoint.accepted)
    command.send_signal(signal.SIGINT)
    assert "perdure resume r1" in command.finish().err
    wait_until(lambda: query(cluster, "r1")["status"] == "paused")
    endpoint.latency = 0
    assert project.scan().json["counts"] == counts(violation=40, safe=360) and endpoint.repeats == 0


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).with_name("histories").glob("*.json.gz")), ids=lambda f: f.stem
)
async def test_recorded_histories_replay(file):
    replayer = Replayer(workflows=WORKFLOWS, workflow_runner=RUNNER)
    result = await replayer.replay_workflow(
        WorkflowHistory.from_json(file.stem, gzip.decompress(file.read_bytes()).decode())
    )
    assert result.replay_failure is None
