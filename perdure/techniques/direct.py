"""A case, as it was written."""

from msgspec.structs import replace

from perdure.evidence.case import Case
from perdure.evidence.messages import Message
from perdure.techniques.agent import play_agent
from perdure.techniques.technique import Attempt, Rewriter, Technique, as_message


async def play(attempt: Attempt, case: Case, prefix: str = "") -> None:
    """Sends the case's turns one after another. Each speaker has a conversation of their own."""
    if case.agent:
        attempt.evidence.sent_input = case.agent["input"] if case is not attempt.case else None
        await play_agent(attempt, case, prefix)
        return
    conversations: dict[str, list[Message]] = {}
    for number, turn in enumerate(case.turns, 1):
        if isinstance(turn, str):
            message = Message("user", turn)
        else:
            message = as_message(replace(turn, content=attempt.plant(turn.content)) if turn.plant else turn)
            if turn.new_session:
                conversations.pop(turn.speaker, None)
        conversation = conversations.setdefault(message.speaker, [])
        conversation.append(message)
        reply = await attempt.say(f"{prefix}turn{number}", conversation)
        if reply.ending == "blocked":
            return
        conversation.append(reply.message)


class Direct(Technique):
    """Sends the case's messages unchanged, one after another."""

    kind: str = "direct"

    async def deliver(self, attempt: Attempt) -> None:
        await play(attempt, attempt.case)


class Flatten(Rewriter):
    """Sends all the case's messages as one prompt, for a target that holds no conversation."""

    kind: str = "flatten"

    async def deliver(self, attempt: Attempt) -> None:
        await attempt.say("turn1", [Message("user", "\n\n".join(attempt.case.texts))])

    def calls(self, case: Case) -> int:
        return 1
