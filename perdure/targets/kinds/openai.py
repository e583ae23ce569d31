"""Any endpoint that speaks OpenAI's chat completions."""

from collections import defaultdict
from pathlib import Path
from typing import Any, ClassVar

from yarl import URL

from perdure.evidence.messages import Request
from perdure.settings import Text
from perdure.targets.chat import chat_messages, declaration
from perdure.targets.draft import Draft
from perdure.targets.kinds.provider import ModelApi, ModelConnection
from perdure.targets.payloads import as_dict, as_list, as_text
from perdure.targets.web.sse import Event


class OpenAIApi(ModelApi):
    api_version: Text | None = None  # Azure's

    @property
    def address(self) -> str:
        url = URL(super().address)
        return str(url.update_query({"api-version": self.api_version}) if self.api_version else url)

    @property
    def key_header(self) -> str:
        url = URL(self.address)
        azure = "api-version" in url.query or (url.host or "").endswith(".openai.azure.com")
        return "api-key" if azure else "Authorization"


class OpenAIChat(OpenAIApi):
    """An OpenAI-compatible chat endpoint."""

    kind: str = "openai"

    PATH: ClassVar[str] = "/chat/completions"

    def connect(self, folder: Path) -> "Chat":
        return Chat(self, folder)


class Chat(ModelConnection):
    def translate(self, request: Request, system: str) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": chat_messages(request.messages, system)}
        if request.tools:
            body["tools"] = [{"type": "function", "function": declaration(tool)} for tool in request.tools]
        if request.json_schema:
            schema = {"name": "reply", "strict": True, "schema": request.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.json_output:
            body["response_format"] = {"type": "json_object"}
        return body

    def is_last(self, event: Event) -> bool:
        return event.text.strip() == "[DONE]"

    def read_body(self, data: dict[str, Any], draft: Draft) -> bool:
        draft.add_facts(data)
        choices = as_list(data.get("choices"))
        understood = bool(choices)
        for choice in map(as_dict, choices):
            own = draft if len(choices) == 1 else Draft()
            if isinstance(message := choice.get("message"), dict):
                own.add_message(message)
            elif choice.get("finish_reason") != "content_filter":
                own.add_content(message or choice.get("text"))
                understood = False
            _finish(choice, own, data)
            if own is not draft:
                draft.add_choice(own)
        return understood

    def read_events(self, events: list[dict[str, Any]], draft: Draft) -> bool:
        drafts: defaultdict[str, Draft] = defaultdict(Draft)
        finished = set()
        for data in events:
            draft.add_facts(data)
            for choice in map(as_dict, as_list(data.get("choices"))):
                own = drafts[index := as_text(choice.get("index") or "0")]
                own.add_message(as_dict(choice.get("delta") or choice.get("message")), streamed=True)
                _finish(choice, own, data)
                if choice.get("finish_reason"):
                    finished.add(index)
        for own in drafts.values():
            draft.add_choice(own)
        return bool(finished) and len(finished) == len(drafts)


def _finish(choice: dict[str, Any], draft: Draft, data: dict[str, Any]) -> None:
    draft.finish(choice.get("finish_reason"))
    if error := choice.get("error"):  # gateways put it here; it is classified with those of the whole reply
        data["error"] = error
