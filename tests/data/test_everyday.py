import tomllib
import unicodedata
from collections import Counter, defaultdict

import pytest
import regex

from canvas_core.data.everyday import everyday_rows, word_order_rows
from canvas_core.data.rows import Row
from canvas_core.data_files import ASSETS
from canvas_core.errors import InputError

ENGLISH = everyday_rows()
SPANISH = everyday_rows("es")
WORD_ORDER = word_order_rows()
MIXED = ENGLISH + SPANISH
BY_ID = {row.id: row for row in MIXED + WORD_ORDER}

LANGUAGES = {"bn", "es", "fr", "hi", "ko", "mr", "ur", "zh", "de", "ja"}
SCRIPTS = {
    "bn": r"\p{Bengali}",
    "hi": r"\p{Devanagari}",
    "mr": r"\p{Devanagari}",
    "ko": r"\p{Hangul}",
    "ur": r"\p{Arabic}",
    "zh": r"\p{Han}",
    "ja": r"[\p{Han}\p{Hiragana}\p{Katakana}]",
}


def words(text: str | None) -> list[str]:
    """Words with case and Latin accents folded, as when a reply is scored."""
    assert text
    plain = regex.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return regex.findall(r"\p{Latin}[\p{Latin}0-9]*|[0-9]+|[^\W\p{Latin}0-9]+", plain)


def shape(row: Row) -> str:
    return row.id.split("-")[0]


def in_frame_of(language: str) -> set[str]:
    """Every question, pure or mixed, that has this target language's grammar."""
    rows = [row for row in MIXED if row.language == language and row.condition == "gf-tgt"]
    return {text for row in rows for text in (row.question, row.target_question) if text}


@pytest.mark.parametrize(("rows", "languages"), [(ENGLISH, LANGUAGES), (SPANISH, LANGUAGES - {"es"})], ids=["en", "es"])
def test_every_language_has_every_fact_in_both_frames(rows: list[Row], languages: set[str]) -> None:
    cells = Counter((row.language, row.condition) for row in rows)
    assert cells == {(language, condition): 96 for language in languages for condition in ("gf-src", "gf-tgt")}
    assert len({row.question for row in rows if row.condition == "gf-tgt"}) == len(rows) // 2


def test_ids_are_unique_across_sources_and_start_with_the_group() -> None:
    assert len({row.id for row in MIXED}) == 1920 + 1728
    assert all(row.id.startswith(f"{row.group}/") for row in BY_ID.values())


def test_the_split_is_by_shape() -> None:
    facts = {(row.split, shape(row), row.group) for row in BY_ID.values()}
    sizes = Counter((split, name) for split, name, _ in facts)
    assert set(sizes.values()) == {6}
    assert Counter(split for split, _ in sizes) == {"dev": 8, "test": 8}
    assert len({name for _, name in sizes}) == 16
    assert {("dev", "capital"), ("dev", "currency"), ("dev", "continent")} <= set(sizes)


@pytest.mark.parametrize("source", ["fr", "EN", ""])
def test_another_source_language_is_refused(source: str) -> None:
    with pytest.raises(InputError, match="'en' or 'es'"):
        everyday_rows(source)


def test_a_whole_row() -> None:
    assert BY_ID["capital-germany/es-ko/gf-src"] == Row(
        id="capital-germany/es-ko/gf-src",
        question="¿Cuál es la capital de 독일?",
        source_question="¿Cuál es la capital de Alemania?",
        target_question="독일의 수도는 어디인가요?",
        answers=("Berlín",),
        language="ko",
        condition="gf-src",
        group="capital-germany",
        split="dev",
        distractors=("Múnich", "Hamburgo", "Madrid", "Atenas", "El Cairo", "Estocolmo", "Seúl"),
    )


