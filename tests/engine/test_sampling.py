import pytest
import torch
from pytest import approx

from canvas_core import InputError, Request, Steering
from canvas_core.engine.decoding import next_tokens, sampling_for

QUESTION = "Who wrote 오만과 편견?"
WARM = {"temperature": 1.5, "top_p": 0.95, "max_new_tokens": 5}


def ids(result):
    return {name: answer.token_ids for name, answer in result.variants.items()}


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1, 1, [0.5, 0.3, 0.15, 0.05]),
        (0.5, 1, [0.685, 0.247, 0.062, 0.007]),
        (1, 0.7, [0.625, 0.375, 0, 0]),
        (1e-300, 1, [1, 0, 0, 0]),
    ],
)
def test_draws_follow_the_distribution_and_report_the_models_own_probability(temperature, top_p, expected):
    probabilities, sampling = torch.tensor([0.5, 0.3, 0.15, 0.05]), sampling_for("", temperature, top_p, 0)
    tokens, logprobs = next_tokens(probabilities.log().expand(2000, 4), {row: (sampling, row) for row in range(2000)})
    assert [tokens.count(token) / 2000 for token in range(4)] == approx(expected, abs=0.03)
    assert logprobs == approx(probabilities[tokens].log().tolist(), abs=1e-5)


def test_questions_do_not_share_their_draws():
    sampled = {row: (sampling_for(f"Question {row}", 1, 1, 0), 0) for row in range(8)}
    assert len(set(next_tokens(torch.zeros(8, 1000), sampled)[0])) > 4


def test_variants_that_change_nothing_draw_the_same_answer(tiny_lab):
    bases = set()
    for seed in range(3):
        result = tiny_lab.compare(QUESTION, steering=Steering(alpha=0), rand=True, seed=seed, **WARM)
        assert result.steered
        assert len(set(ids(result).values())) == 1
        bases.add(result.base.token_ids)
    assert len(bases) == 3


def test_the_batch_does_not_change_a_draw(tiny_lab):
    requests = [
        Request(question="Which 강 flows by?", max_new_tokens=2),
        Request(question=QUESTION, seed=4, **WARM),
        Request(question="What is 埃及?", seed=5, **WARM),
    ]
    alone = [ids(tiny_lab.compare(**dict(request))) for request in requests]
    assert [ids(result) for result in tiny_lab.compare_many(requests)] == alone
    assert alone[1] != ids(tiny_lab.compare(QUESTION, max_new_tokens=5))
    lens = tiny_lab.lens(QUESTION, seed=4, **WARM)
    assert tuple(token.id for token in lens.answers["canvas"]) == alone[1]["canvas"]


def test_top_p_without_a_temperature_is_remarked_on(tiny_lab):
    assert any("top_p has no effect" in note for note in tiny_lab.compare(QUESTION, max_new_tokens=1, top_p=0.5).notes)


@pytest.mark.parametrize("bad", [{"temperature": -1}, {"temperature": float("nan")}, {"top_p": 0}, {"top_p": 1.1}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Request(question=QUESTION, **bad)
