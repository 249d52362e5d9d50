"""Model-written parallel questions, none of which the phrase probe has seen."""

import csv

from tests.endpoints import completion

TRANSLATIONS = {
    "Which country has the largest desert?": {
        "es": "¿Qué país tiene el desierto más grande?",
        "hi": "किस देश में सबसे बड़ा रेगिस्तान है?",
        "ja": "最も大きい砂漠がある国はどこですか？",
        "ko": "어느 나라에 가장 큰 사막이 있나요?",
    },
    "What is the currency of Germany?": {
        "es": "¿Cuál es la moneda de Alemania?",
        "hi": "जर्मनी की मुद्रा क्या है?",
        "ja": "ドイツの通貨は何ですか？",
        "ko": "독일의 통화는 무엇인가요?",
    },
}
ANSWERS = dict(zip(TRANSLATIONS, ["Algeria", "euro"], strict=True))
NAMES = {"Spanish": "es", "Hindi": "hi", "Japanese": "ja", "Korean": "ko"}


def write_table(path, *rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def parallel_file(folder):
    rows = [
        (f"q{at}", source, target, code, ANSWERS[source], "geography")
        for at, (source, targets) in enumerate(TRANSLATIONS.items())
        for code, target in targets.items()
    ]
    headings = ("id", "source_question", "target_question", "language", "answer", "topic")
    return write_table(folder / "parallel.csv", headings, *rows)


def source_file(folder):
    return write_table(folder / "english.csv", ("Question", "Answer"), *ANSWERS.items())


def translate(body):
    """A scripted endpoint that knows these translations, and is as wordy as a small model."""
    task, _, question = body["messages"][-1]["content"].partition("\n\n")
    translation = next(TRANSLATIONS[question][code] for name, code in NAMES.items() if name in task)
    return completion(f'Here it is:\n\n"{translation}"\nAnything else?')
