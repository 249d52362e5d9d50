import pytest

from canvas_core.measures.scores import Gold

MOODS = ("negative", "neutral", "positive", "very positive")
INTENTS = ("GET_WEATHER", "update reminder", "update reminder date time", "no answer", "toxic")


@pytest.mark.parametrize(
    ("labels", "reply", "label"),
    [
        (MOODS, "Positive.", "positive"),
        (MOODS, "**Label:** very positive", "very positive"),
        (MOODS, "The sentiment is neutral", "neutral"),
        (MOODS, "Negative. Nothing in it is positive.", "negative"),
        (MOODS, "It is not positive, it is negative", "negative"),
        (MOODS, "<think>positive?</think>neutral", "neutral"),
        (MOODS, "not positive", None),
        (MOODS, "positive or negative", None),
        (MOODS, "positively awful", None),
        (MOODS, "", None),
        (INTENTS, "get weather", "GET_WEATHER"),
        (INTENTS, "GetWeather", "GET_WEATHER"),
        (INTENTS, "update_reminder_date_time", "update reminder date time"),
        (INTENTS, '"Update reminder"', "update reminder"),
        (INTENTS, "No answer.", "no answer"),
        (INTENTS, "non-toxic", None),
        (("toxic", "not toxic"), "It is not toxic.", "not toxic"),
        (("-1", "0", "1"), "-1.", "-1"),
        (("1", "2", "10"), "Rating: 10", "10"),
        (("👍", "👎"), "I say 👎", "👎"),
        (("긍정", "부정"), "긍정입니다.", "긍정"),
    ],
)
def test_a_reply_gives_one_label_or_none(labels, reply, label):
    assert Gold(labels[:1], labels=labels).label(reply) == label


def test_only_the_gold_label_is_correct():
    gold = Gold(("positive",), labels=MOODS)
    assert [gold.accepts(reply) for reply in ("positive", "very positive", "good")] == [True, False, False]
