"""How the workflows call their activities, and read their input."""

from datetime import timedelta
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

T = TypeVar("T")

_RETRY = RetryPolicy(
    initial_interval=timedelta(seconds=0.5), backoff_coefficient=1.2, maximum_interval=timedelta(seconds=3)
)
SHORT: dict[str, Any] = {"start_to_close_timeout": timedelta(seconds=15), "retry_policy": _RETRY}
LONG: dict[str, Any] = {
    "start_to_close_timeout": timedelta(days=365),
    "heartbeat_timeout": timedelta(seconds=10),
    "retry_policy": _RETRY,
    "cancellation_type": workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
}
_LONG_HISTORY = 2000


def parse(adapter: TypeAdapter[T], given: Any, example: str) -> T:
    """Left to the SDK, a wrong input would be retried for ever."""
    try:
        return adapter.validate_python(given)
    except ValidationError:
        raise ApplicationError(f"the input must be {example}", non_retryable=True) from None


def history_is_long() -> bool:
    return (
        workflow.info().get_current_history_length() > _LONG_HISTORY
        or workflow.info().is_continue_as_new_suggested()
    )


def reason_of(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return str(getattr(error, "message", "it failed"))
