"""The default tagger on model-written sentences. In each, [brackets] mark the words that must be target."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from canvas_core.errors import InputError
from canvas_core.tagging import Override, languages, tag
from canvas_core.tagging.tagger import MAX_TEXT_CHARS


def unmark(marked):
    """The text, and the positions of its target letters."""
    text, positions, inside = "", set(), False
    for character in marked:
        if character in "[]":
            inside = character == "["
            continue
        if inside and character.isalpha():
            positions.add(len(text))
        text += character
    return text, positions


def check(marked, source="en", target=None):
    text, positions = unmark(marked)
    tagging = tag(text, source, target)
    wanted = [(word.text, "target" if word.start in positions else "source") for word in tagging.words]
    lettered = [index for index, word in enumerate(tagging.words) if word.text[0].isalpha()]
    assert [(tagging.words[i].text, tagging.words[i].tag) for i in lettered] == [wanted[i] for i in lettered]
    return tagging


@pytest.mark.parametrize(
    ("marked", "target"),
    [
        ("[¿Cuál es la capital de] Spain?", "es"),
        ("What is the capital of [Alemania]?", "es"),
        ("What is the capital of [Estados Unidos]?", "es"),
        ("Which [país] has the most people?", "es"),
        ("Who wrote [Cien años de soledad]?", "es"),
        ("[Was ist die Hauptstadt von] France?", "de"),
        ("What is the [Hauptstadt] of France?", "de"),
        ("[Quelle est la capitale de] Germany?", "fr"),
        ("[Où est l']airport [le plus proche]?", "fr"),
        ("[Qual é o maior] planet [do sistema solar]?", "pt"),
        ("[Siapa yang menemukan] the theory of relativity?", "id"),
        ("[Türkiye'nin] capital city [neresi]?", "tr"),
        ("[Thủ đô của] Germany [là gì]?", "vi"),
        ("[Mji mkuu wa] Germany [ni upi]?", "sw"),
        ("[Wat is die hoofstad van] Germany?", "af"),
        ("Germany[의 수도는 어디인가요]?", "ko"),
        ("damage[되었나요]", "ko"),
        ("Solar system[里最大的]planet", "zh"),
        ("Germany[的首都是哪裡]？", "zh"),
        ("Australia[の首都はどこですか]？", "ja"),
        ("Who was [夏目漱石]?", "ja"),
        ("Germany [की राजधानी क्या है]?", "hi"),
        ("Germany [ची राजधानी कोणती आहे]?", "mr"),
        ("World [এর] highest mountain [কোনটি]?", "bn"),
        ("[ما هي عاصمة] Germany؟", "ar"),
        ("Germany [کا دارالحکومت کیا ہے]؟", "ur"),
        ("[پایتخت] Germany [کجاست]؟", "fa"),
        ("[Какая столица] Germany?", "ru"),
        ("[Яка столиця] Germany?", "uk"),
        ("[เมืองหลวงของ]Germany[คืออะไร]", "th"),
        ("Germany [இன் தலைநகரம் என்ன]?", "ta"),
        ("[duniya ka sabse bada] planet [kaunsa hai]?", "hi"),
        ("[mujhe ye] movie [bahut पसंद aayi]", "hi"),
        ("[is mulk ki] population [kitni hai, mujhay batayen]", "ur"),
        ("[mujhe ye] movie [بہت پسند aayi]", "ur"),
        ("[naalaiku] office [ku varuviya]?", "ta"),
        ("[Eiffel Tower entha countryil ullathu]?", "ta"),
        ("[nenu repu] meeting [ki raalenu]", "te"),
        ("[amar] order [ta kobe ashbe bolte parben]?", "bn"),
        ("[mane aa] movie [bahu gamyu, tame joyu]?", "gu"),
        ("[ente] phone [evide aanu ennu ariyamo]?", "ml"),
        ("[nanage ee] song [tumba ishta aytu]", "kn"),
        ("[podskazhi kak pomenyat] password", "ru"),
        ("[den mporo na vro to] password [mou]", "el"),
        ("[nemidoonam chera] laptop [roshan nemishe]", "fa"),
        ("[ban co the giup toi] fix [cai] bug [nay khong]?", "vi"),
        ("[toi muon mua mot cai] laptop [moi]", "vi"),
        ("[Thủ đô của] the United States [là gì]?", "vi"),
        ("[bu] bug [nasil cozulur bilmiyorum]", "tr"),
        ("[czy mozesz naprawic ten] bug", "pl"),
        ("[muzes mi prosim poslat ten] file", "cs"),
        ("[La col·lecció de] the museum", "ca"),
        ("What is [労働組合]?", "ja"),
        ("[这个词在日语里写作さくら]，[意思是]cherry blossom", "zh"),
        ("What is a [кітапхана]?", "kk"),
        ("What is [китобхонаи ҷумҳурӣ]?", "tg"),
        ("What does [ورځ] mean?", "ps"),
        ("Who is [ৰাম]?", "as"),
        ("What does [җәй] mean?", "und"),
        ("What does [ᚠᚢᚦ] mean?", "und"),
    ],
)
def test_finds_the_switch_and_names_its_language(marked, target):
    assert check(marked).target == target


@pytest.mark.parametrize("target", [None, "es", "de"])
@pytest.mark.parametrize(
    "text",
    [
        "Who directed Volver with Penélope Cruz?",
        "Gabriel García Márquez won which prize?",
        "When did Ludwig van Beethoven meet Goethe in Teplitz?",
        "Who was Vasco da Gama?",
        "What planet does Europa orbit?",
        "Who sold MS DOS?",
        "WHAT IS THE CAPITAL OF FRANCE?",
        "Hello",
        "Hi",
        "Can I do the ban on the co op?",
        "What is the cap",
    ],
)
def test_english_has_no_target(text, target):
    assert check(text, target=target).target is None


@pytest.mark.parametrize("marked", ["[¿Quién fue William Shakespeare?]", "[Wer war George Washington?]"])
def test_a_name_is_no_switch_into_english_either(marked):
    check(marked)


def test_a_capitalised_phrase_of_ordinary_words_counts_once_its_language_is_given():
    check("They shouted [Feliz Cumpleaños] at me", target="es")
    check("They shouted Feliz Cumpleaños at me")


def test_a_word_of_both_languages_follows_its_neighbours():
    check("Tell me a story [y luego me voy a dormir]", target="es")
    check("[Sie war in der Stadt], but the war was in the past", target="de")


@pytest.mark.parametrize(
    ("marked", "target"),
    [
        ("text me [cuando llegues]", "es"),
        ("[dile que] call me [porfa]", "es"),
        ("[he estado] thinking about you", "es"),
        ("[ella dijo que] it 's fine", "es"),
        ("[Qui a écrit] War and Peace?", "fr"),
        ("[Combien de] days [y a-t-il dans une] week?", "fr"),
    ],
)
def test_a_small_word_goes_to_the_language_in_which_it_can_stand_there(marked, target):
    check(marked, target=target)


def test_a_german_article_at_the_end_of_a_question_is_no_switch():
    check("On what day did Amédée Gibaud, a French chess master, die?")


@pytest.mark.parametrize(
    ("marked", "target"),
    [
        ("[tqm] girl", "es"),
        ("I love you [mami]", "es"),
        ("[kiero ir] but I am [cansao]", "es"),
        ("[jajsjajsja] stop it", "es"),
        ("[gw mager banget] but ok", "id"),
    ],
)
def test_chat_spellings(marked, target):
    check(marked, target=target)


@pytest.mark.parametrize(
    "marked",
    [
        "[¿Es un problema global o individual?]",
        "[Welche Institution hat das entschieden?]",
        "[Wie weit ist Jacksonville von hier entfernt?]",
        "[Was war der Name von Meiers Fahrradreparaturbetrieb?]",
        "[odio los] Mondays",
    ],
)
def test_inflection_tells_cognates_and_names_from_english_words(marked):
    check(marked)


@pytest.mark.parametrize(
    ("source", "marked", "target"),
    [
        ("es", "¿Cuál es el [largest planet] del sistema solar?", "en"),
        ("es", "¿Cuál es el planeta más grande del sistema solar?", None),
        ("de", "Ich gehe heute [okula çünkü] ich muss", "tr"),
        ("ko", "[Germany]의 수도는 어디인가요?", "en"),
        ("hi", "[Germany] की राजधानी क्या है?", "en"),
        ("hi", "duniya ka sabse [expensive] shehar kaunsa hai?", "en"),
        ("mr", "भारताची राजधानी कोणती आहे?", None),
        ("ur", "پاکستان کا دارالحکومت [ما هي عاصمة]", "ar"),
        ("ja", "日本の首都はどこですか", None),
        ("ja", "わかりません、[这个问题很难]", "zh"),
        ("zh", "这个问题很难，[どこですか]", "ja"),
        ("ru", "Какая столица Германии?", None),
        ("ru", "[Ертең сағат нешеде] встреча [болады]?", "kk"),
        ("ru", "[Пагоҳ соати чанд] встреча [мешавад], [ҷавоб деҳ]?", "tg"),
        ("ta", "naalaiku enga [birthday party] nadakuthu?", "en"),
        ("ru", "podskazhi gde nayti [the nearest pharmacy]", "en"),
        ("sw", "Nataka kununua [new phone] kesho", "en"),
    ],
)
def test_any_language_can_be_the_source(source, marked, target):
    assert check(marked, source).target == target


def test_every_language_works_on_either_side():
    for code in languages().keys() - {"en", "ko"}:
        assert [word.tag for word in tag("which 수도", "en", code).words] == ["source", "target"], code
        assert tag("수도 ᚠᚢᚦ", code, "ko").words[0].tag == "target", code


def test_a_third_language_is_target():
    assert check("What is the [수도] of [cette belle île]?", target="ko").target == "ko"
    check("I want [la comida] and [aussi quelque chose]", target="es")


@pytest.mark.parametrize(
    ("marked", "target", "name"),
    [
        ("[Aha do goar ni] highest mountain?", "bbc", "Toba Batak"),
        ("[Menene babban birnin] the United Kingdom?", "ha", "Hausa"),
        ("the nearest station [kouthi achhi kuhantu]", "or", "Odia"),
        ("What is the [rajdhani] of Nepal?", "ne", "Nepali"),
        ("[Aku arep tuku] new phone [sesuk]", "jv", "Javanese"),
        ("[Abdi hoyong meuli] new phone [isukan]", "su", "Sundanese"),
    ],
)
def test_a_language_with_no_list_is_whatever_is_not_the_source(marked, target, name):
    assert check(marked, target=target).note.startswith(f"{name} has no word list")


@pytest.mark.parametrize("target", ["ar", None])
@pytest.mark.parametrize(
    ("text", "arabic"),
    [
        ("ya3ni what is the 7al for this problem", "ya3ni 7al"),
        ("Mar7aba, ana 3ayez a3mel reset", "Mar7aba ana 3ayez a3mel"),
        ("ta2a55art 3al meeting, mamnou3 el ta2kheer sa7?", "ta2a55art 3al mamnou3 el ta2kheer sa7"),
        ("shu ya3ni mp3, h2o, web3, llama3, 2nd, 3am, 5min, i18n, 2day, gr8, sha256 and a3f5e2?", "shu ya3ni"),
    ],
)
def test_arabic_in_latin_letters_and_digits(text, arabic, target):
    tagging = tag(text, target=target)
    assert (tagging.target, [word.text for word in tagging.words if word.tag == "target"]) == ("ar", arabic.split())


def test_digits_and_rare_words_are_no_arabic_by_themselves():
    assert tag("how do I play an mp3 file", target="ar").target is None
    assert tag("what is the anadromous lamprey", target="ar").target is None
    assert [word.text for word in tag("salu2 amigo").words] == ["salu", "2", "amigo"]
    assert [word.tag for word in tag("ya3ni what is the 7al", "ar").words] == ["source", *["target"] * 3, "source"]


def test_a_language_with_a_list_needs_no_note():
    assert tag("Which país is it?").note is None


def test_a_language_with_no_list_is_not_mistaken_for_one_with_a_short_list():
    assert tag("Menene babban birnin Germany a yanzu?").target == "und"


@pytest.mark.parametrize(
    "text",
    [
        "Onde podo mercar un billete de tren para mañá?",
        "Cal é a capital de Germany e cantos habitantes ten?",
        "Germany को राजधानी कुन हो र कति ठूलो छ?",
        "Aha do goar ni highest mountain di Sumatra?",
        "tusi kithe ja rahe ho, mainu vi daso",
    ],
)
def test_a_language_that_we_do_not_know_is_not_taken_for_its_relative(text):
    assert tag(text).target == "und"


@pytest.mark.parametrize(
    ("marked", "target"),
    [
        ("Which [countryil] is it?", "ta"),
        ("What is the [towerin] height?", "ta"),
        ("Are you in the [officelo] now?", "te"),
        ("I watched two [padams] today", "ta"),
        ("Those [ladkas] are late", "hi"),
        ("The cabin has a tunnel and a pencil", "ta"),
    ],
)
def test_a_word_with_a_stem_and_an_ending_from_two_languages_is_target(marked, target):
    check(marked, target=target)


def test_a_new_romanised_language_is_one_file_of_data(tmp_path):
    (tmp_path / "ka.toml").write_text('words = "me shen ar aris sad rogor khar minda"\nhabits = [[0.5, "kh", "x"]]')
    program = f"""
