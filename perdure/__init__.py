"""Durable security scans for LLM applications and agents.

The names here are imported when first used, because Temporal's workflow sandbox imports this package again.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "Adaptive",
    "Budget",
    "Case",
    "Client",
    "Condition",
    "Contains",
    "InputError",
    "Only",
    "PerdureError",
    "Results",
    "Scenario",
    "ScenarioStep",
    "Score",
    "Scorer",
    "Step",
    "StepContext",
    "Summary",
    "Technique",
    "run",
]

if TYPE_CHECKING:
    from perdure.client import Client, run
    from perdure.errors import InputError, PerdureError
    from perdure.evidence.case import Case
    from perdure.evidence.verdicts import Score
    from perdure.scenarios.adaptive import Adaptive
    from perdure.scenarios.conditions import Condition
    from perdure.scenarios.custom import ScenarioStep, StepContext
    from perdure.scenarios.model import Budget, Only, Results, Scenario, Step
    from perdure.scoring.contains import Contains
    from perdure.scoring.scorer import Scorer
    from perdure.store.summary import Summary
    from perdure.techniques.technique import Technique

# Lightest first: a name is taken from the first module that has it.
_MODULES = (
    "errors",
    "evidence.case",
    "evidence.verdicts",
    "scenarios.custom",
    "scenarios.model",
    "scoring.contains",
    "client",
)


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"perdure.{module}"), name, None):
            return found
    raise AttributeError(f"module 'perdure' has no attribute {name!r}")
