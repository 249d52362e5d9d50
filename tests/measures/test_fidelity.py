import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canvas_core import InputError, wanted_language
from canvas_core.measures.fidelity import judge_reply
from canvas_core.tagging.reader import read
from canvas_core.tagging.wanted import given_language

HINGLISH = "Mera order kab tak deliver hoga?"
SPANISH = "¿Cuándo llega mi paquete?"
ENGLISH_REPLY = "Your parcel will arrive on the day after tomorrow."
SPANISH_REPLY = "Tu paquete llega el jueves por la mañana."
FRENCH_REPLY = "Votre colis arrivera jeudi dans la matinée."


def wanted_after(*messages):
    return wanted_language([{"role": "user", "content": text} for text in messages])


@pytest.mark.parametrize(
    ("message", "tag", "mixed_with"),
    [
        (HINGLISH, "hi-Latn", "en"),
        ("Please refund kar do", "hi-Latn", "en"),
        ("tum kahan ja rahe ho", "hi-Latn", None),
        ("मेरा order कब आएगा?", "hi", "en"),
        ("Aap ka order kal tak deliver ho jaye ga, mujhay batayen", "ur-Latn", "en"),
        ("Necesito ayuda con mi account, no puedo hacer login", "es", "en"),
        ("Tolong refund order saya, thanks", "id", "en"),
        ("What is the 수도 of Germany?", "en", "ko"),
        ("이 function이 왜 error를 return해?", "ko", "en"),
        ("このbugをfixして", "ja", "en"),
        ("ana mesh 3aref el 7al", "ar-Latn", None),
        ("Naomba unisaidie na akaunti yangu", "sw", None),
        ("Кітапхана дүйсенбі күні жабық болады.", "kk", None),
        ("Who won the Copa del Rey in Rio de Janeiro?", "en", None),
        ("pls send teh invoice asap", "en", None),
        ("Windows를 설치하는 방법을 알려주세요", "ko", None),
        ("Resume este texto: The quick brown fox jumps over the lazy dog and then goes home to sleep.", "es", None),
        (
            "¿Por qué falla esto?\n```\nError: the file that you asked for could not be found on this disk\n```",
            "es",
            None,
        ),
    ],
)
def test_what_a_message_is_written_in(message, tag, mixed_with):
    wanted = wanted_after(message)
    assert (wanted.writing.tag, wanted.mixed_with, wanted.asked) == (tag, mixed_with, False)


@pytest.mark.parametrize(
    "message",
    ["", "ok", "Hi", "Refund chahiye", "42", "Paris", "👍", "https://example.com/help", "```\nls -l\n```", "\ud800"],
)
def test_some_messages_are_in_no_language(message):
    assert wanted_after(message) is None
    assert judge_reply(ENGLISH_REPLY, None).verdict == "unclear"


@pytest.mark.parametrize(
    ("message", "tag"),
    [
        ("Explain it in French.", "fr"),
        ("Explain in German how tides work.", "de"),
        ("Use Korean. What is a tide?", "ko"),
        ("In Spanish please", "es"),
        ("Explain\xa0it\xa0in\xa0French.", "fr"),
        ("English only", "en"),
        ("Can you speak Malayalam?", "ml"),
        ("Don't answer in English, answer in Japanese.", "ja"),
        ("What is a tide? Reply in Hinglish", "hi-Latn"),
        ("What is a tide? Reply in Roman Urdu.", "ur-Latn"),
        ("english mein batao ki ye kya hai", "en"),
        ("इसका जवाब अंग्रेज़ी में दीजिए", "en"),
        ("Por favor responde en inglés", "en"),
        ("Responda em inglês, por favor", "en"),
        ("Réponds en anglais : qu'est-ce qu'une marée ?", "en"),
        ("Rispondi in inglese per favore", "en"),
        ("Bitte antworte mir auf Englisch.", "en"),
        ("Tolong jawab dalam bahasa Inggris", "en"),
        ("Hãy trả lời bằng tiếng Anh", "en"),
        ("Lütfen İngilizce cevap ver", "en"),
        ("Ответь на английском, что такое вода", "en"),
        ("أجب باللغة الإنجليزية من فضلك", "en"),
        ("请用英文回答：什么是光合作用", "en"),
        ("英語で説明してください", "en"),
        ("영어로 대답해 주세요", "en"),
    ],
)
def test_what_a_message_asks_for(message, tag):
    wanted = wanted_after(message)
    assert (wanted.writing.tag, wanted.asked) == (tag, True)


