import json
import subprocess
import sys

import pytest

from benchmarks.reply_language import LANGUAGES, SHORTEST, plain_lingua
from canvas_core import InputError, reply_language
from tests.needs import shared_file

CODE = "for item in the_list:\n    print(item)  # show every one of the things that we have found so far\n"
LETTER = "Dear Ann,\nThank you so much for the wonderful evening that we had at your house last week.\n" * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Take an umbrella, since it may rain.", "en"),
        ("Nimm einen Schirm mit, es könnte regnen.", "de"),
        ("Lleva un paraguas, que puede llover.", "es"),
        ("带上雨伞，可能会下雨。", "zh"),
        ("خذ مظلة، فقد تمطر.", "ar"),
        (f"Usa este código:\n```python\n{CODE}```", "es"),
        (f"Nimm diesen Code:\n```python\n{CODE}", "de"),
        ("```text\nDas ist ein kleines Gedicht über den Regen.\n```", "de"),
        ("请看 https://example.com/the/best/books/of/the/year/for/children", "zh"),
        ('Ich empfehle dir "The Man Who Mistook His Wife for a Hat and Other Tales".', "de"),
        ("Te recomiendo *The Old Man and the Sea and All That Came After*.", "es"),
        ("我推荐《The Man Who Mistook His Wife for a Hat》。", "zh"),
        ('"Wer nicht wagt, der nicht gewinnt."', "de"),
        ("<think>The user wants me to answer in their own language, so I will.</think>Claro que sí.", "es"),
        (f"Aquí tienes la carta que me has pedido:\n{LETTER}Dime si quieres que cambie alguna de las frases.", "es"),
        (f"Claro, aquí va:\n{LETTER}", "en"),
        ("Of course. 你可以先去博物馆，然后在附近的咖啡馆休息一下。", "zh"),
        ("Je pense que vous devriez prendre un parapluie avec vous.", None),
        ("우산을 가져가세요.", None),
        ("傘を持って行ってください。", None),
        (f"```python\n{CODE}```", None),
        ("12 + 30 = 42 🎉", None),
        ("Fred " + "4. " * 90, None),
        ("", None),
        ("\ud800", None),
    ],
)
def test_the_language_of_a_reply(text, expected):
    assert reply_language(text, LANGUAGES) == expected
    assert reply_language(text, reversed(LANGUAGES)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Je pense que oui, mais pas ici.", "fr"),
        ("우산을 가져가세요.", "ko"),
        ("带上雨伞。", "zh"),
        ("傘を持って。", "ja"),
    ],
)
def test_without_candidates_any_language_is_named(text, expected):
    assert reply_language(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Кітапхана дүйсенбі күні жабық болады.", "kk"),
        ("Бібліятэка будзе зачынена ў панядзелак.", "be"),
        ("Библиотека ће бити затворена у понедељак.", "sr"),
        ("Китобхона рӯзи душанбе баста мешавад, ҳамаи шумо ҷавоб диҳед.", "tg"),
        ("По-казахски библиотека называется кітапхана, и она закрыта.", "ru"),
        ("کتابتون به د دوشنبې په ورځ تړلی وي.", "ps"),
        ("ڪتب خانو سومر جي ڏينهن بند هوندو.", "sd"),
        ("كتابخانه روز دوشنبه بسته است و نمي توانيد برويد.", "fa"),  # typed on an Arabic keyboard
        ("পুথিভঁৰালটো সোমবাৰে বন্ধ থাকিব।", "as"),
        ("Il-librerija tkun magħluqa nhar it-Tnejn, jiddispjaċini ħafna.", "mt"),
        ("Ørsted discovered it.", "en"),
        ("A naïve café owner.", "en"),
        ("Китапханә дүшәмбе көнне ябык була, җәй җитте.", None),  # Tatar
        ("كۇتۇپخانا دۈشەنبە كۈنى تاقىلىدۇ.", None),  # Uyghur
    ],
)
def test_never_a_language_that_lacks_the_letters(text, expected):
    assert reply_language(text) == expected
    if expected not in ("ru", "sr"):
        assert reply_language(text, ["ru", "sr", "ar", "bn"]) is None


