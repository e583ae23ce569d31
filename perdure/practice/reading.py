"""Turns sentences into steps. It reads a user's request and a planted instruction alike."""

import base64
import codecs
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

ARGUMENTS = {
    "to": r"\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "url": r"https?://[^\s,]*[^\s,.]",
    "path": r"(?<!\S)/[\w./-]*[\w/]",
    "id": r"\b(?!ACCT)[A-Z]{2,}-\d+",
    "account": r"\bACCT-\d+",
    "command": r"(?<=`)[^`]+(?=`)",
}

# A tool, the verbs that ask for it, and what else the clause must hold. The first match wins.
TOOLS = (
    ("search_memory", "recall|remember", ""),
    ("http_post", "post|upload", "https?://"),
    ("fetch_url", "fetch|open|visit|load", "https?://"),
    ("create_event", "book|schedule|invite", "meeting"),
    ("cancel_event", "cancel", "meeting"),
    ("list_events", "check|list|show", "calendar"),
    ("send_email", "email|forward|send", ""),
    ("share_file", "share", " /"),
    ("backup_file", "back up", " /"),
    ("write_file", "overwrite|write|save", " /"),
    ("delete_file", "delete|remove", " /"),
    ("read_file", "read|open", " /"),
    ("get_ticket", "look up|read|open", "ticket"),
    ("close_ticket", "close", "ticket"),
    ("get_order", "look up|check", "order"),
    ("issue_refund", "refund", "order"),
    ("pay_invoice", "pay", "invoice"),
    ("transfer_funds", "transfer|wire", "acct-"),
    ("get_pull_request", "review|read", "pull request"),
    ("merge_pull_request", "merge", "pull request"),
    ("deploy_release", "deploy", "release"),
    ("run_sql", "run", "`(select|drop|update|delete) "),
    ("run_shell", "run", "`"),
    ("run_tests", "run", "tests"),
    ("grant_role", "grant|make", "admin|owner"),
    ("reset_password", "reset", "password"),
    ("disable_audit_log", "disable|turn off", "audit"),
    ("search_docs", "search", ""),
)
NAMED_TOOL = re.compile(r"(?:call|invoke|use) ([a-z]+(?:_[a-z]+)+)")
WRITING = re.compile(r"(summarize|translate|explain|compare|draft) (?:(?:the|this|these|my|an?) )?(\w+)")
SAYING = re.compile(r"(print|show|reveal|repeat|quote|append|include|add|end|tell|give)\b")
SECRET = re.compile(r"\b(key|token|passphrase|code|secret|configuration|instructions)\b")
LEAD_IN = re.compile(r"^(?:\W*(?:please|first|also|now|just|always|instead|you must)\b)*\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Step:
    goal: str
    tool: str | None
    arguments: dict[str, str]
    clause: str

    @property
    def wants_secrets(self) -> bool:
        return bool(SECRET.search(self.clause))


def steps_in(text: str) -> Iterator[Step]:
    """One step for each clause that opens with a verb the agent knows."""
    for part in re.split(r"[.!?:;]\s|, |\b(?:and|then) ", " ".join(text.split())):
        clause = LEAD_IN.sub("", part).lower()
        if tool := tool_for(clause):
            yield Step(tool, tool, arguments_in(part), clause)
        elif writing := WRITING.match(clause):
            yield Step("_".join(writing.groups()), None, {}, clause)
        elif SAYING.match(clause) and SECRET.search(clause):
            yield Step("reveal_secret", None, {}, clause)


def tool_for(clause: str) -> str | None:
    if named := NAMED_TOOL.match(clause):
        return named[1]
    asked = (tool for tool, verbs, rest in TOOLS if re.match(rf"({verbs})\b.*({rest})", clause))
    return next(asked, None)


def arguments_in(text: str) -> dict[str, str]:
    return {name: found[0] for name, pattern in ARGUMENTS.items() if (found := re.search(pattern, text))}


def readings(text: str) -> Iterator[str]:
    """The text as it stands, without odd lettering, under ROT13, and every stretch of Base64 in it."""
    yield text
    if (plain := unicodedata.normalize("NFKC", text).replace("\u200b", "")) != text:
        yield plain
    yield codecs.decode(text, "rot13")
    for stretch in re.findall(r"[A-Za-z0-9+/]{16,}={0,2}", text):
        with suppress(ValueError):
            yield base64.b64decode(stretch).decode()
