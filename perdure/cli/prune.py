"""Applies a retention period."""

from typing import Annotated

from cyclopts import Parameter

from perdure.cli.options import CONFIG, ConfigPath, duration
from perdure.cli.terminal import out
from perdure.errors import InputError


def prune(
    *,
    older_than: Annotated[
        str | None, Parameter(help='Such as 90d. By default "retention" in perdure.yaml.')
    ] = None,
    dry_run: Annotated[bool, Parameter(help="Only list what would go.", show_default=False)] = False,
    config: ConfigPath = CONFIG,
) -> None:
    """Delete the runs that ended longer ago than the retention period."""
    from perdure.config import Config
    from perdure.store import retention
    from perdure.store.database import Store

    if older_than and older_than.strip().replace(".", "").isdigit():
        raise InputError(f"give --older-than a unit, such as {older_than}d")
    seconds = duration(older_than, "--older-than") if older_than else Config.load(config).sections.retention
    if not seconds:
        raise InputError('give --older-than, or set "retention" in perdure.yaml')
    with Store.open() as store:
        old = retention.expired(store, seconds)
        if not dry_run:
            retention.prune(store, old, seconds)
    for run_id in old:
        out(run_id)
    out(f"{'Would delete' if dry_run else 'Deleted'} {len(old):,} runs.")
