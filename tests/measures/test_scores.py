import random
import re
import string
from collections import Counter
from unicodedata import normalize

import pytest

from canvas_core.measures.choices import chosen_letter
from canvas_core.measures.scores import Gold, exact_match, f1


def is_correct(answer, aliases, language="en"):
    return Gold(tuple(aliases), language).accepts(answer)


@pytest.mark.parametrize(
    ("answer", "aliases"),
    [
        ("The capital is MADRID.", ["Madrid"]),
        ("Bogota", ["Lima", "Bogotá"]),
        ("Lodz", ["Łódź"]),
        ("Saint Exupery wrote it", ["Saint-Exupéry"]),
        ("It was 1949", ["1949."]),
        ("3000 metres", ["3,000"]),
        ("首都是北京。", ["北京"]),
        ("答案是Paris。", ["Paris"]),
        ("1969年", ["1969"]),
        ("서울입니다", ["서울"]),
        ("เมืองหลวงคือกรุงเทพ", ["กรุงเทพ"]),
        ("राजधानी दिल्ली है।", ["दिल्ली"]),
        ("the sign €", ["€"]),
    ],
)
def test_an_alias_in_the_reply_is_correct(answer, aliases):
    assert is_correct(answer, aliases)


@pytest.mark.parametrize(
    ("answer", "aliases"),
    [
        ("Romeo", ["Rome"]),
        ("York New", ["New York"]),
        ("1914", ["14"]),
        ("3.5", ["3", "5", "35"]),
        ("7", ["007"]),
        ("दाल", ["दिल"]),
        ("カス", ["ガス"]),
        ("서울", ["서우"]),
        ("Paris", ["?", ""]),
        ("", ["Paris"]),
        ("Paris", []),
    ],
)
def test_part_of_a_word_or_number_is_not(answer, aliases):
    assert not is_correct(answer, aliases)


def pairs(text):
    """One per line or semicolon, as: reply | gold."""
    return [tuple(side.strip() for side in pair.split("|")) for pair in re.split(r"[;\n]", text) if pair.strip()]


RIGHT = pairs("""
    <think>Sydney?</think>Canberra | Canberra; Washington DC | Washington, D.C.; It is Washington DC. | Washington, D.C.
    Beatles | The Beatles; It was Beatles, I think | The Beatles; the U.S.A. did | USA; a B52 bomber | B-52
    -273 degrees | -273; −273.0 °C | -273; about –273 | -273; minus 273 | -273; 温度是-273度 | -273; 영하 5도 | -5
    1990-1995 | 1995; 1990 -1995 | 1995; 1990年-1995年 | 1995; COVID-19 | 19; - 273 | 273; +5 | 5; 12/03/1990 | 1990
    It is 3/4. | 3/4; ¾ | 3/4; 3½ | 3 1/2; 10² | 10^2; In C++. | C++; F♯ | F#; type O- blood | O-; Paris- yes | Paris
    $5 | 5; 5 dollars | $5; 50 % | 50%; 100°C | 100; 5€ | €5; 答案：3，对 | 3; Lego™ | Lego; No.5 | 5; #1 | 1
    १९४७ | 1947; ١٩٤٧ | 1947; ۱۹۴۷ | ১৯৪৭; １９４７年 | 1947; 8 | 8.0; 2.50 m | 2.5; .5 | 0.5; 3,5 | 3.5; ٣٫٥ | 3.5
    1,00,000 | 100000; 1.000.000 | 1,000,000; 3\u202f000 | 3000; 1,234.50 | 1234.5; 1989 | 1989.0; 0.0 | 0; 10 | 10.0
    ايران | ایران; كويت | کویت; مكة | مکه; ایـــران | ایران; फ्रांस | फ़्रांस; İZMİR | izmir; ISPARTA | Isparta
    인도입니다 | 인도; 답은 인도예요. | 인도; 인도에서는 | 인도; 서울이었습니다 | 서울; 서울특별시 | 서울; 뉴 욕 | 뉴욕
    인도네시아와 인도 | 인도; 1969년에 | 1969; インドです | インド; 北京市 | 北京; 答案是印度。 | 印度; 是八个 | 八
    レオナルド・ダ・ヴィンチです | レオナルドダヴィンチ
""")
WRONG = pairs("""
    <think>Could be Sydney or Canberra.</think>Sydney | Canberra; <think>Canberra | Canberra
    Canberra?</think>Sydney | Canberra; [THINK]Canberra[/THINK] | Canberra
    273 degrees Celsius | -273; 273 | -273; -273 | 273; −5 | 5; 3/4 | 3; 3/4 | 4; 3/4 | 34; ½ | 1; 3½ | 31; .5 | 5
    3:45 | 3; 10² | 102; 10^6 | 10; 80 | 8.0; 8 | 80; 2-1 | 21; $5 | €5; 50% | $50; 100°F | 100°C; <5 | >5; -$5 | $5
    C++ | C#; C | C++; C++ | C; C++11 | C; F# | F; B♭ | B; O+ | O-; A- | A; Vitamin C | Vitamin A; E minor | A minor
    I don't know who | The Who; I ran | Iran; 인도네시아 | 인도; 인도양입니다 | 인도; 소말리아 | 말리; 인도어 | 인도
    インドネシア | インド; 印度尼西亚 | 印度; 是巴西利亚。 | 巴西; 十八 | 八; 3 / 4 | 3
    答案：3，4 | 3.4; 答案：3，4 | 3
""")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(("answer", "gold"), RIGHT)
def test_the_same_value_in_another_spelling_is_correct(answer, gold, form):
    assert is_correct(normalize(form, answer), [gold]) and is_correct(answer, [normalize(form, gold)])


