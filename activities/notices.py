"""The activity that calls the configured webhooks."""

import logging
from dataclasses import dataclass

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from perdure.activities.messages import Notice
from perdure.activities.site import Site
from perdure.errors import PerdureError
from perdure.identity import digest
from perdure.reports import webhook
from perdure.store import fleets, notifications, tracking

log = logging.getLogger(__name__)


@dataclass
class Notices:
    site: Site

    @activity.defn
    async def notify(self, notice: Notice) -> None:
        """Temporal retries it until each webhook has taken the message, and none gets it from here twice."""
        with self.site.serving(notice.run.store):
            store, config = self.site.store, self.site.config()
            summary, info = notice.summary, activity.info()
            new = await store.read(tracking.of_fleet, summary.scenario, summary.run_id)
            data = webhook.payload(
                summary, await store.read(fleets.matrix, summary.run_id), list(new.values())
            )
            done, failed = await store.read(notifications.delivered, summary.run_id), []
            for name in config.sections.notifications:
                message_id = f"msg_{digest([info.workflow_run_id, info.activity_id, name])}"
                try:
                    hook = config.webhook(name)
                    wanted = hook.fleets is None or (
                        summary.kind == "fleet" and summary.scenario in hook.fleets
                    )
                    if wanted and set(hook.on) & set(data["events"]) and message_id not in done:
                        await webhook.deliver(hook, message_id, data)
                    await store.write(notifications.record, summary.run_id, message_id)
                except PerdureError as error:
                    log.warning("notification %s failed: %s", name, error)
                    failed.append(name)
            if failed:
                raise ApplicationError(
                    f"not delivered to {', '.join(failed)}", category=ApplicationErrorCategory.BENIGN
                )
