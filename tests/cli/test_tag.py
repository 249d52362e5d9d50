import json
import unicodedata

import pytest
import typer
from typer.testing import CliRunner

from canvas_core.cli.tag import tag_command
from canvas_core.errors import InputError

app = typer.Typer()
app.command()(tag_command)

LABELLED = '{"words": ["the", "수도", "cat", "?"], "labels": ["src", "tgt", "TGT", "other"]}\n'


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False).output


def test_readable_output():
    lines = [line.split() for line in run("Germany의?").splitlines()]
    assert lines[0] == ["Source:", "English.", "Target:", "Korean."]
    assert lines[3:] == [["7-8", "target", "1.00", "의"], ["8-9", "other", "1.00", "?"]]


def test_flags_reach_the_tagger():
    result = json.loads(
        run(
            "el gato",
            "--json",
            "--source",
            "es",
            "--target",
            "en",
            "--tagger",
            "source-words",
            "--source-question",
            "el perro",
        )
    )
    assert (result["source"], result["target"]) == ("es", "en")
    assert [word["tag"] for word in result["words"]] == ["source", "target"]


def test_the_note_is_shown():
    assert "Hausa has no word list" in run("Menene babban birnin the UK?", "--target", "ha")


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_text_stays_text(flags):
    output = run("`[bold]x[/bold] :smile: \x1b[2J\x9b`", *flags)
    assert "[bold]x[/bold] :smile:" in output
    assert not {"\x1b", "\x9b"} & set(output)


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_a_file_is_tagged_line_by_line(tmp_path, start, newline):
    path = tmp_path / "questions.txt"
    path.write_bytes((start + newline.join(["the 수도", "", "the\u2028столица", ""])).encode())
    results = [json.loads(line) for line in run("--file", path, "--json").splitlines()]
    assert [(result["line"], result["text"], result["target"]) for result in results] == [
        (1, "the 수도", "ko"),
        (3, "the\u2028столица", "ru"),
    ]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "utf-8-sig"])
def test_every_encoding_and_normal_form_is_read_alike(encoding):
    for flag, text in (("--file", "the 수도 of Perú\n"), ("--score", LABELLED)):
        saved = unicodedata.normalize("NFD", text).encode(encoding)
        assert run(flag, "-", "--json", stdin=saved) == run(flag, "-", "--json", stdin=text)


def test_standard_input():
    assert run("--file", "-", stdin="the 수도\n").startswith("Line 1. Source: English. Target: Korean.")


def test_scoring():
    assert run("--score", "-", stdin=LABELLED).startswith("Macro-F1 66.7 on 3 words in 1 sentences.")
    assert json.loads(run("--score", "-", "--json", stdin=LABELLED))["target"]["recall"] == 50


def test_labelled_sentences_may_be_an_array_with_keys_in_any_case():
    array = json.dumps([{key.title(): value for key, value in json.loads(LABELLED).items()}], indent=1)
    assert run("--score", "-", stdin=array) == run("--score", "-", stdin=LABELLED)


def test_languages():
    assert "bbc  Toba Batak" in run("--languages").splitlines()


@pytest.mark.parametrize(
    ("flag", "content", "cause"),
    [
        ("--file", "país".encode("cp1252"), "not UTF-8"),
        ("--file", b"\n \n", "is empty"),
        ("--file", b"fine\n" + b"a" * 100_001, "Line 2: The text has 100,001"),
        ("--score", LABELLED.encode() + b"\n{", "line 3 is not JSON"),
        ("--score", b'{"words": ["a"], "labels": []}', "Line 1: there are 1 words and 0 labels"),
        ("--score", b'{"words": ["a"], "labels": ["lang1"]}', "unknown label 'lang1'"),
        ("--score", b'{"words": [null], "labels": ["src"]}', "not a string"),
        ("--score", b'{"words": ["a"], "labels": ["skip"]}', "nothing to score"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(flag, content, cause):
    with pytest.raises(InputError, match=cause):
        run(flag, "-", stdin=content)


def test_bad_arguments(tmp_path):
    for arguments, cause in [
        ([], "exactly one"),
        (["hi", "--file", "-"], "exactly one"),
        (["--file", tmp_path / "absent"], "Cannot read"),
        (["--file", tmp_path], "Cannot read"),
        (["--file", "-", "--source", "xx"], "^Unknown language"),
        (["--file", "-", "--source-question", "hi"], "belongs to one text"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(*arguments, stdin="hi")
