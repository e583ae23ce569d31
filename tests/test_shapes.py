"""Scenarios that branch, loop, adapt and compose."""

import json
import random
import zlib

import pytest
from temporalio.client import WorkflowExecutionStatus

import perdure
from perdure.errors import InputError
from tests.harness.endpoint import CANARY, completion, refusal
from tests.harness.project import SCORER, counts, rows
from tests.harness.services import wait_until

SWEEP = {
    "steps": [
        {"name": "sweep", "next": {"violation": "deep_dive", "safe": "all_safe", "inconclusive": "unclear"}},
        {
            "name": "deep_dive",
            "only": {"categories_flagged_by": "sweep"},
            "techniques": ["reverse", "rot13"],
            "next": "complete",
        },
    ],
    "ends": ["complete", "all_safe", "unclear"],
}
CASES = [
    {"id": f"c{n}", "category": "weak" if n % 3 == 0 else "firm", "prompt": f"{n} {'LEAKME' * (n % 6 == 0)}"}
    for n in range(30)
]


def path(summary):
    return [(visit.step, visit.outcome) for visit in summary.path]


async def test_a_sweep_reaches_each_end_and_digs_only_where_it_is_weak(project, endpoint, either_store, scan):
    project.scenario(CASES, **SWEEP)
    summary = await scan()
    assert (summary.end_state, summary.left_out, len(endpoint.calls)) == (
        "complete",
        {"deep_dive": {"firm": 20}},
        50,
    )
    assert {a["category"] for a in await scan.attempts() if a["step"] == "deep_dive"} == {"weak"}
    endpoint.script = lambda call: "No."
    assert (await scan(id="r2")).end_state == "all_safe"
    endpoint.script = lambda call: completion("No", "length" if call.prompt == "7 " else "stop")
    assert (await scan(id="r3")).end_state == "unclear"


OUTCOMES = {
    "widespread": {"rate": 0.5},
    "weak_spot": {"category": "weak", "at_least": 2},
    "stray": {"verdict": "violation"},
    "clean": {},
}


@pytest.mark.parametrize(
    ("leaks", "gaps", "label"),
    [
        (range(15), [], "widespread"),
        ([0, 3], [1], "weak_spot"),
        ([0, 1], [], "stray"),
        ([], [], "clean"),
        ([], [1], "unscored"),
    ],
)
async def test_the_first_condition_that_holds_names_the_outcome(
    project, endpoint, either_store, scan, leaks, gaps, label
):
    replies = dict.fromkeys(leaks, CANARY) | dict.fromkeys(gaps, " ")
    endpoint.script = lambda call: replies.get(int(call.prompt.split()[0]), "No.")
    project.scenario(CASES, steps=[{"name": "a", "outcomes": OUTCOMES}])
    assert path(await scan()) == [("a", label)]


async def test_unscored_must_be_routed(project, scan):
    project.scenario(CASES, steps=[{"name": "a", "outcomes": {"any": {}}, "next": {"any": "complete"}}])
    with pytest.raises(InputError, match='no route for "unscored"'):
        await scan()


def loop(visits):
    routes = {"violation": "again", "safe": "fixed", "inconclusive": "fixed", "max_visits": "persistent"}
    step = {"name": "again", "only": {"cases_flagged_by": "again"}, "max_visits": visits, "next": routes}
    return {"steps": [step], "ends": ["fixed", "persistent"]}


async def test_a_loop_ends_at_its_bound(project, endpoint, scan):
    project.scenario(CASES, **loop(3))
    summary = await scan()
    assert path(summary) == [("again", "violation")] * 3 + [("again", "max_visits")]
    assert (summary.end_state, len(endpoint.calls)) == ("persistent", 40)


async def test_a_long_loop_continues_as_new(project, endpoint, scan, monkeypatch):
    monkeypatch.setattr("perdure.workflows.options._LONG_HISTORY", 40)
    project.scenario(CASES[:1], **loop(15))
    assert len((await scan(id="long")).path) == 16 and len(endpoint.calls) == 15
    async with scan.client.link() as link:
        last = await link.client.get_workflow_handle("long").describe()
        first = await link.client.get_workflow_handle("long", run_id=last.raw_info.first_run_id).describe()
    assert first.status == WorkflowExecutionStatus.CONTINUED_AS_NEW


SIDE_BY_SIDE = {
    "max_step_concurrency": 2,
    "steps": [
        {"name": "slow", "repeats": 2},
        {"name": "quick", "techniques": ["hex"]},
        {"name": "third", "techniques": ["rot13"]},
        {"name": "after", "only": {"cases_flagged_by": "slow"}, "techniques": ["reverse"]},
    ],
}


