"""The sets `cmu-qa` and `hinglish-top`: our additions, the download, and the publishers' files as a user's own."""

import hashlib
import json
import re
import threading
import tomllib
from collections import Counter
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from canvas_core.data import cmu_qa, hinglish_top, loader
from canvas_core.data.loader import load_questions
from canvas_core.data.rows import Row
from canvas_core.data.sets import QuestionSet
from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError
from canvas_core.study.settings import Study
from canvas_core.tasks.preparation import task_for
from canvas_core.tasks.questions.format import StoredAnswer
from tests.needs import shared_file

ADDITIONS = (ASSETS / "cmu_qa" / "additions.toml").read_text(encoding="utf-8")


def bare(text):
    return re.sub(r"\W+", "", text).casefold()


@pytest.fixture(scope="module")
def cmu():
    return load_questions(shared_file("cmu_qa"))


@pytest.fixture(scope="module")
def typed():
    files = shared_file("cmu_qa").glob("*.json")
    return {entry["id"]: entry for file in files for entry in json.loads(file.read_bytes())["questions"]}


def test_each_row_without_a_passage_is_kept_or_left_out_once(typed):
    topics = tomllib.loads(ADDITIONS).values()
    lists = [ids for topic in topics for asked in topic["questions"] for ids in asked["english"].values()]
    lists += [ids for topic in topics for ids in topic.get("left_out", {}).values()]
    general = sorted(number for number, entry in typed.items() if entry["context"] == "general")
    assert sorted(number for ids in lists for number in ids) == sorted(cmu_qa.splits()) == general


def test_the_additions_hold_none_of_the_publishers_questions(cmu, typed):
    assert "MODEL-WRITTEN" in ADDITIONS and not cmu.stores_text
    shipped = bare(ADDITIONS)
    assert [number for number, entry in typed.items() if bare(entry["query"]) in shipped] == []


def test_cmu_qa_has_both_splits_in_each_language_and_no_topic_in_both(cmu):
    sizes = Counter((row.split, row.language) for row in cmu.rows)
    assert (len(sizes), cmu.faults) == (6, {}) and min(sizes.values()) > 150
    assert min(Counter(row.split for row in cmu.rows).values()) >= 600
    assert max(Counter((row.group, row.language) for row in cmu.rows).values()) == 5
    for shared in (lambda row: row.group.split("/")[0], lambda row: row.source_question):
        assert len({(shared(row), row.split) for row in cmu.rows}) == len(set(map(shared, cmu.rows)))


def test_each_answer_of_cmu_qa_is_scored_right_and_the_question_said_back_is_not(cmu):
    for row in {row.answers: row for row in cmu.rows}.values():
        gold = row.gold("en")
        assert gold.answer_type == row.answer_type, row.id
        assert gold.accepts(f"The answer is {row.answers[0]}."), row.id
        assert not gold.accepts(row.question) and not gold.accepts(row.source_question), row.id


def test_hinglish_top_is_tuned_on_requests_that_its_test_file_lacks():
    questions = load_questions(shared_file("hinglish_top"))
    dev, test = ([row for row in questions.rows if row.split == split] for split in ("dev", "test"))
    assert (len(test), len(questions.labels), questions.stores_text) == (6513, 64, False)
    assert {row.id.split("-")[0] for row in dev} == {"train", "validation"}
    assert {row.group for row in dev}.isdisjoint(row.group for row in test)
    assert (test[0].id, test[0].answer_type, test[0].right_candidates) == ("test-2", "label", ("pause timer",))


@pytest.mark.parametrize(
    ("file", "name", "columns", "rows"),
    [
        ("cmu_qa/code_mixed_qa_test_batch3_answers.json", "cmu-qa", {"question": "query"}, 233),
        ("hinglish_top/validation.tsv", "hinglish-top", {"question": "cs_query", "answer": "domain"}, 1390),
    ],
)
def test_a_publishers_file_is_its_set_or_with_columns_a_users_own(file, name, columns, rows):
    own = load_questions(shared_file(file), columns=columns)
    assert (load_questions(shared_file(file)).name, own.name, len(own.rows)) == (name, shared_file(file).name, rows)
    assert all(row.question and row.answers for row in own.rows)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A small repository in the layout of Hinglish-TOP, which a server on this machine publishes in its place."""
    requests = {
        "test.tsv": [("Wake me at six", "che baje jagana", "CREATE_ALARM"), ("Hush it", "chup karao", "SILENCE_ALARM")],
        "validation.tsv": [("wake me at six .", "six baje uthana", "CREATE_ALARM")],
        "train.tsv": [('Play "Rain', '"Rain bajao', "PLAY_MUSIC")],
    }
    root, hashes = tmp_path / "repository", {}
    (folder := root / hinglish_top.PUBLICATION.folder).mkdir(parents=True)
    for file, lines in requests.items():
        text = "en_query\tcs_query\ten_parse\n" + "".join(f"{en}\t{cs}\t[IN:{intent} ]\n" for en, cs, intent in lines)
        (folder / file).write_bytes(text.encode())
        hashes[file] = hashlib.sha256(text.encode()).hexdigest()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        publication = replace(hinglish_top.PUBLICATION, url=f"http://127.0.0.1:{server.server_port}", files=hashes)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(loader, "_PUBLISHED", [(publication, hinglish_top.hinglish_top_rows)])
        monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
        yield root
        server.shutdown()


def test_the_download_equals_the_publishers_folder_and_is_kept(repository):
    questions = load_questions("hinglish-top")
    assert [(row.id, row.split, *row.answers) for row in questions.rows] == [
        ("test-2", "test", "create alarm"),
        ("test-3", "test", "silence alarm"),
        ("train-2", "dev", "play music"),
    ]
    assert load_questions(repository) == load_questions(repository / hinglish_top.PUBLICATION.folder) == questions
    next(repository.rglob("test.tsv")).unlink()
    assert load_questions("hinglish-top") == questions


def test_a_file_that_has_changed_is_refused(repository):
    next(repository.rglob("train.tsv")).write_text("en_query\tcs_query\ten_parse\n")
    with pytest.raises(InputError, match=r"another SHA-256 hash.*train\.tsv.*--data FOLDER"):
        load_questions("hinglish-top")
    with pytest.raises(InputError, match=r"not the train\.tsv of hinglish-top as it was published"):
        load_questions(repository)


@pytest.mark.parametrize(
    ("said", "hidden"),
    [("Vienna", False), ("Mozart was born in Austria", False), ('"MOZART ye desam lo puttadu" means', True)],
)
def test_a_run_keeps_no_answer_that_quotes_a_publishers_question(said, hidden):
    row = Row("1", "Wolfgang Mozart ye desam lo puttadu?", "In which country was Wolfgang Mozart born?")
    answer = StoredAnswer(text=said, finish="stop", correct=True)
    for stores_text in (True, False):
        task = task_for(QuestionSet("theirs", [row], {}, "", stores_text=stores_text), Study())
        kept = task.stored(row, answer)
        assert (kept.text != said, kept.quoted, kept.correct) == (*[hidden and not stores_text] * 2, True)
