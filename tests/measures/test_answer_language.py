import pytest

from canvas_core.measures.reply_language import answer_language


@pytest.mark.parametrize(
    ("answer", "source", "target", "language"),
    [
        ("黑色", "en", "zh", "zh"),
        ("Чёрный", "en", "ko", "und"),
        ("黑色", "en", None, "und"),
        ("black", "ru", "en", "en"),
        ("чёрный", "ru", "kk", "ru"),
        ("黒です", "zh", "ja", "ja"),
        ("Frosch", "en", "de", "de"),
        ("sangre", "en", "es", "es"),
        ("Le ciel est bleu.", "en", "fr", "fr"),
        ("<think>The sky is blue, I think.</think>bleu", "en", "fr", "fr"),
        ("Tokyo (東京)", "en", "ja", "en"),
        ("π", "en", "ko", None),
        ("Bordeaux", "en", "fr", "en"),
        ("Gabriel García Márquez", "en", "es", "en"),
        ("José de Acosta", "en", "es", "en"),
        ("It was written by Friedrich Schiller.", "en", "de", "en"),
        ("1947", "en", "hi", None),
        ("", "en", "hi", None),
    ],
)
def test_words_have_a_language_and_names_and_numbers_are_not_foreign(answer, source, target, language):
    assert answer_language(answer, source, target) == language
