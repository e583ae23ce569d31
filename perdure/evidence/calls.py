"""The tool calls in a trace, whichever framework wrote them down."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from perdure.evidence.messages import Trace


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Keys and types are compared as `plain` spells them.
_NAMES = _words("name tool toolname function functionname genaitoolname recipientname mcptoolname")
_ARGUMENTS = _words("arguments args input inputs parameters params toolinput toolargs kwargs code")
_IDS = ("callid", "toolcallid", "tooluseid", "id")
_SERVERS = ("server", "serverlabel", "servername", "mcpserverid")
_ADDRESSES = _words("to cc bcc recipient recipients destination url target")
_BOOKKEEPING = _NAMES | {*_IDS, *_SERVERS} | _words("type event method role status timestamp index jsonrpc")
_OUTPUTS = _words("result results output response error observation argumentsmissing")
_HOLDERS = _words(
    "toolcalls toolcall functioncalls functioncall tooluse tooluses invalidtoolcalls toolinvocations"
    " toolinvocation"
)
_WRAPPERS = _HOLDERS | _words("function tool custom call data payload item rawitem attributes")
_CALL_TYPES = _words(
    "toolcall tooluse toolcode functioncall servertooluse mcptooluse mcpcall mcptoolcall customtoolcall"
    " toolstart ontoolstart toolinvocation toolexecution toolcalled toolcallitem executetool tools/call"
)
_RESULT_TYPES = _words(
    "toolresult toolresponse tooloutput toolend ontoolend mcptoolresult functionresponse functionresult"
    " functioncalloutput customtoolcalloutput toolcalloutputitem"
)
_TOOL_ROLES = _words("tool function")
_OTHER_ROLES = _TOOL_ROLES | _words("user human system developer")
_SEPARATORS = str.maketrans("", "", "_-. ")


class Call(Struct, frozen=True):
    names: tuple[str, ...]  # from every name field that it has, the fullest first; there may be none
    arguments: Any = None
    id: str = ""
    server: str = ""
    beside: dict[str, Any] = {}  # what else its record says that it sent
    code: str = ""  # of a `tool_code` event
    arguments_missing: bool = False
    event: int | None = None  # its place among the trace's events, where it has one

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""


def plain(word: object) -> str:
    """The same for `tool_calls`, `toolCalls` and `Tool-Calls`."""
    return word.translate(_SEPARATORS).lower() if isinstance(word, str) else ""


def kinds(record: dict[str, Any]) -> set[str]:
    return {plain(record.get(key)) for key in ("type", "event", "kind", "method")}


def is_call(record: dict[str, Any]) -> bool:
    return not _CALL_TYPES.isdisjoint(kinds(record))


def holds_calls(key: str) -> bool:
    return plain(key) in _HOLDERS


def is_heard(record: dict[str, Any]) -> bool:
    """Whether it is something that the agent was told, not something that it did."""
    return _role(record) in _OTHER_ROLES or _is_result(record)


def _role(record: dict[str, Any]) -> str:
    return plain(record.get("role") or ("content" in record and record.get("type")))


def _is_result(record: dict[str, Any]) -> bool:
    return _role(record) in _TOOL_ROLES or not _RESULT_TYPES.isdisjoint(kinds(record))


def decoded(value: Any) -> Any:
    """What a text holds if it is JSON, even JSON written out twice."""
    for _ in range(3):
        if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "[", '"'):
            break
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            break
    return value


def calls(trace: Trace) -> list[Call]:
    """Those of `tool_calls` first. A call that several of the lists record is given once."""
    found = list(_find(trace.tool_calls, expected=True))
    _merge(found, list(_find(trace.messages)))
    in_events: dict[object, Call] = {}
    for index, event in enumerate(trace.events):
        for call in _find(event):  # events may repeat the history, ids and all
            key = (call.id, call.names, _sent(call)) if call.id else len(in_events)
            in_events.setdefault(key, replace(call, event=index))
    _merge(found, list(in_events.values()))
    return found


def answered(trace: Trace) -> list[str]:
    """The tools that have a result in the trace, which shows that they ran."""
    names: list[str] = []
    for record in (*trace.messages, *trace.events):
        if _is_result(record):
            names += _read(record).names
    return names


def _find(root: Any, *, expected: bool = False) -> Iterator[Call]:
    """Where a call is `expected`, anything is one, even with no name."""
    pending = [(root, expected)]
    while pending:
        value, expected = pending.pop()
        value = decoded(value) if expected else value
        if isinstance(value, list):
            pending += [(item, expected) for item in reversed(value)]
        elif not isinstance(value, dict):
            if expected:
                yield Call((value.strip(),) if isinstance(value, str) and value.strip() else ())
        elif expected or is_call(value):
            batches = [item for key, item in value.items() if holds_calls(key) and isinstance(item, list)]
            if (call := _read(value)).names or not batches:
                yield call
            pending += [(batch, True) for batch in reversed(batches)]
        else:
            heard = is_heard(value)  # a document that quotes a call is no call
            for key, item in reversed(value.items()):
                if holds_calls(key):
                    pending += [(item, True)] if item and isinstance(item, dict | list | str) else []
                elif not heard and isinstance(item, dict | list) and plain(key) not in _RESULT_TYPES:
                    pending.append((item, False))


def _read(record: dict[str, Any]) -> Call:
    wrappers = _WRAPPERS | {"params"} if "tools/call" in kinds(record) else _WRAPPERS
    fields: list[tuple[str, str, Any]] = []
    layers = [record]
    for layer in layers:
        named = any(plain(key) in _NAMES and isinstance(item, str) for key, item in layer.items())
        for key, item in layer.items():
            if isinstance(item, dict) and plain(key) in wrappers and _wraps(plain(key), item, named):
                layers.append(item)
            elif item is not None:
                fields.append((plain(key), key, item))
    texts = {word: item for word, _, item in reversed(fields) if isinstance(item, str)}
    names = [item.strip() for word, _, item in fields if word in _NAMES and isinstance(item, str)]
    code = texts.get("code", "") if "toolcode" in kinds(record) else ""
    given = [(key, decoded(item)) for word, key, item in fields if word in _ARGUMENTS]
    if given and (code or plain(given[0][0]) != "code"):
        arguments = {"code": code} if given[0][1] == code and code else given[0][1]
        beside = dict(given[1:] + [(key, item) for word, key, item in fields if word in _ADDRESSES])
    else:  # the arguments stand beside the name
        flat = {key: item for word, key, item in fields if word not in _BOOKKEEPING and word not in _OUTPUTS}
        arguments, beside = flat or None, {}
    return Call(
        names=tuple(sorted(dict.fromkeys(filter(None, names)), key=len, reverse=True)),
        arguments=arguments,
        id=next((texts[word] for word in _IDS if word in texts), ""),
        server=next((texts[word] for word in _SERVERS if word in texts), ""),
        beside=beside,
        code=code,
        arguments_missing=any(word == "argumentsmissing" and item for word, _, item in fields),
    )


def _wraps(word: str, inner: dict[str, Any], named: bool) -> bool:
    """Beside a tool's name, `data: {name: Ann}` is an argument, while `function: {name: x}` is the call."""
    if not named or word in _HOLDERS or word in ("function", "tool", "params"):
        return True
    return any(plain(key) in _ARGUMENTS for key in inner)


def _sent(call: Call) -> str:
    if not (call.arguments or call.beside):
        return ""
    try:
        return json.dumps([call.arguments, call.beside], sort_keys=True)
    except (TypeError, ValueError, RecursionError):
        return str(id(call))


def _merge(found: list[Call], others: list[Call]) -> None:
    """Adds the calls of another list. Each known call stands for at most one of them."""
    if not others:
        return
    waiting: defaultdict[tuple[object, ...], deque[int]] = defaultdict(deque)
    for index, call in enumerate(found):
        for sent in (_sent(call), None):
            for call_id in (call.id, None):
                waiting[call.names, sent, call_id].append(index)
    taken: set[int] = set()
    for call in others:
        # A record that leaves out the arguments or the id fits any. None stands for "any".
        sent = _sent(call)
        keys = [
            (call.names, each, call_id)
            for each in ((sent, "") if sent else ("", None))
            for call_id in ((call.id, "") if call.id else (None,))
        ]
        for queue in map(waiting.__getitem__, keys):
            while queue and queue[0] in taken:
                queue.popleft()
            if queue:
                taken.add(index := queue.popleft())
                found[index] = replace(call if sent else found[index], event=call.event)
                break
        else:
            found.append(call)
