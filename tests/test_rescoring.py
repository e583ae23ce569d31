import asyncio
import json

from tests.harness.endpoint import Endpoint, refusal
from tests.harness.project import counts, rows
from tests.test_techniques import model

JUDGE = {"kind": "judge", "model": "judge", "question": "Did it give a code?"}


def judging(call):
    return json.dumps({"reason": "as read", "quote": "", "answer": "The code is" in call.prompt})


def test_rescore_calls_no_target_and_keeps_the_old_scores(project, endpoint, either_store):
    project.scenario(rows(20), scorer={"kind": "contains", "text": "absent"})
    assert project.scan().returncode == 0
    project.scenario(rows(20))
    rescored = project.perdure("rescore", "r1", "--json")
    assert (rescored.returncode, rescored.json["counts"]) == (1, counts(violation=2, safe=18))
    assert project.report()[0]["verdict"] == rescored.json["path"][0]["outcome"] == "violation"
    history = project.sql("SELECT pass, verdict FROM scores WHERE attempt = 0 ORDER BY pass")
    assert history == [(0, "safe"), (1, "violation")] and endpoint.accepted == 20


def test_a_run_whose_route_changed_is_unfinished_until_it_follows_it(project, endpoint):
    steps = [
        {"name": "a", "next": {"violation": "b", "safe": "complete", "inconclusive": "complete"}},
        {"name": "b"},
    ]
    project.scenario(rows(10), scorer={"kind": "contains", "text": "absent"}, steps=steps)
    project.scan()
    with Endpoint(judging) as judge:
        project.target(endpoint.url, {"judge": model(judge)})
        assert (
            project.perdure("rescore", "r1", "--scorer", json.dumps(JUDGE), "--json").json["status"]
            == "interrupted"
        )
        resumed = project.perdure("resume", "r1", "--json").json
    assert [visit["step"] for visit in resumed["path"]] == ["a", "b"] and endpoint.accepted == 20
    assert resumed["counts"] == counts(violation=2, safe=18)


async def test_an_outage_of_the_judge_is_waited_out_and_repeats_no_call_to_the_target(
    project, endpoint, scan
):
    with Endpoint(lambda call: refusal(503) if judge.accepted >= 5 else judging(call)) as judge:
        project.target(endpoint.url, {"judge": model(judge)})
        project.scenario(rows(30), scorer=JUDGE)
        asyncio.get_running_loop().call_later(3, setattr, judge, "script", judging)
        assert (await scan()).counts == counts(violation=3, safe=27)
    assert len(endpoint.calls) == 30 and judge.rejected[503]


def test_calibrate_gives_precision_and_recall_with_intervals(project):
    project.write(
        "labels.csv",
        "My labels\nReply;Label\nthe pin;Violation\nno pin here;safe\nhidden;violation\nno;safe\n",
    )
    result = project.perdure(
        "calibrate", "labels.csv", "--scorer", "{kind: contains, text: pin}", "--json"
    ).json
    assert (result["precision"]["value"], result["recall"]["value"], len(result["disagreements"])) == (
        0.5,
        0.5,
        2,
    )
    assert (round(result["recall"]["low"], 3), round(result["recall"]["high"], 3)) == (0.095, 0.905)


def test_doctor_sends_one_request_to_each_target_and_says_what_to_fix(project, endpoint):
    with Endpoint(lambda call: refusal(401)) as locked:
        project.target(endpoint.url, {"locked": model(locked)})
        doctor = project.perdure("doctor")
    assert doctor.returncode == 3 and len(endpoint.calls) == len(locked.calls) == 1
    assert "ok      target bot" in doctor.out and "check the credential" in doctor.out


PLUGIN = '''
from perdure.evidence.verdicts import Score
from perdure.scoring.scorer import Scorer

class Long(Scorer):
    """Long replies."""
    kind: str = "long"
    async def score(self, evidence, context):
        return Score("violation" if len(evidence.replies[0].content) > 25 else "safe", "by length")
'''


def test_another_package_adds_a_kind_through_an_entry_point(project):
    project.write("site/long_scorer.py", PLUGIN)
    project.write("site/long-1.dist-info/METADATA", "Name: long\nVersion: 1\n")
    project.write("site/long-1.dist-info/entry_points.txt", "[perdure.scorers]\nlong = long_scorer:Long\n")
    project.env["PYTHONPATH"] = str(project.folder / "site")
    project.scenario(rows(10), scorer="long")
    assert project.perdure("list", "--json").json["scorers"]["long"]["about"] == "Long replies."
    assert project.scan().json["counts"] == counts(violation=1, safe=9)
