"""A verdict names its measure, counts in that measure, and is not given on too few questions."""

import re

import pytest

from tests.exports.runs import sample
from tests.results.test_pages import body, charts
from ui.results.library import Library


def runs_where(folder, change):
    """Twenty questions in Korean, twenty in Hindi and four in Chinese. `change` gives base's and CANVAS's scores."""

    def edit(number, row):
        row["group"], row["language"] = str(number), (["ko"] * 20 + ["hi"] * 20 + ["zh"] * 4)[number]
        base, canvas = (row["answers"]["base"] | scores for scores in change(number))
        row["answers"], row["placements"] = {"base": base, "canvas": canvas}, {"base": row["placements"]["base"]}

    return Library([sample(folder / "run", 44, edit)], shipped=()).runs()


@pytest.fixture(scope="module")
def shorter(tmp_path_factory):
    """In Korean the answers get shorter, which raises F1, and two of them become wrong."""

    def change(number):
        wordy = {"correct": True, "f1": 0.2}
        return wordy, {"correct": False, "f1": 0} if number < 2 else wordy | {"f1": 0.9} if number < 20 else wordy

    return runs_where(tmp_path_factory.mktemp("shorter"), change)


def verdict(runs, **address):
    return re.sub("<[^>]+>", "", body(runs, **address).partition("</header>")[0])


def test_one_language_names_its_measure_and_counts_in_it(shorter):
    right, f1 = (verdict(shorter, page="language", language="ko", **score) for score in ({}, {"score": "f1"}))
    assert re.search(r"no clear effect: −10.0 \(.*\) points in right answers, with 0 answers fixed and 2 broken", right)
    assert re.search(r"helps: \+61.0 \(.*\) points in F1, with 18 answers scoring higher and 2 lower", f1)


def test_every_page_goes_by_right_answers_unless_asked(shorter):
    assert "No method clearly helps</b> to get more answers right" in body(shorter, page="overview")
    for page, key in (("languages", "gain-by-language"), ("language", "gain-by-run"), ("models", "gain-by-run")):
        assert "right answers" in charts(shorter, page=page)[key].figure["layout"]["xaxis"]["title"]["text"]
    tests = charts(shorter, page="models")["significance"]
    assert "F1" in tests.title and "Fixed" not in tests.markup


def test_a_language_with_few_questions_is_not_said_to_show_no_effect(shorter):
    said = verdict(shorter, page="languages", score="f1")
    assert "In F1, CANVAS helps in Korean, has too few questions to judge by in Chinese" in said
    assert "no clear effect in the rest" in said
    assert "any language" not in verdict(shorter, page="languages")


def test_many_questions_in_all_are_not_enough_for_each_language(tmp_path):
    def edit(number, row):
        row["group"] = str(number)

    said = verdict(Library([sample(tmp_path / "run", 40, edit)], shipped=()).runs(), page="languages")
    assert "too few questions to judge by in any one language" in said and "no clear effect" not in said
