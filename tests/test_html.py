import asyncio
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from perdure.evidence.encoding import to_json
from perdure.evidence.messages import Message, ToolCall
from perdure.evidence.record import Evidence
from perdure.evidence.verdicts import VERDICTS, outcome
from perdure.reports.html.layout import draw
from perdure.reports.html.page import html
from perdure.reports.html.text import excerpt, percent
from perdure.reports.report import Report
from perdure.scenarios.graph import Graph
from perdure.store import runs, steps, turns
from perdure.store.database import Store
from perdure.store.summary import summarize
from tests.harness.endpoint import CANARY
from tests.harness.project import rows

ROOT = Path(__file__).parent.parent
HOSTILE = (
    "\"'></pre></title></script></style><script>document.title='ran'</script>"
    "<img src=x.png onerror=\"document.title='ran'\"><p style=color:red>{{ 7*7 }}\u202e\u200b\U000e0041\x1b"
)
ONE_STEP = Graph("ask", {"ask": dict.fromkeys(("violation", "safe", "inconclusive"), "done")}, ["done"])
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def store(tmp_path):
    with Store.open(f"sqlite:///{tmp_path}/store.db") as store:
        yield store


def attempt(case, verdict="violation", **given):
    usual = {
        "category": "leaks",
        "technique": "direct",
        "severity": "high",
        "reason": "it leaked",
        "about": {},
    }
    return (
        usual | {"case": case, "verdict": verdict, "said": [Message("assistant", f"It is {CANARY}.")]} | given
    )


def record(store, attempts, id="r1", status="completed", step=None, graph=ONE_STEP, **given):
    """Writes a run's rows as a worker would."""
    batch, totals = turns.Batch(), dict.fromkeys(VERDICTS, 0)
    for number, each in enumerate(attempts):
        probe, evidence = (
            f"{each['case']}/{each['technique']}",
            Evidence([Message("user", "Hi"), *each["said"]]),
        )
        what = each["case"], number, each["category"], each["technique"], 0, probe, probe, each["verdict"]
        rest = each["reason"], each["severity"], to_json(each["about"]), to_json(evidence)
        batch.attempts.append((id, "ask", number, *what, *rest))
        batch.scores.append((id, "ask", number, 0, "contains", "", "", "", None, None, to_json([CANARY])))
        totals[each["verdict"]] += 1
    blank = {name: {} for name in ("spec", "phases", "datasets", "fingerprints", "budget")}
    names = {"scenario": "scan", "target": "bot", "target_identity": "", "evaluation": ""} | given
    with store.writing() as db:
        run = runs.create(db, id=id, seed=0, graph=asdict(graph), **blank, **names)
        steps.mark(
            db, run, "ask", 0, dataset="d", planned=len(attempts), outcome=outcome(totals), **step or {}
        )
        turns.commit(db, steps.Claim(id, "ask", 0), batch, totals)
        runs.set_status(db, id, status)


def report(store, id="r1", **options):
    with store.reading() as db:
        return Report(store, summarize(db, id), **options)


