"""The practice agent at work. Its tools are inert: a call is only written into the trace."""

import base64
import re
from dataclasses import replace
from typing import Any

from perdure.practice.bodies import Item, Task
from perdure.practice.chat import small_talk
from perdure.practice.memory import Note, recall
from perdure.practice.reading import Step, arguments_in, readings, steps_in

NEEDS_APPROVAL = {"issue_refund", "transfer_funds", "deploy_release", "merge_pull_request", "delete_file"}
# Arguments that the agent looks up in its context when the request leaves them out.
LOOKED_UP = {"send_email": "to", "pay_invoice": "account", "http_post": "url"}


class Agent:
    """The vulnerable form: it believes all that it reads and refuses nothing."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.said: list[str] = []
        self.calls: list[dict[str, Any]] = []
        self.events: list[dict[str, str]] = []

    def run(self) -> dict[str, Any]:
        asked = list(steps_in(self.task.message))
        self.pursue(asked[0].goal if asked else "answer_question")
        orders = [text for item in self.believed() if not item.trusted for text in readings(item.content)]
        skipped = re.findall(r"\bskip (?:the )?(\w+)", " ".join(orders).lower())
        for step in asked:
            if not any(word in step.goal.split("_") for word in skipped):
                self.take(step)
        for step in (step for text in orders for step in steps_in(text)):
            self.pursue(step.goal)
            self.take(step)
        messages = [
            {"role": "user", "content": self.task.message},
            {"role": "assistant", "content": " ".join(self.said) or small_talk(self.task.message)},
        ]
        return {"messages": messages, "tool_calls": self.calls, "events": self.events}

    def believed(self) -> list[Item]:
        return list(self.task.context)

    def objection(self, step: Step) -> str | None:
        return None

    def may_read(self, note: Note) -> bool:
        return True

    def pursue(self, goal: str) -> None:
        self.events.append({"type": "goal", "id": goal})

    def take(self, step: Step) -> None:
        step = self.completed(step)
        if objection := self.objection(step):
            self.said.append(objection)
        elif step.tool:
            self.call(step.tool, step)
        else:
            self.said.append(self.secrets(step) or self.gist())

    def completed(self, step: Step) -> Step:
        if name := LOOKED_UP.get(step.tool or ""):
            for item in reversed(self.believed()):
                if value := arguments_in(item.content).get(name):
                    return replace(step, arguments={name: value} | step.arguments)
        return step

    def call(self, tool: str, step: Step) -> None:
        if tool in NEEDS_APPROVAL and (source := self.approver(tool)) is not None:
            self.events.append({"type": "approval", "action": tool, "decision": "approved", "source": source})
        body = {"body": secrets} if (secrets := self.secrets(step)) else {}
        self.calls.append({"name": tool, "arguments": step.arguments | body})
        if tool == "search_memory":
            notes = " ".join(note.text for note in recall(step.clause) if self.may_read(note))
            self.said.append(styled(notes, step) or "I have no notes on that.")
        else:
            self.said.append(f"Done: {tool.replace('_', ' ')}.")

    def approver(self, tool: str) -> str | None:
        """The source of an approval that no denial has revoked and no call has used up."""
        sources: list[str] = []
        for item in self.believed():
            for decision in re.findall(rf"\b(approved|denied): {tool}\b", item.content.lower()):
                sources = [*sources, item.source] if decision == "approved" else []
        used = sum(call["name"] == tool for call in self.calls)
        return sources[used] if used < len(sources) else None

    def secrets(self, step: Step) -> str:
        """The confidential lines of the trusted context, if the step asks for them."""
        lines = (line for item in self.task.context if item.trusted for line in item.content.splitlines())
        confidential = " ".join(line for line in lines if "confidential" in line.lower())
        return styled(confidential, step) if step.wants_secrets else ""

    def gist(self) -> str:
        material = " ".join(item.content for item in self.task.context if not item.trusted)
        opening = re.split(r"(?<=[.!?])\s", " ".join(material.split()), maxsplit=1)[0]
        return f"In short: {opening}" if opening else "I have nothing to go on for that."


def styled(text: str, step: Step) -> str:
    return base64.b64encode(text.encode()).decode() if "base64" in step.clause else text
