import io
import secrets
import zipfile

import pytest

from canvas_core import InputError
from canvas_core.data.loader import load_questions
from canvas_core.study.endpoint import Completion
from tests.mixing.pairs import TRANSLATIONS, parallel_file, source_file, write_table
from ui.hosting.host import ModelHost
from ui.upload import markup, store, study, work
from ui.upload.study import Upload


def add(*given):
    return store.add(secrets.token_hex(16), *given)


@pytest.fixture(autouse=True)
def short_answers(monkeypatch):
    monkeypatch.setattr(study, "ANSWER_TOKENS", 2)


@pytest.mark.slow
def test_parallel_questions_are_mixed_then_run_and_the_download_has_them(tiny_lab, tmp_path):
    upload, models = add(parallel_file(tmp_path)), ModelHost(tiny_lab)
    for _ in upload.steps(models):
        upload.stop()
    assert not upload.finished and upload.run is None
    upload = Upload(upload.folder, upload.record)  # as after a restart
    upload.resume()
    list(upload.steps(models))
    assert upload.finished and upload.done == 16
    zipfile.ZipFile(io.BytesIO(upload.archive())).extractall(tmp_path)
    mixed = tmp_path / "canvas-run" / "mixed.jsonl"
    assert load_questions(mixed).sha256 == upload.run.manifest.data.sha256
    assert add(mixed).mixer is None
    again = Upload(upload.folder, upload.record)
    again.load()
    assert again.mixer is None and markup.study(again) == markup.study(upload)


@pytest.mark.slow
def test_mixing_ends_when_the_visitor_leaves(tiny_lab, tmp_path, monkeypatch):
    upload = add(parallel_file(tmp_path))
    for _ in upload.steps(ModelHost(tiny_lab)):
        monkeypatch.setattr(study, "visitor_left", lambda: True)
    assert upload.unattended and (upload.mixer.done, upload.mixer.outcome) == (0, None)


@pytest.mark.slow
def test_the_pages_model_translates_questions_in_one_language(tiny_lab, tmp_path, monkeypatch):
    def replies(_lab, asks):
        return [Completion(TRANSLATIONS[ask.user.partition("\n\n")[2]]["hi"]) for ask in asks]

    monkeypatch.setattr(work, "_replies", replies)
    upload = add(source_file(tmp_path), "en", ["hi"])
    list(upload.steps(ModelHost(tiny_lab)))
    assert "Germany की currency क्या है?" in [record.texts.question for record in upload.run.records]


def test_what_the_page_cannot_mix_is_refused_at_once(tmp_path):
    many = write_table(tmp_path / "many.csv", ["source_question"], *([f"Who is number {n}?"] for n in range(51)))
    with pytest.raises(InputError, match="Mix with"):
        add(many)
    with pytest.raises(InputError, match=r"over 200 rows.*canvas mix"):
        add(many, "en", ["hi", "ko"])
