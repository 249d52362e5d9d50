"""What holds for any text: the words reproduce it, and every token gets the tag that its characters call for."""

import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import ByteLevelBPETokenizer, SentencePieceUnigramTokenizer, Tokenizer

from canvas_core import reply_language
from canvas_core.tagging import TAGGERS, languages, project, tag
from tests.conftest import SMALLEST_REAL_MODEL

FRAGMENTS = [
    *("the", "capital", "de", "Spain", "país", "Hauptstadt", "kya", "l'", "수도는", "里最大的", "はどこ", "क्या", "ہے"),
    *(
        "мир",
        "ที่",
        "π",
        "İ",
        "ß",
        "ﷺ",
        "ｶﾞ",
        "e\u0301",
        "\u0301",
        "\u200d",
        "\xad",
        "👩🏽‍🔬",
        "42",
        "http://a.b",
        "`",
        "'",
    ),
    *(" ", " ", " ", "\n", "\x1c", "\x85", "\u3000", ".", "?", "-", "<|im_end|>"),
]
texts = (
    st.lists(st.sampled_from(FRAGMENTS) | st.text(st.characters(codec="utf-8"), max_size=5), min_size=1, max_size=14)
    .map("".join)
    .filter(str.strip)
)
codes = st.sampled_from(["en", "es", "de", "hi", "ur", "zh", "ja", "ko", "ru", "mr", "ha"]) | st.sampled_from(
    list(languages())
)
pairs = st.tuples(codes, st.none() | st.just("und") | codes).filter(lambda pair: pair[0] != pair[1])
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@seeded
@given(texts, pairs, st.just("default") | st.sampled_from(TAGGERS))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_words_reproduce_any_text(text, pair, tagger):
    tagging = tag(text, *pair, tagger=tagger, source_question="the capital", target_question="el país")
    end = 0
    for word in tagging.words:
        assert end <= word.start < word.end
        assert not text[end : word.start].strip()
        assert text[word.start : word.end] == word.text
        assert 0.5 <= word.confidence <= 1
        end = word.end
    assert not text[end:].strip()
    assert (tagging.target is None) == all(word.tag != "target" for word in tagging.words)
    assert tagging.target != tagging.source
    json.dumps(tagging.to_dict(), allow_nan=False)


ACCENTED = [
    "É.",
    "ή",
    "が",
    "한국",
    "Việt",
    "l'été",
    "5é",
    "mi_país",
    "@josé",
    "й",
    "\u0958",
    "≠",
    "(´•̀_•́)",
    "কো",
    "آب",
]


@seeded
@given(st.lists(st.sampled_from([*FRAGMENTS, *ACCENTED * 3]), min_size=1, max_size=10).map("".join).filter(str.strip))
def test_decomposed_text_tags_as_composed_text_does(text):
    def reading(form):
        given = unicodedata.normalize(form, text)
        tagging = tag(given)
        assert all(given[word.start : word.end] == word.text for word in tagging.words)
        words = [(unicodedata.normalize("NFC", word.text), word.tag, word.confidence) for word in tagging.words]
        return tagging.target, words, reply_language(given)

    assert reading("NFD") == reading("NFC")


@pytest.fixture(scope="module", params=["byte-level", "sentencepiece"])
def tokenizer(request):
    """Trained on the fragments, so that tokens straddle words and, byte-level, split characters."""
    corpus = ["".join(FRAGMENTS[start : start + 4]) for start in range(len(FRAGMENTS))] * 3
    if request.param == "byte-level":
        trained = ByteLevelBPETokenizer()
        trained.train_from_iterator(corpus, vocab_size=380, show_progress=False)
    else:
        trained = SentencePieceUnigramTokenizer()
        trained.train_from_iterator(corpus, 200, show_progress=False, special_tokens=["<unk>"], unk_token="<unk>")
    return trained


def tag_by_definition(tagging, start, end):
    kinds = {
        (word.tag, unicodedata.category(tagging.text[index])[0])
        for word in tagging.words
        for index in range(max(start, word.start), min(end, word.end))
    }
    if kinds & {("target", "L"), ("target", "M")}:
        return "target"
    return "source" if ("source", "L") in kinds else "other"


@seeded
@given(texts.filter(lambda text: "Cn" not in map(unicodedata.category, text)))  # Python and regex know the same letters
def test_every_token_gets_exactly_one_tag(tokenizer, text):
    tagging, offsets = tag(text), tokenizer.encode(text).offsets
    assert project(tagging, offsets) == [tag_by_definition(tagging, *span) for span in offsets]


def test_projection_counts_only_letters_and_target_marks():
    tagging = tag("it's\u0301 का!", tagger="unicode")
    offsets = [(-3, 1), (2, 3), (4, 5), (3, 7), (7, 8), (8, 12), (1, 1), (-3, -1)]
    assert project(tagging, offsets) == ["source", "other", "other", "target", "target", "other", "other", "other"]


@pytest.mark.slow
def test_token_counts_with_a_real_tokenizer():
    tokenizer = Tokenizer.from_pretrained(SMALLEST_REAL_MODEL)
    with (Path(__file__).parents[1] / "samples" / "compare_smollm2_135m.jsonl").open("rb") as file:
        for case in map(json.loads, file):
            tagging = tag(case["question"])
            tags = project(tagging, tokenizer.encode(case["question"]).offsets)
            assert (tagging.target, tags.count("source"), tags.count("target")) == (
                case["target"],
                case["source_tokens"],
                case["target_tokens"],
            )
