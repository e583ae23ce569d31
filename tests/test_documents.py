import json
import traceback
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BeforeValidator, Field, TypeAdapter, field_validator

from perdure.errors import InputError
from perdure.files.documents import read_document
from perdure.files.places import Misplaced
from perdure.files.variables import expand
from perdure.settings import Duration, Name, Settings

SECRET = "hunter2xyz"


class Marker(Settings):
    kind: str = "marker-for-tests"
    text: str


class Step(Settings):
    name: Name
    next: str | dict[str, str] = "complete"
    repeats: int = Field(1, ge=1)
    timeout: Duration = 1
    mode: Literal["fast", "slow"] = "fast"
    scorer: Annotated[Any, BeforeValidator(lambda value: Marker.model_validate(value))] = None
    tags: tuple[str, ...] = Field(("all",), min_length=1)

    @field_validator("tags")
    @classmethod
    def _known(cls, tags, info):
        if info.context and info.context["retired"] in tags:
            raise Misplaced([tags.index(info.context["retired"])], "is retired")
        return tags


class Plan(Settings):
    steps: list[Step]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="a.yaml"):
    path = Path(name).absolute()
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_document(path)


def refusal(content, name="a.yaml", context=None):
    with pytest.raises(InputError) as caught:
        document = read(content, name)
        document.parse(Plan, document.data, context=context)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    "text", ["no", "on", "yes", "2024-01-02", "12:30", "007", "0x1F", "1_000", "+1", ".inf"]
)
def test_scalars_that_yaml_1_1_would_convert_stay_text(text):
    assert read(f"a: {text}").data == {"a": text}


def test_canonical_scalars_are_converted_unless_quoted():
    data = read("[true, False, -12, 0.5, 1e-3, null, ~, '12', !!str true]").data
    assert json.dumps(data) == '[true, false, -12, 0.5, 0.001, null, null, "12", "true"]'


def test_keys_are_always_text():
    assert read("{429: a, true: b}").data == {"429": "a", "true": "b"}


def test_own_keys_win_over_merged_ones_and_earlier_sources_over_later():
    data = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}").data
    assert data["c"] == {"x": 3, "y": 1, "z": 2}


def test_a_bom_and_document_markers_change_nothing():
    assert read("\ufeff---\r\na: 1\r\n---\r\n").data == {"a": 1}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
LADDER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))
BROKEN_FILES = [
    ("a.yaml", f"a: 1\nb: 2\na: {SECRET}", "a.yaml:3: a: this key is already on line 1"),
    ("a.yaml", "a: 1\n---\nb: 2", "a.yaml:3: a second document"),
    ("a.yaml", "[" * 1_000_000, "a.yaml:1: nested more than 64"),
    ("a.yaml", LADDER, "nested more than 64"),
    ("a.yaml", BOMB, "aliases expand to too much data"),
    ("a.yaml", "a: &a [*a]", "a[0]: no finished anchor"),
    ("a.yaml", f"a: *{SECRET}", "quote text that starts with *"),
    ("a.yaml", f"a: !{SECRET} x", "tags are not supported"),
    ("a.yaml", f"a: 1\nb: {SECRET}: x", "a.yaml:2: not valid YAML"),
    ("a.yaml", f'a: "{SECRET}\nb: 2\n', "from line 1; close the quote"),
    ("a.yaml", "a:\n\tb: 1", "indent with spaces"),
    ("a.yaml", "```yaml\na: 1\n```", "line 1 is a Markdown code fence"),
    ("a.yaml", "a:\n  b:\xa01\n  c: 2", "line 2 has a no-break space"),
    ("a.yaml", "a: 1\nb: 2\nc:\xa03\n", "line 3 has a no-break space"),
    ("a.yaml", "a: |\n  \xa0x\nb: 1\nc: 2\nd: x: y", "check the indentation"),
    ("a.yaml", "a: {{name}}", "quote a value that starts with {"),
    ("a.yaml", "a: {<<: 1}", "<< takes a mapping"),
    ("a.yaml", "a: é\nb: \x1b", "a.yaml:2: holds a control character"),
    ("a.yaml", "# nothing\n", "a.yaml: is empty"),
    ("a.yaml", "a: 1\nb: é".encode("cp1252"), "a.yaml:2: this is not UTF-8 text; save the file as UTF-8"),
    ("a.yaml", "a: 1".encode("utf-16-le"), "save the file as UTF-8"),
    ("a.JSON", " \n", "a.JSON: is empty"),
    ("a.json", '{"a": [{"b": 1}, {"b": 1,\n"b": 2}]}', "a.json:2: a[1].b: this key appears twice"),
    ("a.json", f'{{"a":\n{SECRET}}}', "a.json:2: not valid JSON"),
    ("a.json", '{"a": NaN}', "a: JSON has no NaN"),
    ("a.json", f"[{'1' * 5000}]", "the number is too long"),
    ("a.json", "[" * 1_000_000, "nested more than 64"),
    ("a.json", "[" * 65 + "]" * 65, "nested more than 64"),
]


@pytest.mark.parametrize(("name", "content", "expected"), BROKEN_FILES, ids=[row[2] for row in BROKEN_FILES])
def test_a_broken_file_is_refused_with_its_cause(name, content, expected):
    assert expected in refusal(content, name)


