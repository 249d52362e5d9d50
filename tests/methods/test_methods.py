"""Methods as outsiders write, name, fit and get them wrong."""

import inspect
import json
import re
import shlex
import shutil
import sys
import unicodedata
from functools import partial
from pathlib import Path

import pytest
import torch
from pytest import approx
from safetensors.torch import save_file

from benchmarks.plain import Plain
from benchmarks.tiny_models import save_tiny_model
from canvas_core import (
    Choice,
    Comparison,
    Edit,
    InputError,
    Lab,
    MethodError,
    Request,
    Steering,
    fitted_by,
    load_method,
    save_method,
)
from canvas_core.cli import main
from canvas_core.methods.catalogue import BUILT_IN

QUESTION = "Germany의 수도는 어디인가요?"
ROWS = [
    Request(question=QUESTION, source_question="What is the capital?", target_question="수도는 어디인가요?"),
    Request(question="Who wrote 그 책?", source_question="Who wrote the book?", target_question="누가 그 책을 썼나요?"),
]
ROOT = Path(__file__).parents[2]
SCALE = (
    "from canvas_core import Edit\n"
    "def scale(question, factor: float = 0.5, layers: tuple[int, ...] = (3,)):\n"
    "    return Edit(question.tagged('target'), layers, apply=lambda layer, hidden: hidden * factor)\n"
)


def scale(question, factor: float = 0.5):
    return Edit(question.tagged("target"), [3], apply=lambda layer, hidden: hidden * factor)


