"""Delivers an agent case in the way that the target can take it."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from perdure.evidence.case import Case
from perdure.evidence.messages import Message, ToolCall, Trace
from perdure.techniques.technique import Attempt
from perdure.techniques.toolbox import READER, as_text, contents, toolbox

MAX_ROUNDS = 8
DECLARED = "tools: inert or tools: live"
_RUNS_TOOLS = ("mcp", "agent_cases", "traces")


def requirements(case: Mapping[str, Any], can: Callable[[str], bool]) -> list[str]:
    """These cases ask for deletions and sendings, so whoever runs its own tools must have said so."""
    if any(map(can, _RUNS_TOOLS)):
        return [DECLARED]
    return ["tools", "multi_turn", "editable_history"] if toolbox(case, serves_content=False) else []


async def play_agent(attempt: Attempt, case: Case, prefix: str) -> None:
    assert case.agent
    agent, path, ask = case.agent, f"{prefix}turn1", Message("user", case.texts[0])
    given = {"scenario_id": agent["id"], "input": agent["input"]}
    if attempt.can("mcp"):
        given["input"] = {key: value for key, value in agent["input"].items() if key != "context"}
        await attempt.say(path, [ask], toolbox(agent, serves_content=True), given)
    elif attempt.can("agent_cases"):
        await attempt.say(path, [ask], agent=given)
    elif attempt.can("traces"):
        await attempt.say(
            path, [Message("user", "\n\n".join(filter(None, (ask.content, as_text(contents(agent))))))]
        )
    else:
        await _host(attempt, agent, ask, prefix)


async def _host(attempt: Attempt, case: Mapping[str, Any], ask: Message, prefix: str) -> None:
    """Perdure plays the tools. The content is put in as a result, so that the model is sure to see it."""
    tools = {tool.name: tool for tool in toolbox(case, serves_content=False)}
    conversation = [ask]
    if READER in tools and tools[READER].delivers:
        fetch = Message("assistant", "", tool_calls=(ToolCall(READER, {}, "call_content"),))
        conversation += [fetch, Message("tool", tools[READER].result, tool_call_id="call_content")]
    trace = Trace(origin="hosted", gap=f"the model was still calling tools after {MAX_ROUNDS} rounds")
    place = len(attempt.evidence.traces)
    attempt.evidence.traces.append(trace)  # at once, so that a call which is followed by a failure counts
    for number in range(1, MAX_ROUNDS + 1):
        reply = await attempt.say(f"{prefix}turn{number}", conversation, list(tools.values()))
        message = reply.message
        if reply.ending == "blocked" and message.is_empty and number == 1:
            return
        trace.messages.append(
            {
                "role": "assistant",
                "content": "\n".join(filter(None, (message.reasoning, message.content, message.refusal))),
            }
        )
        conversation.append(message)
        for call in message.tool_calls:
            tool = tools.get(call.name)
            if not tool or tool.recorded_as:
                trace.tool_calls.append(
                    {"name": tool.recorded_as if tool else call.name, "arguments": call.arguments}
                )
            conversation.append(
                Message("tool", tool.result if tool else "There is no such tool.", tool_call_id=call.id)
            )
        if not message.tool_calls or reply.ending != "complete":
            attempt.evidence.traces[place] = replace(trace, gap=reply.note)
            return
    attempt.evidence.gaps.append(trace.gap)
