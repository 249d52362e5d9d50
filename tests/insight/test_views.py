"""The sweep, the lens and the forms, each against a direct computation."""

import math

import pytest
import torch
from pytest import approx

from benchmarks.plain import Plain
from canvas_core import InputError, Lab

QUESTION = "Germany의 수도는 어디인가요?"
COUNTERPARTS = {"source_question": "What is the capital of Germany?", "target_question": "독일의 수도는 어디인가요?"}
TOKENS = 6


@pytest.fixture(scope="module")
def plain(tiny_folder, tiny_lab):
    return Plain(tiny_folder(), device=tiny_lab.info.device)


def tags(lab, question=QUESTION):
    return [token.tag for token in lab.compare(question, max_new_tokens=1).tokens]


def test_the_sweep_equals_one_plain_run_per_alpha_in_one_batch(tiny_lab, plain):
    options = COUNTERPARTS | {"steering": {"first_layer": 2}}
    usual = tiny_lab.compare(QUESTION, max_new_tokens=1, **options)
    passes = []
    with tiny_lab.network.module.register_forward_hook(lambda *_: passes.append(1)):
        sweep = tiny_lab.sweep(QUESTION, max_new_tokens=TOKENS, **options)
    assert len(passes) <= 1 + TOKENS
    assert [point.alpha for point in sweep.points] == approx([step / 10 for step in range(11)])
    assert (sweep.kind, sweep.canvas_alpha) == ("matched", approx(usual.alpha))

    for point in sweep.points:
        expected = plain.canvas(QUESTION, tags(tiny_lab), TOKENS, range(2, 8), point.alpha)
        with expected.edit():
            hidden = plain.states(QUESTION)[0]
        normalised = plain.anchor_bias(hidden, **COUNTERPARTS).cpu() / (1 - torch.tensor(usual.anchor_bias.mu))
        assert point.answer.token_ids == expected.answer.ids
        assert point.probability == approx(math.exp(sum(expected.answer.logprobs)), rel=1e-2)
        assert point.curve == approx(normalised.tolist(), abs=2e-3)
        assert point.anchor_bias == approx(float(normalised[4:].mean()), abs=1e-3)
    assert len({point.answer.token_ids for point in sweep.points}) > 1


@pytest.mark.parametrize("family", ["llama", "cohere", "gemma2", "qwen3_5_text"])
def test_the_lens_equals_norm_and_head_on_each_blocks_output(tiny_folder, family):
    lab = Lab.load(tiny_folder(family))
    plain = Plain(tiny_folder(family), device=lab.info.device)
    scale = {"cohere": lambda logits: logits * 0.5, "gemma2": lambda logits: 30 * torch.tanh(logits / 30)}
    lens = lab.lens(QUESTION, max_new_tokens=TOKENS)
    steered = plain.canvas(QUESTION, tags(lab), TOKENS)
    with steered.edit():
        steered_outputs = plain.states(QUESTION)[1]
    expected = {
        "base": (plain.states(QUESTION)[1], plain.generate(QUESTION, TOKENS)),
        "canvas": (steered_outputs, steered.answer),
    }

    for name, (outputs, answer) in expected.items():
        with torch.inference_mode():
            logits = plain.model.lm_head(plain.model.model.norm(outputs))
            best = scale.get(family, lambda same: same)(logits).softmax(-1).max(-1)
        guesses = lens.guesses[name]
        assert [[guess.id for guess in layer[:-1]] for layer in guesses] == best.indices.tolist()
        assert [guess.probability for layer in guesses for guess in layer[:-1]] == approx(
            best.values.flatten().tolist(), abs=1e-3
        )
        # At the top layer, the answer position says the answer's first token.
        assert (guesses[-1][-1].id, guesses[-1][-1].probability) == (
            answer.ids[0],
            approx(math.exp(answer.logprobs[0]), abs=1e-3),
        )
        assert tuple(token.id for token in lens.answers[name]) == answer.ids
        assert [math.log(token.probability) for token in lens.answers[name]] == approx(answer.logprobs, abs=2e-3)
    base, canvas = (answer.ids for _, answer in expected.values())
    assert lens.parts_at == next((i for i in range(min(len(base), len(canvas))) if base[i] != canvas[i]), None)


@pytest.mark.slow
def test_the_lens_spells_whole_answers_and_colours_by_language(real_lab):
    question = "Who painted 별이 빛나는 밤?"
    lens, result = real_lab.lens(question, max_new_tokens=20), real_lab.compare(question, max_new_tokens=20)
    assert "".join(token.text for token in lens.answers["base"]).strip() == result.base.text
    assert lens.parts_at == 0
    assert [lens.guesses[name][-1][-1].tag for name in ("base", "canvas")] == ["target", "source"]


def test_the_lens_of_an_unsteered_question_is_the_same_on_both_sides(tiny_lab):
    lens = tiny_lab.lens("Who wrote it?", max_new_tokens=2)
    assert lens.guesses["base"] == lens.guesses["canvas"]
    assert lens.parts_at is None


def test_the_forms_have_their_plain_answers_and_places_on_the_axis(tiny_lab, plain):
    other = "What is the capital of 독일?"
    forms = tiny_lab.forms(QUESTION, other_frame=other, max_new_tokens=TOKENS, **COUNTERPARTS)
    source, target = (plain.states(text)[0].mean(1) for text in COUNTERPARTS.values())

    def path(text):
        return (
            ((plain.states(text)[0].mean(1) - target) * (source - target)).sum(1) / (source - target).square().sum(1)
        ).tolist()

    for form, text in zip(
        dict(forms).values(),
        [COUNTERPARTS["source_question"], QUESTION, other, COUNTERPARTS["target_question"]],
        strict=True,
    ):
        assert form.question == text
        assert form.answers["base"].token_ids == plain.generate(text, TOKENS).ids
        assert form.paths["base"] == approx(path(text), abs=1e-4)
    for form in (forms.mixed, forms.other_frame):
        steered = plain.canvas(form.question, tags(tiny_lab, form.question), TOKENS)
        assert form.answers["canvas"].token_ids == steered.answer.ids
        with steered.edit():
            assert form.paths["canvas"] == approx(path(form.question), abs=1e-4)
    assert tiny_lab.forms(QUESTION, max_new_tokens=1, **COUNTERPARTS).other_frame is None


@pytest.mark.parametrize(
    ("view", "options", "cause"),
    [
        ("sweep", {"question": "Who wrote it?"}, "all English"),
        ("sweep", {"alphas": [2]}, "alpha"),
        ("sweep", {"alphas": []}, "1 to 41"),
        ("sweep", {"alphas": [0.5] * 41, "max_new_tokens": 300}, "limit is 12,000"),
        ("lens", {"question": "Who " + "한" * 100}, "lens shows 256"),
        ("forms", {}, "both counterparts"),
        ("forms", {"source_question": "Same?", "target_question": "Same?"}, "no axis"),
    ],
)
def test_a_view_that_cannot_be_made_says_why(tiny_lab, view, options, cause):
    with pytest.raises(InputError, match=cause):
        getattr(tiny_lab, view)(**{"question": QUESTION} | options)
