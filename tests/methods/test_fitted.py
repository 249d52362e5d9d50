"""The built-in methods that are fitted: what they learn, stopping and resuming, and the weights that ship."""

import shutil
from itertools import product

import pytest
import torch
from pytest import approx

from benchmarks.plain import Plain
from canvas_core import Choice, InputError, Lab, MethodError, Request, load_method, save_method
from canvas_core.engine import pipeline
from canvas_core.engine.presets import PRESETS
from canvas_core.engine.teacher_forcing import forced_pass
from canvas_core.methods import catalogue
from canvas_core.methods.builtin import canvas_tuned
from canvas_core.methods.distillation import aligned
from canvas_core.methods.fitting import TrainingSet, Tried, try_edits
from canvas_core.methods.prompts import source_examples
from canvas_core.methods.registry import for_model, read_weights

THINGS = {"book": "책", "song": "노래", "poem": "시", "letter": "편지"}
ROWS = [
    Request(
        question=mixed, source_question=f"Who wrote the {ours}?", target_question=f"누가 {theirs} 썼나요?", target="ko"
    )
    for ours, theirs in THINGS.items()
    for mixed in (f"Who wrote the {theirs}?", f"누가 {ours} 썼나요?")
]
FITTED = ("canvas-tuned", "direction", "incline", "learned")


@pytest.fixture(scope="module")
def lab(tiny_folder):
    return Lab.load(tiny_folder(), trainable=True)


def test_a_forced_pass_gives_the_probabilities_of_decoding(lab):
    results = lab.compare_many([row.but(max_new_tokens=2 + at) for at, row in enumerate(ROWS[:3])])
    prompts = [lab.network.prompt(row.instruction, row.question, 0) for row in ROWS[:3]]
    answers = [result.base.token_ids for result in results]
    for result, forced in zip(results, forced_pass(lab.network, prompts, answers, [2]), strict=True):
        ids = result.base.token_ids
        assert forced.logprobs[range(len(ids)), ids].tolist() == approx(result.base.logprobs, abs=1e-3)


def test_learned_answers_as_for_the_source_question_and_leaves_one_language_alone(lab):
    fitted = lab.fit(load_method("learned", epochs=60, rate=0.05, matching=0), ROWS)

    def taught(case):
        answer = yield from case.ask(case.request.source_question, examples=source_examples("en"))
        return Choice(answer, "taught", "")

    results = lab.compare_many([row.but(max_new_tokens=1) for row in ROWS], methods=[fitted, taught])
    same = {
        name: sum(each.variants[name].token_ids == each.variants["taught"].token_ids for each in results)
        for name in ("base", "learned")
    }
    assert same["learned"] >= len(ROWS) - 1 > same["base"]
    assert fitted.fit.languages == ("ko",)
    for question in ("Who wrote the book?", "누가 책을 썼나요?"):
        result = lab.compare(question, max_new_tokens=4, methods=fitted)
        assert (result.variants["learned"], result.edits) == (result.base, {})


TYPED = Request(question="Mozart ye desam lo puttadu?", source_question="In which country was Mozart born?")


def test_learned_needs_no_target_counterpart_and_can_go_on_from_an_earlier_fit(lab, tmp_path):
    with pytest.raises(InputError, match="both counterparts"):
        lab.fit("direction", [TYPED])
    save_method(first := lab.fit(load_method("learned", epochs=4, rate=0.05), ROWS), path := tmp_path / "a.safetensors")
    second = lab.fit(load_method("learned", rate=1e-4, start=str(path)), [TYPED])
    assert 0 < (second.weights["up"] - first.weights["up"]).abs().max() < 2e-4 < first.weights["up"].abs().max()
    with pytest.raises(MethodError, match="these layers and this rank"):
        lab.fit(load_method("learned", rank=2, start=str(path)), [TYPED])


def test_learned_moves_only_the_known_words_toward_their_english(lab):
    fitted = lab.fit(load_method("learned", lowest=50), ROWS)
    question = pipeline.unread(lab.network, TrainingSet(lab.network, []).mixed(TYPED))
    own = question.embed(question.ids)
    moved = fitted(question).apply(0, own) - own
    changed = "".join(token for token, row in zip(question.tokens, moved, strict=True) if row.any())
    assert changed.replace(" ", "") == "yedesamloputtadu"
    last = max(place for place, (start, _) in enumerate(question.offsets) if start < TYPED.question.index("?"))
    toward = question.embed(" born")[-1] - own[last]
    assert torch.cosine_similarity(moved[last], toward, dim=0) == approx(1, abs=1e-4)
    assert 0 not in fitted.with_settings({"lexicon": 0})(question).layers


def test_a_switched_phrase_is_aligned_at_its_end(real_lab):
    texts = ("Who wrote 햄릿 in London?", "Who wrote Hamlet in London?")
    mixed, source = (real_lab.network.prompt("Be brief.", text, 0) for text in texts)
    *after, (ours, theirs) = aligned(mixed, source, 0)
    assert (texts[0][: mixed.offsets[ours][1]], texts[1][: source.offsets[theirs][1]]) == (
        "Who wrote 햄릿",
        "Who wrote Hamlet",
    )
    assert [mixed.ids[mixed.span.start + at] for at, _ in after] == list(source.ids[source.span.stop :])


