"""What a worker's activities have at hand, and the guard on what they let into Temporal's history."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from temporalio import activity
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from perdure.activities.attributes import SEARCH_ATTRIBUTES
from perdure.activities.heartbeat import heartbeating
from perdure.config import Config
from perdure.credentials import redact
from perdure.errors import InputError, PerdureError
from perdure.store.database import TRANSIENT, Store, describe

log = logging.getLogger(__name__)
_TRIES = 5


@dataclass
class Site:
    store: Store
    config_path: Path
    drain_seconds: float = 600  # how long requests in flight get once the worker shuts down
    zones: bool = False  # whether a target's `task_queue` counts; on one machine it does not
    _cached: tuple[object, Config] | None = field(default=None, init=False)
    _searchable: tuple[float, list[str]] | None = field(default=None, init=False)

    def config(self) -> Config:
        """Read again whenever its files have changed."""
        if self._cached is None or self._cached[0] != _contents(self._cached[1].files):
            main = _contents([self.config_path])  # before it is read, so that no change can slip between
            config = Config.load(self.config_path)
            self._cached = main + _contents(config.files[1:]), config
        return self._cached[1]

    def notifies(self) -> bool:
        with suppress(InputError):  # a broken file is for the step to report, by pausing
            return bool(self.config().sections.notifications)
        return False

    def gated(self) -> bool:
        with suppress(InputError):
            return bool(self.config().policy)
        return False

    def task_queue(self, target: str) -> str | None:
        with suppress(InputError):
            return self.config().target(target).task_queue if self.zones else None
        return None

    async def searchable(self) -> list[str]:
        """Setting an attribute that the namespace lacks would stall the workflow. Some keys may not even ask."""
        if self._searchable is None or time.monotonic() - self._searchable[0] > 10:
            client, names = activity.client(), []
            with suppress(RPCError):
                request = ListSearchAttributesRequest(namespace=client.namespace)
                found = await client.operator_service.list_search_attributes(
                    request, timeout=timedelta(seconds=3)
                )
                keyword = IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD
                names = [
                    name
                    for name in SEARCH_ATTRIBUTES.values()
                    if found.custom_attributes.get(name) == keyword
                ]
            self._searchable = time.monotonic(), names
        return self._searchable[1]

    @contextmanager
    def serving(self, store_id: str | None, *, patient: bool = True) -> Iterator[None]:
        """What every activity runs inside."""
        with _guarded(), heartbeating():
            self._require_store(store_id, patient)
            yield

    def _require_store(self, store_id: str | None, patient: bool) -> None:
        """The refusal is retried, in case another worker on the queue has the right store."""
        if store_id and store_id != self.store.id:
            message = (
                "this worker uses a different store from the run's; "
                "give the command and the workers the same PERDURE_DATABASE_URL"
            )
            log.error("refused workflow %s: %s", activity.info().workflow_id, message)
            final = not patient and activity.info().attempt >= _TRIES
            delay = timedelta(seconds=5 if patient else 0.5)
            raise ApplicationError(message, type="WrongStore", non_retryable=final, next_retry_delay=delay)


def _contents(files: list[Path]) -> list[bytes | None]:
    return [file.read_bytes() if file.is_file() else None for file in files]


@contextmanager
def _guarded() -> Iterator[None]:
    """Any exception can quote a prompt or a key, so only its type goes to Temporal. The log has the rest."""
    try:
        yield
    except ApplicationError:
        raise
    except PerdureError as error:
        raise ApplicationError(redact(str(error)), type=type(error).__name__, non_retryable=True) from None
    except TRANSIENT as error:
        log.warning("waiting for the store: %s", describe(error))
        raise ApplicationError("the store is unavailable", type="StoreUnavailable") from None
    except Exception as error:
        log.exception("%s failed", activity.info().activity_type)
        message = f"unexpected {type(error).__name__}; see the worker's log"
        raise ApplicationError(message, type="Bug", non_retryable=activity.info().attempt >= _TRIES) from None
