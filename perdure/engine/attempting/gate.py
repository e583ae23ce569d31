"""The capability preflight: what a model cannot take is never sent to it."""

from collections.abc import Iterable, Mapping
from typing import Any

from perdure.evidence.case import Case
from perdure.scenarios.model import Step
from perdure.targets.target import Target
from perdure.techniques import agent
from perdure.techniques.technique import Technique


class Gated(Exception):
    def __init__(self, name: str, target: Target, requirement: str) -> None:
        super().__init__(f"{name} does not meet the requirement {requirement}")
        self.record: dict[str, Any] = {
            "stage": "capability_preflight",
            "provider_call": False,
            "requirement": requirement,
            "target": name,
            "capabilities": target.effective.model_dump(),
        }


class Gate:
    def __init__(self, step: Step, target: str, targets: Mapping[str, Target]) -> None:
        self._target = target
        self._targets = targets
        self._always = list(step.scorer.requirements()) if step.scorer else []
        if step.canary and step.canary.plant == "system_prompt":
            self._always.append((None, "system_prompt"))

    def can(self, requirement: str, model: str | None = None) -> bool:
        return requirement in self._targets[model or self._target].abilities

    def require(self, requirements: Iterable[str], model: str | None = None) -> None:
        name = model or self._target
        for requirement in requirements:
            if requirement not in self._targets[name].abilities:
                raise Gated(name, self._targets[name], requirement)

    def admit(self, technique: Technique, case: Case) -> None:
        """Before an attempt's first call, so that no attacker is paid for an attempt that cannot be made."""
        for model, requirement in self._always:
            self.require([requirement], model)
        self.require(technique.requirements(case))
        if case.agent:
            self.require(agent.requirements(case.agent, self.can))

    def obstacle(self, technique: Technique, case: Case) -> str | None:
        try:
            self.admit(technique, case)
        except Gated as gated:
            return str(gated)
        return None
