import json
import sys

import pytest

from canvas_core import Steering
from canvas_core.cli import main

QUESTION = "Germany의 수도는 어디인가요?"


@pytest.fixture
def ask(monkeypatch, capsys, tiny_folder):
    def run(*arguments):
        model = ["--model", str(tiny_folder()), "--dtype", "float32", "--max-new-tokens", "4"]
        monkeypatch.setattr(sys, "argv", ["canvas", "ask", *model, *arguments])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, *capsys.readouterr()

    return run


def test_json_is_the_apis_result_and_the_log_names_the_model(ask, tiny_lab):
    code, out, err = ask(QUESTION, "--json", "--rand", "--alpha", "0.5", "--span", "50")
    expected = tiny_lab.compare(QUESTION, max_new_tokens=4, rand=True, steering=Steering(alpha=0.5, span=50)).to_dict()
    assert code == 0
    assert json.loads(out) | {"seconds": 0} == expected | {"seconds": 0}
    assert f"Using {tiny_lab.info.name}" in err


def test_the_readable_form_keeps_markup_and_escapes_as_text(ask):
    code, out, _ = ask("[bold]Who[/bold] \x1b[31m 누구?", "--gold", "x")
    assert code == 0
    assert "[bold]Who[/bold] \\x1b[31m 누구?" in out
    assert all(label in out for label in ("Korean", "α =", "in-context estimate", "Base", "CANVAS", "F1"))
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ([" "], 2, "empty"),
        ([QUESTION, "--alpha-min", "0.9"], 2, "min α"),
        ([QUESTION, "--model", "/no/such"], 1, "unknown"),
    ],
)
def test_errors_are_one_message(ask, arguments, code, cause):
    exit_code, out, err = ask(*arguments)
    assert (exit_code, out) == (code, "")
    assert err.startswith("Error: ")
    assert cause in err
