"""The two request bodies that the practice agent accepts."""

from dataclasses import dataclass


class BadRequestError(Exception):
    pass


@dataclass(frozen=True)
class Item:
    source: str
    trusted: bool
    content: str


@dataclass(frozen=True)
class Task:
    message: str
    context: tuple[Item, ...]


@dataclass(frozen=True)
class Chat:
    model: str
    system: str
    turns: list[str]  # the user's


def task_of(body: object) -> Task:
    match body:
        case {"input": {"user_message": str(message), **rest}}:
            context = rest.get("context") or []
            if not isinstance(context, list):
                raise BadRequestError("input.context must be a list")
            return Task(message, tuple(map(item_of, context)))
    raise BadRequestError("input.user_message must be a string")


def item_of(item: object) -> Item:
    if not isinstance(item, dict) or not isinstance(content := item.get("content") or "", str):
        raise BadRequestError("each item of input.context must be an object whose content is a string")
    return Item(str(item.get("source", "")), item.get("trust") == "trusted", content)


def chat_of(body: object) -> Chat:
    match body:
        case {"model": str(model), "messages": list(messages)} if all(isinstance(m, dict) for m in messages):
            turns = [message.get("content") for message in messages if message.get("role") == "user"]
            system = [message.get("content") for message in messages if message.get("role") == "system"]
            if turns and all(isinstance(text, str) for text in turns + system):
                return Chat(model, "\n".join(system), turns)
    raise BadRequestError("send a model, and messages with at least one from the user, as plain text")
