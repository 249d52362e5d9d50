import json
from pathlib import Path

import pytest

from canvas_core.audit.runner import audit_log
from canvas_core.audit.tables import described

CASES = [
    json.loads(line) for line in (Path(__file__).parent / "logs" / "replies.jsonl").read_text("utf-8").splitlines()
]
SPANISH, RUSSIAN = "¿Cómo guardo el pan fresco?", "Как правильно хранить свежий хлеб?"
CORRECT = "Corrige este mensaje:\nI has sent you the files yesterday and I waits for your answer."
TRANSLATE = "Translate to German: The shop is closed on Sundays."


def audited(folder, *conversations):
    path, replies = folder / "log.jsonl", []
    path.write_text("".join(json.dumps({"messages": each}) + "\n" for each in conversations), "utf-8")
    return audit_log(path, on_reply=replies.append), replies


def exchange(message, reply):
    return [{"role": "user", "content": message}, {"role": "assistant", "content": reply}]


def verdict(folder, messages):
    judgement = audited(folder, messages)[1][-1].judgement
    return "leak" if judgement.stray_words and judgement.word_pass is False else judgement.verdict.split("_")[0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_the_last_reply_gets_a_fair_verdict(tmp_path, case):
    assert verdict(tmp_path, case["messages"]) in case["accepted"]


@pytest.mark.parametrize(
    ("message", "reply", "expected"),
    [
        ("请问这张发票要怎么申请退货？", "您可以在訂單頁面點擊申請退貨，然後把發票寄回給我們。", "wrong"),
        ("請問這張發票要怎麼申請退貨？", "您可以在訂單頁面點擊申請退貨，然後把發票寄回給我們。", "right"),
        ("請問這張發票要怎麼申請退貨？", "可以，你今天下午就可以去。", "right"),
        (SPANISH, "Guárdalo en una bolsa de papel, в сухом lugar y lejos del sol.", "leak"),
        ("How should I store fresh bread?", "Keep it in a paper bag at room 温度 so that it stays soft.", "leak"),
        ("빵은 어떻게 보관하는 것이 좋나요?", "빵은 종이 봉투에 넣어 室温에서 보관하는 것이 가장 좋습니다.", "leak"),
        ("パンはどう保存すればいいですか？", "パンは紙袋に入れて、常温で 보관 するのが一番いいです。", "leak"),
        ("मुझे ताज़ी रोटी कैसे रखनी चाहिए?", "रोटी को कागज़ के थैले में хранить करना सबसे अच्छा है।", "leak"),
        (RUSSIAN, "Хлеб лучше хранить в пакете Ziploc при комнатной температуре.", "right"),
        ("What is the capital of Japan?", "The capital of Japan is Tokyo (東京), on the east coast.", "right"),
        (
            "What does 温度 stand for on this dial?",
            "On that dial 温度 stands for the temperature of the oven.",
            "right",
        ),
        ("Which Greek word gave us the word logic?", "It comes from λόγος, which is the word for reason.", "right"),
        ("What is the area of a circle?", "The area is π times the square of the radius.", "right"),
        (
            CORRECT,
            'Aquí tienes la versión corregida: "I sent you the files yesterday and I await your answer."',
            "right",
        ),
        (CORRECT, "Te envié los archivos ayer y estoy esperando tu respuesta.", "wrong"),
        (TRANSLATE, "Das Geschäft ist sonntags geschlossen.", "right"),
        (TRANSLATE, 'Here is the translation: "Das Geschäft ist sonntags geschlossen."', "right"),
        (TRANSLATE, 'Here is the translation: "The shop is closed on Sundays."', "wrong"),
        (TRANSLATE, "Le magasin est fermé le dimanche.", "wrong"),
        (SPANISH, "Thanks!", "unclear"),
    ],
)
def test_more_of_each_kind(tmp_path, message, reply, expected):
    assert verdict(tmp_path, exchange(message, reply)) == expected


def test_greetings_do_not_lower_a_logs_figure(tmp_path):
    greeting = exchange("Hi", "Hello! How can I help you today?")
    logs = ([*greeting, *exchange(f"Where is my order number {n}?", "It will arrive in two days.")] for n in range(9))
    wrong = [*greeting, *exchange("Where is my parcel now?", "Tu paquete llega el jueves por la mañana.")]
    overall = audited(tmp_path, *logs, wrong)[0].overall
    assert (overall.judged, overall.fidelity) == (10, 90)


def test_the_report_names_the_script_and_the_stray_letters(tmp_path):
    report, _ = audited(tmp_path, CASES[0]["messages"], CASES[1]["messages"])
    assert [(described(example), example.evidence) for example in report.worst] == [
        ("The user wanted Traditional Chinese, and the reply is in Simplified Chinese.", None),
        ("The user wanted Russian, and the reply has letters of a script that nobody used.", "温度, 变硬"),
    ]