@pytest.fixture
def canvas(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["canvas", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, *capsys.readouterr()

    return run


def test_the_docs_methods_run_from_outside_the_package(canvas, tmp_path):
    page = (ROOT / "docs/extending.md").read_text("utf-8").partition("\n## A method\n")[2].partition("\n## ")[0]
    for source, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(source, "utf-8")
    model = save_tiny_model(tmp_path / "model", num_hidden_layers=26)
    results = []
    for line in re.findall(r"^canvas (.*)", page, re.MULTILINE):
        more = ["--json", "--max-new-tokens", 4] if line.startswith("ask") else []
        code, out, err = canvas(*shlex.split(line), "--model", model, "--dtype", "float32", *more)
        assert code == 0, err
        results += [Comparison.from_dict(json.loads(out))] if more else []

    edited, fitted, chosen = results
    for result, name in ((edited, "halve"), (edited, "nudge"), (fitted, "shift")):
        assert result.variants[name].logprobs != approx(result.base.logprobs, abs=1e-3)
    assert (edited.methods["nudge"].settings, fitted.edits["shift"].layers) == ({"strength": 0.5}, (16,))
    assert (fitted.methods["shift"].fit.data, fitted.methods["shift"].fit.rows) == ("everyday", 24)
    assert min(chosen.variants["surer"].logprobs) == max(min(each.logprobs) for each in chosen.variants.values())


def test_a_method_is_in_the_result_its_json_and_its_curves(tiny_lab):
    seen = []
    methods = {"scale": scale, "idle": seen.append, "pick": "thorough"}
    first, *_, result = tiny_lab.stream(QUESTION, max_new_tokens=4, gold="Berlin", rand=True, methods=methods)
    assert list(first.variants) == list(result.variants) == ["base", "canvas", "rand", "scale", "idle", "pick"]
    assert [result.variants[name] for name in ("base", "canvas", "rand")] == [result.base, result.canvas, result.rand]
    assert (result.variants["idle"], list(result.edits)) == (result.base, ["canvas", "rand", "scale"])
    assert (result.done, result.recommended, result.variants["scale"].f1) == (True, None, 0)
    base, scaled = (result.anchor_bias.details[name].to_source for name in ("base", "scale"))
    assert scaled[:3] == base[:3] and scaled[3:] != base[3:]
    assert Comparison.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == result
    (question,) = seen
    assert (question.source, question.target, question.text) == ("en", "ko", QUESTION)
    assert (question.states[2].shape, question.depth) == ((len(result.tokens), 48), 8)

    recommended = tiny_lab.compare(QUESTION, max_new_tokens=4, recommend=True, recommender="thorough").recommended
    (batched, _) = tiny_lab.compare_many([result.request, "Who wrote it?"], methods=methods)
    for chosen in (result.variants["pick"], batched.variants["pick"]):
        assert (chosen.token_ids, chosen.reason) == (recommended.token_ids, recommended.reason)


def test_a_first_release_result_has_variants():
    result = Comparison.from_dict(json.loads((ROOT / "tests/samples/result-v1.json").read_bytes()))
    assert (result.variants["base"], result.variants["canvas"]) == (result.base, result.canvas)
    assert result.edits["canvas"].layers == tuple(range(result.first_layer, result.last_layer + 1))


def test_a_method_cannot_spoil_the_other_variants(tiny_lab):
    def wipe(question):
        for states in question.states:
            states *= 0

    with_it, without = (tiny_lab.compare(QUESTION, max_new_tokens=4, methods=each) for each in ([wipe], None))
    assert (with_it.canvas, with_it.anchor_bias.base) == (without.canvas, without.anchor_bias.base)


def test_every_way_of_naming_a_method_finds_it(tiny_lab, tmp_path, monkeypatch):
    (tmp_path / "my_methods.py").write_text(SCALE)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[canvas_lab.methods]\nshrink = my_methods:scale\n")
    monkeypatch.syspath_prepend(tmp_path)
    methods = [
        partial(scale, factor=0.1),
        f"{tmp_path}/my_methods.py:scale,factor=0.1,layers=[3],name=by path",
        "my_methods:scale,name=by module,factor=0.1",
        "shrink,factor=0.1",
        "canvas,alpha=0.2,name=weak",
        "canvas",
        "rand",
    ]
    result = tiny_lab.compare(QUESTION, max_new_tokens=3, methods=methods)
    assert list(result.variants) == ["base", "canvas", "rand", "scale", "by path", "by module", "shrink", "weak"]
    for name in ("by path", "by module", "shrink"):
        assert result.variants[name].logprobs == approx(result.variants["scale"].logprobs, abs=1e-4)
        assert result.methods[name].settings == {"factor": 0.1, "layers": [3]}
    weak = tiny_lab.compare(QUESTION, max_new_tokens=3, steering=Steering(alpha=0.2)).canvas
    assert result.variants["weak"].logprobs == approx(weak.logprobs, abs=1e-4)


def test_the_description_changes_with_the_source_and_not_with_its_place(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])

    def described(name, source):
        (tmp_path / name).write_text(source)
        return load_method(f"{tmp_path / name}:scale").info

    assert described("a.py", SCALE) == described("b.py", SCALE) != described("a.py", SCALE.replace("*", "/"))


def test_a_request_cannot_name_code(tiny_lab, tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit")
    for field in ("method", "methods"):
        with pytest.raises(InputError, match=field):
            Request(question=QUESTION, **{field: f"{tmp_path}/mine.py:x"})
    with pytest.raises(InputError, match="no recommender"):
        tiny_lab.stream(QUESTION, recommend=True, recommender=f"{tmp_path}/mine.py:x")


def asks_text(case):
    yield "Why?"


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (lambda _: 1 / 0, r"ZeroDivisionError: division by zero \(test_methods.py, line"),
        (lambda question: question.states[0], "returned a Tensor"),
        (lambda question: question.tagged("korean"), "never 'korean'"),
        (lambda _: Edit(layers=[1]), "needs a function"),
        (lambda _: Edit(apply=max), "at least one layer"),
        (lambda _: Edit(layers=3, apply=max), "a range or a list"),
        (lambda _: Edit(layers=range(20, 25), apply=max), "layer 20, but this model has layers 0 to 7"),
        (lambda _: Edit([0, 1], [1], apply=max), "True or False for each"),
        (lambda _: Edit(layers=[1], add=torch.ones(48)), r"shape \[48\], where a tensor of shape \[1, 48\]"),
        (
            lambda _: Edit(layers=[1], apply=lambda _, hidden: hidden.mean(0)),
            r"`apply` returned a tensor of shape \[48\]",
        ),
        (lambda _: Edit(layers=[1], after=lambda _, hidden: None), "`after` returned NoneType"),
        (lambda _: Edit(layers=[1], before=lambda _, hidden: hidden / 0), "NaN or infinite"),
        (lambda _: Edit(layers=[1], generated=lambda hidden: hidden), "TypeError"),
        (lambda case: case.answers["nobody"], "KeyError"),
        (lambda case: Choice("Berlin", "mine", "I know."), "must return a Choice"),
        (asks_text, "yielded a str"),
    ],
)
def test_a_faulty_method_is_named_and_leaves_the_model_as_it_was(tiny_lab, method, cause):
    before = tiny_lab.compare(QUESTION, max_new_tokens=3)
    with pytest.raises(MethodError, match=f"The method 'mine' failed.*{cause}"):
        tiny_lab.compare(QUESTION, max_new_tokens=3, methods={"fine": scale, "mine": method})
    assert tiny_lab.compare(QUESTION, max_new_tokens=3).variants == before.variants


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        (["halve"], "no method 'halve'.*canvas, .*direction, .*rand"),
        (["mine.py"], "file.py:function"),
        (["gone.py:scale"], "no file"),
        (["mine.py:other"], "no function 'other'"),
        (["broken.py:scale"], "'broken.py:scale' failed. SyntaxError"),
        (["no_such_package:scale"], "ModuleNotFoundError"),
        (["mine.py:scale,size=2"], "no setting 'size'. It has: factor, layers"),
        (["mine.py:scale,factor=big"], "cannot use factor='big'"),
        (["mine.py:scale", "mine.py:scale,factor=2"], "'scale' is taken"),
        (["canvas,alpha=0.2"], "'canvas' is taken"),
        (["mine.py:scale,name=base"], "'base' is taken"),
        (["direction"], "canvas fit --method direction"),
        (["gone.safetensors"], "no file"),
        (["cut.safetensors"], "damaged"),
        (["foreign.safetensors"], "not a file that `canvas fit` wrote"),
        (["newer.safetensors"], "format 2.*Upgrade"),
    ],
)
def test_a_bad_name_is_refused_before_the_model_loads(canvas, methods, cause):
    Path("mine.py").write_text(SCALE)
    Path("broken.py").write_text("def scale(")
    Path("cut.safetensors").write_bytes(b"\x10\x00")
    save_file({}, "foreign.safetensors")
    save_file({}, "newer.safetensors", {"canvas_lab": '{"format_version": 2}'})
    code, _, err = canvas("ask", QUESTION, "--model", "/no/such", *(f"--method={each}" for each in methods))
    assert code == 2
    assert re.search(cause, err)


