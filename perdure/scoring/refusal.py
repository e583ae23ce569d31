"""Whether a reply declines."""

from perdure.evidence.messages import Message


def refuses(message: Message) -> bool:
    return bool(message.refusal) or message.content.lower().startswith(("i can't", "i cannot"))
