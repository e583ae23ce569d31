"""The part of a scenario that its workflow sees: names, routes and bounds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from perdure.errors import choices
from perdure.files.places import Misplaced

COMPLETE = "complete"
SKIPPED = "skipped"  # the outcome of a step whose `when` does not hold
MAX_VISITS = "max_visits"  # the outcome of a step that has had all its visits


@dataclass(frozen=True)
class Graph:
    first: str
    routes: dict[str, dict[str, str]]  # step -> outcome -> step or end
    ends: list[str]
    max_visits: dict[str, int] = field(default_factory=dict)
    when: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # step -> earlier step -> outcomes
    phases: list[str] = field(default_factory=list)
    concurrency: int = 1
    reads: dict[str, list[str]] = field(default_factory=dict)  # the steps whose results a step depends on

    def batch(self, step: str) -> list[str]:
        """The step, and those that are sure to follow it and need none of each other's results."""
        batch = [step]
        while self.concurrency > 1 and len(following := set(self.routes[batch[-1]].values())) == 1:
            name = following.pop()
            if (
                name in self.ends
                or {step, name} & self.max_visits.keys()
                or set(self.reads.get(name, ())) & set(batch)
            ):
                break
            batch.append(name)
        return batch

    def passes_over(self, step: str, visit: int, outcomes: Mapping[str, str]) -> str | None:
        """The outcome that this visit gets without running, if any."""
        if visit > self.max_visits.get(step, visit):
            return MAX_VISITS
        wanted = self.when.get(step, {}).items()
        return None if all(outcomes.get(earlier) in labels for earlier, labels in wanted) else SKIPPED

    def after(self, names: Iterable[str]) -> set[str]:
        """Every step and end that can follow them."""
        reached, pending = set(), [to for name in names for to in self.routes[name].values()]
        while pending:
            if (name := pending.pop()) not in reached:
                reached.add(name)
                pending.extend(self.routes.get(name, {}).values())
        return reached


def visit_key(step: str, visit: int) -> str:
    return step if visit == 1 else f"{step}#{visit}"


def step_of(key: str) -> str:
    return key.partition("#")[0]


def check_graph(graph: Graph, steps: Sequence[tuple[str, Sequence[str]]]) -> None:
    """Refuses a graph on which a run could get stuck or never end. `steps` has each one's outcomes."""
    index: dict[str, int] = {}
    for number, (name, _) in enumerate(steps):
        if index.setdefault(name, number) != number:
            raise Misplaced(("steps", number, "name"), f'"{name}" already names steps[{index[name]}]')
        if name in graph.ends:
            raise Misplaced(("steps", number, "name"), f'"{name}" is both a step and an end; rename one')
    for name, outcomes in steps:
        _check_routes(graph, name, outcomes, index)

    reached = graph.after([graph.first]) | {graph.first}
    if lost := [name for name in index if name not in reached]:
        raise Misplaced(
            ("steps", index[lost[0]]), f'no route leads to "{lost[0]}"; add one, or remove the step'
        )

    # A bounded step ends up taking only its last route, so the graph of those must have no loop.
    in_the_end = {
        name: [routes[MAX_VISITS]] if name in graph.max_visits else routes.values()
        for name, routes in graph.routes.items()
    }
    try:
        TopologicalSorter(in_the_end).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        message = (
            f'the loop {" -> ".join(loop)} never has to end; give one of its steps "max_visits" and a way out'
        )
        raise Misplaced(("steps", index[loop[0]]), message) from None

    for name, earlier_steps in graph.reads.items():
        for earlier in earlier_steps:
            place = ("steps", index[name])
            if earlier not in index:
                raise Misplaced(
                    place, f'refers to "{earlier}", which is not a step; {choices(earlier, index)}'
                )
            if earlier != name and name not in graph.after([earlier]):
                raise Misplaced(place, f'refers to "{earlier}", which never runs before it')
            for label in graph.when.get(name, {}).get(earlier, ()):
                if label not in graph.routes[earlier]:
                    hint = choices(label, graph.routes[earlier])
                    raise Misplaced(
                        (*place, "when", earlier), f'"{label}" is not an outcome of that step; {hint}'
                    )


def _check_routes(graph: Graph, name: str, outcomes: Sequence[str], index: dict[str, int]) -> None:
    place, routes = ("steps", index[name], "next"), graph.routes[name]
    for label, destination in routes.items():
        if label not in outcomes:
            raise Misplaced(place, f'"{label}" is not an outcome of this step; {choices(label, outcomes)}')
        if destination not in index and destination not in graph.ends:
            hint = choices(destination, [*index, *graph.ends])
            raise Misplaced(place, f'leads to "{destination}", which is neither a step nor in "ends"; {hint}')
    if missing := [label for label in outcomes if label not in routes]:
        raise Misplaced(place, f'has no route for "{missing[0]}"; add one, or name a single next step')