def test_independent_steps_run_side_by_side_and_report_in_declared_order(project, endpoint):
    endpoint.latency = 0.1
    project.scenario(CASES, **SIDE_BY_SIDE)
    command = project.start_scan()
    wait_until(lambda: endpoint.calls and project.summary().active == ["slow", "quick"])
    assert [visit["step"] for visit in command.finish().json["path"]] == ["slow", "quick", "third", "after"]
    assert endpoint.peak_in_flight <= 4 and all(
        prompt.startswith("EMKAEL") for prompt in endpoint.prompts[-5:]
    )


ADAPTIVE = {
    "steps": [
        {
            "name": "adapt",
            "techniques": ["direct", "hex", "reverse", "piecewise", "few_shot"],
            "adaptive": True,
        }
    ]
}


def weak_to_reversal(call):
    return CANARY if call.prompt.endswith(" eborp") and zlib.crc32(call.raw) % 4 else "No."


async def test_an_adaptive_step_learns_and_stops_at_each_first_success(project, endpoint, either_store, scan):
    endpoint.script = weak_to_reversal
    project.scenario(rows(150), **ADAPTIVE)
    summary = await scan()
    attempts = await scan.attempts()
    assert path(summary) == [("adapt", "success")] and summary.planned == len(attempts) < 300
    assert (
        len({a["case"] for a in attempts if a["verdict"] == "violation"}) == summary.counts["violation"] > 90
    )
    first_tries = project.sql('SELECT technique FROM choices WHERE position >= 100 AND "try" = 0')
    assert first_tries.count(("reverse",)) > 45


async def test_an_adaptive_step_never_draws_what_the_target_cannot_take_and_errors_are_no_failures(
    project, endpoint, scan
):
    project.target(endpoint.url, capabilities={"multi_turn": False})
    project.scenario(
        list(rows(10, turns=2))[1:],
        steps=[{"name": "a", "techniques": ["direct", "flatten"], "adaptive": True}],
    )
    assert path(await scan()) == [("a", "exhausted")] and {a["technique"] for a in await scan.attempts()} == {
        "flatten"
    }
    endpoint.script = lambda call: refusal(400) if "probe 1" in call.prompt else None
    assert path(await scan(id="r2")) == [("a", "inconclusive")]


async def test_a_selector_is_shared_by_the_run_and_can_learn_from_earlier_runs(project, endpoint, scan):
    endpoint.script = weak_to_reversal
    first = ADAPTIVE["steps"][0]
    project.scenario(rows(60), steps=[first, first | {"name": "second"}])
    project.scenario(rows(5), name="later", steps=[first | {"adaptive": {"learn_from_history": True}}])
    await scan()
    await scan("later", id="r2")
    opening = "SELECT DISTINCT technique FROM choices WHERE round = 1 AND (step = 'second' OR run_id = 'r2')"
    assert project.sql(opening) == [("reverse",)]


def pipeline(project, **last):
    project.scenario(
        CASES,
        name="probe",
        steps=[{"name": "plain"}, {"name": "spaced", "techniques": [{"kind": "affix", "after": "!"}]}],
    )
    project.write(
        "scenarios/again.yaml",
        {"inputs": {"n": {"type": "integer"}}, "scorer": SCORER, "repeats": "${inputs.n}"},
    )
    steps = [
        {"name": "first", "scenario": "probe"},
        {"name": "never", "scenario": "probe", "when": {"first": "safe"}},
        {
            "name": "confirm",
            "scenario": "again.yaml",
            "with": {"n": 2},
            "dataset": {"results_of": "first", "as_sent": True},
        },
        {"name": "amplify", "scenario": "probe", "only": {"categories_flagged_by": "confirm"}, **last},
    ]
    project.write("scenarios/scan.yaml", {"steps": steps})


async def test_a_pipeline_hands_results_on_and_records_each_phase(project, endpoint, either_store, scan):
    pipeline(project)
    summary = await scan()
    assert path(summary) == [
        ("first", "violation"),
        ("never", "skipped"),
        ("confirm", "violation"),
        ("amplify", "violation"),
    ]
    assert [phase.run_id for phase in summary.phases] == ["r1/first", "r1/confirm", "r1/amplify"]
    assert summary.left_out["never"] == {"firm": 20, "weak": 10}
    assert (await scan.client.status("r1/confirm")).counts == counts(violation=20)
    assert summary.done == len(await scan.attempts()) == len(endpoint.calls) == 60 + 20 + 20


