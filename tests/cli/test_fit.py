import pytest
from typer.testing import CliRunner

from canvas_core import InputError, load_method
from canvas_core.cli import app, fit


def test_a_file_in_the_way_is_refused_at_once_and_replaced_only_when_asked(tiny_lab, tmp_path, monkeypatch):
    (out := tmp_path / "direction.safetensors").write_text("mine")
    words = ["fit", "--method", "direction", "--data", "everyday", "--limit", "2", "--out", str(out)]
    monkeypatch.setattr(fit, "load_lab", None)
    with pytest.raises(InputError, match=r"exists already.*--overwrite"):
        CliRunner().invoke(app, words, catch_exceptions=False)
    assert out.read_text() == "mine"
    monkeypatch.setattr(fit, "load_lab", lambda *_, **__: tiny_lab)
    CliRunner().invoke(app, [*words, "--overwrite"], catch_exceptions=False)
    assert load_method(str(out)).weights and list(tmp_path.iterdir()) == [out]


def test_named_columns_are_for_the_files_and_not_for_a_built_in_set_beside_them(tiny_lab, tmp_path, monkeypatch):
    (file := tmp_path / "own.csv").write_text(
        "mixed,english,korean\nWho wrote 햄릿?,Who wrote Hamlet?,누가 햄릿을 썼나요?\n", "utf-8"
    )
    named = ("question=mixed", "source_question=english", "target_question=korean")
    words = ["fit", "--method", "direction", "--data", str(file), "--data", "everyday", "--limit", "1"]
    words += ["--out", str(tmp_path / "direction.safetensors"), *(f"--column={each}" for each in named)]
    monkeypatch.setattr(fit, "load_lab", lambda *_, **__: tiny_lab)
    assert "on 2 rows of own.csv and everyday" in CliRunner().invoke(app, words, catch_exceptions=False).output
