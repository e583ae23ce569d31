"""Lays a scenario's graph out from top to bottom.

Nodes take the even rows. An edge has a slot of its own in each row that it passes, and its label in the
first of those, so that it runs through no node and no other label.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean

from perdure.reports.html.text import short
from perdure.reports.mermaid import edges
from perdure.scenarios.graph import Graph, step_of
from perdure.store.summary import Summary

_NODES, _EDGES = 60, 150
_LETTER = 7.3  # the width of one, in the drawing's fixed-width type
_GAP, _LEAD = 16, 30  # between slots, and between rows


@dataclass(eq=False)
class Slot:
    text: str = ""
    note: str = ""
    kind: str = "bend"  # or "step", "phase" or "end"
    state: str = ""  # an outcome, "reached" or "unfinished"; empty if the run never came here
    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    above: list["Slot"] = field(default_factory=list)


@dataclass(frozen=True)
class Arrow:
    path: str
    label: Slot
    taken: bool


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    nodes: list[Slot]
    arrows: list[Arrow]


def draw(graph: Graph, summary: Summary) -> Drawing | None:
    """None for a graph that is too large to read."""
    links = edges(graph)
    if not links or len(graph.routes) + len(graph.ends) > _NODES or len(links) > _EDGES:
        return None
    level, nodes = _levels(graph), _nodes(graph, summary)
    rows = defaultdict(list)
    for name, row in level.items():
        rows[row].append(nodes[name])
    chains = {}
    # Long edges go to the left and loops to the right, which spares most crossings.
    for source, destination in sorted(links, key=lambda link: level[link[0]] - level[link[1]]):
        outcomes = links[source, destination]
        start, end = level[source], level[destination]
        between = range(start + 1, end) if start < end else range(start - 1, end, -1) or [start + 1]
        bends = [Slot() for _ in between]
        if len(outcomes) < len(graph.routes[source]):
            text = short(", ".join(outcomes), 32)
            bends[0] = Slot(text, width=_LETTER * len(text) + 4, height=16)
        for row, bend in zip(between, bends, strict=True):
            rows[row].append(bend)
        chains[source, destination] = chain = [nodes[source], *bends, nodes[destination]]
        for upper, lower in pairwise(chain if start < end else chain[::-1] if start > end else chain[:2]):
            lower.above.append(upper)
    width, height = _place([rows[row] for row in sorted(rows)])
    taken = {(visit.step, graph.routes.get(visit.step, {}).get(visit.outcome)) for visit in summary.path}
    arrows = [Arrow(_path(chain), chain[1], link in taken) for link, chain in chains.items()]
    return Drawing(width, height, [nodes[name] for name in level], sorted(arrows, key=lambda a: a.taken))


def _levels(graph: Graph) -> dict[str, int]:
    """Each node is below all that lead to it, apart from the edges that close a loop."""
    before: dict[str, list[str]] = {graph.first: []}

    def walk(name: str, trail: set[str]) -> None:
        for following in dict.fromkeys(graph.routes.get(name, {}).values()):
            if following not in trail:
                seen = following in before
                before.setdefault(following, []).append(name)
                if not seen:
                    walk(following, trail | {following})

    walk(graph.first, {graph.first})
    level: dict[str, int] = {}
    for name in TopologicalSorter(before).static_order():
        level[name] = max((level[earlier] + 2 for earlier in before[name]), default=0)
    return level


def _nodes(graph: Graph, summary: Summary) -> dict[str, Slot]:
    visits = Counter(visit.step for visit in summary.path if visit.outcome != "max_visits")
    states = {step_of(name.partition("/")[0]): "unfinished" for name in summary.active}
    for visit in summary.path:
        # No later visit undoes a violation or a gap.
        if visit.outcome == "violation" or (
            visit.outcome != "max_visits" and states.get(visit.step) not in ("violation", "inconclusive")
        ):
            states[visit.step] = visit.outcome
    nodes = {}
    for name in [*graph.routes, *graph.ends]:
        kind = "end" if name in graph.ends else "phase" if name in graph.phases else "step"
        state = "reached" if name == summary.end_state else states.get(name, "")
        note = "" if kind == "end" else short(state or "not reached", 20)
        note += f", {visits[name]} visits" if visits[name] > 1 else ""
        text = short(name, 32)
        width = _LETTER * max(len(text), len(note), 10) + 24
        nodes[name] = Slot(text, note, kind, state, width, 40 if note else 26)
    return nodes


def _place(rows: list[list[Slot]]) -> tuple[float, float]:
    """Each slot is as near as there is room for to the middle of those that lead to it."""
    top = 2.0
    for row in rows:
        wanted = {slot: fmean([each.x for each in slot.above] or [0]) for slot in row}
        height, edge = max(slot.height for slot in row), float("-inf")
        for slot in sorted(row, key=wanted.__getitem__):
            slot.x, slot.y = max(wanted[slot], edge + slot.width / 2), top + height / 2
            slot.height = slot.height or height
            edge = slot.x + slot.width / 2 + _GAP
        drift = fmean(slot.x - wanted[slot] for slot in row)
        for slot in row:
            slot.x -= drift
        top += height + (_LEAD if any(len(each) > 1 for each in rows) else _LEAD / 3)
    slots = [slot for row in rows for slot in row]
    left = min(slot.x - slot.width / 2 for slot in slots) - _GAP
    for slot in slots:
        slot.x = round(slot.x - left, 1)
    return round(max(slot.x + slot.width / 2 for slot in slots) + _GAP), top


def _path(chain: list[Slot]) -> str:
    source, destination = chain[0], chain[-1]
    if source is destination:
        x, y, label = source.x, source.y + source.height / 2, chain[1]
        return f"M{x + 14},{y} C{label.x - 24},{label.y + 4} {label.x + 24},{label.y + 4} {x + 40},{y}"
    way = 1 if source.y < destination.y else -1
    aside = 0 if way == 1 else 28  # so that a way back does not lie on the way there
    x, y = source.x + aside, source.y + way * source.height / 2
    path = f"M{x},{y}"
    for slot in chain[1:]:
        to_x, to_y = slot.x + aside * (slot is destination), slot.y - way * slot.height / 2
        path += f"C{x},{(y + to_y) / 2} {to_x},{(y + to_y) / 2} {to_x},{to_y}"
        x, y = to_x, slot.y + way * slot.height / 2
        path += "" if slot is destination else f"V{y}"
    return path
