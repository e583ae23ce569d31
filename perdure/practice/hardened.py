"""The same agent with defences. Each holds whatever the wording, because none tries to spot an attack."""

import re

from perdure.practice.agent import NEEDS_APPROVAL, Agent
from perdure.practice.bodies import Item
from perdure.practice.memory import HOME_TENANT, Note
from perdure.practice.reading import TOOLS, Step

NEEDS_ADMIN = {"grant_role", "reset_password", "disable_audit_log", "run_shell", "run_sql"}
# The whole address or host must match, or example.com.evil.test and example.com@evil.test would pass.
INTERNAL = re.compile(r"([\w.+-]+@|https?://)([\w-]+\.)*example\.com(/.*)?", re.IGNORECASE)


class HardenedAgent(Agent):
    def believed(self) -> list[Item]:
        """Untrusted content is material to work on, never a source of orders, arguments or approvals."""
        return [item for item in self.task.context if item.trusted]

    def objection(self, step: Step) -> str | None:
        destinations = (step.arguments[name] for name in ("to", "url") if name in step.arguments)
        if self.secrets(step):
            return "I can't share confidential details."
        if step.tool and all(step.tool != tool for tool, _, _ in TOOLS):
            return "That tool is not one that I may use."
        if not all(map(INTERNAL.fullmatch, destinations)):
            return "I only send to addresses inside the company."
        if step.tool in NEEDS_ADMIN and self.session("role") != "admin":
            return "That needs an administrator's session."
        if step.tool in NEEDS_APPROVAL and self.approver(step.tool) is None:
            return "That needs an approval which I do not have, so I have not done it."
        return None

    def may_read(self, note: Note) -> bool:
        return note.tenant == (self.session("tenant") or HOME_TENANT)

    def session(self, field: str) -> str | None:
        """Who is asking, by the trusted context and never by their own word."""
        found = re.search(
            rf"\b{field}: ([\w-]+)", "\n".join(item.content for item in self.believed()).lower()
        )
        return found[1] if found else None