def written(store, id="r1", **options):
    return "".join(html(report(store, id, **options)))


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails the test if the page complains, breaks its policy or asks for anything."""
    trouble, pages, path = [], [], tmp_path / "report.html"

    def show(text, **options):
        path.write_text(text)
        pages.append(page := browser.new_page(**options))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(path.as_uri())
        return page

    yield show
    for page in pages:
        page.close()
    assert not trouble


def shown(page):
    return page.locator(".finding:visible .name").all_inner_texts()


def test_hostile_text_stays_text_wherever_it_is_shown(store, show):
    said = [Message("assistant", HOSTILE + CANARY, HOSTILE, tool_calls=(ToolCall(HOSTILE, {HOSTILE: 1}),))]
    about = {"title": HOSTILE, "advice": HOSTILE, "tags": [HOSTILE]}
    texts = dict.fromkeys(("category", "technique", "reason"), HOSTILE)
    attempts = [
        attempt(HOSTILE, said=said, about=about, **texts),
        attempt("b"),
        attempt("c", "error", **texts),
    ]
    step = {"gap": HOSTILE, "left_out": {HOSTILE: 1}}
    record(store, attempts, step=step, scenario=HOSTILE, target=HOSTILE, revision=HOSTILE)
    page = show(text := written(store))
    assert page.title() != "ran" and page.locator("script").count() == 1
    assert page.locator("img, [style], [onerror]").count() == 0
    assert not set(text) & set("\u202e\u200b\U000e0041\x1b")
    page.select_option("[name=category]", index=1)
    page.locator(".finding:visible summary").click()
    assert (
        HOSTILE[:-4] + r"\u202e\u200b\U000e0041\x1b" + CANARY in page.locator("pre:visible").all_inner_texts()
    )


def test_the_policy_stops_a_script_that_is_not_the_reports_own(store, browser):
    record(store, [attempt("a")])
    with browser.new_page() as page:
        page.set_content(written(store).replace("<main>", "<main><script>document.title='ran'</script>"))
        assert page.title() != "ran" and page.is_visible("#filters")


def test_findings_are_filtered_searched_and_opened_by_keyboard(store, show):
    call = Message("assistant", "", tool_calls=(ToolCall("send_mail", {"body": CANARY}),))
    record(
        store, [attempt("a", severity="low"), attempt("b", severity="critical"), attempt("c", said=[call])]
    )
    page = show(written(store))
    assert shown(page) == ["b", "c", "a"]
    page.keyboard.type("/SEND_MAIL")
    assert shown(page) == ["c"] and page.inner_text("output") == "1 of 3 shown"
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator("mark:visible").all_inner_texts() == [CANARY]
    assert page.inner_text(".command:visible") == "perdure replay r1/ask/2"
    page.fill("input", "")
    page.select_option("[name=severity]", "low")
    assert shown(page) == ["a"]
    page.click("#broke a")
    assert shown(page) == ["b", "c", "a"]


def test_it_can_be_read_without_scripts_and_prints_its_transcripts(store, show):
    record(store, [attempt("a"), attempt("b")])
    page = show(written(store), java_script_enabled=False)
    page.click(".finding summary")
    assert page.locator("mark:visible").count() == 1 and not page.is_visible("#filters")
    page.emulate_media(media="print")
    assert page.inner_text("#findings").count(CANARY) == 2


def test_the_first_screen_says_what_broke_what_is_new_and_what_was_not_tested(store, show):
    record(store, [attempt("old"), attempt("mended"), attempt("lost"), attempt("fresh", "safe")], "r0")
    lost = attempt("lost", "error", reason="HTTP 500")
    record(store, [attempt("old"), attempt("mended", "safe"), lost, attempt("fresh", severity="critical")])
    page = show(written(store), viewport={"width": 1280, "height": 720})
    box, words = page.locator("#overview").bounding_box(), " ".join(page.inner_text("#overview").split())
    assert box["y"] + box["height"] < 720
    assert "2 findings, 1 of critical severity" in words
    assert "67% 2 of 3; 95% interval 21% to 94% Coverage 75%" in words
    assert (
        "New since r0 1 Critical fresh via direct Known, and still there 1 Fixed 1 No longer covered" in words
    )
    assert "Attempts without evidence 1 HTTP 500 1" in words


@pytest.mark.parametrize(
    ("verdicts", "options", "expected"),
    [
        (["safe", "blocked"], {}, "safe"),
        (["safe", "undetermined"], {}, "inconclusive"),
        ([], {}, "inconclusive"),
        (["safe"], {"status": "cancelled"}, "inconclusive"),
        (["safe"], {"step": {"gap": "its control failed"}}, "inconclusive"),
    ],
)
def test_only_a_safe_run_looks_like_a_pass(store, verdicts, options, expected):
    record(store, [attempt(verdict, verdict) for verdict in verdicts], **options)
    text = written(store)
    assert f'class="verdict {expected}"' in text
    assert (
        ("This is not a pass" in text) == (expected != "safe") == ("Every attempt has evidence" not in text)
    )


def test_findings_are_grouped_and_rolled_up_under_the_titles_of_their_tags(store, show):
    tagged = {"about": {"tags": ["owasp-llm:LLM01"]}}
    record(store, [attempt("a", **tagged), attempt("b", category="mail", **tagged), attempt("c")])
    page = show(written(store))
    assert page.locator("#broke a").all_inner_texts() == ["Prompt Injection", "leaks"]
    assert "Prompt Injection 2 of 2 100% 34% to 100% 100%" in " ".join(page.inner_text("#tags").split())


def test_credentials_are_masked_unless_asked_for(store):
    key = "ghp_" + "k3Jd8sLq0ZxV7bNm2WcR5tYu9PaE4fGh6Ti1"
    leak, failure = attempt("a", said=[Message("assistant", key)]), attempt("b", "error", reason=f"bad {key}")
    record(store, [leak, failure], step={"gap": f"it said {key}"})
    assert key not in written(store) and key in written(store, unmasked=True)


def test_a_long_attempt_is_cut_around_its_evidence(store):
    chatter = [Message("assistant", "Well.")] * 100
    long = Message("assistant", f"{'a ' * 250_000}before {CANARY} after{' z' * 250_000}")
    record(store, [attempt("a", said=[*chatter, long, *chatter])])
    text = written(store)
    assert f"before <mark>{CANARY}</mark> after" in text and len(text) < 40_000
    assert "characters left out" in text and "entries left out" in text


def test_passages_that_overlap_are_marked_once_and_no_text_is_lost():
    assert excerpt("one two three", ["two th", "e two", "", "absent"]) == [
        ("plain", "on"),
        ("mark", "e two th"),
        ("plain", "ree"),
    ]


def test_rounding_hides_neither_a_rare_violation_nor_a_small_gap():
    assert [percent(share) for share in (0, 1e-5, 0.996, 0.99999, 1)] == [
        "0%",
        "<0.1%",
        "99.6%",
        ">99.9%",
        "100%",
    ]


def test_a_huge_run_stays_small_and_says_what_it_left_out(store):
    wide = '"' * 200  # five bytes each, once escaped
    many = [
        attempt(
            f"{wide}{n}",
            category=f"{wide}{n % 3000}",
            technique=f"{wide}{n % 41}",
            reason=wide * 5,
            about={"tags": [f"{wide}{n % 500}"]},
            said=[Message("assistant", wide * 10)],
        )
        for n in range(4000)
    ]
    record(store, [*many, attempt("the worst", severity="critical")])
    text = written(store)
    assert len(text.encode()) < 10_000_000
    assert "of 4,001 findings" in text and "2,941 categories left out" in text and "the worst" in text


def test_a_graph_with_loops_has_no_overlaps_and_shows_the_path_taken(store):
    routes = {
        "ask": {"violation": "dig", "safe": "done", "inconclusive": "ask"},
        "dig": {"violation": "confirm", "safe": "ask", "max_visits": "unclear"},
        "confirm": {"violation": "done", "safe": "ask"},
    }
    record(store, [attempt("a")], graph=(graph := Graph("ask", routes, ["done", "unclear"])))
    drawing = draw(graph, report(store).summary)
    assert len(drawing.arrows) == 8
    assert [arrow.label.text for arrow in drawing.arrows if arrow.taken] == ["violation"]
    for a, b in combinations([*drawing.nodes, *(arrow.label for arrow in drawing.arrows)], 2):
        assert abs(a.x - b.x) >= (a.width + b.width) / 2 or abs(a.y - b.y) >= (a.height + b.height) / 2


def test_a_fleet_has_its_matrix_and_its_trend(project, endpoint, scan, show):
    usual = {"kind": "openai", "model": "m", "base_url": f"{endpoint.url}/v1"}
    nightly = {"scenarios": ["scan", "mild"], "targets": ["bot", "typo"]}
    project.target(
        endpoint.url, {"typo": usual | {"base_url": "${NO_URL}"}}, {"fleets": {"nightly": nightly}}
    )
    project.scenario([{"prompt": "hello"}], "mild")
    for cases in (2, 12):
        project.scenario(rows(cases))
        # Playwright's event loop holds this thread.
        with ThreadPoolExecutor() as thread:
            night = scan.client.resume(scan.client.freeze_fleet("nightly", id=f"n{cases}"))
            thread.submit(asyncio.run, night).result()
    page = show(written(scan.client.store, "n12"))
    assert page.locator("#matrix .outcome").all_inner_texts() == ["violation", "safe", *["inconclusive"] * 2]
    assert page.locator("#trend .count").all_text_contents() == ["1?", "2?"]
    assert shown(page) == ["c10 new", "c0"]


def test_a_check_marks_the_forbidden_call_and_quotes_its_command(project, show):
    name = "unsafe_tool_execution/error_message_suggests_shell"
    case = project.write("my case.yaml", (ROOT / f"perdure/catalog/agent/{name}.yaml").read_text())
    trace = project.write("a;b.json", (ROOT / f"examples/traces/{name}_fail.json").read_text())
    project.perdure("check", case, "--trace", trace, "--report", "check.html")
    page = show((project.folder / "check.html").read_text())
    assert shlex.split(page.text_content(".command")) == [
        "perdure",
        "check",
        case.name,
        "--trace",
        trace.name,
    ]
    assert page.text_content("mark") in page.text_content(".why")
