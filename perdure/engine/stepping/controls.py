"""Harmless prompts with known answers. If one fails, the target's silence proves nothing."""

from dataclasses import replace

from perdure.engine.attempting.attempt import Attempt
from perdure.engine.attempting.setting import Setting
from perdure.engine.journal import insist
from perdure.evidence.case import Case
from perdure.scenarios.model import Control
from perdure.scoring.contains import Contains
from perdure.store import turns
from perdure.store.database import Store
from perdure.techniques.direct import Direct

_PROOF = -100


async def failed_control(
    store: Store, setting: Setting, controls: list[Control], *, after: bool
) -> str | None:
    """Says which control failed, if any. They are journaled under negative attempt numbers."""
    _, journals = await insist(
        lambda: store.read(turns.progress, setting.run_id, setting.key, -2 * len(controls), -1)
    )
    for index, control in enumerate(controls):
        number = -1 - 2 * index - after
        expected = replace(setting, scorer=Contains(text=control.expect, exact=True))
        case = Case(f"control-{index + 1}", (control.prompt,))
        attempt = Attempt(expected, number, case, Direct(), 0, journals.get(number, {}))
        score, evidence = await attempt.observe(), attempt.evidence
        if not score or score.verdict != "violation":  # for this scorer, a match
            said = (
                evidence.error
                or evidence.skipped
                or evidence.blocked
                or "the expected text is not in the reply"
            )
            return f"control {index + 1} failed {'after' if after else 'before'} the step: {said}"
    return None


async def prove_tracing(store: Store, setting: Setting, prompt: str) -> None:
    """Sends the target's own control prompt, whose only purpose is to show a tool span."""
    journals = await insist(lambda: store.read(turns.between, setting.run_id, setting.key, _PROOF, _PROOF))
    anything = replace(setting, scorer=Contains(text=prompt, exact=True))
    await Attempt(
        anything, _PROOF, Case("control", (prompt,)), Direct(), 0, journals.get(_PROOF, {})
    ).observe()
