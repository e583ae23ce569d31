"""How the workflows call their activities, and read their input."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from temporalio import workflow
from temporalio.common import RetryPolicy, SearchAttributeKey
from temporalio.exceptions import ActivityError, ApplicationError

from perdure.activities.attributes import SEARCH_ATTRIBUTES
from perdure.activities.lifecycle import Lifecycle
from perdure.activities.messages import Notice, Plan, Ref
from perdure.activities.notices import Notices
from perdure.store.summary import Summary

T = TypeVar("T")

_RETRY = RetryPolicy(
    initial_interval=timedelta(seconds=0.5), backoff_coefficient=1.2, maximum_interval=timedelta(seconds=3)
)
QUICK: dict[str, Any] = {
    "start_to_close_timeout": timedelta(days=365),
    "heartbeat_timeout": timedelta(seconds=5),
    "retry_policy": _RETRY,
    "cancellation_type": workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
}
# For activities that can keep a worker busy. It is longer than a lease, which has then run out as well.
LONG: dict[str, Any] = QUICK | {"heartbeat_timeout": timedelta(seconds=10)}
TASK_TIMEOUT = timedelta(seconds=5)  # how long a dead worker holds up a workflow
_LONG_HISTORY = 2500  # events: under 1,000 children, and far under the limit of 51,200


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


async def notify(run: Ref, summary: Summary) -> None:
    """Tries for six hours, which leaves a nightly fleet free for its next firing."""
    with suppress(ActivityError):
        await workflow.execute_activity_method(
            Notices.notify,
            Notice(run, summary),
            start_to_close_timeout=timedelta(minutes=2),
            schedule_to_close_timeout=timedelta(hours=6),
            retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=10)),
        )


def near_target(plan: Plan, grace: float | None) -> dict[str, Any]:
    """Options for an activity that must run where the target can be reached."""
    patience = timedelta(seconds=grace) if grace and plan.task_queue else None
    return LONG | {"task_queue": plan.task_queue, "schedule_to_start_timeout": patience}


def publish(plan: Plan, **values: str) -> None:
    """Sets those of the search attributes that the namespace has."""
    named = {SEARCH_ATTRIBUTES[name]: value for name, value in values.items()}
    if found := [
        SearchAttributeKey.for_keyword(name).value_set(named[name])
        for name in plan.searchable
        if name in named
    ]:
        workflow.upsert_search_attributes(found)


async def with_ruling(run: Ref, summary: Summary) -> Summary:
    return replace(summary, gate=await workflow.execute_activity_method(Lifecycle.gate, run, **LONG))
