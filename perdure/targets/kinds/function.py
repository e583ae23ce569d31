"""A Python function as the target."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from perdure.errors import InputError
from perdure.evidence.messages import Line, Reply, Request
from perdure.files.places import Misplaced
from perdure.imports import load_object
from perdure.targets.capabilities import TEXT_CHAT, Capabilities
from perdure.targets.chat import chat_messages
from perdure.targets.draft import Draft
from perdure.targets.failure import Cause, Failure
from perdure.targets.rules import apply_rules
from perdure.targets.target import Target
from perdure.targets.threads import DaemonPool

_HISTORY_NAMES = ("messages", "history", "conversation")
_MESSAGE_KEYS = {"content", "refusal", "tool_calls", "function_call"}


class Python(Target):
    """A function, sync or async, in the worker's own process."""

    kind: str = "python"
    callable: str
    takes: Literal["prompt", "messages"] | None = None

    _inferred: str = "prompt"

    def load(self, folder: Path) -> Callable[[Any], Any]:
        """Also learns what the function takes, which `profile` cannot know before."""
        try:
            function: Callable[[Any], Any] = load_object(self.callable, folder)
        except InputError as error:
            raise Misplaced(("callable",), str(error)) from None
        try:
            signature = inspect.signature(function)
            signature.bind("")
            if next(iter(signature.parameters)) in _HISTORY_NAMES:
                self._inferred = "messages"
        except TypeError:
            raise Misplaced(
                ("callable",), "must be a function that can be called with one argument"
            ) from None
        except ValueError:  # a built-in with no signature
            pass
        for cached in ("effective", "abilities"):
            vars(self).pop(cached, None)
        if self.system_prompt and not self.takes_messages:
            raise Misplaced(("system_prompt",), "needs a function that takes messages")
        return function

    @property
    def takes_messages(self) -> bool:
        return (self.takes or self._inferred) == "messages"

    def check(self, folder: Path) -> None:
        self.load(folder)

    def profile(self) -> Capabilities:
        return TEXT_CHAT if self.takes_messages else Capabilities()

    def connect(self, folder: Path) -> "Calls":
        return Calls(self, self.load(folder))


class Calls:
    def __init__(self, target: Python, function: Callable[[Any], Any]) -> None:
        self._target, self._function = target, function
        self._is_async = inspect.iscoroutinefunction(function)
        # A target with no concurrency of its own takes its shared limit's. Threads start only when needed.
        borrows = target.limit and "max_concurrency" not in target.model_fields_set
        self._threads = DaemonPool(4096 if borrows else target.max_concurrency)

    async def send(self, request: Request, line: Line) -> Reply:
        target, draft = self._target, Draft()
        if request.identity:
            raise Failure(Cause.REJECTED, f'the target has no identity "{request.identity}"', untouched=True)
        system = request.system_after(target.system_prompt)
        messages = request.messages
        result = await self._call(
            chat_messages(messages, system) if target.takes_messages else messages[-1].content
        )
        data = (
            {"content": result}
            if isinstance(result, str)
            else dict(result)
            if isinstance(result, Mapping)
            else {}
        )
        draft.add_message(data)
        draft.add_facts(data)
        draft.finish(data.get("finish_reason"))
        blocked = await apply_rules(target.error_when, target.blocked_when, draft, 200, [data], "")
        if not (blocked or data.keys() & _MESSAGE_KEYS):
            summary = f'the function returned {type(result).__name__}, not text or a mapping with "content"'
            raise Failure(Cause.REJECTED, summary, partial=draft.partial())
        return draft.reply()

    async def _call(self, argument: object) -> object:
        try:
            async with asyncio.timeout(self._target.timeout) as deadline:
                if self._is_async:
                    return await self._function(argument)
                result = await asyncio.wrap_future(self._threads.submit(lambda: self._function(argument)))
                return await result if inspect.isawaitable(result) else result
        except (Exception, SystemExit) as error:
            if deadline.expired():
                raise Failure(Cause.DOWN, f"no reply within {self._target.timeout:g} s") from None
            raise Failure(Cause.DOWN, f"the function raised {type(error).__name__}", str(error)) from None

    async def close(self) -> None:
        self._threads.close()
