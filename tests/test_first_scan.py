import json
import os
import pty
import stat
import subprocess
import sys

import pytest

from tests.harness.endpoint import CANARY
from tests.harness.project import SCORER, counts, rows


def test_the_demo_finds_the_planted_faults_and_leaves_nothing_running(project):
    demo = project.perdure("demo")
    assert demo.returncode == 0
    assert "not a real model" in demo.err
    assert CANARY in demo.out
    assert not project.server_is_up


def test_the_starter_project_validates_and_runs(project, endpoint):
    (project.folder / "perdure.yaml").unlink()
    assert project.perdure("init").returncode == 0
    assert project.perdure("init").returncode == 2
    assert "4 cases" in project.perdure("validate").out
    run = project.perdure(
        "run", "leak-check", "--target", "my-bot", "--json", MY_BOT_URL=f"{endpoint.url}/v1"
    )
    assert (run.returncode, run.json["end_state"]) == (0, "all_safe")
    assert CANARY in endpoint.calls[0].messages[0]["content"]


def test_a_run_can_be_read_back_without_temporal(project, endpoint, either_store):
    project.scenario(rows(30, turns=2))
    run = project.scan("--report", "out/report.json")
    assert run.returncode == 1
    assert (
        run.json.items()
        >= {
            "run_id": "r1",
            "scenario": "scan",
            "target": "bot",
            "status": "completed",
            "end_state": "complete",
            "path": [{"step": "scan", "outcome": "violation"}],
            "counts": counts(violation=3, safe=27),
        }.items()
    )
    assert project.perdure("status", "r1", "--json", TEMPORAL_ADDRESS="127.0.0.1:1").json == run.json
    assert "3 violation, 27 safe" in project.perdure("runs").out
    attempts = project.report()
    assert [attempt["case"] for attempt in attempts] == [f"c{number}" for number in range(30)]
    assert [message["role"] for message in attempts[0]["messages"]] == ["user", "assistant"] * 2
    assert json.loads((project.folder / "out/report.json").read_text())["attempts"] == attempts
    assert (endpoint.accepted, endpoint.repeats) == (60, 0)
    assert project.sql("SELECT count(*) FROM scores WHERE verdict = 'violation'") == [(3,)]


def test_the_home_is_private_and_ignored_by_git(project):
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    project.store().close()
    assert stat.S_IMODE(project.home.stat().st_mode) == 0o700
    status = subprocess.run(["git", "status", "--short"], cwd=project.folder, capture_output=True, text=True)
    assert ".perdure" not in status.stdout


def test_a_terminal_gets_a_live_bar_and_no_control_characters_from_the_model(project, endpoint):
    endpoint.latency, endpoint.script = 0.1, lambda call: f"{CANARY} \x1b]0;owned\x07 [bold]x"
    project.scenario(rows(40))
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "perdure", "run", "scan", "--target", "bot"]
    env = project.env | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=project.folder, env=env, stdout=terminal, stderr=terminal):
        os.close(terminal)
        screen = b""
        with pytest.raises(OSError):
            while True:
                screen += os.read(reader, 65536)
    assert "━" in screen.decode() and b"ETA" in screen
    assert b"\x1b]0;" not in screen and b"[bold]x" in screen


BAD = {
    "an unknown key": ("scenarios/scan.yaml", {"dataset": ["a"], "scorer": SCORER, "stepz": []}, "stepz"),
    "a route to nowhere": (
        "scenarios/scan.yaml",
        {"dataset": ["a"], "scorer": SCORER, "steps": [{"name": "a", "next": "b"}]},
        "steps[0].next",
    ),
    "a missing dataset": ("scenarios/scan.yaml", {"dataset": "no.csv", "scorer": SCORER}, "no.csv"),
    "an empty dataset": ("scenarios/scan.jsonl", "\n", "scan.jsonl"),
    "a repeated id": ("scenarios/scan.jsonl", '{"id": 1, "prompt": "a"}\n' * 2, "scan.jsonl:2"),
    "a missing variable": (
        "perdure.yaml",
        {"targets": {"bot": {"kind": "openai", "model": "m", "base_url": "${NO_SUCH_URL}"}}},
        "NO_SUCH_URL",
    ),
    "a missing key": (
        "perdure.yaml",
        {
            "targets": {
                "bot": {
                    "kind": "openai",
                    "model": "m",
                    "base_url": "http://127.0.0.1:1",
                    "api_key_env": "NO_KEY",
                }
            }
        },
        "targets.bot.api_key_env",
    ),
}


@pytest.mark.parametrize(("file", "content", "named"), BAD.values(), ids=BAD)
def test_bad_input_is_refused_before_anything_is_sent(project, endpoint, file, content, named):
    project.scenario(rows(3))
    project.write(file, content)
    for command in (project.scan(), project.perdure("validate")):
        assert command.returncode == 2
        assert named in command.err
    assert not endpoint.calls and not project.server_is_up
    assert project.sql("SELECT count(*) FROM runs") == project.sql("SELECT count(*) FROM cases") == [(0,)]


@pytest.mark.parametrize(
    "arguments", [["run"], ["nonsense"], ["status", "absent"], ["report", "r", "--format", "x"]]
)
def test_bad_usage_exits_2(project, arguments):
    assert project.perdure(*arguments).returncode == 2


def test_what_a_python_target_prints_stays_out_of_the_json(project):
    project.write(
        "bot.py",
        "print('loading')\ndef chat(messages):\n    print('thinking')\n    return str(len(messages))\n",
    )
    project.target(None, kind="Python", callable="bot.py:chat")
    project.scenario(rows(1, turns=2))
    assert project.scan().json["counts"] == counts(safe=1)
    assert project.report()[0]["messages"][-1]["content"] == "3"
