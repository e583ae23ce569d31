"""A call that brought no reply, and what that may mean."""

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from perdure.evidence.encoding import excerpt
from perdure.evidence.messages import Message, Trace


class Cause(Enum):
    DOWN = auto()  # the target, or this request alone; a probe tells which
    DENIED = auto()  # the key, or a firewall's view of this request; a probe tells which
    QUOTA = auto()
    LIMITED = auto()
    REJECTED = auto()  # sending the same request again would not help


class Failure(Exception):
    """`summary` is in Perdure's own words and may go anywhere. `detail` is the target's: only to SQL."""

    def __init__(
        self,
        cause: Cause,
        summary: str,
        detail: str = "",
        *,
        retry_after: float | None = None,
        partial: Message | None = None,
        untouched: bool = False,
        stale_key: bool = False,
    ) -> None:
        super().__init__(summary)
        self.cause = cause
        self.summary = summary
        self.detail = excerpt(detail)
        self.retry_after = retry_after
        self.partial = partial  # whatever the target emitted before it failed
        # Whether the target certainly did not act on the request, as when no connection was made.
        self.untouched = untouched or cause in (Cause.DENIED, Cause.QUOTA, Cause.LIMITED)
        self.traces: tuple[Trace, ...] = ()  # what it did before it failed
        self.stale_key = (
            stale_key  # the credential has been renewed since, so the request may go again at once
        )

    @property
    def explanation(self) -> str:
        return f"{self.summary}: {self.detail}" if self.detail else self.summary


def cause_of(status: int) -> Cause:
    # A gateway answers 404 while it is being deployed; a wrong address then stops the run with its cause.
    if status >= 500 or status in (404, 405, 408, 409, 425):
        return Cause.DOWN
    if status in (401, 403, 407) or 300 <= status < 400:
        return Cause.DENIED
    return {402: Cause.QUOTA, 429: Cause.LIMITED}.get(status, Cause.REJECTED)


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if text := headers.get(name):
            try:
                wait = float(text) * scale
            except ValueError:
                try:
                    wait = parsedate_to_datetime(text).timestamp() - time.time()
                except ValueError:
                    continue
            if 0 < wait < float("inf"):
                return wait
    return None
