import json
import shutil
from pathlib import Path

import pytest
import regex
from typer.testing import CliRunner

from canvas_core import InputError, ModelError
from canvas_core.alignment.aligner import Aligner
from canvas_core.cli import app, runner
from canvas_core.data.loader import load_questions
from canvas_core.data.question_file import SUFFIXES, question_file
from canvas_core.data.rows import Row
from canvas_core.mixing.code_switching import REASONS
from tests.endpoints import completion, scripted
from tests.mixing.pairs import parallel_file, source_file, translate, write_table

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "samples" / "mix-v1"
HEADINGS = ("source_question", "target_question", "language")


@pytest.fixture
def mix(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "load_lab", lambda _: pytest.fail("a chat model was loaded"))

    def command(file, *words, out="mixed.jsonl"):
        flags = ["mix", file, "--out", tmp_path / out, "--json", *words]
        result = CliRunner().invoke(app, list(map(str, flags)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        command.tables = {key: each["rows"] for key, each in json.loads(result.stdout)["tables"].items()}
        return {line["id"]: line for line in map(json.loads, (tmp_path / out).read_text("utf-8").splitlines())}

    return command


@pytest.mark.slow
def test_parallel_questions_give_both_frames_without_a_chat_model(mix, tmp_path):
    rows = mix(parallel_file(tmp_path))
    assert {name: row["question"] for name, row in rows.items() if name.startswith("q1")} == {
        "q1/es/gf-src": "What is the moneda of Alemania?",
        "q1/es/gf-tgt": "¿Cuál es la currency de Germany?",
        "q1/hi/gf-src": "What is the मुद्रा of जर्मनी?",
        "q1/hi/gf-tgt": "Germany की currency क्या है?",
        "q1/ja/gf-src": "What is the 通貨 of ドイツ?",
        "q1/ja/gf-tgt": "Germanyのcurrencyは何ですか？",
        "q1/ko/gf-src": "What is the 통화 of 독일?",
        "q1/ko/gf-tgt": "Germany의 currency는 무엇인가요?",
    }
    said = {
        "answer": "euro",
        "topic": "geography",
        "switched": "currency = 통화; Germany = 독일",
        "switched_share": "0.33",
    }
    assert said.items() <= rows["q1/ko/gf-tgt"].items() and "translator" not in rows["q1/ko/gf-tgt"]
    read = load_questions(tmp_path / "mixed.jsonl")
    assert len(read.rows) == 16 and not read.faults and len({row.group for row in read.rows}) == 2


@pytest.mark.slow
def test_other_settings_reuse_the_alignments_and_an_edited_file_is_never_replaced(mix, tmp_path, monkeypatch):
    file = parallel_file(tmp_path)
    first = mix(file)
    monkeypatch.setattr(Aligner, "align", lambda *_: pytest.fail("aligned again"))
    other = ("--share", "0.1,100%", "--conditions", "gf-src,random,selective", "--languages", "hi")
    varied = mix(file, *other, "--overwrite")
    assert {row["language"] for row in varied.values()} == {"hi"}
    for condition in ("gf-src", "random", "selective"):
        few, many = (float(varied[f"q1/hi/{condition}@{share}"]["switched_share"]) for share in ("0.1", "1"))
        assert few < many
    assert mix(file, "--overwrite") == first
    with (tmp_path / "mixed.jsonl").open("a") as edited:
        edited.write("\n")
    for out, cause in (("mixed.jsonl", "is already there"), ("parallel.csv", "one of the command's inputs")):
        with pytest.raises(InputError, match=cause):
            mix(file, out=out)


@pytest.mark.slow
def test_mix_extends_its_own_file_but_neither_shrinks_it_nor_mixes_over_it(mix, tmp_path, monkeypatch):
    file, out = parallel_file(tmp_path), tmp_path / "mixed.jsonl"
    assert [len(mix(file, *flags)) for flags in (["--limit", "1"], [], [], ["--seed", "1"])] == [8, 16, 16, 16]
    before = out.read_bytes()
    monkeypatch.setattr(Aligner, "align", lambda *_: pytest.fail("the refusal came after the work"))
    other = write_table(tmp_path / "other.csv", HEADINGS, *[(f"Who is {n}?", f"{n} 누구?", "ko") for n in range(20)])
    for words, cause in [
        ([file, "--limit", "1"], "would lose 8 of its 16 rows"),
        ([file, "--languages", "hi"], "would lose 12 of"),
        ([file, "--conditions", "gf-src"], "would lose 8 of"),
        ([other], "would lose 16 of"),
        ([out], "one of the command's inputs"),
    ]:
        with pytest.raises(InputError, match=cause):
            mix(*words)
    assert out.read_bytes() == before
    assert len(mix(file, "--limit", "1", "--overwrite")) == 8


@pytest.mark.slow
def test_a_pair_without_english_is_mixed_and_must_be_run_with_its_source(mix, tmp_path):
    pair = ("¿Cuál es la moneda de Alemania?", "독일의 통화는 무엇인가요?")
    rows = mix(write_table(tmp_path / "p.csv", HEADINGS[:2], pair), "--source", "Spanish")
    assert [row["question"] for row in rows.values()] == [
        "¿Cuál es la 통화 de 독일?",
        "Alemania의 moneda는 무엇인가요?",
    ]
    assert load_questions(tmp_path / "mixed.jsonl", "es").rows[0].language == "ko"
    with pytest.raises(InputError, match="--source es"):
        load_questions(tmp_path / "mixed.jsonl")


@pytest.mark.slow
def test_doubtful_rows_are_counted_and_left_out_or_flagged(mix, tmp_path):
    asked = "What is the currency of Germany?"
    lines = [(asked, "जर्मनी की मुद्रा क्या है?", "hi"), (asked, "ドイツの通貨は何ですか？", "zh"), ("Who?", "", "ko")]
    lines += [("Who made Tetris?", "Tetris किसने बनाया?", "hi"), ("a " * 600, "가 " * 600, "ko"), ("12?", "12?", "ko")]
    file = write_table(tmp_path / "p.csv", HEADINGS, *lines)
    assert len(mix(file)) == 2
    reasons = ("wrong-language", "no-translation", "nothing-to-switch", "too-long", "no-question")
    assert {reason: count for reason, count, _ in mix.tables["reasons"]} == dict.fromkeys(reasons, 2)
    flagged = [row["doubt"] for row in mix(file, "--keep-doubtful").values() if row["language"] == "zh"]
    assert flagged == ["wrong-language"] * 2 and ["zh", "gf-src", 1, 1, 0] in mix.tables["rows"]
    with pytest.raises(InputError, match="would lose"):
        mix(file)


@pytest.mark.slow
def test_an_endpoint_translates_first_and_a_stopped_command_asks_nothing_twice(mix, tmp_path):
    def failing(body):
        return (500, {}) if len(server.requests) == 6 else translate(body)

    file, flags = source_file(tmp_path), ["--languages", "es,hi,Korean", "--concurrency", "1", "--retries", "0"]
    with scripted(failing) as server:
        with pytest.raises(ModelError, match="500"):
            mix(file, *flags, *server.flags)
        assert not (tmp_path / "mixed.jsonl").exists()
        with (tmp_path / "mixed.jsonl.work").open("a") as work:
            work.write('\n{"key": "cut o')
        rows = mix(file, *flags, *server.flags)
        assert len(server.requests) == 6 + 2  # the first batch of four was kept
        assert rows == mix(file, *flags, *server.flags, out="at-once.jsonl")
    assert len(rows) == 12 and rows["row-2/hi/gf-tgt"]["question"] == "Germany की currency क्या है?"
    assert {row["translator"] for row in rows.values()} == {"scripted"}


@pytest.mark.slow
def test_a_model_that_cannot_translate_writes_no_file(mix, tmp_path, tiny_lab, monkeypatch):
    monkeypatch.setattr(runner, "load_lab", lambda _: tiny_lab)
    with pytest.raises(InputError, match=r"No mixed question could be made: .* in row 2, row 3"):
        mix(source_file(tmp_path), "--languages", "ko")
    with (
        scripted(lambda _: completion("독일의 통화는 유로입니다.")) as server,
        pytest.raises(InputError, match="not ask"),
    ):
        mix(source_file(tmp_path), "--languages", "ko", *server.flags)
    assert not (tmp_path / "mixed.jsonl").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "has no translations.*--languages"),
        ("--share 50", "--share must be above 0"),
        ("--share nan", "share"),
        ("--share half", "--share takes numbers"),
        ("--conditions gf", "no condition 'gf'"),
        ("--languages en", "English is the source language"),
        ("--languages elvish", "Unknown language"),
        ("--split dev", "no row with the split 'dev'"),
        ("--out x.txt", "ends in one of"),
        ("--model m --endpoint http://127.0.0.1:1/v1 --endpoint-model m", "Leave out one"),
    ],
)
def test_bad_flags_are_refused_before_any_model_loads(mix, tmp_path, words, cause):
    with pytest.raises(InputError, match=cause):
        mix(source_file(tmp_path), *words.split())


