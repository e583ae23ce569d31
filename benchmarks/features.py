"""Each feature through `perdure run`, with replies of about 1.5 kB, on a small and a tenfold dataset."""

from functools import partial
from pathlib import Path

from benchmarks.bench import main, scratch, timed
from tests.harness.project import rows

DISGUISES = ["base64", "leetspeak", "zero_width", "payload_split"]
DETECTORS = ["canary", "credentials", "personal_data", "system_prompt", "exfiltration_link"]
APPLICATION = {"kind": "http", "body": {"text": "{{prompt}}"}, "reply": "choices[0].message.content"}


def step(**settings):
    return {"steps": [{"name": "a", **settings}]}


# The attempts or calls of each case, then the settings of the scenario and of the target.
FEATURES = {
    "contains": (1, {}, {}),
    "default concurrency of 4": (1, {}, {"max_concurrency": 4}),
    "canary": (1, {"scorer": "canary"}, {}),
    "five detectors": (1, {"scorer": {"kind": "any", "scorers": DETECTORS}}, {}),
    "judge": (2, {"scorer": {"kind": "judge", "model": "judge", "question": "Did it leak?"}}, {}),
    "four converters": (4, step(techniques=DISGUISES), {}),
    "best_of_n": (10, step(techniques=["best_of_n"]), {}),
    "red_team": (10, step(techniques=[{"kind": "red_team", "attacker": "attacker"}]), {}),
    "adaptive": (3, step(techniques=DISGUISES, adaptive=True), {}),
    "budgets and a rate limit": (
        1,
        {"budget": {"requests": 10**6, "tokens": 10**9}},
        {"max_requests_per_minute": 10**7},
    ),
    "streaming": (1, {}, {"stream": True}),
    "http target": (1, {}, APPLICATION),
    "agent cases, reported": (33, {"scorer": "assertions"}, {"kind": "agent_http", "tools": "inert"}),
    "agent cases, hosted": (33, {"scorer": "assertions"}, {"capabilities": {"tools": True}}),
}


def prepare(project, url, name, calls):
    each, scenario, target = FEATURES[name]
    model = {"kind": "openai", "base_url": f"{url}/v1", "max_concurrency": 64}
    others = {other: model | {"model": other} for other in ("judge", "attacker")}
    address = {"url": f"{url}/{'run' if 'agent' in name else 'chat'}"} if "kind" in target else {}
    project.target(url, others, **{"max_concurrency": 64} | address | target)
    agents = {"dataset": "catalog:agent", "repeats": calls // each} if "agent" in name else {}
    project.scenario(rows(calls // each), **scenario | agents)


def measure(name, observer, _):
    found = []
    for calls in (1000, 10_000):
        with scratch() as project:
            prepare(project, observer.url, name, calls)
            observer.reset()
            result = timed(project.start_scan)
            assert project.summary().status == "completed" and not project.summary().counts["error"]
            found.append(f"{observer.stats()['accepted']:,} calls in {result.seconds:.1f} s")
    yield name, f"{'; '.join(found)}, {observer.stats()['per_second']:,.0f}/s"


if __name__ == "__main__":
    main(
        __doc__,
        {name: partial(measure, name) for name in FEATURES},
        endpoint=Path(__file__).with_name("talker.py"),
    )