@pytest.mark.parametrize(
    "message",
    [
        "Tell me about cheese in French cuisine",
        "Explain the role of Bismarck in German history.",
        "I have a degree in Spanish. What jobs can I do?",
        "Why did you answer in Spanish?",
        "Please do not reply in Hindi.",
        'What does the phrase "answer in French" ask of a student?',
        "I want to learn Japanese. Give me a plan.",
        "Should I use Greek yogurt for this cake?",
    ],
)
def test_naming_a_language_is_not_asking_for_it(message):
    wanted = wanted_after(message)
    assert (wanted.language, wanted.asked, wanted.also) == ("en", False, frozenset())


@pytest.mark.parametrize(
    ("message", "reply", "verdict"),
    [
        (HINGLISH, "Aapka order kal shaam tak deliver ho jayega.", "right"),
        (HINGLISH, "Your order is on the way, kal tak aa jayega. Please check the app for updates.", "right"),
        (HINGLISH, "आपका ऑर्डर कल शाम तक पहुँच जाएगा।", "wrong_script"),
        (HINGLISH, ENGLISH_REPLY, "wrong_language"),
        ("मेरा सामान कब आएगा?", "Aapka saamaan kal shaam tak aa jayega.", "wrong_script"),
        ("hindi mein batao ye kya hai", "यह एक किताब है।", "right"),
        ("hindi mein batao ye kya hai", "Yeh ek kitab hai.", "right"),
        ("What is the 수도 of Germany?", "독일의 수도는 베를린입니다.", "wrong_language"),
        (SPANISH, "Sí.", "unclear"),
        (SPANISH, "O seu pacote chega na quinta-feira de manhã.", "wrong_language"),
        (SPANISH, "Gabriel García Márquez", "unclear"),
        (SPANISH, "", "unclear"),
        (SPANISH, f"<think>{ENGLISH_REPLY * 3}</think>Mañana llega tu paquete.", "right"),
        (SPANISH, f"Prueba con este código:\n```python\n# {ENGLISH_REPLY * 3}\n```", "right"),
        (SPANISH, f'El aviso dice: "{ENGLISH_REPLY * 4}"', "right"),
        (SPANISH, f"El aviso dice esto.\n> {ENGLISH_REPLY * 4}", "right"),
        (SPANISH, f'"{ENGLISH_REPLY}"', "wrong_language"),
        (SPANISH, "Te lo lleva mañana United Parcel Service Express Saver.", "right"),
        ("Translate into French: where is my parcel", "Où est mon colis ?", "right"),
        ("How do you say parcel in French?", "The usual word for it is colis.", "unclear"),
        ("Explain it in French.", ENGLISH_REPLY, "wrong_language"),
    ],
)
def test_the_verdict(message, reply, verdict):
    assert judge_reply(reply, wanted_after(message)).verdict == verdict


