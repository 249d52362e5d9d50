"""The statistical parts, against slower and plainer ways to get the same numbers."""

from itertools import product

import numpy as np
import pytest

from canvas_core.tagging import switch_model
from canvas_core.tagging.lexicon import chat_spellings, plainer_forms
from canvas_core.tagging.romanised import Romanisation, romanisations
from canvas_core.tagging.spelling import SpellingModel, log_probabilities


def test_the_hidden_markov_model_equals_a_sum_over_all_paths():
    emitted = np.random.default_rng(0).uniform(0.1, 3, size=(5, 4))
    emitted[:, 0] = 1
    gaps = np.array(
        [switch_model.SENTENCE, switch_model.SPACE, switch_model.PAUSE, switch_model.JOINED, switch_model.SENTENCE]
    )
    steps = [switch_model._START, *switch_model._transitions()[gaps[1:]]]
    assert np.allclose(np.sum(steps, axis=2), 1)
    paths = np.array(list(product(range(4), repeat=5)))
    weights = np.array(
        [
            np.prod([steps[i][path[i - 1] if i else 0, path[i]] * emitted[i, path[i]] for i in range(5)])
            for path in paths
        ]
    )
    in_target = np.isin(paths, (1, 2)).astype(int)
    bonds = np.random.default_rng(1).uniform(0.1, 1, size=(5, 2, 2))
    bonds[0] = 1
    bound = weights * bonds[np.arange(1, 5), in_target[:, :-1], in_target[:, 1:]].prod(axis=1)
    assert switch_model.target_probabilities(emitted, gaps, bonds) == pytest.approx(bound @ in_target / bound.sum())
    assert switch_model.evidence(emitted[None], gaps)[0] == pytest.approx(np.log(weights[1:].sum() / weights[0]))


def test_a_spelling_model_prefers_its_own_kind_of_word_wherever_it_stands():
    models = [SpellingModel(["kata", "taka", "katak"] * 20), SpellingModel(["sheep", "peesh", "shesh"] * 20)]
    scores = log_probabilities(models, ["takata", "sheesh"])
    assert scores.argmax(axis=0).tolist() == [0, 1]
    assert log_probabilities(models, ["sheesh"])[:, 0] == pytest.approx(scores[:, 1])


@pytest.mark.parametrize(
    ("code", "word", "typed"),
    [
        ("hi", "करना", {"karna", "krna"}),
        ("hi", "नहीं", {"nahi", "nahin", "nhi"}),
        ("hi", "वाला", {"wala", "vala", "waala"}),
        ("hi", "समझना", {"samajhna"}),
        ("bn", "ভালো", {"bhalo", "valo"}),
        ("bn", "সময়", {"somoy", "shomoy"}),
        ("ta", "தமிழ்", {"thamizh", "tamil"}),
        ("ru", "хороший", {"khoroshiy", "horoshij", "xoroshii"}),
        ("el", "ευχαριστώ", {"efxaristo", "euxaristw", "efharisto"}),
        ("fa", "خانه", {"khane", "khaneh"}),
        ("fa", "کتاب", {"ketab"}),
    ],
)
def test_romanised_spellings(code, word, typed):
    entry = romanisations()[code]
    assert typed <= set(entry.typed(entry.respelled([word]), np.ones(1))[0])


def test_habits_add_up_and_keep_a_words_whole_frequency():
    entry = Romanisation(habits=[(0.5, "aa", "a"), (0.2, "v", "w")])
    spellings = dict(zip(*entry.typed(["vaala", "ke"], np.array([0.1, 0.3])), strict=True))
    assert spellings == pytest.approx({"vaala": 0.04, "vala": 0.04, "waala": 0.01, "wala": 0.01, "ke": 0.3})


@pytest.mark.parametrize(
    ("name", "word", "typed"),
    [("es", "quiero", {"kiero"}), ("es", "había", {"abía", "havía", "habia"}), ("id", "belum", {"blum", "blm"})],
)
def test_chat_respells_a_word_and_does_not_repeat_it(name, word, typed):
    entries = chat_spellings(name, [word], np.ones(1), slang=False)
    assert {form for forms, _ in entries for form in forms} == typed


@pytest.mark.parametrize(
    ("word", "forms"),
    [("goooal", ["goal", "gooal"]), ("jajsjaj", ["jajaja"]), ("ahahhaha", ["hahaha"]), ("hijaja", [])],
)
def test_plainer_forms(word, forms):
    assert plainer_forms(word) == forms