@pytest.mark.parametrize(("answer", "gold"), WRONG)
def test_another_value_is_neither_correct_nor_an_exact_match(answer, gold):
    assert not is_correct(answer, [gold]) and not exact_match(answer, gold)


@pytest.mark.parametrize(
    ("answer", "gold"),
    pairs("""
        北京。 | 北京; दिल्ली। | दिल्ली; O’Brien | O'Brien; İzmir | izmir; «Paris» | Paris; قاہرہ۔ | قاہرہ
        Gabriel García Márquez | gabriel garcía márquez; Thomas à Kempis | Thomas à Kempis; 서울 | 서울; १९४७ | 1947
        ايران | ایران; 1990–91 | 1990-91; Ｐａｒｉｓ | Paris; <think>Rome</think> Paris | Paris; −273 | -273
        STRASSE | Straße
    """),
)
def test_f1_is_1_whatever_the_scripts_punctuation_and_the_normal_form(answer, gold):
    for given, wanted in ((answer, gold), (answer, normalize("NFD", gold)), (normalize("NFD", answer), gold)):
        assert f1(given, wanted) == 1 and exact_match(given, wanted)


def test_mlqa_counts_chinese_by_character_and_drops_each_languages_articles():
    assert f1("北京市", "北京") == pytest.approx(0.8)
    assert (f1("el Nilo", "Nilo", "es"), f1("der Rhein", "Rhein", "de"), f1("القاهرة", "قاهرة", "ar")) == (1, 1, 1)
    assert f1("Los Angeles", "Angeles") < 1
    assert is_correct("3.000 Meter", ["3000"], "de") and not is_correct("3.000 metres", ["3000"])


def test_a_letter_is_not_read_from_reasoning():
    options = ["Rome", "Oslo", "Lima"]
    assert chosen_letter("<think>The answer is A. No.</think>B", options) == "B"
    assert chosen_letter("<think>The answer is A.", options) is None
    assert chosen_letter("C#", ["C++", "C#", "Go"]) == "B"


def drawn_pairs(pieces, signs):
    """The same few pieces twice, with other signs around them, so that many pairs match."""
    draw = random.Random(0)
    for _ in range(2000):
        chosen = draw.choices(pieces, k=draw.randint(1, 3))
        yield ["".join(piece + draw.choice(signs) for piece in ["", *chosen]) for _ in range(2)]


def test_an_exact_match_is_always_correct():
    pieces = ["The", "a", "D", "C", "3", "05", "인도", "北京", "İ", "é", "दिल्ली", "ي", "€", "<think>", "</think>"]
    drawn = drawn_pairs(pieces, ["", "", " ", " ", " ", *".,-+#/’。"])
    matches = [(answer, gold) for answer, gold in drawn if exact_match(answer, gold)]
    assert len(matches) > 200 and all(is_correct(answer, [gold]) for answer, gold in matches)


def test_plain_english_scores_are_the_papers():
    def papers(text):
        return re.sub(r"\b(a|an|the)\b", " ", text.lower()).translate(str.maketrans("", "", string.punctuation)).split()

    for answer, gold in drawn_pairs(["The", "an", "New", "York", "Brien", "x", "Us"], ["", " ", " ", *".,'\"!(_"]):
        given, wanted = papers(answer), papers(gold)
        if wanted:
            assert f1(answer, gold) == 2 * (Counter(given) & Counter(wanted)).total() / (len(given) + len(wanted))
            assert exact_match(answer, gold) == (given == wanted)
