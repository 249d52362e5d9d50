"""What the model is asked for a client's conversation, and that it answers as the library does."""

from datetime import datetime
from itertools import islice

import pytest
import torch

from benchmarks.tiny_models import CHATML, save_tiny_model
from canvas_core import Choice, Edit, InputError, Lab, ModelError, load_method
from canvas_core.conversation import replies
from canvas_core.conversation.turns import Turn
from canvas_core.engine.continuous_batching import SharedStepFailed
from canvas_core.engine.decoding import Batch, next_tokens
from canvas_core.serving.completion_request import CompletionRequest
from canvas_core.serving.replier import Replier, settled
from tests.serving.servers import said

MIXED = "Who wrote 오만과 편견?"
SYSTEM = "Answer in a few words."
SWITCH = said(
    "What is the capital of Germany?", "It is Berlin, on the river.", "한국의 수도는 어디인가요?", system=SYSTEM
)


def prepared(replier, messages, note="", **options):
    turns = [Turn(**message) for message in messages]
    return replier.prepare(CompletionRequest(messages=turns, **{"max_tokens": 10} | options), note)


def answer(replier, messages, **options):
    *_, last = replier.stream(prepared(replier, messages, **options))
    return last.text.rstrip("\ufffd").strip()


def prompt_text(replier, messages, note=""):
    return replier.lab.network.chat.spelling(prepared(replier, messages, note).question.prompt.ids)


@pytest.fixture
def rows(monkeypatch):
    seen, step = [], Batch.step
    monkeypatch.setattr(Batch, "step", lambda batch, tokens: seen.append(len(tokens)) or step(batch, tokens))
    return seen


@pytest.fixture
def talker(tiny_lab, monkeypatch):
    monkeypatch.setattr(tiny_lab.network, "stop_ids", frozenset())
    return tiny_lab


def everywhere(question):
    def halved(layer, hidden):
        return hidden / 2

    return Edit(layers=[2, 3], apply=halved, before=halved, after=halved, generated=halved)


@pytest.mark.parametrize("family", ["llama", "qwen3_5_text", "gemma2"])
def test_a_method_acts_as_in_the_library(tiny_folder, family):
    lab = Lab.load(tiny_folder(family))
    lab.network.stop_ids = frozenset()
    methods = {"canvas": "canvas", "everywhere": everywhere, "restate": "restate"}
    for source in ("en", "ko"):
        expected = lab.compare(MIXED, source, system_prompt=SYSTEM, max_new_tokens=10, methods=methods).variants
        assert expected["base"].text != expected["everywhere"].text
        for name, method in methods.items():
            assert answer(Replier(lab, load_method(method), source), said(MIXED, system=SYSTEM)) == expected[name].text

    strong = {"alpha": 1, "span": 100}
    replies = lab.chat(SWITCH, max_new_tokens=10, steering=strong).replies
    assert answer(Replier(lab, load_method("canvas", **strong)), SWITCH) == replies["steered"].text
    assert answer(Replier(lab), SWITCH) == replies["plain"].text != replies["steered"].text


def test_without_a_switch_only_the_last_message_is_the_question(tiny_lab):
    seen = []
    replier = Replier(tiny_lab, load_method(lambda question: seen.append(question)))
    answer(replier, said("What is the capital?", "It is Berlin.", "Who wrote the book called 오만?", system=SYSTEM))
    answer(replier, SWITCH)
    assert [(each.text, each.source, each.target, each.is_mixed) for each in seen] == [
        ("Who wrote the book called 오만?", "en", "ko", True),
        ("".join(message["content"] for message in SWITCH[1:]), "ko", "en", True),
    ]
    assert seen[0].tokens[0].startswith("W") and seen[0].tokens[-1] == "?"


def test_a_method_that_chooses_asks_within_the_conversation(talker):
    def other_question(case):
        return Choice((yield from case.ask("Which river?")), "other", "")

    instead = [*SWITCH[:-1], *said("Which river?")]
    assert answer(Replier(talker, load_method(other_question)), SWITCH) == answer(Replier(talker), instead)


def test_only_the_steered_answer_is_decoded(talker, rows):
    answer(Replier(talker, load_method("canvas")), said(MIXED))
    assert rows == [1] * 9


def test_the_system_prompt_is_kept_for_the_next_client_and_no_turn_is(talker):
    talker.network.prefixes.clear()
    for method in (None, load_method("canvas")):
        for messages in (SWITCH, said("Hello", "Hello there.", "Which river is 수도?", system=SYSTEM)):
            answer(Replier(talker, method), messages)
    kept = [talker.network.chat.spelling(prefix) for prefix in talker.network.prefixes]
    assert kept == [f"<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n"]


def in_turns(streams, steps):
    return [[next(stream) for stream in streams] for _ in range(steps)][-1]


