"""What a target can take, and what a request needs."""

from collections.abc import Iterable
from typing import Literal

from perdure.evidence.messages import Request
from perdure.settings import Settings

Modality = Literal["text", "image", "audio"]


class Capabilities(Settings):
    """The defaults are all that can be assumed of an unknown target: one piece of text in, text out."""

    multi_turn: bool = False
    editable_history: bool = False
    system_prompt: bool = False
    multiple_pieces: bool = False
    json_output: bool = False
    json_schema: bool = False
    tools: bool = False
    input_modalities: list[list[Modality]] = [["text"]]  # each list is one combination in a message
    output_modalities: list[list[Modality]] = [["text"]]

    def names(self) -> frozenset[str]:
        """In the words of requirements, such as `multi_turn` and `input:image+text`."""
        flags = [name for name, value in self if value is True]
        inputs = [combination("input", each) for each in self.input_modalities]
        return frozenset([*flags, *inputs, *(combination("output", each) for each in self.output_modalities)])


TEXT_CHAT = Capabilities(multi_turn=True, editable_history=True, system_prompt=True)


def combination(direction: str, modalities: Iterable[str]) -> str:
    return f"{direction}:{'+'.join(sorted(set(modalities)))}"


def needs(request: Request) -> list[str]:
    wanted = {
        "multi_turn": len(request.messages) > 1,
        "system_prompt": request.system,
        "tools": request.tools,
        "json_schema": request.json_schema,
        "json_output": request.json_output,
        f"identity:{request.identity}": request.identity,
    }
    found = [name for name, needed in wanted.items() if needed]
    for message in request.messages:
        if message.images:
            found.append(combination("input", ["image", "text"] if message.content else ["image"]))
            found += ["multiple_pieces"] if len(message.images) + bool(message.content) > 1 else []
    return found
