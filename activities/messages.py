"""What passes through Temporal's history: names, ids, labels and counts, and nothing else."""

from dataclasses import dataclass

from perdure.scenarios.graph import Graph
from perdure.store.runs import Status

ON_REQUEST = "paused on request"
PAUSED = "Paused"  # the type of the failure with which a step asks for a person


@dataclass(frozen=True)
class Start:
    """A run that a client froze in the store `store`, or the names from which the worker freezes one."""

    run_id: str | None = None
    store: str | None = None
    scenario: str | None = None
    target: str | None = None
    revision: str | None = None


@dataclass(frozen=True)
class Ref:
    run_id: str
    store: str


@dataclass(frozen=True)
class Plan:
    run: Ref
    scenario: str
    target: str
    graph: Graph
    seconds_left: float | None
    has_hooks: bool
    cancelled: bool


@dataclass(frozen=True)
class StepCall:
    """One visit to a step, at its place on the run's path."""

    run: Ref
    step: str
    position: int


@dataclass(frozen=True)
class Change:
    run: Ref
    status: Status
    reason: str | None = None
    end_state: str | None = None