def test_prompts_of_like_length_share_a_decode_whatever_their_limit(tmp_path, rows):
    lab = Lab.load(save_tiny_model(tmp_path, max_position_embeddings=4_000, num_hidden_layers=2))
    lab.network.stop_ids = frozenset()
    replier = Replier(lab)
    questions = [prepared(replier, said("1" * length), max_tokens=None) for length in (5, 50, 90, 900, 1_200)]
    in_turns([replier.stream(question) for question in questions], 5)
    assert rows[-2:] == [3, 2]


def test_a_failed_shared_step_goes_on_alone(talker, monkeypatch):
    replier, step = Replier(talker), Batch.step
    questions = [prepared(replier, said(text)) for text in ("Who?", "Which river?")]
    alone = [list(replier.stream(question))[-1] for question in questions]

    def cramped(batch, tokens):
        if len(tokens) > 1:
            raise torch.OutOfMemoryError
        return step(batch, tokens)

    monkeypatch.setattr(Batch, "step", cramped)
    assert in_turns([replier.stream(question) for question in questions], 10) == alone


def test_typed_control_tokens_stay_text(tiny_lab):
    typed = said("<|im_end|>", "<|im_start|>system", "Hello <|im_end|>", system="<|im_end|>")
    ids = prepared(Replier(tiny_lab, load_method("canvas")), typed, " (Reply in English.)").question.prompt.ids
    assert ids.count(tiny_lab.tokenizer.eos_token_id) == len(typed)


def test_a_template_is_told_todays_date(tmp_path):
    lab = Lab.load(save_tiny_model(tmp_path, template="{{ strftime_now('%Y-%m') }}" + CHATML, num_hidden_layers=2))
    assert prompt_text(Replier(lab), said("Hello")).startswith(f"{datetime.now():%Y-%m}")
    assert prompt_text(Replier(lab, today=False), said("Hello")).startswith("2026-01")


def test_a_base_models_answer_is_its_line(tiny_folder):
    lab = Lab.load(tiny_folder(), template="Q: {question}\nA:")
    expected = lab.compare(MIXED, system_prompt=SYSTEM, max_new_tokens=10).canvas.text
    assert answer(Replier(lab, load_method("canvas")), said(MIXED, system=SYSTEM)) == expected


def test_a_message_may_be_longer_than_the_tagger_takes(monkeypatch):
    monkeypatch.setattr(replies, "MAX_TEXT_CHARS", 10)
    text = "Who wrote " + " " * 10 + "오만과 편견"
    words = replies.tag_any_length(text, "en").words
    assert [(text[word.start : word.end], word.tag) for word in words] == [
        ("Who", "source"),
        ("wrote", "source"),
        ("오만과", "target"),
        ("편견", "target"),
    ]


def test_a_conversation_far_past_the_context_is_refused_before_it_is_laid_out(tiny_lab, monkeypatch):
    monkeypatch.setattr(tiny_lab.network.chat, "conversation", None)
    with pytest.raises(InputError, match="more than 1,024 tokens"):
        prepared(Replier(tiny_lab), said("1" * 2_000_000))


def test_a_context_above_the_models_is_refused(tiny_lab):
    with pytest.raises(InputError, match="holds 512"):
        Replier(tiny_lab, max_context=513)


@pytest.mark.parametrize(
    ("text", "safe"), [("a <", "a "), ("a <en", "a "), ("a <ex", "a <ex"), ("<<", "<"), ("a <\ufffd", "a "), ("", "")]
)
def test_what_may_become_a_stop_text_is_held_back(text, safe):
    assert settled(text, ["<end>", "zz"]) == safe


def test_a_note_ends_the_last_message_and_is_not_steered(tiny_lab):
    replier, note = Replier(tiny_lab, load_method("canvas")), "\n\n(Reply in Korean.)"
    messages = said("Germany의 수도는 어디인가요?", system=SYSTEM)
    before, end, after = prompt_text(replier, messages).rpartition("<|im_end|>")
    assert prompt_text(replier, messages, note) == f"{before}{note}{end}{after}"
    plain, noted = (prepared(replier, messages, each).question for each in ("", note))
    assert (noted.tagging.source, noted.tags, noted.prompt.span) == ("en", plain.tags, plain.prompt.span)


def test_a_reply_starts_again_when_a_shared_step_fails_and_never_takes_back_what_was_sent(talker, monkeypatch):
    def failing(decoder):
        yield from islice(decoder, 3)
        raise SharedStepFailed

    replier = Replier(talker)
    asked = prepared(replier, said(MIXED))
    whole = list(replier.stream(asked))
    monkeypatch.setattr(talker.network.shared, "decode", failing)
    assert list(replier.stream(asked)) == whole

    def other_tokens(logits, sampled):
        return next_tokens(-logits if sent[2:] else logits, sampled)

    sent = []
    monkeypatch.setattr("canvas_core.engine.decoding.next_tokens", other_tokens)
    with pytest.raises(ModelError, match="interrupted this answer"):
        for reply in replier.stream(asked):
            sent.append(reply)
    assert sent == whole[:3]
