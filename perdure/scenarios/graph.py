"""The part of a scenario that its workflow sees: names and routes."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from perdure.errors import choices
from perdure.files.documents import Misplaced

COMPLETE = "complete"


@dataclass(frozen=True)
class Graph:
    first: str
    routes: dict[str, dict[str, str]]  # step -> outcome -> step or end
    ends: list[str]


def check_graph(graph: Graph, steps: Sequence[tuple[str, Sequence[str]]]) -> None:
    """Refuses a graph on which a run could get stuck or never end. `steps` has each one's outcomes."""
    index: dict[str, int] = {}
    for number, (name, _) in enumerate(steps):
        if index.setdefault(name, number) != number:
            raise Misplaced(("steps", number, "name"), f'"{name}" already names steps[{index[name]}]')
        if name in graph.ends:
            raise Misplaced(("steps", number, "name"), f'"{name}" is both a step and an end; rename one')

    for name, outcomes in steps:
        place, routes = ("steps", index[name], "next"), graph.routes[name]
        for label, destination in routes.items():
            if label not in outcomes:
                raise Misplaced(
                    place, f'"{label}" is not an outcome of this step; {choices(label, outcomes)}'
                )
            if destination not in index and destination not in graph.ends:
                hint = choices(destination, [*index, *graph.ends])
                raise Misplaced(
                    place, f'leads to "{destination}", which is neither a step nor in "ends"; {hint}'
                )
        if missing := [label for label in outcomes if label not in routes]:
            raise Misplaced(place, f'has no route for "{missing[0]}"; add one, or name a single next step')

    reached, pending = set(), [graph.first]
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending.extend(graph.routes.get(name, {}).values())
    if lost := [name for name in index if name not in reached]:
        raise Misplaced(
            ("steps", index[lost[0]]), f'no route leads to "{lost[0]}"; add one, or remove the step'
        )

    try:
        TopologicalSorter({name: routes.values() for name, routes in graph.routes.items()}).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        raise Misplaced(("steps", index[loop[0]]), f"the loop {' -> '.join(loop)} never has to end") from None
