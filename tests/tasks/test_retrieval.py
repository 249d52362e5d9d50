import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from benchmarks import xquad
from canvas_core import InputError
from canvas_core.cli import app, runner
from canvas_core.data.corpus import Corpus, load_corpus
from canvas_core.data.loader import load_questions
from canvas_core.data.sets import select
from canvas_core.study.settings import Study
from canvas_core.tasks import retrieval
from canvas_core.tasks.preparation import Search, prepared, task_for
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.report import build_report
from tests.needs import shared_file
from tests.tasks.studies import answers

PASSAGES = {"paris": "Paris is in France.", "whale": "Whales are mammals.", "hamlet": "Shakespeare wrote Hamlet."}
QUESTIONS = [
    {"id": "q1", "question": "Who wrote 햄릿 the play?", "answer": "Shakespeare", "passage_id": "hamlet"},
    {"id": "q2", "question": "Is a 鲸鱼 a fish?", "answer": "no", "passage_id": "paris"},
]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture(scope="module")
def embedder():
    return retrieval.Retriever(Corpus("", {}))._model


@pytest.fixture
def loaded_once(embedder, monkeypatch):
    monkeypatch.setattr(retrieval.Retriever, "_model", embedder)


@pytest.fixture
def run(tiny_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "load_lab", lambda *_: tiny_lab)
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, QUESTIONS)))
    (tmp_path / "p.csv").write_text("id;text\n" + "\n".join(map(";".join, PASSAGES.items())))

    def command(out, words=""):
        flags = f"bench run --data {tmp_path}/q.jsonl --max-new-tokens 4 --out {tmp_path}/{out} {words}"
        CliRunner().invoke(app, flags.replace("CORPUS", f"{tmp_path}/p.csv").split(), catch_exceptions=False)
        return read_run(tmp_path / out)

    return command


@pytest.mark.slow
def test_a_run_reads_the_best_passages_and_reports_their_recall(run, loaded_once, tiny_lab):
    plain, found = run("plain"), run("found", "--corpus CORPUS --top-k 2")
    records = {record.id: record for record in found.records}
    assert [records[name].retrieved[0] for name in ("q1", "q2")] == ["hamlet", "whale"]
    passage = "\n\n".join(PASSAGES[name] for name in records["q1"].retrieved)
    alone = tiny_lab.compare(QUESTIONS[0]["question"], passage=passage, max_new_tokens=4)
    assert records["q1"].answers["canvas"].text == alone.canvas.text
    assert answers(found) != answers(plain)

    def scoring(run, f1):
        def scored(record):
            replies = {name: reply.model_copy(update={"f1": f1[name]}) for name, reply in record.answers.items()}
            return record.model_copy(update={"answers": replies})

        return replace(run, records=tuple(map(scored, run.records)))

    before, after = {"base": 0.1, "canvas": 0.1, "rand": 0}, {"base": 0.5, "canvas": 0.75, "rand": 0}
    tables = build_report([scoring(plain, before), scoring(found, after)]).tables
    names = ("top_k", "base", "canvas", "gain", "passage_gain")
    rows = [[row[name] for name in names] for row in tables["retrieval"].records()]
    assert rows == [[0, 10, 10, 0, None], [2, 50, 75, 25, 40]]
    assert [tables["recall"].records()[0][name] for name in ("n", "recall_1", "recall_3")] == [2, 50, 100]


@pytest.mark.slow
def test_a_run_without_text_holds_none_and_resumes_only_as_it_began(run, loaded_once, tmp_path):
    with_text, without = run("with", "--corpus CORPUS"), run("without", "--corpus CORPUS --no-text")
    results = without.folder / "results-0001.jsonl"
    assert not any(word in results.read_text() for word in ("wrote", "Shakespeare", "mammals"))
    for open_, closed in zip(with_text.records, without.records, strict=True):
        assert open_.answers["base"].text != closed.answers["base"].text
        assert open_.answers["base"].logprob == closed.answers["base"].logprob

    results.write_text(results.read_text().splitlines(keepends=True)[0])
    assert answers(run("without", "--corpus CORPUS --no-text")) == answers(without)
    changes = {"--corpus CORPUS": "--no-text was True", "--no-text": "corpus hash was"}
    for words, cause in (changes | {"--corpus CORPUS --no-text --top-k 2": "--top-k was 1 and is now 2"}).items():
        with pytest.raises(InputError, match=cause):
            run("without", words)


