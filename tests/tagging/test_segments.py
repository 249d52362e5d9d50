import pytest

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
        ("planet(s)", ["planet", "(", "s", ")"]),
    ],
)
def test_pieces(text, pieces):
    assert [piece.text for piece in segment(text)] == pieces


@pytest.mark.parametrize(
    "piece",
    [
        *("1,234.5", "21st", "1990s", "२०२२", "👩🏽‍🔬", "🇰🇷", "1️⃣", "π", "\u3164"),
        *("https://example.org/que", "example.com/hola", "ana@example.org", "@hola_amigo"),
        *("`la casa`", "```\nuna cosa\n```", "mi_casa", "getElementById", "np.zeros(3)", "main.py", "arr[i]", "C++"),
        *("<|im_end|>", '<a href="x">', "</b>", "&amp;"),
    ],
)
def test_what_is_not_language_is_one_other_word(piece):
    words = tag(f"What is {piece} for?").words
    assert [(word.text, word.tag) for word in words[2:4]] == [(piece, "other"), ("for", "source")]


def test_a_greek_letter_among_greek_words_is_a_word():
    assert [word.tag for word in tag("η πρωτεύουσα of Spain").words] == ["target", "target", "source", "source"]
