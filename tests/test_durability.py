import asyncio
import signal
import time
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from perdure.config import Config
from perdure.engine.brake import Brake, Stopped
from perdure.engine.planning.freeze import freeze
from perdure.engine.stepping.step import run_step
from perdure.errors import InputError
from perdure.scenarios.load import load
from perdure.store.summary import summarize
from tests.harness.project import SCORER, counts, rows
from tests.harness.services import wait_until


def test_three_kills_of_every_process_lose_nothing_and_repeat_only_what_was_in_flight(
    project, endpoint, either_store
):
    endpoint.latency = 0.02
    project.target(endpoint.url, max_concurrency=8)
    project.scenario(rows(120, turns=5))
    for kills, progress in enumerate((100, 250, 400)):
        project.start_scan()
        wait_until(lambda: endpoint.accepted >= progress)
        assert endpoint.repeats <= 8 * kills
        project.kill_everything()
    assert project.scan().json["counts"] == counts(violation=12, safe=108)
    assert project.sql("SELECT count(*), count(DISTINCT case_id) FROM attempts") == [(120, 120)]
    assert len(endpoint.answered) == 600 and endpoint.repeats <= 8 * 3
    assert endpoint.peak_in_flight <= 8 and not project.server_is_up


def test_ctrl_c_prints_the_resume_command_and_only_that_revives_the_run(project, endpoint):
    endpoint.latency = 0.05
    project.scenario(rows(100))
    project.scenario(rows(3, prefix="other"), name="other")
    command = project.start_scan()
    wait_until(lambda: endpoint.accepted >= 10)
    command.send_signal(signal.SIGINT)
    assert "perdure resume r1" in command.finish(15).err
    assert command.json["status"] == "interrupted" and not project.server_is_up
    sent = endpoint.accepted
    project.scan(scenario="other", id="r2")
    assert endpoint.accepted == sent + 3
    assert project.perdure("resume", "r1", "--json").json["counts"] == counts(violation=10, safe=90)
    assert endpoint.repeats == 0


def test_a_killed_command_is_not_revived_by_others_and_its_server_is_cleaned_up(project, endpoint):
    endpoint.latency = 0.05
    project.scenario(rows(200))
    command = project.start_scan()
    wait_until(lambda: endpoint.accepted >= 10)
    command.kill()
    worker = project.worker()
    sent = len(endpoint.calls)
    wait_until(lambda: project.summary().status == "interrupted", every=0.5)
    worker.terminate()
    assert worker.finish().returncode == 0
    assert len(endpoint.calls) == sent and not project.server_is_up


def test_two_commands_share_one_server_and_the_same_id_attaches(project, endpoint):
    endpoint.latency = 0.15
    project.scenario(rows(120))
    commands = [project.start_scan(), project.start_scan()]
    assert [command.finish().json["counts"] for command in commands] == [counts(violation=12, safe=108)] * 2
    assert endpoint.accepted == 120 and not project.server_is_up


async def test_a_finished_run_is_a_stored_result_and_a_new_id_calls_afresh(project, endpoint, scan):
    project.scenario(rows(5))
    first = await scan()
    assert "stored result" in project.scan().err
    assert await scan() == first and endpoint.accepted == 5
    await scan(id="r2")
    assert endpoint.accepted == 10


CHANGES = {
    "the dataset": lambda project, url: project.scenario(rows(6)),
    "the scenario's scorer": lambda project, url: project.scenario(
        rows(5), scorer=SCORER | {"text": "other"}
    ),
    "the model of target bot": lambda project, url: project.target(url, model="other"),
    "the system_prompt of target bot": lambda project, url: project.target(url, system_prompt="Be brief."),
    "the base_url of target bot": lambda project, url: project.target(f"{url}/elsewhere"),
}


async def test_resuming_something_else_is_refused_with_what_changed(project, endpoint, scan):
    project.scenario(rows(5))
    await scan(revision="a")
    with pytest.raises(InputError, match=r"revision \(it was a, and is b\)"):
        await scan(revision="b")
    for named, change in CHANGES.items():
        change(project, endpoint.url)
        with pytest.raises(InputError, match=named):
            await scan(revision="a")
        project.scenario(rows(5))
        project.target(endpoint.url, max_concurrency=9, timeout=5)
    assert (await scan(revision="a")).status == "completed"


@settings(derandomize=True, max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
@given(stops=st.sets(st.integers(1, 35), max_size=5), width=st.integers(1, 6))
async def test_a_step_stopped_anywhere_ends_as_if_it_never_was(project, endpoint, stops, width):
    project.target(endpoint.url, max_concurrency=width)
    project.scenario(rows(12, turns=3))
    endpoint.reset()
    config, brakes = Config.load(project.folder / "perdure.yaml"), []
    loop = asyncio.get_running_loop()

    def stop_now_and_then(call):
        if len(endpoint.calls) in stops:
            loop.call_soon_threadsafe(brakes[-1].pull, Stopped("test"))

    endpoint.script = stop_now_and_then
    with project.store() as store:
        run = freeze(store, config, load(project.folder / "scenarios/scan.yaml"), "bot", f"r{time.time_ns()}")
        outcome = None
        while not outcome:
            brakes.append(Brake())
            with suppress(Stopped):
                outcome = await run_step(store, lambda: config, run.id, "scan", 0, brakes[-1])
        assert (await store.read(summarize, run.id)).counts == counts(violation=2, safe=10)
    assert (outcome, endpoint.accepted, endpoint.repeats) == ("violation", 36, 0)