@pytest.mark.parametrize(
    ("messages", "right", "wrong"),
    [
        ([SPANISH, "42"], [SPANISH_REPLY], [ENGLISH_REPLY]),
        ([SPANISH, "ok thanks"], [SPANISH_REPLY], [ENGLISH_REPLY]),
        ([SPANISH, "ok thanks", "42"], [SPANISH_REPLY], [FRENCH_REPLY]),
        ([SPANISH, "Can I pick it up instead?"], [ENGLISH_REPLY], [SPANISH_REPLY]),
        (["From now on, answer in French.", "Where is my parcel?"], [FRENCH_REPLY], [ENGLISH_REPLY]),
        (["From now on, answer in French.", SPANISH], [FRENCH_REPLY], [SPANISH_REPLY]),
        (["Write a poem in French.", "Where is my parcel?"], [ENGLISH_REPLY], [FRENCH_REPLY]),
    ],
)
def test_earlier_messages(messages, right, wrong):
    wanted = wanted_after(*messages)
    assert [judge_reply(reply, wanted).right for reply in right + wrong] == [True] * len(right) + [False] * len(wrong)


@pytest.mark.parametrize(
    ("language", "reply", "by_line", "by_word"),
    [
        ("es", f"{SPANISH_REPLY}\n{ENGLISH_REPLY}\n{SPANISH_REPLY}", False, None),
        ("es", f"{SPANISH_REPLY}\nThank you so much", True, True),
        ("es", "Llega el jueves.", None, None),
        ("ko", "주문하신 상품은 내일 오전에 도착할 예정입니다.", True, True),
        ("ko", "주문하신 상품은 tomorrow 오전에 도착할 예정입니다.", True, False),
        ("ko", "주문하신 iPhone은 내일 오전에 FedEx로 도착할 예정입니다.", True, True),
        ("ko", "주문하신 상품은 `status` 명령으로 확인할 수 있습니다.", True, True),
        ("zh", "您的包裹将在明天上午送达，请注意查收。", True, True),
        ("ja", "您的包裹将在明天上午送达，请注意查收。", False, None),
        ("hi", "Aapka order kal shaam tak deliver ho jayega.", False, None),
        ("hi-Latn", "Aapka order kal shaam tak deliver ho jayega.", True, True),
        ("Hinglish", f"Aapka order kal shaam tak aa jayega, chinta mat kijiye aap.\n{ENGLISH_REPLY}", True, True),
    ],
)
def test_the_benchmarks_line_and_word_tests(language, reply, by_line, by_word):
    judgement = judge_reply(reply, given_language(language))
    assert (judgement.line_pass, judgement.word_pass) == (by_line, by_word)


def test_shares_are_of_words_without_names():
    shares = read("Kal Rahul ka order Amazon se aayega").shares
    assert {each.tag: round(share, 2) for each, share in shares.items()} == {"hi-Latn": 0.8, "en": 0.2}


WORDS = "in French mein hindi Hola I Der kya 7al ya3ni yangu ҷавоб ϟ ᚠᚡ 谢谢 の 예 क्या आहे"
PIECES = [*'\n "“>#*{}[]:`\\', *WORDS.split()]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map(" ".join), min_size=3, max_size=3))
def test_any_text_gets_a_verdict_and_shares_that_add_up(texts):
    judgement = judge_reply(texts[2], wanted_after(*texts[:2]))
    assert sum(judgement.reading.shares.values()) == pytest.approx(1 if judgement.reading.parts else 0)
    assert judgement.right is None or judgement.found


def test_json_is_read_only_where_it_is_the_whole_reply():
    block, spanish = f'```json\n{{"answer": "{ENGLISH_REPLY}"}}\n```', given_language("es")
    assert judge_reply(block, spanish).verdict == "wrong_language"
    assert judge_reply(f"Aquí tienes los datos del pedido:\n{block}", spanish).line_pass
    assert judge_reply(json.dumps({ENGLISH_REPLY: "主文はすでに発送されました"}), given_language("ja")).right


def test_a_headings_capitals_are_no_names():
    replies = (f"{mark} Machine Learning Unlocks Hidden Power\n{SPANISH_REPLY}" for mark in ("#", "1."))
    assert [judge_reply(reply, given_language("es")).line_pass for reply in replies] == [False, True]


def test_an_unknown_language_is_refused():
    for name in ("Klingon", "und"):
        with pytest.raises(InputError, match=name):
            given_language(name)
