import pytest
from transformers import AutoTokenizer

from benchmarks.tiny_models import CHATML, tiny_tokenizer
from canvas_core import ModelError
from canvas_core.engine.prompts import ChatFormat
from tests.conftest import SMALLEST_REAL_MODEL

SYSTEM = "Answer must be in English."
TRIMMING = CHATML.replace("m.content", "m.content | trim")
NO_SYSTEM_ROLE = "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + CHATML
AWKWARD = [
    "Germany의 수도는 어디인가요?",
    "  padded 질문\n",
    "\n\nline one\r\n둘",
    "Cafe\u0301 👩\u200d👩\u200d👧 어디?",
    "English",
    "user",
    "{{ 1 + 1 }} <b>굵게</b>",
    "\ue000question\ue000 \ue000system\ue000",
]


def templated(tokenizer, *contents):
    roles = ("system", "user")[-len(contents) :]
    messages = [{"role": role, "content": content} for role, content in zip(roles, contents, strict=True)]
    return tuple(tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"])


def sentencepiece_tokenizer():
    tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
    tokenizer.chat_template = "{% for m in messages %}[{{ m.role }}] {{ m.content }}</s>{% endfor %}[assistant]"
    return tokenizer


@pytest.fixture(
    scope="module",
    params=[
        tiny_tokenizer,
        lambda: tiny_tokenizer(TRIMMING),
        pytest.param(lambda: AutoTokenizer.from_pretrained(SMALLEST_REAL_MODEL), marks=pytest.mark.slow),
        pytest.param(sentencepiece_tokenizer, marks=pytest.mark.slow),
    ],
    ids=["byte-level", "trimming", "smollm2", "sentencepiece"],
)
def chat(request):
    return ChatFormat(request.param())


@pytest.mark.parametrize("question", AWKWARD)
def test_ids_are_the_templates_and_the_span_covers_the_question(chat, question):
    prompt = chat.prompt(SYSTEM, question)
    assert prompt.ids == templated(chat.tokenizer, SYSTEM, question)
    covered = {index for start, end in prompt.offsets for index in range(start, end)}
    assert covered <= set(range(len(question)))
    assert covered >= {index for index, character in enumerate(question) if character.isalpha()}


def test_text_that_is_also_in_the_system_prompt_is_found_in_the_users_turn(chat):
    prompt = chat.prompt(SYSTEM, SYSTEM)
    assert chat.text(prompt.ids[prompt.span.start : prompt.span.stop]) == SYSTEM
    assert SYSTEM in chat.text(prompt.ids[: prompt.span.start])


def test_typed_control_tokens_stay_text(chat):
    typed = f"Hi {chat.tokenizer.eos_token} there"
    stop = chat.tokenizer.eos_token_id
    expected = chat.prompt(SYSTEM, "Hi").ids.count(stop)
    assert chat.prompt(SYSTEM, typed).ids.count(stop) == expected
    assert chat.prompt(typed, "Hi").ids.count(stop) == expected


def test_a_typed_thinking_tag_stays_text_though_it_is_not_marked_special():
    tokenizer = tiny_tokenizer(CHATML + "<think>")
    tokenizer.add_tokens(["<think>"])
    chat = ChatFormat(tokenizer)
    prompt = chat.prompt(SYSTEM, "a <think> b")
    assert prompt.ids.count(tokenizer.convert_tokens_to_ids("<think>")) == 1
    assert chat.text(prompt.ids[prompt.span.start : prompt.span.stop]) == "a <think> b"


def test_without_a_system_role_the_instruction_opens_the_users_turn():
    chat = ChatFormat(tiny_tokenizer(NO_SYSTEM_ROLE))
    prompt = chat.prompt(SYSTEM, "Who 누구?")
    assert prompt.ids == templated(chat.tokenizer, f"{SYSTEM}\n\nWho 누구?")
    assert chat.text(prompt.ids[prompt.span.start : prompt.span.stop]) == "Who 누구?"


def test_thinking_is_switched_off():
    chat = ChatFormat(tiny_tokenizer(CHATML + "{% if enable_thinking is false %}quiet{% endif %}"))
    assert chat.text(chat.prompt(SYSTEM, "Hi").ids).endswith("quiet")


def test_a_tokenizers_saved_truncation_never_cuts_the_question():
    tokenizer = tiny_tokenizer()
    tokenizer.backend_tokenizer.enable_truncation(16)
    assert ChatFormat(tokenizer).prompt(SYSTEM, "word " * 40).offsets[-1][1] == 200


def test_a_model_without_a_chat_template_is_unsupported():
    with pytest.raises(ModelError, match="no chat template"):
        ChatFormat(tiny_tokenizer(None))


def test_a_template_that_asks_for_the_date_gets_the_same_one_every_day():
    chat = ChatFormat(tiny_tokenizer("Today is {{ strftime_now('%d %B %Y') }}. " + CHATML))
    for prompt in (chat.prompt("Be brief.", "Why?"), chat.conversation([("user", "Why?")])):
        assert chat.spelling(prompt.ids).startswith("Today is 01 January 2026. ")
    assert (chat.date, ChatFormat(tiny_tokenizer()).date) == ("2026-01-01", None)


@pytest.mark.parametrize(
    ("ending", "closed"),
    [
        ("<think>\n", "<think>\n\n</think>\n\n"),
        ("<seed:think>", "<seed:think>\n\n</seed:think>\n\n"),
        ("[THINK]", "[THINK]\n\n[/THINK]\n\n"),
        ("<think>\n\n</think>\n", "<think>\n\n</think>\n"),
    ],
)
def test_reasoning_that_the_template_opens_is_closed(ending, closed):
    chat = ChatFormat(tiny_tokenizer(CHATML + "{{ " + repr(ending) + " }}"))
    for prompt in (chat.prompt("Be brief.", "Why?"), chat.conversation([("user", "Why?")])):
        assert chat.spelling(prompt.ids).endswith("assistant\n" + closed)


def test_reasoning_that_cannot_be_closed_is_refused_with_the_reason():
    with pytest.raises(ModelError, match="always starts with reasoning"):
        ChatFormat(tiny_tokenizer(CHATML + "<|begin_of_thought|>"))
