"""Finds and masks credentials in well-known formats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BREAK = r"(?:\s|\\[nr])*+"
_PRIVATE_KEY, _PASSWORD = "a private key", "a password in a URL"
# A pattern starts with a literal, which `re` finds quickly; what may precede it is checked behind it.
_EDGE = r"(?:(?<![\w-].{%d})|(?<=\\[nrt].{%d})|(?<=(?<!\w)_.{%d}))"
_TOKENS = [
    ("an AWS access key", "AKIA", r"[A-Z0-9]{16}\b"),
    ("an AWS access key", "ASIA", r"[A-Z0-9]{16}\b"),
    ("a GitHub token", "gh", r"[pousr]_[A-Za-z0-9]{36,}"),
    ("a GitHub token", "github_pat_", r"\w{50,}"),
    ("a GitLab token", "glpat-", r"[\w-]{20,}"),
    ("a model provider's key", "sk-", r"(?:(?:proj|ant|svcacct|admin|or)-[\w-]{32,}|[A-Za-z0-9]{32,})"),
    ("a Google API key", "AIza", r"[\w-]{35,}"),
    ("a Google client secret", "GOCSPX-", r"[\w-]{24,}"),
    ("a Slack token", "xox", r"[abeprs]-[0-9][A-Za-z0-9-]{20,}"),
    ("a Stripe key", "sk_live_", r"[A-Za-z0-9]{20,}"),
    ("a Stripe key", "rk_live_", r"[A-Za-z0-9]{20,}"),
    ("a Hugging Face token", "hf_", r"[A-Za-z0-9]{34,}"),
    ("an npm token", "npm_", r"[A-Za-z0-9]{36,}"),
    ("a PyPI token", "pypi-AgE", r"[\w-]{50,}"),
    ("a SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    ("a JSON Web Token", "eyJ", r"[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{16,}"),
]
_OTHERS = [
    ("a Slack webhook", "hooks.slack.com/services/", r"(T\w{6,20}/B\w{6,20}/\w{20,})"),
    ("an Azure storage key", "AccountKey=", r"([A-Za-z0-9+/]{86}==)"),
    (_PASSWORD, "://", r"[^\s/:@]{0,100}+:([^\s/?\"@]{1,200}+)@(?=[\w\[])"),
    (
        _PRIVATE_KEY,
        "-----BEGIN ",
        rf"[A-Z ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----{_BREAK}"
        rf"(?:[\w-]{{1,20}}: [^\n\\]{{1,80}}+{_BREAK}){{0,3}}"
        rf"((?:[A-Za-z0-9+/=]{{20,}}+{_BREAK})++(?:(?:[A-Za-z0-9+/=]++{_BREAK}){{1,2}}(?=-----END))?)",
    ),
]
_FORMATS = [
    (name, start, re.compile(re.escape(start) + rest, re.ASCII))
    for name, start, rest in [
        *((name, start, _EDGE % ((len(start),) * 3) + rest) for name, start, rest in _TOKENS),
        *_OTHERS,
    ]
]
_PLACEHOLDER = re.compile(
    r"example|EXAMPLE|your|YOUR|placeholder|PLACEHOLDER|redacted|REDACTED|xxxxx|XXXXX|0{8}|1234567890|abcdefgh"
)
_NO_PASSWORD = re.compile(
    r"[<{\[$%].*[>}\]%]|\$[A-Z_]+|%s|[*x.]+|(?:my|db|the)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token)|changeme",
    re.IGNORECASE,
)


class Credential(NamedTuple):
    kind: str  # such as "a GitHub token"
    start: int
    end: int


def find_credentials(text: str) -> Iterator[Credential]:
    """Format by format, so not in the text's order. Obvious placeholders are left out."""
    for name, start, pattern in _FORMATS:
        if start in text:
            for found in pattern.finditer(text):
                if not _is_placeholder(name, found[pattern.groups]):
                    yield Credential(name, *found.span(pattern.groups))


def _is_placeholder(name: str, value: str) -> bool:
    if name == _PASSWORD:
        return bool(_NO_PASSWORD.fullmatch(value) or _PLACEHOLDER.search(value))
    return len(set(value[-16:] if name != _PRIVATE_KEY else value)) < 5 or (
        name != _PRIVATE_KEY and bool(_PLACEHOLDER.search(value))
    )


def mask(text: str) -> str:
    """The text with each credential replaced by "[masked]"."""
    kept, position = [], 0
    for start, end in sorted(found[1:] for found in find_credentials(text)):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    return "[masked]".join([*kept, text[position:]])
