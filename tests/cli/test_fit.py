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
