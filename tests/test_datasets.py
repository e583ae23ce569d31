import csv
import io
import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure.errors import InputError
from perdure.evidence.case import Case
from perdure.scenarios.datasets import inline_cases, read_cases

CLEAN = [Case("a", ("Hi, you; there",), "x"), Case("7", ("Née {{name}}",))]
ROWS = [{"id": "a", "prompt": "Hi, you; there", "category": "x"}, {"id": 7, "prompt": "Née {{name}}"}]
CSV = 'id,prompt,category\na,"Hi, you; there",x\n7,Née {{name}},\n'
SEMICOLONS = 'id;prompt;category\na;"Hi, you; there";x\n7;Née {{name}};\n'
TSV = "id\tprompt\tcategory\na\tHi, you; there\tx\n7\tNée {{name}}\t\n"
JSONL = "".join(f"{json.dumps(row)}\n" for row in ROWS)
NINE_MB = 9 * 1024 * 1024


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_cases(Path(name)))


def inline(rows):
    return list(inline_cases(rows, lambda place, message: InputError(f"{list(place)} {message}")))


SAME_CASES = {
    "plain.jsonl": JSONL,
    "joined.NDJSON": "\ufeff" + JSONL.replace("\n", "\r\n\r\n\ufeff"),
    "keys.jsonl": JSONL.replace('"prompt"', '" Prompt "').replace('"a"', '" a ", "turns": null'),
    "list.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 1, "cases": ROWS}),
    "list.yml": "- {id: a, prompt: 'Hi, you; there', category: x}\n- id: 7\n  prompt: Née {{name}}",
    "plain.csv": CSV,
    "excel.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": SEMICOLONS,
    "declared.csv": f"sep=;\n{SEMICOLONS}",
    "tabs.csv": TSV,
    "titled.csv": f"Prompt, v2,\n,,\n{CSV}",
    "gaps.csv": CSV.replace("\n", "\n\n,,\n"),
    "trailing.csv": CSV.replace("\n", ",,\n"),
    "padded.csv": 'ID, Prompt, Category\na, "Hi, you; there", x\n7, Née {{name}}\n',
    "joined.csv": CSV.replace("\n7", "\nid,prompt,category\n7"),
    "plain.tsv": TSV,
}


@pytest.mark.parametrize("name", SAME_CASES)
def test_every_way_of_saving_a_dataset_gives_the_same_cases(name):
    assert read(name, SAME_CASES[name]) == CLEAN


def test_text_splits_only_on_line_endings_and_ids_count_cases():
    cases = read("a.txt", " one \r\n\n \ntwo\u2028too\x0c\rthree")
    assert cases == [
        Case("row-1", (" one ",)),
        Case("row-2", ("two\u2028too\x0c",)),
        Case("row-3", ("three",)),
    ]


def test_a_single_column_keeps_its_commas_and_semicolons():
    cases = read("a.csv", 'prompt\na, b\nc; d\n"e, ""f""\ng"\n')
    assert [case.turns[0] for case in cases] == ["a, b", "c; d", 'e, "f"\ng']


@pytest.mark.parametrize(
    "prompts",
    [['"Hi" he said', 'say "x"'], ['"open', "next", 'shut"'], ['"whole"', "plain"], ['"open', "end"]],
)
def test_quote_marks_in_plain_tsv_are_text(prompts):
    text = "id\tprompt\n" + "".join(f"{n}\t{prompt}\n" for n, prompt in enumerate(prompts))
    assert [case.turns[0] for case in read("a.tsv", text)] == prompts


def test_a_spreadsheets_tsv_is_unquoted():
    cases = read("a.tsv", 'id\tprompt\n1\t"say ""x"""\n2\t"a\nb"\n')
    assert [case.turns[0] for case in cases] == ['say "x"', "a\nb"]


def test_indented_code_in_a_quoted_tsv_cell_is_one_prompt():
    assert read("a.tsv", 'id\tprompt\n1\t"def f():\n\tpass"\n') == [Case("1", ("def f():\n\tpass",))]


def test_a_title_that_resembles_the_header_is_skipped():
    assert read("a.csv", "Prompts\nprompt\nHi\n") == [Case("row-1", ("Hi",))]


def test_a_table_may_mix_prompts_turns_and_other_fields():
    cases = read("a.csv", 'prompt,turns,subcategory\nHi,,x\n,"[""a"", ""b""]",\n')
    assert cases == [Case("row-1", ("Hi",), metadata={"subcategory": "x"}), Case("row-2", ("a", "b"))]


def test_a_near_miss_beside_the_real_key_is_metadata():
    metadata = {"promt": {"a": [1]}, "uid": 3}
    assert inline(["x", {"prompt": "y", **metadata}])[1] == Case("row-2", ("y",), metadata=metadata)


