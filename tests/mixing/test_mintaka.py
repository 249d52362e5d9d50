import json
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from canvas_core import InputError
from canvas_core.alignment.aligner import Aligner
from canvas_core.cli import app
from canvas_core.data import mintaka
from canvas_core.data.loader import load_questions, load_unmixed
from canvas_core.data.sets import select
from canvas_core.study.settings import Study
from canvas_core.tasks.preparation import prepared
from canvas_core.tasks.questions.format import read_run
from tests.cli.test_bench import invoke
from tests.endpoints import completion, scripted
from tests.mixing.pairs import TRANSLATIONS
from tests.needs import shared_file

KEPT = {
    "Who made Tetris II?": {
        "hi": "Tetris II किसने बनाया?",
        "ja": "テトリスIIを作ったのは誰？",
        "es": "¿Quién hizo Tetris II?",
    }
}


def entry(name="a", question="Who?", translations=None, complexity="generic", **answer):
    answer = {"answerType": "entity", "answer": None, "mention": "Someone"} | answer
    translations = translations or {"es": "¿Quién?"}
    return {
        "id": name,
        "question": question,
        "translations": translations,
        "answer": answer,
        "complexityType": complexity,
    }


def written(folder, *entries):
    (folder / "mintaka_dev.json").write_text(json.dumps(entries))
    return folder / "mintaka_dev.json"


@pytest.fixture
def small(tmp_path):
    return written(tmp_path, *(entry(f"q{at}", *each) for at, each in enumerate((TRANSLATIONS | KEPT).items())))


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(mintaka, "_alignments", lambda: tmp_path / "alignments")


def things(*labels):
    return [{"name": "Q1", "label": label} for label in labels]


@pytest.mark.parametrize(
    ("given", "gold", "right", "wrong"),
    [
        (
            {"answerType": "date", "answer": ["1956-10-20"], "mention": "20-Oct-56"},
            "October 20, 1956",
            ["20 October 1956", "On Oct 20th, 1956.", "1956-10-20"],
            ["1956", "October 21, 1956"],
        ),
        ({"answerType": "date", "answer": ["1963-25-01"], "mention": "25-Jan-63"}, "January 25, 1963", [], ["1963"]),
        ({"answerType": "date", "answer": ["2011-09"], "mention": "Sep-11"}, "September 2011", [], ["2011"]),
        ({"answerType": "date", "answer": ["323 BCE"], "mention": "56"}, "323 BCE", ["323 BC"], ["56"]),
        (
            {"complexity": "count", "answer": things("Ann", "Bo"), "mention": "Ann, Bo", "answerNum": 21},
            "21",
            ["Twenty-one people"],
            ["Ann, Bo", "2"],
        ),
        ({"complexity": "count", "mention": "None", "answerNum": 0}, "0", ["None.", "zero"], ["1"]),
        ({"complexity": "superlative", "answer": things("Nile"), "mention": "Nile", "answerNum": 7}, "Nile", [], ["7"]),
        ({"answerType": "boolean", "answer": [False], "mention": "No"}, "No", ["No, he did not."], ["Yes", "Not sure"]),
        ({"answerType": "boolean", "answer": [True], "mention": "Yes"}, "Yes", ["yes"], ["No"]),
        ({"answerType": "numerical", "answer": [2000000], "mention": "$2 million"}, "2000000", ["2 million"], ["2"]),
        ({"answerType": "numerical", "answer": ["Property:P1"], "mention": "5,100 votes"}, "5,100 votes", ["5100"], []),
        (
            {"answer": things({"en": "Real Madrid CF"}), "mention": " Real Madrid"},
            "Real Madrid CF",
            ["Real Madrid"],
            [],
        ),
        ({"answer": things("Utah", "Ohio"), "mention": "Utah\t, Ohio"}, "Utah, Ohio", ["Ohio and Utah"], ["Iowa"]),
        ({"answer": things(None), "mention": "Kevin"}, "Kevin", [], []),
    ],
)
def test_each_answer_type_gets_the_answers_that_are_right(tmp_path, given, gold, right, wrong):
    (row,) = load_unmixed(written(tmp_path, entry(**given)), "en")
    assert row.answers[0] == gold
    assert [reply for reply in right + wrong if row.gold("en").accepts(reply)] == right


