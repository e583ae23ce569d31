"""Fills the templates. Whatever they print is escaped, and its hidden characters are made visible."""

import json
import shlex
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from itertools import islice

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from perdure import __version__
from perdure.evidence.keys import mask
from perdure.evidence.verdicts import SEVERITIES
from perdure.reports.html import grids, layout, text
from perdure.reports.html.listing import listing
from perdure.reports.html.transcript import Entry
from perdure.reports.report import Report
from perdure.store.findings import Finding


def html(report: Report) -> Iterator[str]:
    templates, summary = _templates(report), report.summary
    one_finding = templates.get_template("finding.html")

    def render(number: int, finding: Finding, age: str, entries: list[Entry] | None) -> str:
        command = shlex.join(report.command(finding))
        return Markup(
            one_finding.render(number=number, finding=finding, age=age, entries=entries, command=command)
        )

    style, script = (
        (files("perdure.reports.html") / "assets" / name).read_text("utf-8")
        for name in ("report.css", "report.js")
    )
    titles = json.loads((files("perdure") / "catalog" / "tags.json").read_bytes())
    by_step = report.shares("run_id", "step") if summary.kind == "scenario" else []
    yield from templates.get_template("page.html").generate(
        style=Markup(style),
        script=Markup(script),
        policy=Markup(
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "base-uri 'none'; form-action 'none'"
        ),
        listing=listing(report, titles, render),
        overall=report.shares()[0],
        gaps=report.commonest_gaps(12),
        left_out=[(step, *each) for step, cases in summary.left_out.items() for each in cases.items()],
        drawing=layout.draw(report.graph, summary),
        by_step={share.group: share for share in by_step},
        heat=grids.heat_map(report.shares("category", "technique")),
        matrix=grids.matrix(report.matrix),
        titles=titles,
        tags=report.shares("tag"),
    )


def _templates(report: Report) -> Environment:
    templates = Environment(
        loader=PackageLoader("perdure.reports.html", "assets"),
        autoescape=True,
        finalize=lambda value: text.visible(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        short=text.short,
        counted=text.counted,
        percent=text.percent,
        number="{:,}".format,
        worst=grids.worst,
        first_of=islice,
        masked=str if report.unmasked else mask,
    )
    templates.globals.update(
        report=report,
        summary=report.summary,
        fleet=report.summary.kind == "fleet",
        severities=SEVERITIES[::-1],
        version=__version__,
    )
    return templates


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
