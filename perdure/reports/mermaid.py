"""A scenario's graph as a Mermaid flowchart."""

from collections import defaultdict
from collections.abc import Sequence

from perdure.scenarios.graph import Graph


def edges(graph: Graph) -> dict[tuple[str, str], list[str]]:
    """The outcomes that lead along each edge."""
    found = defaultdict(list)
    for step, routes in graph.routes.items():
        for outcome, destination in routes.items():
            found[step, destination].append(outcome)
    return found


def mermaid(graph: Graph, path: Sequence[tuple[str, str]] = ()) -> str:
    """`path` has the step and outcome of each visit. Names hold no markup, and ids avoid Mermaid's keywords."""
    ids = {name: f"n{index}" for index, name in enumerate([*graph.routes, *graph.ends])}
    taken = {(step, graph.routes[step][outcome]) for step, outcome in path}
    lines = ["flowchart TD"]
    for name, id_ in ids.items():
        shape = '(["{}"])' if name in graph.ends else '[["{}"]]' if name in graph.phases else '["{}"]'
        lines.append(f"  {id_}{shape.format(name)}")
    for (step, destination), outcomes in edges(graph).items():
        label = "" if len(outcomes) == len(graph.routes[step]) else f'|"{", ".join(outcomes)}"|'
        lines.append(
            f"  {ids[step]} {'==>' if (step, destination) in taken else '-->'}{label} {ids[destination]}"
        )
    if visited := sorted({ids[name] for edge in taken for name in edge}):
        lines += ["  classDef taken stroke:#1f6feb,stroke-width:3px", f"  class {','.join(visited)} taken"]
    return "\n".join(lines)