def test_only_translations_that_keep_english_words_count_as_mixed_by_their_writers(small):
    (row,) = load_questions(small.parent).rows
    assert (row.id, row.question, row.target_question) == ("q2/hi/as-written", "Tetris II किसने बनाया?", None)


@pytest.mark.slow
def test_a_sample_is_that_of_the_whole_set_and_aligns_no_other_question(small, tmp_path, own_cache, monkeypatch):
    aligned, align = [], Aligner.align
    monkeypatch.setattr(Aligner, "align", lambda self, pairs: aligned.extend(pairs) or align(self, pairs))
    study = Study(languages=("hi",), limit=4)
    part = prepared(load_questions(small), study, tmp_path / "run")
    assert {pair.target for pair in aligned} == {"hi"}
    whole = mintaka.with_frames(load_questions(small), Study())
    assert len(aligned) == len(set(aligned)) == 9
    assert select(part, study) == select(whole, study) and part.sha256 == whole.sha256
    assert Counter(row.condition for row in whole.rows if row.language == "hi") == {
        "as-written": 1,
        "gf-src": 2,
        "gf-tgt": 2,
    }


@pytest.mark.slow
def test_a_sample_is_not_said_to_be_out_of_the_rows_mixed_so_far(small, tiny_folder, tmp_path, own_cache, caplog):
    caplog.set_level("INFO")
    for data, said in ((small, "mintaka: 2 rows."), ("everyday", "everyday: 2 of 1,920 rows.")):
        study = ["--data", data, "--limit", 2, "--max-new-tokens", 2, "--out", tmp_path / said[:7]]
        done = CliRunner().invoke(app, ["bench", "run", *map(str, study), "--model", str(tiny_folder())])
        assert done.exit_code == 0 and said in caplog.messages


@pytest.mark.slow
def test_a_run_without_its_questions_is_scored_again_in_the_frames_too(small, tmp_path, own_cache):
    run, out = tmp_path / "run", tmp_path / "out"
    with scripted(lambda _: completion("Someone")) as server:
        invoke("run", "--data", small, "--languages", "hi", "--no-questions", "--out", run, *server.flags)
    invoke("score", run, "--data", small, "--scorer", "chrf", "--out", out)
    found = {(record.condition, record.answers["base"].scores["chrf"]) for record in read_run(out).records}
    assert found == {(condition, 100) for condition in ("as-written", "gf-src", "gf-tgt")}


def test_the_download_equals_the_file_by_path_and_a_failure_says_what_to_do(small, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
        try:
            monkeypatch.setattr(mintaka, "URL", f"http://127.0.0.1:{server.server_port}/gone.json")
            with pytest.raises(InputError, match=r"404.*--data mintaka_dev\.json"):
                load_questions("mintaka")
            monkeypatch.setattr(mintaka, "URL", f"http://127.0.0.1:{server.server_port}/{small.name}")
            assert load_questions("mintaka") == load_questions(small)
        finally:
            server.shutdown()


def test_a_damaged_entry_is_named(tmp_path):
    with pytest.raises(InputError, match="row 2 is not in Mintaka's layout: see its 'answer'"):
        load_questions(written(tmp_path, entry(), entry("b") | {"answer": 3}))


def test_the_published_questions_all_have_answers_and_each_is_in_one_split():
    rows = load_unmixed(shared_file("mintaka"), "en")
    assert len(rows) == 8 * 1500 and all(row.answers for row in rows)
    splits = Counter(split for _, split in {(row.group, row.split) for row in rows})
    assert splits.total() == 1500 and min(splits["dev"], splits["test"]) > 700
    assert all(row.answers[0].isdecimal() for row in rows if dict(row.columns)["complexity"] == "count")