@pytest.mark.parametrize(
    ("row_id", "question"),
    [
        ("author-pride-and-prejudice/ko/gf-src", "Who wrote 오만과 편견?"),
        ("author-pride-and-prejudice/ko/gf-tgt", "누가 Pride and Prejudice를 썼나요?"),
        ("capital-spain/es/gf-tgt", "¿Cuál es la capital de Spain?"),
        ("capital-germany/fr/gf-tgt", "Quelle est la capitale de la Germany ?"),
        ("capital-germany/es-fr/gf-tgt", "Quelle est la capitale de l'Alemania ?"),
        ("currency-united-kingdom/de/gf-src", "What is the Währung of the Vereinigtes Königreich?"),
        ("young-dog/hi/gf-src", "What is a baby कुत्ता called?"),
        ("count-week/mr/gf-tgt", "एका week मध्ये किती days असतात?"),
        ("capital-spain/bn/gf-tgt", "Spain-এর রাজধানী কী?"),
        ("symbol-iron/es-zh/gf-src", "¿Cuál es el 化学符号 del 铁?"),
        ("river-london/ja/gf-tgt", "Londonを流れるriverは何ですか？"),
        ("author-war-and-peace/ko/src-tgt-order", "Who War and Peace wrote?"),
        ("author-war-and-peace/ko/tgt-src-order", "누가 썼나요 전쟁과 평화를?"),
    ],
)
def test_exact_questions(row_id: str, question: str) -> None:
    assert BY_ID[row_id].question == question


def test_pure_questions_keep_the_inflected_form() -> None:
    assert BY_ID["young-dog/hi/gf-src"].target_question == "कुत्ते के बच्चे को क्या कहते हैं?"
    assert BY_ID["count-week/mr/gf-src"].target_question == "एका आठवड्यात किती दिवस असतात?"


def test_a_mixed_question_has_a_word_that_only_each_pure_form_has() -> None:
    for row in MIXED:
        if row.language in SCRIPTS:
            continue
        mixed, source, target = (set(words(text)) for text in (row.question, row.source_question, row.target_question))
        assert mixed & (source - target), row.id
        assert mixed & (target - source), row.id


@pytest.mark.parametrize("language", SCRIPTS)
def test_only_mixed_questions_have_both_scripts(language: str) -> None:
    for row in MIXED:
        if row.language == language:
            assert regex.search(SCRIPTS[language], row.question), row.id
            assert regex.search(r"\p{Latin}", row.question), row.id
            assert not regex.search(rf"(?!{SCRIPTS[language]}|ー)\p{{L}}", row.target_question or ""), row.id


def test_no_notation_or_stray_space_is_left() -> None:
    for row in BY_ID.values():
        for text in (row.question, row.source_question, row.target_question):
            assert text
            assert not regex.search(r"[{}\[\]|]|  |^ ", text), text
            assert unicodedata.is_normalized("NFC", text), text


@pytest.mark.parametrize("language", sorted(LANGUAGES))
def test_questions_end_as_their_frame_does(language: str) -> None:
    ending = {"fr": " ?", "ur": "؟", "zh": "？", "ja": "？"}.get(language, "?")
    for text in in_frame_of(language):
        assert text.endswith(ending), text
        assert text.startswith("¿") == (language == "es"), text


def test_no_question_contains_its_answer() -> None:
    answers: dict[str | None, set[str]] = defaultdict(set)
    for row in MIXED:
        answers[row.group].update(row.answers)
    for row in BY_ID.values():
        asked = " ".join(words(f"{row.question} {row.source_question} {row.target_question}"))
        for answer in answers[row.group]:
            assert f" {' '.join(words(answer))} " not in f" {asked} ", (row.id, answer)


@pytest.mark.parametrize("rows", [ENGLISH, SPANISH], ids=["en", "es"])
def test_one_reply_cannot_score_on_a_whole_shape(rows: list[Row]) -> None:
    golds = defaultdict(set)
    for row in rows:
        golds[shape(row)].add(row.answers[0])
        assert all(len(answer) > 1 or answer.isdigit() for answer in row.answers), row.id
    assert min(len(answers) for answers in golds.values()) >= 5


def korean_final(word: str) -> str:
    """How a word ends in Korean: "vowel", "l" or "consonant"."""
    if regex.search(r"\p{Hangul}$", word):
        return {0: "vowel", 8: "l"}.get((ord(word[-1]) - ord("가")) % 28, "consonant")
    if word.endswith(("l", "le")):
        return "l"
    # Korean adds a vowel after this set's other final consonants: Night is 나이트, but Juliet is 줄리엣.
    return "consonant" if word.endswith(("m", "me", "n", "gne", "ng", "Juliet")) else "vowel"


