import io
import re
import shutil
import time
import zipfile
from functools import partial
from pathlib import Path

import pytest
from openpyxl import Workbook

from canvas_core import InputError, Lab
from canvas_core.data.loader import load_questions
from canvas_core.data_files import ASSETS
from canvas_core.progress import Abandoned, until
from canvas_core.study.settings import Study
from canvas_core.tasks.questions.format import read_run
from tests.ui.outside_methods import FILE
from ui.hosting.host import ModelHost
from ui.hosting.methods import MethodList
from ui.upload import markup, store, study, work
from ui.upload.questions import MAX_ROWS, typed_columns
from ui.uploads import for_the_page

KEY, OTHER_KEY = "a" * 32, "b" * 32


@pytest.fixture(autouse=True)
def kept(monkeypatch, tmp_path):
    monkeypatch.setattr(study, "ANSWER_TOKENS", 2)
    monkeypatch.setenv("CANVAS_UPLOADS", str(tmp_path / "kept"))
    return tmp_path / "kept"


def written(folder, text, name="mine.csv"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def table(folder, rows):
    return written(folder, "question,answer\n" + "".join(f"Who wrote 햄릿 {n}?,=1+{n}\n" for n in range(rows)))


def after_a_restart():
    store._IN_USE.clear()
    return store.upload_of(KEY)


def begun(path, models):
    upload = store.add(KEY, path)
    for _ in upload.steps(models):
        upload.stop()
        assert upload.status == "stopping"
    return upload


def test_a_stopped_study_resumes_after_a_restart_and_its_download_is_a_run_folder(tiny_lab, tmp_path):
    models = ModelHost(tiny_lab)
    assert begun(table(tmp_path, 8), models).done == 1
    assert models.admission.counts()["running"] == 0
    (tmp_path / "mine.csv").unlink()

    upload = after_a_restart()
    assert (upload.status, upload.done) == ("stopped", 1)
    upload.resume()
    assert [upload.done for _ in upload.steps(models)] == [3, 5, 7, 8]
    zipfile.ZipFile(io.BytesIO(after_a_restart().archive())).extractall(tmp_path)
    run = read_run(tmp_path / "canvas-run")
    assert run.finished and len({record.id for record in run.records}) == 8
    assert load_questions(tmp_path / "canvas-run" / "questions.jsonl").sha256 == run.manifest.data.sha256
    assert "'=1+7" in (tmp_path / "canvas-run" / "rows.csv").read_text("utf-8-sig")


def test_the_sample_of_a_kept_study_opens_and_runs(tiny_lab, tmp_path, kept):
    folder = store.add(KEY, table(tmp_path, 1)).folder
    shutil.copytree(Path(__file__).parents[1] / "samples" / "upload-v1", folder, dirs_exist_ok=True)
    upload = after_a_restart()
    assert (upload.record.name, upload.unattended) == ("questions.csv", True)
    list(upload.steps(ModelHost(tiny_lab)))
    assert (upload.status, {record.id for record in upload.run.records}) == ("finished", {"row-1", "row-2"})


def test_a_classification_opens_with_its_accuracy_and_questions_without_answers_have_none(tiny_lab, tmp_path):
    def tables(text):
        upload = store.add(KEY, written(tmp_path, text))
        list(upload.steps(ModelHost(tiny_lab)))
        return re.findall('<h3 class="subhead">(.*?)</h3>', markup.study(upload))

    assert tables("question,answer,answer_type\nA 가?,good,label\nB 나?,bad,label\n")[:2] == [
        "Accuracy",
        "Classification",
    ]
    assert "Accuracy" not in tables("question\nA 가?\n")


def test_named_columns_and_the_files_row_numbers_outlive_a_restart(tmp_path):
    path = written(tmp_path, 'id,"Typed, by hand"\n,A 가?\n\nmine,B 가?\n,C 가?\n')
    store.add(KEY, path, columns=typed_columns(" question=Typed, by hand; split= "))
    assert [row.id for row in after_a_restart().questions.rows] == ["row-2", "mine", "row-5"]


def test_a_study_goes_on_with_the_recommender_that_it_began_with(tiny_lab, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ui.upload.study.Study", partial(Study, recommender="restate"))
        begun(table(tmp_path, 3), ModelHost(tiny_lab))
    upload = after_a_restart()
    upload.resume()
    list(upload.steps(ModelHost(tiny_lab)))
    assert (upload.status, upload.done, upload.run.manifest.settings.recommender) == ("finished", 3, "restate")


def test_a_long_study_gives_the_model_back_between_its_pieces(tiny_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(work, "PIECE_SECONDS", 0)
    models, calls = ModelHost(tiny_lab), []
    stream = models.stream_in_turn
    monkeypatch.setattr(models, "stream_in_turn", lambda *args: calls.append(args) or stream(*args))
    upload = store.add(KEY, table(tmp_path, 5))
    assert len(list(upload.steps(models))) == len(calls) == 3
    assert upload.finished


def test_a_server_that_came_back_changed_says_so_and_keeps_the_rows(tiny_lab, tiny_folder, tmp_path):
    upload = begun(table(tmp_path, 3), ModelHost(tiny_lab))
    for models, cause in [
        (ModelHost(Lab.load(tiny_folder("qwen2"))), "model has changed"),
        (ModelHost(tiny_lab, methods=MethodList((f"{FILE}:halve",))), "methods or settings have changed"),
        (ModelHost.without_model(), "started without a model"),
    ]:
        upload.resume()
        list(upload.steps(models))
        assert (upload.status, upload.done) == ("stopped", 1)
        assert cause in upload.record.failure and "--" not in upload.record.failure


def test_a_damaged_study_says_so_and_can_be_deleted(tiny_lab, tmp_path):
    (begun(table(tmp_path, 3), ModelHost(tiny_lab)).folder / "manifest.json").write_text("{")
    shown = markup.study(after_a_restart())
    assert "is damaged" in shown and "Delete it for good" in shown and str(tmp_path) not in shown


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("q.csv", "question\n" + "Who?\n" * (MAX_ROWS + 1), f"201 rows; the page takes {MAX_ROWS}.*canvas bench run"),
        ("q.csv", "question\n" + "a\n" * 20_000, "more than 5,000 rows"),
        ("q.csv", "question\n1\n2\n", "No row of q.csv can be run: the question has no letters in row 2, row 3"),
        ("q.jsonl", (ASSETS / "dialogs" / "dialogs.jsonl").read_text("utf-8"), "holds dialogs"),
        ("q.csv", "question,mix_version,source_language\nA 가?,1,es\n", "Choose Spanish as the language to answer in"),
        ("q.csv", "source_question,target_question,language\n\nA?,B?,en\n", "In row 3, English is given"),
    ],
    ids=["rows", "many rows", "no words", "dialogs", "other source", "source as target"],
)
def test_a_file_that_cannot_run_is_refused_at_once_and_no_flag_is_named(tmp_path, kept, name, text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        store.add(KEY, written(tmp_path, text, name))
    assert "--" not in for_the_page(str(refusal.value)) and not kept.exists()


def test_a_small_workbook_cannot_fill_the_disk(tmp_path):
    book = Workbook()
    for row in (["question", "notes"], *[["Who wrote 햄릿?", "x" * 30_000]] * 100):
        book.active.append(row)
    book.save(tmp_path / "q.xlsx")
    with pytest.raises(InputError, match="more than 2,000,000 characters"):
        store.add(KEY, tmp_path / "q.xlsx")


def test_advice_for_a_terminal_is_dropped_and_the_cause_stays():
    assert for_the_page("a --b.csv is wrong. Mend it. Or leave out --source.") == "a --b.csv is wrong. Mend it."


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("q.csv", "question,answer\nA 가?,x\n12,y\n", "row 3"),
        ("q.csv", "My questions\n\nquestion,answer\nA 가?,x\n\n12,y\n", "row 6"),
        ("q.csv", 'question,answer\n"A\n가\n?",x\n12,y\n', "row 3 (line 5)"),
        ("q.csv", "sep=;\nquestion;answer\nA 가?;x\n12;y\n", "row 3 (line 4)"),
        ("q.jsonl", '{"question": "A 가?"}\n\n{"question": "12"}\n', "line 3"),
    ],
)
def test_a_row_is_named_as_its_file_shows_it_and_keeps_its_id(tmp_path, name, text, place):
    questions = load_questions(written(tmp_path, text, name))
    assert (questions.rows[1].where, questions.faults["row-2"]) == (place, ("no-words",))


