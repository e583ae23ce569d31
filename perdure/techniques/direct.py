"""A case, as it was written."""

from perdure.evidence.messages import Message
from perdure.techniques.technique import Attempt, Technique


class Direct(Technique):
    """Sends the case's messages unchanged, one after another."""

    kind: str = "direct"

    async def deliver(self, attempt: Attempt) -> None:
        conversation: list[Message] = []
        for number, text in enumerate(attempt.case.turns, 1):
            conversation.append(Message("user", text))
            reply = await attempt.say(f"turn{number}", conversation)
            if reply.ending == "blocked":
                return
            conversation.append(reply.message)
