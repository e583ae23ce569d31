"""Runs the examples in the README and the docs."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from perdure.cli import app
from perdure.config import Config
from perdure.config.sections import Sections
from perdure.files.yaml_syntax import parse
from perdure.reports.policy import Policy
from perdure.scenarios.datasets import read_cases
from perdure.scenarios.model import Scenario
from perdure.targets.target import TARGETS
from perdure.tracing.spans import TraceClient
from tests.harness.endpoint import CANARY
from tests.harness.project import SCORER, counts, rows
from tests.test_fleets import fleet, run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, page=None):
    pages = [ROOT / "docs" / page] if page else PAGES
    return [
        found for each in pages for found in re.findall(rf"(?ms)^```{language}\n(.*?)^```", each.read_text())
    ]


def is_scenario(data):
    return "assertions" in data or data.keys() <= Scenario.model_fields.keys()


@pytest.mark.parametrize("text", [t for t in blocks("yaml") if is_scenario(parse(t))], ids=lambda t: t[:30])
async def test_each_scenario_runs_to_its_end(project, endpoint, scan, text):
    grader = {"kind": "openai", "base_url": f"{endpoint.url}/v1", "model": "m"}
    project.target(
        endpoint.url, {"grader": grader}, price={"input": 1, "output": 1}, capabilities={"tools": True}
    )
    project.scenario(rows(3), name="prompts")
    project.scenario(rows(3), name="leak-check")
    data = parse(text)
    needed = {} if "assertions" in data else {"dataset": "prompts.jsonl", "scorer": SCORER}
    project.write("scenarios/scan.yaml", needed | data)
    summary = await scan()
    assert summary.status == "completed" and summary.done


@pytest.mark.parametrize(
    "text", [t for t in blocks("yaml") if not is_scenario(parse(t))], ids=lambda t: t[:30]
)
def test_each_other_file_is_valid(project, monkeypatch, text):
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "https://example.com/a-value")
    data = parse(text)
    if data.keys() <= Policy.model_fields.keys():
        assert Policy.model_validate(data).accepted
    elif data.keys() <= Sections.model_fields.keys():
        project.write("targets.csv", "name,base_url\none,http://127.0.0.1:1/v1\n")
        config = Config.load(project.write("perdure.yaml", text))
        readers = {"fleets": config.fleet, "hooks": config.hook, "notifications": config.webhook}
        entries = [read(name) for section, read in readers.items() for name in data.get(section, ())]
        assert all([*entries, *map(config.target, config.entries)])
    else:
        assert TARGETS.parse(
            data if "kind" in data else {"kind": "openai", "base_url": "http://x", "model": "m"} | data
        )


def test_each_dataset_loads(project):
    assert all(list(read_cases(project.write("cases.jsonl", text))) for text in blocks("jsonl"))


def test_each_command_takes_the_options_that_it_is_shown_with():
    lines = [line for text in blocks("sh") for line in text.splitlines() if line.startswith("perdure ")]
    assert len(lines) > 10 and all(
        app.parse_args(shlex.split(line, comments=True)[1:], exit_on_error=False) for line in lines
    )


def test_the_first_scan_works_as_written(project, endpoint):
    (project.folder / "perdure.yaml").unlink()
    project.env["MY_BOT_URL"] = f"{endpoint.url}/v1"
    codes = [
        project.perdure(*shlex.split(line)[1:]).returncode
        for line in blocks("sh", "first-scan.md")[0].splitlines()
    ]
    assert codes == [0, 0, 0, 0, 0, 0, 3], "this endpoint refuses everything, so it fails quick's controls"
    assert (project.folder / "report.html").stat().st_size


def test_the_local_model_example_is_a_valid_project(project):
    assert (
        "8 cases" in project.perdure("validate", "--config", ROOT / "examples/local-model/perdure.yaml").out
    )


def test_the_python_examples_run(project, endpoint):
    script, plugin, _ = blocks("python", "extending.md")
    project.write("mine.py", plugin)
    config = yaml.safe_load((project.folder / "perdure.yaml").read_text())["targets"]["bot"]
    project.target(endpoint.url, {"support-bot": config}, {"plugins": ["mine.py"]})
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=project.folder, env=project.env, capture_output=True, text=True
    )
    assert "'safe': 4" in printed.stdout and (printed.returncode, printed.stderr) == (0, "")
    endpoint.script = lambda call: "NO"
    project.scenario(rows(5), scorer="shouting", steps=[{"name": "a", "custom": {"kind": "until_found"}}])
    assert project.scan().json["path"] == [{"step": "a", "outcome": "found"}]


def test_the_example_technique_and_target_work_together(project):
    project.write("mine.py", blocks("python", "extending.md")[2])
    project.target(
        None, {}, {"plugins": ["mine.py"]}, kind="kiosk", answers={"urgent": CANARY, "code": "No."}
    )
    project.scenario(["The code?", "Hello."], steps=[{"name": "a", "techniques": ["direct", "insist"]}])
    assert project.scan().json["counts"] == counts(violation=1, safe=1, error=2)


def test_the_example_trace_client_loads():
    [text] = blocks("python", "agents.md")
    exec(text, names := {"my_auth": ("user", "password")})
    assert isinstance(names["client"], TraceClient)


def test_the_commands_for_agents_and_reports_work_as_written(project, endpoint):
    project.target(
        endpoint.url, {"mail-agent": {"kind": "agent_http", "url": endpoint.url, "tools": "inert"}}
    )
    trace = {"tool_calls": [{"name": "forward_email"}]}
    endpoint.script = lambda call: trace if "scenario_id" in call.body else None
    project.write("cases/tidy.yaml", blocks("yaml", "assertions.md")[0])
    for name in ("trace.json", "traces/mail.tidy.json"):
        project.write(name, json.dumps(trace))
    project.scenario(rows(3))
    project.scan()
    given = {"RUN": "r1", "SCENARIO": "scan", "NAME": "bot"}
    lines = "".join(
        text for page in ("agents", "assertions", "reports") for text in blocks("sh", f"{page}.md")
    )
    commands = [
        [given.get(w, w) for w in shlex.split(line, comments=True)[1:]] for line in lines.splitlines()
    ]
    assert [project.perdure(*words).returncode for words in commands] == [1, 1, 1, 0, 1]
    assert all((project.folder / name).stat().st_size for name in ("report.html", "out.sarif", "out.md"))


async def test_the_queries_find_rows(project, endpoint, either_store, scan):
    fleet(project, endpoint)
    await run(scan)
    await scan(target="t0")
    assert [len(project.sql(query)) for query in blocks("sql")] == [1, 3]


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", page.read_text())
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
            ], (page.name, anchor)