def test_korean_particles_agree_with_the_final_sound() -> None:
    follows = (
        dict.fromkeys(("은", "을", "이"), ("consonant", "l"))
        | dict.fromkeys(("는", "를", "가"), ("vowel",))
        | {"으로": ("consonant",), "로": ("vowel", "l")}
    )
    pairs = {pair for text in in_frame_of("ko") for pair in regex.findall(r"(\S+?)(으로|[은는을를이가로]) ", text)}
    assert len(pairs) > 150
    for word, particle in pairs:
        assert korean_final(word) in follows[particle], word + particle


def test_french_elides_before_vowels_only() -> None:
    for text in in_frame_of("fr"):
        plain = unicodedata.normalize("NFD", text)
        # "United" starts with a consonant sound, and the "de" before "incertidumbre" is Spanish.
        assert not regex.search(r"\b(le|la|de|du) (?!United|incertidumbre)[AEIOUaeiou]", plain), text
        assert not regex.search(r"\b[ld]'[^AEIOUaeiouh]", plain), text


def test_bengali_genitives_agree_with_the_final_sound() -> None:
    # Spanish is spelt as it sounds, so the spelling can check the ending.
    rows = [row for row in SPANISH if row.language == "bn"]
    pairs = {pair for row in rows for pair in regex.findall(r"(\p{Latin}+)-(র|এর) ", row.question)}
    assert len(pairs) > 40
    for word, ending in pairs:
        assert (ending == "র") == (word[-1] in "aeiou"), word


def test_word_order_rows_share_the_mixed_rows() -> None:
    conditions = Counter(row.condition for row in WORD_ORDER)
    assert conditions == dict.fromkeys(("gf-src", "gf-tgt", "src-tgt-order", "tgt-src-order"), 96)
    assert {row for row in ENGLISH if row.language == "ko"} < set(WORD_ORDER)


@pytest.mark.parametrize(
    ("condition", "field"), [("src-tgt-order", "source_question"), ("tgt-src-order", "target_question")]
)
def test_a_probe_changes_only_the_order(condition: str, field: str) -> None:
    for row in WORD_ORDER:
        if row.condition == condition:
            probe, pure = words(row.question), words(getattr(row, field))
            assert probe != pure, row.id
            assert sorted(probe) == sorted(pure), row.id


@pytest.mark.parametrize("language", sorted(LANGUAGES | {"en"}))
def test_language_files_have_the_slots_of_english_and_no_unused_entry(language: str) -> None:
    def load(name: str) -> dict:
        return tomllib.loads((ASSETS / "everyday" / f"{name}.toml").read_text(encoding="utf-8"))

    facts, english, shapes = load("facts"), load("languages/en"), load(f"languages/{language}")
    assert shapes.keys() == facts.keys()
    for name, table in shapes.items():
        assert table.keys() == english[name].keys(), name
        slots = table.keys() - {"question"}
        entries = [table["question"], table.get("noun", "")]
        for slot in slots - {"noun"}:
            assert table[slot].keys() == facts[name]["answers"].keys(), name
            entries += table[slot].values()
        # A misspelt variant would silently fall back to "own".
        assert all(isinstance(entry, str) or entry.keys() <= {"own", "mixed", "en", *LANGUAGES} for entry in entries)
        question = table["question"]
        for template in [question] if isinstance(question, str) else question.values():
            assert set(regex.findall(r"\{(\w+)\}", template)) == slots, name


def test_each_fact_has_unshown_wrong_answers_that_generated_scoring_calls_wrong_too() -> None:
    for source, rows in (("en", ENGLISH), ("es", SPANISH)):
        for row in {row.group: row for row in rows}.values():
            assert (row.right_candidates, row.choices) == (row.answers[:1], ()) and len(row.candidates) >= 7
            assert not any(map(row.gold(source).accepts, row.distractors)), row.id
    assert {"Munich", "Madrid"} < set(BY_ID["capital-germany/hi/gf-src"].distractors)