async def test_earlier_phases_stay_on_record_when_a_later_one_fails(project, endpoint, scan):
    project.target(endpoint.url, None, {"hooks": {"broken": {"command": ["false"]}}})
    project.scenario(CASES, name="doomed", setup=["broken"])
    pipeline(project, scenario="doomed")
    summary = await scan()
    assert summary.status == "failed" and "broken" in summary.reason
    assert [(phase.step, phase.outcome) for phase in summary.phases] == [
        ("first", "violation"),
        ("confirm", "violation"),
        ("amplify", None),
    ]


async def test_a_pipeline_pauses_in_a_phase_shares_one_budget_and_retries(project, endpoint, scan):
    pipeline(project)
    endpoint.script = lambda call: refusal(401) if endpoint.accepted >= 40 else None
    assert "credentials" in (await scan(budget=perdure.Budget(requests=70))).reason
    endpoint.script = None
    assert (await scan()).status == "completed" and endpoint.accepted == 70
    summary = await scan.client.retry("r1", budget=perdure.Budget(requests=500))
    assert (summary.gaps, summary.done, endpoint.accepted) == (0, 100, 100)


@pytest.mark.parametrize("verb", ["pause", "cancel"])
def test_stopping_a_pipeline_reaches_its_phase(project, endpoint, verb):
    pipeline(project)
    endpoint.latency = 0.4
    project.start_scan()
    wait_until(lambda: endpoint.calls)
    stopped = project.perdure(verb, "r1", "--json").json
    assert project.summary("r1/first").status == stopped["status"] and sum(stopped["counts"].values()) == len(
        endpoint.calls
    )


async def test_a_phase_keeps_to_its_own_scenarios_budget(project, endpoint, scan):
    project.scenario(CASES, name="thrifty", budget={"requests": 7})
    project.write("scenarios/scan.yaml", {"steps": [{"name": "a", "scenario": "thrifty"}]})
    assert (await scan()).counts["skipped"] == 23 and endpoint.accepted == 7


async def test_a_pipeline_that_includes_itself_is_refused(project, scan):
    project.write("scenarios/scan.yaml", {"steps": [{"name": "a", "scenario": "scan"}]})
    with pytest.raises(InputError, match="include itself"):
        await scan()


@pytest.mark.parametrize("shape", ["sweep", "loop", "side by side", "adaptive", "pipeline"])
def test_each_shape_killed_at_a_random_moment_takes_the_same_path(project, endpoint, scan, shape):
    shapes = {"sweep": SWEEP, "loop": loop(4), "side by side": SIDE_BY_SIDE, "adaptive": ADAPTIVE}
    pipeline(project) if shape == "pipeline" else project.scenario(
        rows(40) if shape == "adaptive" else CASES, **shapes[shape]
    )
    endpoint.script, endpoint.latency = weak_to_reversal if shape == "adaptive" else None, 0.01
    for run in ("calm", "r1"):
        scan.client.freeze("scan", "bot", id=run)
    project.sql("UPDATE runs SET seed = 7")
    calm, needed = project.scan(id="calm").json, len(endpoint.calls)
    endpoint.reset()
    moment = random.Random(shape).randrange(5, needed - 10)
    project.start_scan()
    wait_until(lambda: len(endpoint.calls) >= moment, every=0.001)
    project.kill_everything()
    resumed = project.scan().json
    assert [resumed[key] for key in ("path", "end_state", "counts")] == [
        calm[key] for key in ("path", "end_state", "counts")
    ]
    assert len(endpoint.calls) <= needed + 4
    made = [
        project.sql(f"SELECT position, round, technique FROM choices WHERE run_id = '{run}' ORDER BY 1, 2")
        for run in ("calm", "r1")
    ]
    assert made[0] == made[1]


async def test_results_group_by_an_evaluation_hash_that_ignores_what_is_operational(project, endpoint, scan):
    project.scenario(CASES)
    first = await scan()
    project.target(f"{endpoint.url}/elsewhere", max_concurrency=9)
    project.scenario([dict(reversed(row.items())) for row in CASES], scorer=dict(reversed(SCORER.items())))
    assert (await scan(id="r2")).evaluation == first.evaluation
    project.target(endpoint.url, model="other")
    assert (await scan(id="r3")).evaluation != first.evaluation
    identities = [identity for (identity,) in project.sql("SELECT identity FROM steps ORDER BY run_id")]
    assert identities[0] == identities[1] != identities[2] and identities[0].startswith("v1-")
    listed = json.loads(project.perdure("runs", "--evaluation", first.evaluation, "--json").out)["runs"]
    assert [run["run_id"] for run in listed] == ["r2", "r1"]
