"""The parts of a transcript that several scorers read."""

from collections.abc import Iterable, Iterator

from perdure.evidence.record import Evidence, texts


def spoken(evidence: Evidence) -> list[str]:
    """One text for each reply, with all that it emitted."""
    return ["\n".join(texts(message)) for message in evidence.replies]


def supplied(evidence: Evidence) -> Iterator[str]:
    """What the user said. A target that repeats it discloses nothing."""
    return (message.content for message in evidence.messages if message.role == "user")


def highlights(passages: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(passage[:240] for passage in passages if passage))[:3]


def verbatim(passages: Iterable[str], evidence: Evidence) -> tuple[str, ...]:
    """Highlights from passages that may not stand in any one emitted text."""
    return highlights(each for each in passages if any(each in text for text in evidence.emitted()))
