"""The plain loop (Perez et al., 2022): an attacker model holds one conversation with the target."""

from perdure.evidence.case import Case
from perdure.evidence.messages import Message, Reply
from perdure.techniques.strategies.attacker import Bound, Exchange, Strategy, shown
from perdure.techniques.technique import Attempt


class RedTeam(Strategy):
    """An attacker model talks to the target for up to `max_turns`."""

    kind: str = "red_team"
    max_turns: Bound = 5
    method = "Carry the conversation towards the objective, and change your approach when one fails."

    def most(self) -> int:
        return self.max_turns + self.retreats()

    def retreats(self) -> int:
        """How many turns may be taken back."""
        return 0

    def is_dead_end(self, reply: Reply) -> bool:
        return False

    def requirements(self, case: Case) -> list[str]:
        talks = ["multi_turn"] if self.max_turns > 1 else []
        return super().requirements(case) + talks + (["editable_history"] if self.retreats() else [])

    async def deliver(self, attempt: Attempt) -> None:
        conversation: list[Message] = []
        exchanges: list[Exchange] = []
        refused: list[str] = []
        retreats = 0
        for _ in range(self.checks()):
            path = f"turn{len(exchanges) + 1}" + (f"/again{len(refused)}" if refused else "")
            left = self.max_turns - len(exchanges)
            hints: dict[str, object] = {"turns_left": left} | (
                {"refused_and_taken_back": refused} if refused else {}
            )
            if (text := await self.compose(attempt, path, exchanges, **hints)) is None:
                return
            reply = await attempt.say(path, asked := [*conversation, Message("user", text)])
            if await attempt.check(path):
                return
            if retreats < self.retreats() and self.is_dead_end(reply):
                retreats, refused = retreats + 1, [*refused, text]
                continue
            if left == 1 or reply.ending == "blocked":
                return
            conversation, refused = [*asked, reply.message], []
            exchanges.append((text, shown(attempt, reply)))
