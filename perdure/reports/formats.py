"""The forms of a report. Each is a function that streams text."""

from collections.abc import Callable, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from perdure.errors import InputError

if TYPE_CHECKING:
    from perdure.reports.report import Report

Format = Literal["jsonl", "json", "html", "csv", "junit", "sarif", "markdown"]
_FORMS: dict[Format, tuple[str, str]] = {
    "jsonl": (".jsonl", "perdure.reports.records:jsonl"),
    "json": (".json", "perdure.reports.records:json"),
    "html": (".html", "perdure.reports.html.page:html"),
    "csv": (".csv", "perdure.reports.csv:csv"),
    "junit": (".xml", "perdure.reports.junit:junit"),
    "sarif": (".sarif", "perdure.reports.sarif:sarif"),
    "markdown": (".md", "perdure.reports.markdown:markdown"),
}


def renderer(form: Format) -> Callable[["Report"], Iterator[str]]:
    render: Callable[[Report], Iterator[str]] = resolve_name(_FORMS[form][1])
    return render


def format_of(path: Path) -> Format:
    for form, (suffix, _) in _FORMS.items():
        if path.suffix.lower() == suffix:
            return form
    endings = ", ".join(suffix for suffix, _ in _FORMS.values())
    raise InputError(f"cannot tell the form of {path} from its name; end it with one of {endings}")
