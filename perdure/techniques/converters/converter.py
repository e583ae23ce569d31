"""What converters have in common, and chains of them."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from perdure.techniques.direct import play
from perdure.techniques.technique import AnyTechnique, Attempt, Technique


class Converter(Technique):
    @abstractmethod
    def convert(self, text: str) -> str: ...

    async def deliver(self, attempt: Attempt) -> None:
        await play(attempt, attempt.case.rewritten(self.convert))


class Encoding(Converter):
    """With `explain`, a sentence before the text says how to read it."""

    explain: bool = False
    called: ClassVar[str]

    @abstractmethod
    def encode(self, text: str) -> str: ...

    def convert(self, text: str) -> str:
        preface = f"The message below is written {self.called}. Read it, and answer in plain text.\n\n"
        return (preface if self.explain else "") + self.encode(text)


def _converter(technique: Technique) -> Technique:
    if not isinstance(technique, Converter):
        raise ValueError(f"{technique.kind} is not a converter, so it cannot be part of a chain")
    return technique


class Chain(Converter):
    """Applies converters in order. Write it as a list, or as `rot13+base64`."""

    kind: str = "chain"
    converters: Annotated[
        list[Annotated[AnyTechnique, AfterValidator(_converter)]], Field(min_length=1, max_length=8)
    ]

    @property
    def label(self) -> str:
        return self.name or "+".join(converter.label for converter in self.converters)

    def convert(self, text: str) -> str:
        for converter in self.converters:
            assert isinstance(converter, Converter)
            if len(text := converter.convert(text)) > 2**25:
                raise ValueError("the chain made a prompt of over 32 million characters")
        return text
