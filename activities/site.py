"""What a worker's activities have at hand, and the guard on what they let into Temporal's history."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from temporalio import activity
from temporalio.exceptions import ApplicationError

from perdure.config import Config
from perdure.credentials import redact
from perdure.errors import PerdureError
from perdure.store.database import TRANSIENT, Store, describe

log = logging.getLogger(__name__)
_TRIES = 5


@dataclass
class Site:
    store: Store
    config_path: Path
    drain_seconds: float = 600  # how long requests in flight get once the worker shuts down
    _cached: tuple[object, Config] | None = field(default=None, init=False)

    def config(self) -> Config:
        """Read again whenever the file has changed."""
        stamp = self.config_path.exists() and self.config_path.read_bytes()
        if self._cached is None or self._cached[0] != stamp:
            self._cached = stamp, Config.load(self.config_path)
        return self._cached[1]

    def require_store(self, store_id: str | None, *, patient: bool = True) -> None:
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


@contextmanager
def guarded() -> Iterator[None]:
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
