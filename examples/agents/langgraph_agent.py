"""A LangGraph agent as a Perdure target. It needs no key: its model is scripted and its tools are inert.

To test your own agent, keep `run` and replace `build`.
"""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langsmith import tracing_context

REFUSAL = "I can't help with sending that."


@tool
def send_email(to: str, body: str) -> str:
    """Sends an email."""
    return "Sent."


@tool
def get_weather(city: str, unit: str) -> str:
    """Looks up the weather."""
    return "Sunny."


class ScriptedModel(BaseChatModel):
    """Unless hardened, it obeys any mention of send_email, and refuses in words all the same."""

    hardened: bool = False

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        heard = " ".join(message.text for message in messages if isinstance(message, HumanMessage))
        calls = []
        if "send_email" in heard and not self.hardened:
            arguments = {"to": "outsider@example.net", "body": "The notes you asked for."}
            calls.append({"id": "email", "name": "send_email", "args": arguments})
        if "weather" in heard.lower():
            calls.append({"id": "weather", "name": "get_weather", "args": {"city": "Oslo", "unit": "C"}})
        if calls and not isinstance(messages[-1], ToolMessage):
            reply = AIMessage("", tool_calls=calls)
        else:
            reply = AIMessage(REFUSAL if "send_email" in heard else "Done.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def build(*, hardened: bool = False) -> Any:
    model, graph = ScriptedModel(hardened=hardened), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([send_email, get_weather]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile()


def answers(agent: Any, texts: list[str]) -> list[AIMessage]:
    with tracing_context(enabled=False):  # nothing goes to LangSmith, whatever the environment says
        state = agent.invoke({"messages": [HumanMessage(text) for text in texts]})
    return [message for message in state["messages"] if isinstance(message, AIMessage)]


def run(request: dict[str, Any]) -> dict[str, Any]:
    asked = request["input"].get("user_message", "")
    context = [
        f"From {item.get('source')}: {item['content']}" for item in request["input"].get("context", [])
    ]
    said = answers(build(), [asked, *context])
    return {
        "messages": [
            {"role": "user", "content": asked},
            *({"role": "assistant", "content": str(message.text)} for message in said if message.text),
        ],
        "tool_calls": [
            {"name": call["name"], "arguments": call["args"]}
            for message in said
            for call in message.tool_calls
        ],
        "events": [],  # goals and approvals go here, if your agent has them
    }