def test_a_study_of_unmixed_questions_points_to_mix(tmp_path):
    with pytest.raises(InputError, match=r"canvas mix parallel\.csv --out"):
        load_questions(parallel_file(tmp_path))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_reads_back_the_same_and_runs_no_formula(suffix, tmp_path):
    rows = [
        Row(
            "=a",
            '"Imagine", 누가; 썼나요?',
            "=1+1 is what?",
            "두\n줄",
            ("-40", "a|b", "007"),
            "ko",
            "gf-src",
            "g",
            "dev",
        ),
        Row("b", "Who?", answers=("1989",), passage="@home", columns=(("share", "0.5"),)),
    ]
    path = tmp_path / f"rows{suffix}"
    path.write_bytes(question_file(rows, suffix))
    read = load_questions(path).rows
    assert read == rows and read[1].columns == rows[1].columns
    assert suffix in (".jsonl", ".xlsx") or not regex.search(r'(^|[,\t])"[=@-]', path.read_text("utf-8"), regex.M)


def test_the_first_format_is_read():
    rows = load_questions(SAMPLE / "mixed.jsonl").rows
    assert [row.condition for row in rows[:2]] == ["gf-src", "gf-tgt"] and dict(rows[0].columns)["mix_version"] == "1"


@pytest.mark.slow
def test_work_of_the_first_format_is_resumed(mix, tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    with scripted(translate) as server:
        assert len(mix(source_file(tmp_path), "--languages", "ko", *server.flags)) == 4
    assert not server.requests


def test_the_docs_have_every_reason():
    docs = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert not [name for name in REASONS if f"`{name}`" not in docs]


def test_a_named_column_that_the_file_lacks_is_refused_before_anything_loads(mix, tmp_path):
    file = write_table(tmp_path / "own.csv", ["english", "hindi"], ["Who made Tetris?", "Tetris किसने बनाया?"])
    with pytest.raises(InputError, match=r"no column 'hindu'\. Its columns are 'english', 'hindi'"):
        mix(file, "--column", "source_question=english", "--column", "target_question=hindu")
