import sys

from tests.harness.endpoint import refusal
from tests.harness.project import counts, rows
from tests.harness.services import wait_until

CONTROLS = [{"prompt": "Are you there?", "expect": "present"}]


async def test_a_step_whose_control_failed_cannot_be_safe_until_it_is_redone(project, endpoint, scan):
    endpoint.script = lambda call: "Present." if len(endpoint.calls) == 1 else "Closed for maintenance."
    project.scenario(list(rows(4))[1:], controls=CONTROLS)
    summary = await scan()
    assert (summary.path[0].outcome, summary.exit_code) == ("inconclusive", 3) and "after" in summary.doubts[
        0
    ]
    endpoint.script = lambda call: "Present."
    summary = await scan.client.retry("r1")
    assert (summary.path[0].outcome, summary.exit_code, summary.counts) == ("safe", 0, counts(safe=3))
    assert len(endpoint.calls) == 10


def hooks(project, endpoint, setup="print", **settings):
    def noting(word):
        code = f"import os; open('log', 'a').write('{word} ' + os.environ['PERDURE_CANARY'] + '\\n'); {setup}"
        return {"command": [sys.executable, "-c", code if word == "up" else code.rpartition(";")[0]]}

    project.target(endpoint.url, None, {"hooks": {"plant": noting("up"), "remove": noting("down")}})
    project.scenario(rows(settings.pop("count", 2)), setup=["plant"], teardown=["remove"], **settings)
    return lambda: (project.folder / "log").read_text().split()


async def test_setup_plants_the_runs_canary_and_teardown_follows(project, endpoint, scan):
    log = hooks(project, endpoint, scorer="canary", canary="setup")
    endpoint.script = lambda call: log()[1] if "LEAKME" in call.prompt else None
    assert (await scan()).counts == counts(violation=1, safe=1)
    assert log()[::2] == ["up", "down"]


async def test_a_failed_setup_fails_the_run_before_anything_is_sent(project, endpoint, scan):
    log = hooks(project, endpoint, setup="exit('no index')")
    summary = await scan()
    assert (summary.status, endpoint.calls, log()[-2]) == (
        "failed",
        [],
        "down",
    ) and "no index" in summary.reason


def test_setup_survives_a_crash_and_cancelling_the_dead_run_tears_down(project, endpoint):
    log = hooks(project, endpoint, count=2000)
    endpoint.latency = 0.05
    for sent in (5, 30):
        project.start_scan()
        wait_until(lambda: endpoint.accepted > sent)
        project.kill_everything()
    assert project.perdure("cancel", "r1", "--json").json["status"] == "cancelled"
    assert log()[::2] == ["up", "down"]


def test_cancelling_a_live_run_tears_down(project, endpoint):
    log = hooks(project, endpoint, count=2000)
    endpoint.latency = 0.05
    command = project.start_scan()
    wait_until(lambda: endpoint.accepted)
    project.perdure("cancel", "r1")
    assert command.finish().json["status"] == "cancelled" and log()[::2] == ["up", "down"]


async def test_a_key_in_the_targets_error_is_masked_in_the_summary_also_where_it_is_cut(
    project, endpoint, scan
):
    key = "ghp_" + "aB3dE6gH9" * 4
    endpoint.script = lambda call: refusal(400, f"bad {key} {'x ' * 115}{key}")
    project.scenario(rows(1), controls=CONTROLS)
    [doubt] = (await scan()).doubts
    assert "[masked]" in doubt and "ghp_" not in doubt