def test_a_stopped_fit_goes_on_to_the_same_weights(lab, tmp_path):
    method, work, said = load_method("learned", epochs=8), tmp_path / "learned.work", []

    def stop(progress):
        if progress.message.startswith("Training step 3"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lab.fit(method, ROWS, on_progress=stop, checkpoint=work)
    with pytest.raises(InputError, match="another method, model, data or setting"):
        lab.fit(method, ROWS[1:], checkpoint=work)
    resumed = lab.fit(method, ROWS, on_progress=lambda step: said.append(step.message), checkpoint=work)
    assert [each for each in said if "step" in each] == ["Training step 3 of 4", "Training step 4 of 4"]
    whole = lab.fit(method, ROWS)
    assert resumed.weights["up"].abs().max() > 0
    assert all(torch.allclose(each, resumed.weights[name], atol=1e-5) for name, each in whole.weights.items())

    for damaged in (b"", b"text", work.read_bytes()[:200]):
        work.write_bytes(damaged)
        with pytest.raises(InputError, match="is damaged"):
            lab.fit(method, ROWS, checkpoint=work)


def test_training_says_what_it_lacks(lab, tiny_folder):
    with pytest.raises(MethodError, match="trainable=True"):
        Lab.load(tiny_folder(), device="cpu").fit("learned", ROWS)
    with pytest.raises(MethodError, match="None of the questions mixes"):
        lab.fit("learned", [ROWS[0].but(question="Who wrote the book?")])


def test_incline_maps_a_target_questions_last_state_toward_the_sources(lab, tiny_folder):
    weights, plain = lab.fit("incline", ROWS).weights, Plain(tiny_folder(), device=lab.info.device)
    assert weights["layers"].tolist() == [4, 5, 6, 7]
    source, target = (
        plain.model(plain.encode(text)[0], output_hidden_states=True).hidden_states[5][0, -1].cpu()
        for text in (ROWS[0].source_question, ROWS[0].target_question)
    )
    mapped = target + target @ weights["down"][0].float() @ weights["up"][0].float()
    assert torch.dist(mapped, source) < 0.5 * torch.dist(target, source)


def test_edits_are_judged_by_the_gold_answer_or_else_the_source_questions(real_lab):
    known = Request(
        question="What is the capital of France, 친구?",
        source_question="What is the capital of France?",
        target_question="프랑스의 수도는?",
    )
    data = TrainingSet(
        real_lab.network, [known.but(gold="Paris"), known.but(gold="Rome"), known.but(question="Is 비 wet?")]
    )
    tried = try_edits(data, {"idle": lambda _: None, "ruin": load_method("rand", alpha=1, span=100)})
    assert (tried.base.tolist(), tried.edited[:, 0].tolist()) == ([1, 0, 0], [1, 0, 0])


def test_tuned_canvas_steers_only_where_that_helped(lab, monkeypatch):
    # The fourth candidate mends the rows in English grammar, and breaks the others.
    base = torch.tensor([0.0, 1] * 4)
    edited = torch.stack([1 - base if at == 3 else base for at in range(6)], dim=1)
    monkeypatch.setattr(canvas_tuned, "try_edits", lambda *_: Tried(base, edited))
    fitted = lab.fit("canvas-tuned", ROWS)
    results = lab.compare_many([row.but(max_new_tokens=1) for row in ROWS], methods=fitted)
    assert ["canvas-tuned" in each.edits for each in results] == [True, False] * 4
    tuned, paper = results[0].edits["canvas-tuned"], results[0].edits["canvas"]
    assert (tuned.layers, tuned.alpha) == (paper.layers, approx(paper.alpha / 3))


def test_a_built_in_name_finds_the_weights_that_ship_for_its_model(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "FITTED", tmp_path)
    published = Lab(lab.network, lab.info.model_copy(update={"name": "some/model", "revision": "first"}))
    fitted = published.fit("direction", ROWS)
    save_method(fitted, tmp_path / "some--model/direction.safetensors")
    shutil.copytree(tmp_path / "some--model", tmp_path / "other--model")

    later = Lab(lab.network, published.info.model_copy(update={"revision": "second"}))
    result = later.compare(ROWS[0].question, max_new_tokens=1, methods="direction,alpha=0.5,name=half")
    assert (result.edits["half"].alpha, result.methods["half"].sha256) == (0.5, fitted.sha256)
    for unknown in (lab.info, published.info.model_copy(update={"template": "{question}"})):
        with pytest.raises(InputError, match=r"comes fitted only for other/model, some/model\. Run `canvas fit"):
            for_model(load_method("direction"), unknown)


@pytest.mark.parametrize(("model", "name"), [*product(PRESETS, FITTED), ("HuggingFaceTB/SmolLM3-3B", "learned")])
def test_the_shipped_weights_were_fitted_for_their_model(model, name):
    header, _ = read_weights(catalogue.shipped_files(name)[model])
    assert (header.fit.model, header.method, header.name) == (model, name, name)
    assert name != "learned" or {"hi", "ta", "te"} <= set(header.fit.languages)
