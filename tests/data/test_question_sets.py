import hashlib
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby

import pytest

from canvas_core.data import downloads
from canvas_core.data.faults import find_faults, usable_part
from canvas_core.data.loader import load_questions
from canvas_core.data.rows import Row
from canvas_core.data.sets import select
from canvas_core.errors import InputError
from canvas_core.study.settings import Study
from tests.needs import shared_file


@pytest.fixture(scope="module")
def everyday():
    return load_questions("everyday")


@pytest.mark.parametrize("limit", [10, 20, 47, 200])
def test_a_sample_is_balanced_over_language_and_condition(everyday, limit):
    rows = select(everyday, Study(limit=limit))
    assert len(rows) == limit
    for key, kinds in ((lambda row: row.language, 10), (lambda row: row.condition, 2)):
        counts = Counter(map(key, rows)).values()
        assert len(counts) == kinds and max(counts) - min(counts) <= 1


def test_a_sample_depends_on_its_seed_alone_and_contains_smaller_ones(everyday):
    small, large, other = (set(select(everyday, Study(limit=n, seed=seed))) for n, seed in ((30, 1), (60, 1), (60, 2)))
    assert small < large != other


def test_filters_apply_and_rows_of_one_source_question_stand_together(everyday):
    rows = select(everyday, Study(languages=("Korean", "hi"), split="DEV"))
    assert set(rows) == {row for row in everyday.rows if row.language in ("ko", "hi") and row.split == "dev"}
    assert {len(list(same)) for _, same in groupby(rows, key=lambda row: row.source_question)} == {4}


@pytest.mark.parametrize(("settings", "cause"), [({"languages": ("fi",)}, "'fi'. It has: bn"), ({"split": "x"}, "dev")])
def test_a_filter_that_matches_nothing_says_what_there_is(everyday, settings, cause):
    with pytest.raises(InputError, match=cause):
        select(everyday, Study(**settings))


@pytest.mark.parametrize(
    ("name", "source", "rows"), [("everyday", "en", 1920), ("everyday", "es", 1728), ("word-order", "en", 384)]
)
def test_the_built_in_sets_have_no_faults(name, source, rows):
    questions = load_questions(name, source)
    assert (len(questions.rows), questions.faults) == (rows, {})


def test_each_fault_is_found_by_its_rule():
    def row(name, question="Peru की राजधानी?", target="पेरू की राजधानी?", answers=("Lima",)):
        return Row(name, question, "Capital of Peru?", target, answers, "hi")

    rows = [
        row("sound", "Peru ki rajdhani?"),
        row("no-question", ""),
        row("no-words", "04-1981"),
        row("wrong-language"),
        row("stray-script", target="पेरू की 首都?"),
        row("no-answer", answers=()),
        row("no-counterpart", target=None),
        row("not-mixed", "capital of Peru"),
    ]
    faults = find_faults(rows, "en", mistranslated={"wrong-language"})
    assert faults == {each.id: (each.id,) for each in rows[1:]}
    usable = [usable_part(each, faults.get(each.id, ())) for each in rows]
    assert [each and bool(each.target_question) for each in usable] == [1, None, None, 0, 0, 1, 0, 1]


def test_the_known_faults_of_codemixqa_are_found_in_a_file_given_by_path():
    questions = load_questions(shared_file("codemixqa/pairs_with_tgt.jsonl"))
    assert (questions.name, len(questions.rows), questions.stores_text) == ("codemixqa", 2880, False)
    assert questions.faults["597-force-Urdu"] == ("no-question",)
    assert questions.faults["1629-force-Marathi"] == ("no-words",)
    found = Counter((fault, row.language) for row in questions.rows for fault in questions.faults.get(row.id, ()))
    totals = Counter(fault for faults in questions.faults.values() for fault in faults)
    assert found["wrong-language", "bbc"] == totals["wrong-language"] == 320
    assert totals["not-mixed"] == 32
    chinese = [row for row in questions.rows if row.language != "zh" and "游戏副本" in row.target_question]
    assert chinese and all("stray-script" in questions.faults[row.id] for row in chinese)
    assert set(Counter((row.language, row.condition) for row in questions.rows).values()) == {80}


@pytest.fixture
def published(tmp_path, monkeypatch):
    """A file that a server on this machine publishes in the place of CodeMixQA."""
    file = tmp_path / "pairs.jsonl"
    file.write_text('{"question_cs": "What is 독일?"}\n', encoding="utf-8")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "CODEMIXQA_URL", f"http://127.0.0.1:{server.server_port}/pairs.jsonl")
        monkeypatch.setattr(downloads, "CODEMIXQA_SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
        monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
        yield file
        server.shutdown()


def test_the_download_is_kept_and_equals_the_file_by_path(published):
    by_path = load_questions(published)
    assert load_questions("codemixqa") == by_path and not by_path.stores_text
    published.unlink()
    assert load_questions("codemixqa") == by_path


@pytest.mark.parametrize(
    ("spoil", "cause"), [(lambda file: file.write_text("{}"), "hash"), (lambda f: f.unlink(), "404")]
)
def test_a_failed_download_says_how_to_give_a_path(published, spoil, cause):
    spoil(published)
    with pytest.raises(InputError, match=f"{cause}.*--data pairs_with_tgt.jsonl"):
        load_questions("codemixqa")
    assert not list((published.parent / "cache").iterdir())
