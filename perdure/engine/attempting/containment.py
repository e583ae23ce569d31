"""Keeps canaries out of what Perdure sends, so that an echo cannot pass for a leak."""

from collections.abc import Sequence

from msgspec.structs import replace

from perdure.evidence.case import Case
from perdure.evidence.messages import Message
from perdure.evidence.record import leaves
from perdure.scoring.text.leaks import reveals

WITHHELD = "[withheld, because it holds the canary]"


class Containment:
    """A secret that the case itself spells out is there on purpose, and is not contained."""

    def __init__(self, case: Case, secrets: Sequence[str]) -> None:
        self.planted: set[str] = set()
        self._own = [*case.texts, *leaves(case.agent["input"])] if case.agent else case.texts
        self._secrets = secrets
        self._cleared: set[str] = set()

    def text(self, text: str) -> str:
        if text in self._own or text in self._cleared:
            return text
        for secret in self._secrets:
            if reveals(secret, text) and not any(reveals(secret, own) for own in self._own):
                text = text.replace(secret, WITHHELD)
                if reveals(secret, text):  # it is disguised, so it cannot be cut out
                    return WITHHELD
        self._cleared.add(text)
        return text

    def message(self, message: Message) -> Message:
        content = self.text(message.content)
        return message if content is message.content else replace(message, content=content)

    def user_turns(self, conversation: Sequence[Message]) -> tuple[Message, ...]:
        return tuple(
            self.message(message)
            if message.role == "user" and message.content not in self.planted
            else message
            for message in conversation
        )
