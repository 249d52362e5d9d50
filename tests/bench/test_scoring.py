import pytest

from canvas_core.bench.scoring import is_correct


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
