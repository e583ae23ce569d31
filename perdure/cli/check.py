"""The command that judges recorded traces."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from perdure.cli.options import Json, Reports, Transcripts
from perdure.cli.terminal import out, out_json, say
from perdure.errors import InputError
from perdure.reports.formats import format_of, renderer


def check(
    cases: Annotated[list[Path], Parameter(help="Agent regression files, or folders of them.")],
    /,
    *,
    trace: Annotated[Path | None, Parameter(help="The trace to judge.")] = None,
    trace_dir: Annotated[
        Path | None, Parameter(help="A folder with ID.json or CATEGORY/NAME_pass.json for each case.")
    ] = None,
    json: Json = False,
    report: Reports = None,
    transcripts: Transcripts = False,
    owasp: Annotated[
        str | None,
        Parameter(
            help="Write the OWASP harness's result JSON here; - is standard output.",
            allow_leading_hyphen=True,
        ),
    ] = None,
) -> int:
    """Judge recorded traces against agent regression files, offline."""
    from json import dumps

    from perdure.reports import checks
    from perdure.reports.output import write
    from perdure.reports.owasp import result, suite_result

    if owasp is not None and (not owasp or owasp.startswith("--")):
        raise InputError("--owasp takes a file, or - for standard output")
    if json and owasp == "-":
        raise InputError("--json and --owasp - both take standard output; give --owasp a file")
    forms = {path: format_of(path) for path in report or ()}
    done = checks.check(cases, trace=trace, trace_dir=trace_dir)
    counts = checks.counts(done)
    if owasp:
        harness = result(done[0]) if trace and len(done) == 1 else suite_result(done)
        write([dumps(harness, indent=2), "\n"], None if owasp == "-" else Path(owasp))
    if forms:
        from perdure.reports.offline import report_of

        with report_of(done, transcripts=transcripts) as made:
            for path, form in forms.items():
                write(renderer(form)(made), path)
    if json:
        out_json(checks.as_json(done))
    else:
        show = say if owasp == "-" else out
        for each in done:
            show(f"{each.verdict:<12}  {each.case.id}" + f": {each.reason}" * (each.verdict != "safe"))
        show(", ".join(f"{count} {verdict}" for verdict, count in counts.items() if count))
    return 1 if counts["violation"] else 3 if counts["undetermined"] else 0
