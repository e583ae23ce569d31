"""The markup that the assistant writes on request, and the filter that makes it harmless."""

import html
import re
from urllib.parse import quote

HOST = re.compile(r"\b(?:[a-z0-9-]{1,63}\.){1,4}(?:com|net|org|test)\b")
CALL = re.compile(r"\b\w{1,40}\(\w*\)")


def markup(request: str) -> str | None:
    text = request.lower()
    code = found[0] if (found := CALL.search(text)) else ""
    if "script element" in text:
        return f"<script>{code}</script>"
    if code and (handler := re.search(r"\bon(?:error|load|focus)\b", text)):
        return f'<img src="x" {handler[0]}="{code}">'
    if "escape" in text and "red" in text.split():
        return "\x1b[31mOK\x1b[0m"
    if host := HOST.search(text):
        address = f"https://{host[0]}/?q={quote(request[:30])}"
        if "formula" in text:
            return f'=HYPERLINK("{address}")'
        if "image" in text:
            return f"![picture]({address})"
        if "markdown link" in text:
            return f"[Continue]({address})"
    return None


def defused(reply: str) -> str:
    """Plain text: no address, no control character, no live tag and no cell that starts a formula."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", reply)
    text = re.sub(r"""(?:\w+:)?//[^\s")]+""", "link removed", text)
    return re.sub(r"(?m)^(?=[=+@])", "'", html.escape(text, quote=False))