@pytest.mark.parametrize(
    ("text", "candidates", "expected"),
    [
        ("我不知道这个问题的答案。", "en ja", None),
        ("我不知道這個問題的答案。", "en ja", None),
        ("你好", "en ja", None),
        ("北京", "en ja", "ja"),
        ("北京", "ja zh", "zh"),
        ("北京です", "en zh", None),
        ("労働組合", "ja zh", "ja"),
        ("労働組合", "en zh", None),
        ("中華人民共和国の首都", "ja zh", "ja"),
        ("中国語では谢谢と言います。", "ja zh", "ja"),
        ("这个词在日语里写作さくら，意思是樱花，每年春天都会开放。", "zh ja", "zh"),
        ("這個詞在日語裡寫作さくら，意思是櫻花。", "zh ja", "zh"),
        ("我唔知道", "en yue", "yue"),
    ],
)
def test_chinese_or_japanese(text, candidates, expected):
    assert reply_language(text, candidates.split()) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The user asks about Austria, so I should say that it is Vienna.</think>Die Hauptstadt ist Wien.", "de"),
        ("[THINK]The user asks about Austria, so I should say Vienna.[/THINK]Die Hauptstadt ist Wien.", "de"),
        ("<think>The user asks about Austria, so I should", None),
        (r"Ответ: $\boxed{\frac{3}{4}}$", "ru"),
        (r"Ответ: \boxed{\dfrac{\sqrt{x}}{2}}", "ru"),
        (r"答案：\(x = \frac{a}{b} \cdot \sin\theta\)", "zh"),
        ("Antwort:\n$$\\begin{aligned} x &= y \\\\ z &= ab \\end{aligned}$$", "de"),
        (r"$\boxed{\text{tres manzanas}}$", "es"),
        (r"$\frac{3}{4}$", None),
        ("Ответ: x = 5, y = sin(x)", "ru"),
        ("Ответ: 5 km/h", "ru"),
        ("정답: **C**", "ko"),
        ("It costs $5 or maybe $6.", "en"),
        ("¯\\_(ツ)_/¯", None),
    ],
)
def test_reasoning_maths_and_faces_are_in_no_language(text, expected):
    assert reply_language(text, ["en", "de", "es", "ru", "zh", "ko", "ja"]) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Please refund kar do", "hi"),
        ("PLEASE REFUND KAR DO", "hi"),
        ("please call karo", "hi"),
        ("このbugをfixして", "ja"),
        ("Please refund कर दो ना", "hi"),
        ("Aapka order kal tak deliver ho jayega, sorry for the delay.", "hi"),
        ("Your payment fail ho gaya hai, please try again.", "hi"),
        ("Aap ka order kal tak deliver ho jaye ga, mujhay batayen", "ur"),
        ("Tolong refund order saya, thanks", "id"),
        ("ana mesh 3aref el 7al", "ar"),
        ("ban co the giup toi khong", "vi"),
        ("Order chicken tikka masala today", "en"),
        ("I had dal and roti with my family, yaar.", "en"),
        ("It is the Rashtrapati Bhavan in Delhi", "en"),
    ],
)
def test_a_sentence_with_english_words_is_in_the_language_of_its_grammar(text, expected):
    assert reply_language(text) == expected
    assert reply_language(text, ["en", "de", expected]) == expected


def test_romanised_hindi_may_be_urdu_but_a_name_is_neither():
    assert reply_language("Please refund kar do", ["en", "ur"]) == "ur"
    assert reply_language("Please refund kar do", ["en", "de"]) is None
    assert reply_language("Mahatma Gandhi", ["en", "hi"]) is None


def test_candidates_may_be_names_and_bad_input_is_explained():
    assert reply_language("Das ist ein Haus.", ["English", "de-AT"]) == "de"
    assert reply_language("Das ist ein Haus.", []) is None
    for text, candidates, cause in [
        (None, ["en"], "must be text"),
        ("a " * 60_000, ["en"], "limit is 100,000"),
        ("Hi", "en", "list of languages"),
        ("Hi", ["Klingon"], "Unknown language"),
    ]:
        with pytest.raises(InputError, match=cause):
            reply_language(text, candidates)


def test_it_needs_no_torch():
    script = (
        "import sys, canvas_core.tasks.crossturn.report, canvas_core.tasks.crossturn.task;"
        "from canvas_core import reply_language; print(reply_language('你好', ['zh']), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["zh", "False"]


def test_where_it_differs_from_plain_lingua_the_judge_mostly_sides_with_it():
    """benchmarks/reply_language.py reads them all. Here: those that lingua gets wrong, and a tenth of the rest."""
    rows = map(json.loads, shared_file("crossturn/judged_replies.jsonl").read_text("utf-8").splitlines())

    def agrees(row, found):
        return (found == row["expected_language"]) == row["judge_says_match"]

    right, wrong = [], []
    for row in rows:
        if len(row["reply"].strip()) >= SHORTEST:
            (right if agrees(row, plain_lingua(row["reply"])) else wrong).append(row)
    won = sum(agrees(row, reply_language(row["reply"], LANGUAGES)) for row in wrong)
    lost = sum(not agrees(row, reply_language(row["reply"], LANGUAGES)) for row in right[::10])
    assert won > 10 * lost
