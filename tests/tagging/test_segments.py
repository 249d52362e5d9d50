import unicodedata

import pytest
import regex

from canvas_core import reply_language
from canvas_core.tagging import tag
from canvas_core.tagging.segments import segment


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("damage되었나요?", ["damage", "되었나요", "?"]),
        ("2016년", ["2016", "년"]),
        ("コーヒーを飲む", ["コーヒー", "を", "飲", "む"]),
        ("क्\u200dया किताब", ["क्\u200dया", "किताब"]),
        ("می\u200cروم", ["می\u200cروم"]),
        ("cafe\u0301s", ["cafe\u0301s"]),
        ("don't l’eau Cooke's", ["don't", "l’", "eau", "Cooke's"]),
        ("https://example.org/a?b=1의 뜻", ["https://example.org/a?b=1", "의", "뜻"]),
        ("(see www.example.org).", ["(", "see", "www.example.org", ")", "."]),
        ("col·lecció PARAL·LEL kg·m", ["col·lecció", "PARAL·LEL", "kg", "·", "m"]),
        ("Oʻzbekiston bog‘cha", ["Oʻzbekiston", "bog‘cha"]),
        ('צה״ל צה"ל ինչո՞ւ', ["צה״ל", 'צה"ל', "ինչո՞ւ"]),
        ("$5 or $6", ["$", "5", "or", "$", "6"]),
        (r"$\text{tres}$", ["$", r"\text", "{", "tres", "}", "$"]),
        ("planet(s)", ["planet", "(", "s", ")"]),
    ],
)
def test_pieces(text, pieces):
    assert [text[piece.start : piece.end] for piece in segment(text)] == pieces


@pytest.mark.parametrize(
    "piece",
    [
        *("1,234.5", "21st", "1990s", "२०२२", "👩🏽‍🔬", "🇰🇷", "1️⃣", "π", "\u3164"),
        *("https://example.org/que", "example.com/hola", "ana@example.org", "@hola_amigo"),
        *("`la casa`", "```\nuna cosa\n```", "mi_casa", "getElementById", "np.zeros(3)", "main.py", "arr[i]", "C++"),
        *("$x^2 + y$", r"\(\frac{a}{b}\)", r"$$\sum_i x_i$$", r"\alpha"),
        *("<|im_end|>", '<a href="x">', "</b>", "&amp;"),
    ],
)
def test_what_is_not_language_is_one_other_word(piece):
    words = tag(f"What is {piece} for?").words
    assert [(word.text, word.tag) for word in words[2:4]] == [(piece, "other"), ("for", "source")]


def test_a_greek_letter_among_greek_words_is_a_word():
    assert [word.tag for word in tag("η πρωτεύουσα of Spain").words] == ["target", "target", "source", "source"]


@pytest.mark.parametrize(
    "face",
    [
        *("¯\\_(ツ)_/¯", "¯_(ツ)_/¯", "ツ", "ಠ_ಠ", "(ノಠ益ಠ)ノ彡┻━┻", "ʕ•ᴥ•ʔ", "(づ｡◕‿‿◕｡)づ", "( ͡° ͜ʖ ͡°)"),
        *("(T_T)", "(눈_눈)", "ㅠㅠ", ">ㅅ<", "щ(ﾟДﾟщ)", "٩(◕‿◕)۶", "ლ(ಠ益ಠლ)", "ᕕ( ᐛ )ᕗ", "(・∀・)ノシ", "m(__)m"),
    ],
)
def test_a_face_drawn_with_letters_is_no_switch(face):
    tagging = tag(f"how are you today {face}")
    assert tagging.target is None
    assert {word.tag for word in tagging.words[4:]} == {"other"}


@pytest.mark.parametrize("word", ["(水)", "(월)", "(水・火・木)", "(私の)", "(है)", "(и т.д.)", "ツ", "_水_", "好(^_^)"])
def test_a_short_word_is_no_face(word):
    words = tag(f"What does {word} mean?").words[2:-2]
    assert {piece.tag for piece in words if piece.text[0].isalpha()} == {"target"}


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0301\uff9e", "\u0f73\u0f71", "\u0301\u0316" * 10 + "\xad"])
def test_a_tall_stack_of_marks_stays_in_its_word_and_is_never_normalised_whole(marks, monkeypatch):
    """Normalising is what takes quadratic time."""
    normalize, tallest = unicodedata.normalize, []

    def watched(form, text):
        tallest.append(max(map(len, regex.findall(r"[\p{M}\uff9e]*", text))))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    text = f"Who is Ab{marks * 500} today?"
    words = tag(text).words
    assert "".join(word.text for word in words) == text.replace(" ", "")
    assert words[2].text.startswith("Ab" + marks[0])
    assert reply_language(text) == "en"
    assert 0 < max(tallest) <= 30
