"""What passes through Temporal's history: names, ids, labels and counts, and nothing else."""

from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import ConfigDict

from perdure.scenarios.graph import Graph
from perdure.store.runs import Status
from perdure.store.summary import Summary

ON_REQUEST = "paused on request"
# The types of the failures with which a step asks for a person, and gives up its place in a fleet.
PAUSED, QUEUED = "Paused", "Queued"


@dataclass
class Progress:
    """Where a walk of the graph has got to."""

    state: str
    position: int = 0
    visits: dict[str, int] = field(default_factory=dict)
    outcomes: dict[str, str] = field(default_factory=dict)  # the latest of each step


@dataclass(frozen=True)
class Start:
    """A run that a client froze in the store `store`, or the names from which the worker freezes one."""

    run_id: str | None = None
    store: str | None = None
    scenario: str | None = None
    target: str | None = None
    revision: str | None = None
    progress: Progress | None = None  # when it continues as new
    child: bool = False  # instead of staying paused it returns, and its parent starts it again
    grace: float | None = None  # how long it waits out an outage before it returns likewise

    __pydantic_config__: ClassVar[ConfigDict] = {"extra": "forbid"}


@dataclass(frozen=True)
class FleetStart:
    """A fleet's name, or the run that a client froze for it."""

    fleet: str | None = None
    revision: str | None = None
    run_id: str | None = None
    store: str | None = None
    continued: bool = False

    __pydantic_config__: ClassVar[ConfigDict] = {"extra": "forbid"}


@dataclass(frozen=True)
class Ref:
    run_id: str
    store: str

    def of(self, run_id: str) -> "Ref":
        return Ref(run_id, self.store)


@dataclass(frozen=True)
class Plan:
    run: Ref
    scenario: str
    target: str
    graph: Graph
    seconds_left: float | None
    has_hooks: bool
    status: Status  # before this execution began
    task_queue: str | None  # of the workers that can reach the target
    notifies: bool
    gated: bool  # whether a policy is to be applied at its end
    searchable: list[str]  # the search attributes that the namespace has


@dataclass(frozen=True)
class FleetPlan:
    run: Ref
    fleet: str
    max_parallel: int
    grace: float
    status: Status
    notifies: bool
    confirm: int | None  # how often to send each new finding again; None if findings are not followed
    gated: bool


@dataclass(frozen=True)
class Window:
    run: Ref
    running: list[str]
    limit: int


@dataclass(frozen=True)
class Notice:
    run: Ref
    summary: Summary


@dataclass(frozen=True)
class StepCall:
    """One visit to a step, at its place on the run's path."""

    run: Ref
    step: str
    position: int
    grace: float | None = None
    passed_over: str | None = None  # the outcome that it gets without running


@dataclass(frozen=True)
class Change:
    run: Ref
    status: Status
    reason: str | None = None
    end_state: str | None = None