@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
def test_sixty_four_levels_are_allowed(name):
    text = "[" * 64 + "]" * 64
    assert read(text, name).data == json.loads(text)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gone", "no such file"), ("folder", "is a folder"), ("big/x", "cannot be read"), ("big", "over 64 MB")],
)
def test_a_path_that_cannot_be_a_document_is_refused(name, expected):
    Path("folder").mkdir()
    with Path("big").open("wb") as file:
        file.truncate(65 * 1024 * 1024)
    with pytest.raises(InputError, match=f"^{name}: .*{expected}"):
        read_document(Path(name))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "steps:\n- name: a\n- name: b\n  next:\n    x: y"),
        ("a.json", '{"steps":\n[{"name": "a]\\""},\n\t{"name": "b",\n"next":\n{"x": "y"}}]}'),
    ],
)
def test_an_error_names_the_line_of_its_place_or_of_the_nearest_ancestor(name, text):
    document = read(text, name)
    assert str(document.error(["steps", 1, "next"], "bad")) == f"{name}:4: steps[1].next: bad"
    assert str(document.error(["steps", 1, "gone", 0], "bad")) == f"{name}:3: steps[1].gone[0]: bad"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"repaets: {SECRET}", 'repaets: unknown key; did you mean "repeats"?'),
        (f"repeats: {SECRET}", "repeats: must be a whole number, not text"),
        ("repeats: 0", "repeats: must be greater than or equal to 1"),
        (f"mode: {SECRET}", "mode: must be 'fast' or 'slow'"),
        (f"timeout: {SECRET}", "timeout: write a duration such as 90s, 15m or 1h30m"),
        ("next: [a]", "next: must be text or a mapping, not a list"),
        ("next:", "next: must be text or a mapping, but has no value"),
        (
            "next: {a: 1.10}",
            "next.a: must be text, not a decimal number; if it is meant as text, put it in quotes",
        ),
        ("tags: [[]]", "tags[0]: must be text, not a list"),
        ("tags: []", "tags: needs 1 or more items"),
        ("tags: [new, old]", "tags[1]: is retired"),
        ("scorer: {}", "scorer.text: this key is missing; add it"),
        (
            "scorer: {kind: marker-for-tests, text: a, txt: b}",
            'scorer.txt: unknown key; did you mean "text"?',
        ),
        (
            f"scorer: {{text: a, key:{SECRET} }}",
            "scorer.key...: unknown key; check its spelling, or remove it",
        ),
    ],
)
def test_a_wrong_value_gives_one_problem_in_plain_words(line, expected):
    message = refusal(f"steps:\n- name: a\n  {line}", context={"retired": "old"})
    assert message == f"a.yaml:3: steps[0].{expected}"


def test_a_bad_name_is_told_what_a_name_may_hold():
    assert "steps[0].name: must be a name: up to 100 letters" in refusal(f"steps: [name: a {SECRET}]")


def test_only_five_problems_are_listed():
    lines = refusal("steps:\n" + "- {}\n" * 8).splitlines()
    assert lines[4:] == ["a.yaml:6: steps[4].name: this key is missing; add it", "and 3 more"]


def test_an_adapter_parses_a_part_of_the_document():
    document = read("good: [{name: 7}]\nbad: [{name: a, nxt: b}]")
    adapter = TypeAdapter(list[Step])
    assert document.parse(adapter, document.data["good"]) == [Step(name="7")]
    with pytest.raises(InputError, match=r'^a.yaml:2: bad\[0\].nxt: unknown key; did you mean "next"'):
        document.parse(adapter, document.data["bad"], ["bad"])


def test_variables_fill_values_and_cannot_alter_the_structure(monkeypatch):
    monkeypatch.setenv("FULL", "x\ny: ${FULL}")
    monkeypatch.setenv("BLANK", "")
    document = read("a: ['<${FULL}>', '${BLANK:-d}', '${BLANK:-}', '$${BLANK} $5', 3]")
    assert expand(document, document.data, ()) == {"a": ["<x\ny: ${FULL}>", "d", "", "${BLANK} $5", 3]}
    assert document.data["a"][0] == "<${FULL}>"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${GONE}", "GONE is not set"),
        ("${BLANK}", "BLANK is empty"),
        ("${GONE-x}", "write a variable as"),
        ("${GONE:-${BLANK}}", "write a variable as"),
    ],
)
def test_a_variable_that_cannot_be_filled_is_refused_at_its_place(monkeypatch, text, expected):
    monkeypatch.delenv("GONE", raising=False)
    monkeypatch.setenv("BLANK", "")
    document = read(f"a:\n  b: {text}")
    with pytest.raises(InputError, match=f"^a.yaml:2: a.b: .*{expected}"):
        expand(document, document.data["a"], ["a"])


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


class QuotingDumper(yaml.SafeDumper):
    """Quotes all text, since PyYAML leaves `1e3` bare, which YAML 1.2 reads as a number."""

    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, '"' if tag.endswith(":str") else style)


@settings(derandomize=True, deadline=None, database=None)
@given(value=VALUES)
def test_data_survives_a_round_trip_and_keeps_its_lines(tmp_path_factory, value):
    folder = tmp_path_factory.getbasetemp()
    data = {"a": value, "z": 1}
    for name, text in [
        ("a.yaml", yaml.dump(data, Dumper=QuotingDumper)),
        ("a.json", json.dumps(data, indent=1)),
    ]:
        document = read(text, folder / name)
        assert document.data == data
        assert document.line(["z"]) == text.count("\n")
