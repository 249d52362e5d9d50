import pytest

from canvas_core.data_files import ASSETS
from canvas_core.tagging.evaluation import LabelledSentence, parse_labelled, score
from tests.needs import shared_file


def test_macro_f1_by_hand():
    words = ["the", "cat", "고양이", "dog", "42", "Kim", "damage됨"]
    labels = ["source", "source", "target", "target", "source", "other", "source"]
    result = score([LabelledSentence(words, labels)], tagger="unicode")
    assert result.measures("source") == {"words": 4, "precision": 75, "recall": 75, "f1": 75}
    assert result.measures("target") == pytest.approx({"words": 2, "precision": 100, "recall": 50, "f1": 200 / 3})
    assert result.macro_f1 == pytest.approx((75 + 200 / 3) / 2)


def test_romanised_hindi_sample():
    sentences = parse_labelled((ASSETS / "tagging" / "romanised_hindi.jsonl").read_text(encoding="utf-8"))
    assert score(sentences, target="hi").macro_f1 >= 93.5


@pytest.mark.parametrize(("code", "least"), [("es", 97.5), ("de", 98), ("id", 95)])
def test_public_data(code, least):
    sentences = parse_labelled(shared_file(f"lid/{code}-en.jsonl").read_text(encoding="utf-8"))
    assert score(sentences, target=code).macro_f1 >= least
