import pytest

from canvas_core import InputError, Request, Steering
from ui.links import fragment, methods_in, read_fragment

FULL = Request(
    question="Who & #why 100%+ 누구\n<b>?",
    source="es",
    target="ko",
    source_question="¿Quién?",
    target_question="누구?",
    gold="007",
    max_new_tokens=9,
    rand=True,
    seed=3,
    other_frame="누가?",
    recommend=True,
    recommender="thorough",
    system_prompt="Be brief.",
    overrides=[(0, 3, "target")],
    steering=Steering(alpha=0, alpha_base=0.5, slope=2, alpha_min=0.1, alpha_max=0.9, span=50, first_layer=0),
)
# As version 1 wrote it. Never change this string: such links are out there.
VERSION_1 = (
    "#v=1&q=Who+%26+%23why+100%25%2B+%EB%88%84%EA%B5%AC%0A%3Cb%3E%3F&source=es&target=ko"
    "&source_question=%C2%BFQui%C3%A9n%3F&target_question=%EB%88%84%EA%B5%AC%3F&max_new_tokens=9&rand=True&seed=3"
    "&system_prompt=Be+brief.&gold=007&overrides=%5B%5B0%2C3%2C%22target%22%5D%5D"
    "&other_frame=%EB%88%84%EA%B0%80%3F&recommend=True&recommender=thorough"
    "&alpha=0.0&alpha_base=0.5&slope=2.0&alpha_min=0.1&alpha_max=0.9&span=50&first_layer=0"
)


@pytest.mark.parametrize("request_", [FULL, Request(question="Hi 안녕"), FULL.but(recommender="combined")])
def test_a_link_gives_back_its_request(request_):
    assert read_fragment(fragment(request_)) == request_


def test_version_1_links_open_whole():
    assert read_fragment(VERSION_1) == FULL


def test_a_link_holds_the_added_methods():
    link = fragment(FULL, ("direction", "restate"))
    assert (read_fragment(link), methods_in(link), methods_in(VERSION_1)) == (FULL, ("direction", "restate"), ())


def test_a_link_that_the_page_wrote_without_a_recommender_still_means_restate():
    assert read_fragment("#v=1&q=Hi&recommend=True").recommender == "restate"
    assert read_fragment("#q=Hi&recommend=True").recommender == "combined"


def test_another_fragment_is_not_a_link():
    assert read_fragment("#settings") is None


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("#v=2&q=Hi", "newer"),
        ("#q=Hi&span=wide", "span"),
        ("#q=Hi&overrides=%5B%5B0", "cut off"),
        ("#q=Hi&x=1", "x"),
        ("#q=Hi&methods=restate+mine.py%3Ahalve", "no method 'mine.py:halve'"),
        ("#q=Hi&temperature=0.7", "sampling"),
    ],
)
def test_a_damaged_link_says_why(link, cause):
    with pytest.raises(InputError, match=cause):
        read_fragment(link)


@pytest.mark.parametrize("character", ["?", "é", "구", "🙂"])
def test_a_link_cut_anywhere_inside_a_character_is_refused(character):
    start, whole = (fragment(Request(question=text)) for text in ("Who", f"Who{character}"))
    for end in range(len(start) + 1, len(whole)):
        with pytest.raises(InputError, match="cut off inside a character"):
            read_fragment(whole[:end])
