"""`Lab.chat`, on messages as other libraries take them."""

import pytest

from canvas_core import InputError, Steering
from canvas_core.conversation.chat import Chat
from canvas_core.conversation.turns import Turn
from tests.conversation.test_replies import TURNS

MESSAGES = [{"role": turn.role, "content": turn.content} for turn in TURNS]


@pytest.mark.parametrize(
    "system",
    [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}], "name": "us"},
    ],
)
def test_dicts_give_what_the_page_gets(tiny_lab, system):
    first, *_, last = tiny_lab.stream_chat(Chat(turns=(Turn("system", "Be brief."), *TURNS), max_new_tokens=3))
    assert (first.done, last.done, list(last.replies)) == (False, True, ["plain", "system", "steered"])
    assert tiny_lab.chat([system, *MESSAGES], max_new_tokens=3) == last
    assert tiny_lab.chat(MESSAGES, max_new_tokens=3) != last


def test_the_replies_share_their_draws(tiny_lab):
    def texts(seed):
        result = tiny_lab.chat(MESSAGES, max_new_tokens=4, temperature=100, seed=seed, steering=Steering(alpha=0))
        return {reply.text for reply in result.replies.values()}

    assert len(texts(0)) == 1
    assert texts(0) != texts(1)


@pytest.mark.parametrize(
    ("messages", "options", "said"),
    [
        ("Hello", {}, "must be a list"),
        ([], {}, "End the list"),
        (MESSAGES[:2], {}, "End the list"),
        ([{"role": "tool", "content": "3"}], {}, "Message 1 must be a dict whose role"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], {}, "content of message 1"),
        (MESSAGES, {"top_p": 2}, "top_p"),
        (MESSAGES, {"max_new_tokens": 512}, "context holds"),
    ],
)
def test_bad_input_raises_before_the_first_item(tiny_lab, messages, options, said):
    with pytest.raises(InputError, match=said):
        tiny_lab.stream_chat(messages, **options)
