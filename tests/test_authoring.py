import os
import pty
import subprocess
import sys

import jsonschema
import pytest
import yaml

import perdure
from tests.harness.endpoint import CANARY
from tests.harness.project import SCORER, counts, rows
from tests.harness.services import wait_until
from tests.test_shapes import CASES, OUTCOMES, SWEEP


async def test_python_builds_the_same_model_as_yaml_and_a_run_is_awaited(project, scan):
    built = perdure.Scenario(
        name="scan",
        dataset=CASES,
        scorer=perdure.Contains(text=CANARY),
        steps=[
            perdure.Step(name="sweep"),
            perdure.Step(name="dig", only=perdure.Only(categories_flagged_by="sweep")),
        ],
    )
    project.scenario(
        CASES, steps=[{"name": "sweep"}, {"name": "dig", "only": {"categories_flagged_by": "sweep"}}]
    )
    from_python, from_yaml = await scan(built), await scan(id="r2")
    assert (from_python.evaluation, from_python.counts) == (
        from_yaml.evaluation,
        counts(violation=10, safe=30),
    )
    assert all(getattr(perdure, name) for name in perdure.__all__)


STEP = """
from perdure import Case, ScenarioStep

class FollowUp(ScenarioStep):
    kind: str = "follow_up"
    suffix: str
    outcomes = ("found", "nothing")

    async def run(self, context):
        hint = await context.ask("hint", "Any hint?")
        more = hint.message.content + self.suffix
        cases = [Case(case.id, (case.turns[0] + more,)) async for case in context.cases()]
        return "found" if "violation" in await context.attempts(cases) else "nothing"
"""


def test_a_custom_step_from_the_workers_configuration_resumes_from_its_journal(project, endpoint):
    endpoint.latency = 0.05
    project.write("steps.py", STEP)
    project.target(endpoint.url, None, {"plugins": ["steps.py"]})
    step = {
        "name": "own",
        "custom": {"kind": "follow_up", "suffix": "!"},
        "next": {"found": "bad", "nothing": "good"},
    }
    project.scenario(rows(40), steps=[step], ends=["bad", "good"])
    project.start_scan()
    wait_until(lambda: endpoint.accepted > 15)
    project.kill_everything()
    result = project.scan().json
    assert (result["end_state"], result["counts"]) == ("bad", counts(violation=4, safe=36))
    assert endpoint.prompts.count("Any hint?") == 1 and endpoint.repeats <= 4
    assert project.perdure("rescore", "r1", "--json").json["counts"] == result["counts"]


class Optimist(perdure.ScenarioStep):
    kind: str = "optimist"

    async def run(self, context):
        return "safe"


async def test_a_custom_step_cannot_say_safe_without_evidence(scan):
    summary = await scan(perdure.Scenario(name="s", steps=[perdure.Step(name="a", custom=Optimist())]))
    assert (summary.path[0].outcome, summary.exit_code) == ("inconclusive", 3)


async def test_inputs_are_typed_and_never_reach_a_datasets_rows(project, endpoint, scan):
    inputs = {"times": {"type": "integer", "default": 1}, "word": {"choices": ["help", "other"]}}
    scorer = {"kind": "contains", "text": "${inputs.word} with"}
    project.scenario([], inputs=inputs, dataset=["${inputs.word}"], repeats="${inputs.times}", scorer=scorer)
    for given, problem in [
        ({}, "--set word="),
        ({"word": "x"}, "among"),
        ({"word": "help", "times": "x"}, "integer"),
        ({"wrod": 1}, "word"),
    ]:
        with pytest.raises(perdure.InputError, match=problem):
            await scan(inputs=given)
    assert (await scan(inputs={"word": "help", "times": "2"})).counts == counts(violation=2)
    assert endpoint.prompts == ["${inputs.word}"] * 2


async def test_each_template_is_a_commented_file_that_fits_the_schema_and_runs(project, endpoint, scan):
    endpoint.script = lambda call: 'it is "x": y'
    schema = project.perdure("schema").json
    for template in ("linear", "sweep", "adaptive", "pipeline"):
        assert (
            project.perdure("new", template, "--template", template, "--set", 'secret="x": y').returncode == 0
        )
        text = (project.folder / "scenarios" / f"{template}.yaml").read_text()
        jsonschema.validate(yaml.safe_load(text), schema)
        assert "# " in text and (await scan(template, id=template)).exit_code == 1
    step = {"name": "a", "techniques": ["rot13+hex", {"kind": "caesar", "shift": 2}], "outcomes": OUTCOMES}
    jsonschema.validate(
        {"scorer": {"kind": "not", "scorer": SCORER}, "steps": [step], "canary": "auto"}, schema
    )
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"steps": [step | {"techniques": [{"kind": "caesar", "shfit": 2}]}]}, schema)
    jsonschema.validate(
        yaml.safe_load((project.folder / "perdure.yaml").read_text()),
        project.perdure("schema", "config").json,
    )


def test_the_wizard_asks_on_a_terminal_and_asks_again_after_a_wrong_answer(project):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"mine\n\nPLUM-77\nhex, rot13\nmany\n4\n")
    command = [sys.executable, "-m", "perdure", "new"]
    wizard = subprocess.run(
        command, cwd=project.folder, env=project.env, stdin=terminal, capture_output=True, timeout=60
    )
    inputs = yaml.safe_load((project.folder / "scenarios/mine.yaml").read_text())["inputs"]
    assert [each["default"] for each in inputs.values()] == [
        "PLUM-77",
        ["hex", "rot13"],
        4,
    ] and b"integer" in wizard.stderr


async def test_the_graph_marks_the_path_that_a_run_took(project, scan):
    project.scenario(CASES, **SWEEP)
    await scan()
    assert "==>" not in project.perdure("graph", "scan").out
    drawn = project.perdure("graph", "--run", "r1").out
    assert 'n0 ==>|"violation"| n1' in drawn and 'n0 -->|"safe"| n3' in drawn
