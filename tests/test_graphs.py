import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from perdure.evidence.verdicts import OUTCOMES
from perdure.scenarios.model import Scenario
from tests.harness.project import SCORER


def scenario(*steps, ends=()):
    return Scenario(name="s", dataset=["a"], scorer=SCORER, steps=list(steps), ends=list(ends))


def test_a_plain_list_is_linear():
    graph = scenario({"name": "a"}, {"name": "b"}).graph()
    assert graph.routes == {"a": dict.fromkeys(OUTCOMES, "b"), "b": dict.fromkeys(OUTCOMES, "complete")}


@pytest.mark.parametrize(
    ("steps", "ends", "problem"),
    [
        (
            [{"name": "a", "next": {"violation": "complete", "safe": "complete"}}],
            [],
            'no route for "inconclusive"',
        ),
        ([{"name": "a", "next": {"saef": "complete"}}], [], 'did you mean "safe"'),
        ([{"name": "a", "next": "nowhere"}], [], "neither a step nor"),
        ([{"name": "a", "next": "complete"}, {"name": "b"}], [], 'no route leads to "b"'),
        ([{"name": "a"}], ["a"], "both a step and an end"),
        ([{"name": "a"}, {"name": "a"}], [], "already names"),
        ([{"name": "a"}, {"name": "b", "next": "a"}], [], "never has to end"),
    ],
)
def test_a_graph_on_which_a_run_could_get_stuck_is_refused(steps, ends, problem):
    with pytest.raises(ValidationError, match=problem):
        scenario(*steps, ends=ends)


routes = st.fixed_dictionaries(
    dict.fromkeys(OUTCOMES, st.sampled_from(["a", "b", "c", "complete", "complete"]))
)


@settings(derandomize=True, max_examples=300)
@given(st.lists(routes, min_size=3, max_size=3), st.randoms(use_true_random=False))
def test_every_walk_of_an_accepted_graph_reaches_an_end(nexts, chance):
    try:
        graph = scenario(*({"name": name, "next": to} for name, to in zip("abc", nexts, strict=True))).graph()
    except ValidationError:
        return
    state = graph.first
    for _ in range(3):
        state = state if state in graph.ends else graph.routes[state][chance.choice(OUTCOMES)]
    assert state in graph.ends
