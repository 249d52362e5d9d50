import io
import zipfile

import pytest

from canvas_core import InputError
from canvas_core.tasks.questions.format import read_run
from ui import uploads
from ui.hosting.host import ModelHost
from ui.uploads import MAX_ROWS, Upload, upload_of


@pytest.fixture(autouse=True)
def short_answers(monkeypatch):
    monkeypatch.setattr(uploads, "ANSWER_TOKENS", 2)


def table(folder, rows):
    path = folder / "mine.csv"
    path.write_text("question,answer\n" + "".join(f"Who wrote 햄릿 {n}?,=1+{n}\n" for n in range(rows)), "utf-8")
    return path


def test_a_stopped_study_resumes_and_its_download_is_a_run_folder(tiny_lab, tmp_path):
    upload, models = Upload(table(tmp_path, 20)), ModelHost(tiny_lab)
    for _ in upload.steps(models):
        upload.stopped = True
    assert 0 < upload.done < 20
    assert models.admission.counts()["running"] == 0

    upload.stopped = False
    list(upload.steps(models))
    zipfile.ZipFile(io.BytesIO(upload.archive())).extractall(tmp_path)
    run = read_run(tmp_path / "canvas-run")
    assert run.finished and len({record.id for record in run.records}) == 20
    assert "'=1+7" in (tmp_path / "canvas-run" / "rows.csv").read_text("utf-8-sig")


def test_a_long_study_gives_the_model_back_between_its_pieces(tiny_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "PIECE_SECONDS", 0)
    models, calls = ModelHost(tiny_lab), []
    stream = models.stream
    monkeypatch.setattr(models, "stream", lambda *args: calls.append(args) or stream(*args))
    upload = Upload(table(tmp_path, 20))
    assert len(list(upload.steps(models))) == len(calls) == 3
    assert upload.finished


def test_a_file_past_the_limit_points_to_the_command_line(tmp_path):
    with pytest.raises(InputError, match=f"{MAX_ROWS + 1} rows; the page takes {MAX_ROWS}.*canvas bench run"):
        Upload(table(tmp_path, MAX_ROWS + 1))


def test_only_its_token_finds_an_upload_and_discarding_leaves_nothing(tmp_path):
    upload = Upload(table(tmp_path, 1))
    assert upload_of(upload.token) is upload
    assert [upload_of(other) for other in ("yours", "", None, [upload.token])] == [None] * 4
    upload.discard()
    assert upload_of(upload.token) is None and not upload.folder.exists()
