import pytest

from canvas_core.alignment.aligner import Alignment
from canvas_core.alignment.pairs import Link, Pair, pieces_of
from canvas_core.mixing.code_switching import Mixed, choices, pair_doubt, row_doubt, switched
from canvas_core.tagging.sounds import consonants, likeness


def linked(source, target, code, *links):
    def span(text, part):
        return text.index(part), text.index(part) + len(part)

    made = [Link(*span(source, ours), *span(target, theirs), kind) for ours, theirs, kind in links]
    return Pair(source, target, "en", code), made


RIVER = linked(
    "Which river flows through the old city of London?",
    "लंदन के पुराने शहर से कौन सी नदी बहती है?",
    "hi",
    ("river", "नदी", "noun"),
    ("old city", "पुराने शहर", "noun"),
    ("London", "लंदन", "name"),
)


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("Who is Mozart's sister?", "en", ["Who", "is", "Mozart", "sister"]),
        ("햄릿을 국가", "ko", ["햄릿", "국가"]),
        ("بجائزة براد", "ar", ["جائزة", "براد"]),
        ("首都はパリ", "ja", ["首", "都", "は", "パリ"]),
    ],
)
def test_grammar_that_is_written_onto_a_noun_is_no_part_of_it(text, code, words):
    pieces = pieces_of(text, code)
    assert [piece.text for piece in pieces if piece.is_word] == words


@pytest.mark.parametrize(
    ("linked", "in_source", "in_target"),
    [
        (RIVER, "Which नदी flows through the पुराने शहर of लंदन?", "London के old city से कौन सी river बहती है?"),
        (
            linked("Who wrote Hamlet?", "누가 햄릿을 썼나요?", "ko", ("Hamlet", "햄릿", "name")),
            "Who wrote 햄릿?",
            "누가 Hamlet을 썼나요?",
        ),
        (
            linked("Who won the prize?", "من فاز بالجائزة؟", "ar", ("prize", "الجائزة", "noun")),
            "Who won the الجائزة?",
            "من فاز بـprize؟",
        ),
        (
            linked("Who won the 2020 election?", "2020選挙で勝ったのは誰？", "ja", ("election", "選挙", "noun")),
            "Who won the 2020 選挙?",
            "2020 electionで勝ったのは誰？",
        ),
        (  # Neighbours keep the order of their own language.
            linked(
                "How many Rocky films exist?",
                "كم عدد أفلام روكي؟",
                "ar",
                ("Rocky", "روكي", "name"),
                ("films", "أفلام", "noun"),
            ),
            "How many أفلام روكي exist?",
            "كم عدد Rocky films؟",
        ),
        (
            linked("Bees make what?", "¿Qué hacen las abejas?", "es", ("Bees", "abejas", "noun")),
            "Abejas make what?",
            "¿Qué hacen las bees?",
        ),
    ],
)
def test_both_frames_are_written_as_a_person_would(linked, in_source, in_target):
    pair, links = linked
    for wanted, frame in ((in_source, False), (in_target, True)):
        mixed = switched(pair, links, in_target=frame)
        assert mixed.text == wanted
        assert row_doubt(pair, mixed, in_target=frame) is None


def test_a_larger_share_only_adds_phrases_and_both_frames_get_the_same():
    pair, links = RIVER

    def best(condition, share, seed=0):
        return set(next(choices(pair, Alignment(links, []), condition, share, seed)))

    small, middle, whole = (best("gf-src", share) for share in (0.01, 0.3, 1))
    assert len(small) == 1 and small < middle < whole == set(links)
    assert best("gf-tgt", 0.3) == middle and pair.share_of(links) == 4 / 9
    assert len({frozenset(best("gf-src", 0.01, seed)) for seed in range(20)}) == 3


def test_selective_takes_the_rarest_word_first_and_random_any():
    words = [("invented", "발명했나요", "word"), ("kazoo", "카주", "word")]
    pair, links = linked("Who invented the kazoo?", "누가 카주를 발명했나요?", "ko", *words)

    def firsts(condition):
        chosen = (next(choices(pair, Alignment([], links), condition, 0.25, seed)) for seed in range(10))
        return {pair.texts(link)[0] for (link,) in chosen}

    assert firsts("selective") == {"kazoo"} and firsts("random") == {"invented", "kazoo"}


@pytest.mark.parametrize("name", ["क्रिस्टोफर", "クリストファー", "كريستوفر", "크리스토퍼", "Кристофер"])
def test_a_name_sounds_like_its_transliterations_and_unlike_another(name):
    assert likeness(consonants("Christopher"), consonants(name)) > 0.7
    assert likeness(consonants("Columbus"), consonants(name)) == 0


@pytest.mark.parametrize(
    ("target", "code", "word"), [("Kaunsi nadi sabse lambi hai?", "hi", "nadi"), ("ᎦᏙ ᎡᏉᏂ ᎦᏅᎯᏛ?", "und", "ᎡᏉᏂ")]
)
def test_a_romanised_or_an_unlisted_language_is_mixed_too(target, code, word):
    pair, links = linked("Which river is the longest?", target, code, ("river", word, "noun"))
    assert next(choices(pair, Alignment(links, []), "gf-src", 1, 0)) == links and pair_doubt(pair) is None
    assert row_doubt(pair, switched(pair, links, in_target=True), in_target=True) is None


def test_a_name_that_the_translator_kept_is_not_switched():
    pair, links = linked("Who made Tetris?", "Tetris किसने बनाया?", "hi", ("Tetris", "Tetris", "name"))
    assert not list(choices(pair, Alignment(links, links), "gf-src", 1, 0))


@pytest.mark.parametrize(
    ("text", "inserted", "doubt"),
    [
        ("Which stream flows through London?", range(6, 12), "one-language"),
        ("कौन सी नदी बहती है through London?", range(7, 10), "frame-unclear"),
    ],
)
def test_the_tagger_doubts_a_row_that_lacks_a_language_or_its_frame(text, inserted, doubt):
    assert row_doubt(RIVER[0], Mixed(text, [inserted]), in_target=False) == doubt


@pytest.mark.parametrize(
    ("source", "target", "code", "doubt"),
    [
        ("Who wrote A Song of Ice and Fire?", "A Song of Ice and Fire किसने लिखी?", "hi", None),
        ("Who wrote Hamlet?", "谁写了哈姆雷特？", "ko", "wrong-language"),
        ("Who wrote Hamlet?", "The author of the play is who?", "es", "wrong-language"),
        ("¿Quién escribió esta obra?", "Who wrote this play?", "es", "wrong-source"),
        ("Which planet is closest to the sun?", "太陽에서 가장 가까운 행성은 무엇입니까?", "ko", "stray-script"),
        ("Who wrote Hamlet?", "셰익스피어가 썼습니다.", "ko", "not-a-question"),
    ],
)
def test_a_pair_in_the_wrong_languages_or_an_answer_is_doubted(source, target, code, doubt):
    assert pair_doubt(Pair(source, target, "en", code, translated=True)) == doubt