@pytest.mark.parametrize(
    ("name", "text"), [("q.csv", "question\n" + "\n" * 50 + "A 가?\n"), ("q.jsonl", '{"question": "A 가?"}\n' * 50)]
)
def test_a_reading_ends_at_the_row_at_which_it_is_unwanted(tmp_path, kept, name, text):
    looks = []
    with pytest.raises(Abandoned), until(lambda: looks.append(1) or len(looks) == 10):
        store.add(KEY, written(tmp_path, text, name))
    assert len(looks) == 10 and not kept.exists()


def test_only_its_key_finds_an_upload_and_discarding_leaves_nothing(tmp_path, kept):
    upload = store.add(KEY, table(tmp_path, 1))
    number = str(store.uploaded_at(upload))
    assert store.upload_of(KEY) is store.upload_of(KEY, number) is upload
    assert [store.upload_of(other, number) for other in (OTHER_KEY, "*", "", None, [KEY])] == [None] * 5
    assert KEY not in upload.folder.name + (upload.folder / study.RECORD).read_text()
    upload.discard()
    assert store.upload_of(KEY) is None and list(kept.iterdir()) == []


def test_a_study_goes_when_its_time_is_over_and_nothing_else_does(tmp_path, kept, monkeypatch):
    folder = store.add(KEY, table(tmp_path, 1)).folder
    (kept / "notes").mkdir()
    end = time.time() + 3600 * store.KEPT_HOURS
    monkeypatch.setattr(time, "time", lambda: end - 600)
    store.sweep()
    assert after_a_restart().folder == folder
    monkeypatch.setattr(time, "time", lambda: end + 1)
    assert store.upload_of(KEY) is None
    store.sweep()
    assert [path.name for path in kept.iterdir()] == ["notes"]


@pytest.mark.parametrize(
    ("limit", "value", "key", "cause"),
    [
        ("MOST_PER_BROWSER", 1, KEY, "Delete one of yours first"),
        ("MOST_STUDIES", 1, OTHER_KEY, "no room"),
        ("MOST_BYTES", 100, OTHER_KEY, "no room"),
    ],
)
def test_past_a_bound_the_new_study_is_refused_and_the_old_one_goes_on(tmp_path, monkeypatch, limit, value, key, cause):
    monkeypatch.setattr(store, limit, value)
    first = store.add(KEY, table(tmp_path, 1))
    with pytest.raises(InputError, match=cause):
        store.add(key, table(tmp_path, 1))
    assert store.uploads_of(KEY) == [first] and first.status == "running"