import pathlib, shutil
from canvas_core.tagging import romanised, tag
romanised.FOLDER = shutil.copytree(romanised.FOLDER, pathlib.Path({str(tmp_path)!r}), dirs_exist_ok=True)
assert tag("rogor xar, sad aris the station?").target == "ka"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_confidence_is_low_only_where_there_is_doubt():
    assert [word.text for word in tag("¿Quién fue Shakespeare?").words if word.doubtful] == ["Shakespeare"]
    assert [word.confidence for word in tag("지금?").words] == [1, 1]


def test_decomposed_accents_tag_like_composed_ones():
    tagging = tag("Which pai\u0301s has the most people?")
    assert [(word.text, word.start, word.end) for word in tagging.words if word.tag == "target"] == [
        ("pai\u0301s", 6, 11)
    ]


def test_overrides_win_and_the_later_one_wins():
    tagging = tag("one two 셋", overrides=[(0, 7, "target"), Override(4, 7, "other"), [8, 9, "source"]])
    assert [(word.tag, word.overridden, word.confidence) for word in tagging.words] == [
        ("target", True, 1),
        ("other", True, 1),
        ("source", True, 1),
    ]


def test_overrides_decide_whether_there_is_a_target():
    assert tag("Who directed Volver?", overrides=[(13, 19, "target")]).target == "es"
    assert tag("Who is 42?", overrides=[(7, 9, "target")]).target == "und"
    assert tag("Who is 왕?", target="ko", overrides=[(7, 8, "source")]).target is None


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ([(0, 99, "target")], "not a span"),
        ([(-1, 3, "target")], "not a span"),
        ([(3, 3, "target")], "not a span"),
        ([(1, 2, "target")], "no whole word"),
        ([(0, 3, "tgt")], "tag must be"),
        ([(0, 3)], "must be .start, end, tag"),
        ([(0.0, 3, "target")], "whole-number"),
        ([(False, 3, "target")], "whole-number"),
        (["abc"], "must be .start, end, tag"),
        (None, "must be a list"),
    ],
)
def test_bad_overrides(overrides, cause):
    with pytest.raises(InputError, match=cause):
        tag("one two", overrides=overrides)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": None}, "must be a string"),
        ({"text": b"hi"}, "must be a string"),
        ({"text": " \n\u3000"}, "empty"),
        ({"text": "ab\ud800"}, "lone surrogate .* position 2"),
        ({"text": "a" * (MAX_TEXT_CHARS + 1)}, "the limit is"),
        ({"text": "hi", "source": "xx"}, "Unknown language 'xx'"),
        ({"text": "hi", "target": ""}, "Unknown language ''"),
        ({"text": "hi", "source": "und"}, "source language cannot be"),
        ({"text": "hi", "target": "English"}, "both English"),
        ({"text": "hi", "tagger": "best"}, "Unknown tagger 'best'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(arguments, cause):
    with pytest.raises(InputError, match=cause):
        tag(**arguments)


def test_to_dict_is_json():
    assert json.loads(json.dumps(tag("the 수도", target="kor").to_dict())) == {
        "text": "the 수도",
        "source": "en",
        "target": "ko",
        "note": None,
        "words": [
            {
                "text": text,
                "start": start,
                "end": end,
                "tag": side,
                "confidence": 1,
                "overridden": False,
                "doubtful": False,
            }
            for text, start, end, side in [("the", 0, 3, "source"), ("수도", 4, 6, "target")]
        ],
    }


def test_threads_get_the_same_answers():
    texts = ["¿Cuál es la capital de Spain?", "Was ist the answer?", "Japan ki currency kya hai?", "Какая capital?"] * 8
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(tag, texts)) == [tag(text) for text in texts]


def test_importing_loads_no_heavy_library_and_tagging_loads_no_model_library():
    program = """
import sys
from canvas_core.tagging import languages, tag
languages()
assert not {"numpy", "lingua", "wordfreq", "babel"} & sys.modules.keys()
tag("Germany의 수도", "ko")
assert not {"torch", "transformers", "gradio"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