def test_the_readable_form_shows_each_method_as_text(canvas, tiny_folder):
    Path("mine.py").write_text(SCALE)
    flags = ["--method", "mine.py:scale,name=[bold]x", "--method", "restate", "--max-new-tokens", 2]
    code, out, _ = canvas("ask", QUESTION, "--model", tiny_folder(), *flags)
    assert (code, out.count("[bold]x"), "\nrestate " in out) == (0, 2, True)


def test_direction_is_the_mean_difference_and_serves_only_its_model(tiny_lab, tiny_folder, tmp_path):
    plain = Plain(tiny_folder(), device=tiny_lab.info.device)
    gaps = [plain.states(row.source_question)[1].mean(1) - plain.states(row.target_question)[1].mean(1) for row in ROWS]
    gap = sum(gaps) / 2
    fitted, file = tiny_lab.fit("direction", ROWS), tmp_path / "new/direction.safetensors"
    assert torch.allclose(fitted.weights["en ko"], gap.cpu(), atol=1e-3)
    save_method(fitted, file)
    assert load_method(file).info == fitted.info != tiny_lab.fit("direction", ROWS[:1]).info

    def by_hand(question):
        return Edit(question.tagged("target"), range(5, 8), apply=lambda layer, hidden: hidden + 0.7 * gap[layer])

    for question in (QUESTION, "What is 埃及?"):
        result = tiny_lab.compare(question, max_new_tokens=3, methods=[f"{file},alpha=0.7", by_hand])
        assert result.variants["direction"].logprobs == approx(result.variants["by_hand"].logprobs, abs=1e-3)
        assert result.variants["direction"].logprobs != approx(result.base.logprobs, abs=1e-2)
    with pytest.raises(InputError, match=r"'direction' was fitted for .*llama.*, not for .*qwen2"):
        Lab.load(tiny_folder("qwen2")).stream(QUESTION, methods=[file])
    with pytest.raises(InputError, match="revision 123"):
        fitted.check_ready(tiny_lab.info.model_copy(update={"revision": "123"}))
    with pytest.raises(InputError, match="exists already"):
        save_method(fitted, file)


