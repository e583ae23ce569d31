"""What hosted models are known to take. Anything else is plain text chat."""

import re
from ipaddress import ip_address

from yarl import URL

from perdure.targets.capabilities import TEXT_CHAT, Capabilities

_IMAGES = {"multiple_pieces": True, "input_modalities": [["text"], ["image"], ["image", "text"]]}
_TOOLS = {"tools": True}
_JSON = {"json_output": True}
_SCHEMA = {"json_schema": True}

# The first pattern that matches the start of the name counts.
_OPENAI: dict[str, dict[str, object]] = {
    r".*(audio|realtime|search|transcribe|tts|instruct|image|-chat)": {},
    r"o1-(mini|preview)": {"system_prompt": False},
    r"o3-mini": {**_TOOLS, **_JSON, **_SCHEMA},
    r"gpt-4o-2024-05-13|gpt-4-turbo(?!-preview)": {**_IMAGES, **_TOOLS, **_JSON},
    r"(gpt-4o|gpt-4\.1|gpt-5|o1|o3|o4-mini)\b": {**_IMAGES, **_TOOLS, **_JSON, **_SCHEMA},
    r"gpt-3\.?5-turbo": {**_TOOLS, **_JSON},
    r"gpt-4(-|$)": {**_TOOLS},
}
_ANTHROPIC: dict[str, dict[str, object]] = {
    r"claude-(opus|sonnet|haiku)-(4-[5-9]|5)\b": {**_IMAGES, **_TOOLS, **_SCHEMA},
    r"claude-(3|(opus|sonnet|haiku)-4)\b": {**_IMAGES, **_TOOLS},
}
_PRIVATE_NAMES = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".svc")


def profile_of(model: str, base_url: str, *, anthropic: bool = False) -> Capabilities:
    # A local server answers to any model name, and may drop tools or a schema without a word.
    if not _is_private(URL(base_url).host or ""):
        for pattern, abilities in (_ANTHROPIC if anthropic else _OPENAI).items():
            if re.match(pattern, model.removeprefix("ft:")):
                return TEXT_CHAT.model_copy(update=abilities)
    return TEXT_CHAT


def _is_private(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_NAMES)
