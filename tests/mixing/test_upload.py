import io
import zipfile

import pytest

from canvas_core import InputError
from canvas_core.backends.endpoint import Completion
from canvas_core.tasks.loading import load_questions
from tests.mixing.pairs import TRANSLATIONS, parallel_file, source_file, write_table
from ui import uploads
from ui.hosting.host import ModelHost
from ui.upload import mixing
from ui.uploads import Upload


@pytest.fixture(autouse=True)
def short_answers(monkeypatch):
    monkeypatch.setattr(uploads, "ANSWER_TOKENS", 2)


@pytest.mark.slow
def test_parallel_questions_are_mixed_then_run_and_the_download_has_them(tiny_lab, tmp_path):
    upload, models = Upload(parallel_file(tmp_path)), ModelHost(tiny_lab)
    for _ in upload.steps(models):
        upload.stopped = True
    assert not upload.finished and upload.run is None
    upload.stopped = False
    list(upload.steps(models))
    assert upload.finished and upload.done == 16
    zipfile.ZipFile(io.BytesIO(upload.archive())).extractall(tmp_path)
    mixed = tmp_path / "canvas-run" / "mixed.jsonl"
    assert load_questions(mixed).sha256 == upload.run.manifest.data.sha256
    assert Upload(mixed).mixer is None


@pytest.mark.slow
def test_the_pages_model_translates_questions_in_one_language(tiny_lab, tmp_path, monkeypatch):
    def replies(_lab, asks):
        return [Completion(TRANSLATIONS[ask.user.partition("\n\n")[2]]["hi"]) for ask in asks]

    monkeypatch.setattr(mixing, "_replies", replies)
    upload = Upload(source_file(tmp_path), "en", ["hi"])
    list(upload.steps(ModelHost(tiny_lab)))
    assert "Germany की currency क्या है?" in [record.texts.question for record in upload.run.records]


def test_what_the_page_cannot_mix_is_refused_at_once(tmp_path):
    many = write_table(tmp_path / "many.csv", ["source_question"], *([f"Who is number {n}?"] for n in range(51)))
    with pytest.raises(InputError, match="Mix with"):
        Upload(many)
    with pytest.raises(InputError, match=r"over 200 rows.*canvas mix"):
        Upload(many, "en", ["hi", "ko"])
