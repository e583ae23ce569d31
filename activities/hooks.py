"""The activities that run a scenario's set-up and teardown hooks."""

from dataclasses import dataclass

from temporalio import activity
from temporalio.exceptions import ApplicationError

from perdure.activities.messages import Ref
from perdure.activities.site import Site
from perdure.engine.stepping.hooks import HookFailed, run_hooks
from perdure.errors import InputError
from perdure.store import runs


@dataclass
class Hooks:
    site: Site

    @activity.defn
    async def setup(self, run: Ref) -> None:
        with self.site.serving(run.store):
            try:
                await run_hooks(self.site.store, self.site.config(), run.run_id, "setup")
            except HookFailed as failure:
                await self.site.store.write(runs.set_status, run.run_id, "failed", failure.detail)
                raise ApplicationError(failure.reason, type="HookFailed", non_retryable=True) from None

    @activity.defn
    async def teardown(self, run: Ref) -> str | None:
        """Returns what went wrong. The verdicts stand either way."""
        with self.site.serving(run.store):
            problem = None
            for run_id in await self.site.store.read(runs.owes_teardown, run.run_id):
                try:
                    await run_hooks(self.site.store, self.site.config(), run_id, "teardown")
                except (HookFailed, InputError) as failure:
                    problem = str(failure)
            return problem
