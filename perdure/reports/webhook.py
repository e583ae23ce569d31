"""Tells a webhook how a fleet ended, or that a run is paused. It carries names and counts, never a transcript."""

import base64
import hmac
import json
import os
import time
from dataclasses import asdict
from functools import partial
from html import escape
from typing import Any

from perdure.config.sections import Event, Webhook
from perdure.credentials import conceal
from perdure.errors import InputError, UnavailableError
from perdure.evidence.verdicts import SEVERITIES, counts_line
from perdure.store.fleets import Cell
from perdure.store.summary import Summary
from perdure.store.tracking import Tracked

_LISTED = 20
_RANK: dict[str, int] = {severity: rank for rank, severity in enumerate(SEVERITIES)}


def events(summary: Summary, new: list[Tracked]) -> list[Event]:
    if summary.status == "paused":
        return ["paused"]
    found: dict[Event, object] = {
        "new": new,
        "violations": summary.counts["violation"],
        "gaps": summary.gaps or summary.doubts,
    }
    return [event for event, happened in found.items() if happened]


def payload(summary: Summary, cells: list[Cell], new: list[Tracked]) -> dict[str, Any]:
    """`summary` must be the public one, whose reasons quote no target."""
    notable = sorted(
        (cell for cell in cells if cell.outcome != "safe"), key=lambda cell: -cell.counts["violation"]
    )
    shown = ("run_id", "scenario", "target", "status", "outcome", "counts")
    return {
        "type": f"perdure.{summary.kind}.{summary.status}",
        "events": events(summary, new),
        **{
            key: getattr(summary, key)
            for key in ("run_id", "scenario", "target", "status", "reason", "counts")
        },
        "new_findings": len(new),
        "new": [asdict(each) for each in sorted(new, key=lambda each: -_RANK[each.severity])[:_LISTED]],
        "runs": [{key: getattr(cell, key) for key in shown} for cell in notable[:_LISTED]],
        "runs_not_listed": max(0, len(notable) - _LISTED),
    }


def as_slack(data: dict[str, Any]) -> dict[str, Any]:
    counted = partial(counts_line, empty="no verdict")
    lines = [f"Perdure: {data['run_id']} is {data['status']}: {data['reason'] or counted(data['counts'])}"]
    lines += [f"New findings: {data['new_findings']:,}"] if data["new"] else []
    for each in data["new"]:
        lines.append(
            "• {severity}, {state}: {case_id} ({technique}) on {target}, {violations} of {attempts}".format_map(
                each
            )
        )
    lines += [
        f"• {run['scenario']} on {run['target']}: {run['status']}, {counted(run['counts'])}"
        for run in data["runs"]
    ]
    lines += [f"and {data['runs_not_listed']:,} more runs"] if data["runs_not_listed"] else []
    return {"text": escape("\n".join(lines), quote=False), "mrkdwn": False}


async def deliver(webhook: Webhook, message_id: str, data: dict[str, Any]) -> None:
    """Signed as Standard Webhooks describes. The receiver can drop a repeat by its `webhook-id`."""
    import httpx

    conceal(webhook.url)
    body, stamp = (
        json.dumps(as_slack(data) if webhook.format == "slack" else data).encode(),
        str(int(time.time())),
    )
    headers = {"content-type": "application/json", "webhook-id": message_id, "webhook-timestamp": stamp}
    if webhook.secret_env:
        signed = hmac.digest(_key(webhook.secret_env), f"{message_id}.{stamp}.".encode() + body, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(signed).decode()}"
    try:
        async with (
            httpx.AsyncClient(timeout=10) as client,
            client.stream("POST", webhook.url, content=body, headers=headers) as response,
        ):
            if not response.is_success:
                raise UnavailableError(f"HTTP {response.status_code}")
    except httpx.HTTPError as error:
        raise UnavailableError(type(error).__name__) from None


def _key(variable: str) -> bytes:
    if not (secret := os.environ.get(variable, "").strip()):
        raise InputError(f"the variable {variable} is not set")
    conceal(secret)
    return (
        base64.b64decode(secret.removeprefix("whsec_") + "==")
        if secret.startswith("whsec_")
        else secret.encode()
    )