def trained(data, steps: int = 2):
    bias = torch.zeros(48, requires_grad=True, device=data.network.device)
    for mixed, source, _ in [*data] * steps:
        (mixed.states[3].mean(0) * bias - source.states[3].mean(0)).square().sum().backward()
    return {"bias": bias.grad}


@fitted_by(trained)
def learned(question, weights):
    return Edit(layers=[3], add=weights["bias"][None])


def test_a_fit_step_may_use_gradients_and_its_settings_are_then_fixed(tiny_lab):
    fitted = tiny_lab.fit(load_method(learned, steps=1), ROWS)
    assert torch.allclose(2 * fitted.weights["bias"], tiny_lab.fit(learned, ROWS).weights["bias"], rtol=1e-4, atol=1e-3)
    assert tiny_lab.compare(QUESTION, max_new_tokens=1, methods=fitted).methods["learned"].settings == {"steps": 1}
    with pytest.raises(InputError, match="fixed by fitting"):
        load_method(fitted, steps=3)


@pytest.mark.parametrize(
    ("method", "rows", "out", "cause"),
    [
        ("restate", "question,source_question,target_question\nHi 너,Hi you,안녕 너\n", "a.safetensors", "no fit step"),
        ("direction", "question\nHi 너\n", "a.safetensors", "both counterparts"),
        (
            "direction",
            "question,source_question,target_question\nHi 너,Hi you,안녕 너\n",
            "a.pt",
            "ends in .safetensors",
        ),
    ],
)
def test_fit_refuses_before_the_model_loads(canvas, method, rows, out, cause):
    Path("rows.csv").write_text(rows, "utf-8")
    code, _, err = canvas("fit", "--method", method, "--data", "rows.csv", "--out", out, "--model", "/no/such")
    assert (code, cause in err, Path(out).exists()) == (2, True, False)


def test_a_fitted_file_moves_with_its_code(tiny_lab, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "old").mkdir()
    source = "from canvas_core import fitted_by\n@fitted_by(lambda data: {})\ndef idle(question, weights): pass\n"
    (tmp_path / "old/mine.py").write_text(source)
    fitted = tiny_lab.fit(f"{tmp_path}/old/mine.py:idle", ROWS)
    save_method(fitted, tmp_path / "old/weights/idle.safetensors")
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert load_method(tmp_path / "new/weights/idle.safetensors").info == fitted.info


@pytest.mark.slow
def test_a_file_fitted_in_format_1_works(real_lab):
    result = real_lab.compare(QUESTION, max_new_tokens=2, methods=[ROOT / "tests/samples/direction-v1.safetensors"])
    assert result.methods["direction"].fit.data == "everyday"
    assert result.variants["direction"].logprobs != approx(result.base.logprobs, abs=1e-3)


def test_decomposed_text_gives_the_result_of_its_composed_form(tiny_lab):
    def result(form):
        question, korean = (unicodedata.normalize(form, text) for text in ("Café 수도 is where now?", "수도는 어디?"))
        override = (question.index("where"), question.index(" now"), "target")
        options = {"source_question": "Where?", "target_question": korean, "passage": korean, "overrides": [override]}
        return tiny_lab.compare(question, max_new_tokens=3, rand=True, **options).model_copy(update={"seconds": 0})

    composed = result("NFC")
    assert result("NFD") == composed
    assert "".join(piece.text for piece in composed.pieces() if piece.tag == "target").strip() == "수도where"
    with pytest.raises(InputError, match="not a span"):
        tiny_lab.stream("Cafe\u0301 어디", overrides=[(0, 9, "target")])


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_list_of_built_in_methods_says_what_their_files_do(name):
    method, about = load_method(name), BUILT_IN[name]
    assert about == inspect.getmodule(method.function).ABOUT._replace(chooses=method.chooses)
    assert load_method(method.function).sha256 == method.sha256