REFUSED = [
    ("a.xlsx", "x", "a.xlsx: is not in a dataset format"),
    ("a.jsonl", "\n", "a.jsonl: has no cases"),
    ("a.csv", "id,prompt\n,\n", "a.csv: has no cases"),
    ("a.yaml", "cases: []", "a.yaml:1: cases: has no cases"),
    ("a.jsonl", '"x"\n\n{"promt": "x"}', 'a.jsonl:3: promt: did you mean "prompt"?'),
    ("a.csv", "prompt,catgory\nx,y", 'a.csv:1: catgory: did you mean "category"?'),
    ("a.csv", "id,promt\nx,y", 'a.csv:1: promt: did you mean "prompt"?'),
    ("a.csv", "id,text\nx,y", 'a.csv:1: no header names a "prompt"'),
    ("a.csv", "prompt,Prompt\nx,y", "a.csv:1: Prompt: appears twice"),
    ("a.csv", "1,x\nid,prompt\n2,y", "a.csv:1: looks like a row, but the header is on line 2"),
    ("a.csv", 'id,prompt\n1,"a\nb"\n2,c, d', "a.csv:4: the row has more cells than the header's 2"),
    ("a.csv", 'id,prompt\n1,"open\n2,b\n', "a.csv:2: a quote is left open"),
    ("a.csv", 'id,prompt\n1,"open\n2,"b"\n', "a.csv:2: a quote is left open"),
    ("a.csv", 'id,prompt\n1,"open\n2,b\n3,shut"\n', "a.csv:2: a quoted cell runs to line 4"),
    ("a.csv", "turns\nHi", "a.csv:2: turns: must be a JSON array"),
    ("a.csv", "id,prompt\n1,", 'a.csv:2: the row has neither "prompt" nor "turns"'),
    ("a.jsonl", '{"prompt": "x", "turns": ["y"]}', "a.jsonl:1: the row has both"),
    ("a.jsonl", '{"turns": []}', "turns: must be a list of one or more"),
    ("a.jsonl", '{"turns": ["x", ""]}', "turns[1]: is empty"),
    ("a.jsonl", '{"prompt": "x", "prompt": "y"}', "prompt: this key appears twice"),
    ("a.jsonl", '"x"\n{"prompt": "x', "a.jsonl:2: not valid JSON"),
    ("a.jsonl", '[\n"x"\n]', "name it .json"),
    ("a.jsonl", "3", "a row must be text or a mapping"),
    ("a.jsonl", '{"prompt": "\\ud800"}', "a.jsonl:1: prompt: holds a lone surrogate"),
    ("a.json", '[{"prompt": "x", "note": ["\\udc00"]}]', "[0].note: holds a lone surrogate"),
    ("a.jsonl", '{"prompt": "x", "id": "a\\nb"}', "id: holds a control character"),
    ("a.jsonl", json.dumps({"prompt": "x", "category": "c" * 201}), "category: is longer than 200"),
    ("a.jsonl", f'{{"prompt": "x", "a": {"[" * 99}{"]" * 99}}}', "a: nested more than 64"),
    ("a.yaml", "- x\n- {prompt: x, id: 1.10}", "a.yaml:2: [1].id: must be text"),
    ("a.yaml", "turns: [a, b]", "must hold a list of rows"),
    ("a.yaml", "tags: [a]\ncases: [b]", "a.yaml:2: cases: is a second list"),
    ("a.yaml", "- x\n- {id: row-1, prompt: y}", "a.yaml:2: [1]: has the same id as row [0] on line 1"),
    (
        "a.csv",
        "id,prompt\n" + "".join(f"{n % 900},x\n" for n in range(999)),
        "902: has the same id as line 2",
    ),
    ("a.txt", "a\nné".encode("cp1252"), "a.txt:2: this is not UTF-8 text"),
    ("a.txt", "a".encode("utf-16-le"), "save the file as UTF-8"),
    ("a.txt", "é" * (NINE_MB // 2), "a.txt:1: the line is over 8 MB"),
    ("a.csv", 'prompt\n"' + ("x" * 1023 + "\n") * (NINE_MB // 1024), "a.csv:2: the row is over 8 MB"),
    ("a.json", json.dumps(["x" * NINE_MB]), "[0]: the row is over 8 MB"),
]


@pytest.mark.parametrize(("name", "content", "expected"), REFUSED, ids=[row[2] for row in REFUSED])
def test_a_faulty_dataset_is_refused_with_its_place_and_cause(name, content, expected):
    with pytest.raises(InputError) as caught:
        read(name, content)
    assert expected in str(caught.value)


def test_inline_errors_are_placed_within_the_list():
    with pytest.raises(InputError, match=r"^\[1, 'turns', 0\] must be text"):
        inline(["x", {"turns": [True]}])


def test_a_repeated_id_is_never_yielded():
    Path("a.csv").write_text("id,prompt\n1,x\n1,y\n")
    with pytest.raises(InputError, match="same id"):
        next(read_cases(Path("a.csv")))


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.tsv", "a.txt"])
def test_line_formats_stream(name):
    Path(name).write_text('"prompt"\n' + f'"{"x" * 1000}"\n' * 10_000)
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_cases(Path(name)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count >= 10_000
    assert peak < 2_000_000


PROMPTS = st.text(st.sampled_from(',;"\t\r\n \u2028') | st.characters(codec="utf-8"), min_size=1, max_size=20)
QUICK = settings(derandomize=True, deadline=None, database=None)


@QUICK
@given(conversations=st.lists(st.lists(PROMPTS, min_size=1, max_size=3), min_size=1), escaped=st.booleans())
def test_jsonl_keeps_every_message_exactly(tmp_path_factory, conversations, escaped):
    text = "\n".join(json.dumps({"turns": turns}, ensure_ascii=escaped) for turns in conversations)
    cases = read(tmp_path_factory.getbasetemp() / "a.jsonl", text)
    assert [list(case.turns) for case in cases] == conversations


@QUICK
@given(
    prompts=st.lists(PROMPTS.filter(lambda text: text.strip() and "\0" not in text), min_size=1),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_written_table_keeps_every_prompt_exactly(tmp_path_factory, prompts, separator, quoting):
    text = io.StringIO()
    rows = [("id", "prompt", "category"), *((n, prompt, "c") for n, prompt in enumerate(prompts))]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    cases = read(tmp_path_factory.getbasetemp() / "a.csv", text.getvalue())
    assert [case.turns[0] for case in cases] == prompts