@pytest.mark.slow
def test_the_end_of_a_long_passage_is_searched_too(loaded_once):
    long = "The committee met on Monday and approved the minutes. " * 30 + "Penguins cannot fly, but swim well. " * 12
    retriever = retrieval.Retriever(Corpus("", {"whale": PASSAGES["whale"], "long": long}))
    assert next(retriever.rankings(["Can penguins fly?"])).tolist() == [1, 0]


@pytest.mark.slow
def test_the_dialog_finds_the_passage_that_the_question_alone_cannot(loaded_once, tmp_path):
    whole, study = load_questions("dialogs"), Study()
    # Both ask which river a city is on, and only the dialog names the city.
    rivers = replace(whole, rows=[row for row in whole.rows if row.group in ("tr-de-en-travel", "ca-es-en-travel")])
    rows = select(prepared(rivers, study, tmp_path / "run", search=Search("dialogs", query="dialog")), study)
    assert {row.retrieved for row in rows if row.passage_id} == {("vienna",), ("lisbon",)}
    assert not any(row.passage for row in rows if row.condition == "topic")
    assert all(row.passage in task_for(whole, study).pose(row).around[0] for row in rows if row.passage)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--top-k 2", "--top-k needs --corpus"),
        ("--corpus nothing.csv", "There is no file"),
        ("--corpus CORPUS --top-k 4", "from 1 to 3"),
        ("--corpus CORPUS --query dialog", "needs a set of dialogs"),
        ("--corpus dialogs", "names the passage"),
        ("--tasks qa", "Only a set of dialogs"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_embedded(run, tiny_folder, monkeypatch, words, cause):
    monkeypatch.delattr(retrieval.Retriever, "_model")
    with pytest.raises(InputError, match=cause):
        run("out", words + f" --embedder {tiny_folder()}" * ("corpus" in words))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title\nA", 'heading "text"'),
        ("text\n", "no passages"),
        ("id,text\na,\n", "line 2 has no text"),
        ("id,text\na,b\na,c", "line 3 repeats the id"),
        ("text\n" + "x" * 8001, "line 2 has 8,001 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_corpus_is_named(tmp_path, content, cause):
    (tmp_path / "p.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        load_corpus(str(tmp_path / "p.csv"))


def test_a_question_file_may_bring_its_own_passages(tmp_path):
    def load(passage):
        (tmp_path / "q.csv").write_text(f"question,passage\nWho wrote 햄릿?,{passage}")
        return load_questions(tmp_path / "q.csv")

    assert load("He did.").rows[0].request(Study()).passage == "He did."
    assert load("He did.").sha256 != load("She did.").sha256


def test_spliced_xquad_questions_open_in_one_language_and_end_in_the_other(tmp_path):
    folder = shared_file("xquad")
    xquad.build(folder, tmp_path)
    rows, passages = (
        load_questions(tmp_path / "questions.jsonl").rows,
        load_corpus(f"{tmp_path}/passages.jsonl").passages,
    )
    wordings = {item.id: item.wordings for item in xquad.read_xquad(folder)[1]}
    assert (len(rows), len(passages)) == (3 * 1190, 240)
    for row in rows:
        pair = [wordings[row.id.partition("/")[0]][code] for code in ("en", row.language)]
        first, second = pair if row.condition == "source-first" else reversed(pair)
        assert (row.question[0], row.question[-1]) == (first[0], second[-1])
        assert row.answers[0].replace("\xa0", " ") in passages[row.passage_id]
