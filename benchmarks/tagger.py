"""Measure the tagger's accuracy, speed and memory. It gives the figures in docs/methods.md.

    python -m benchmarks.tagger DATA
    python -m benchmarks.tagger DATA --only romanised --no-counts    # with nothing fitted on the sets

DATA holds lid/, xquad/, codemixqa/, cmu_qa/, dstc2/ and romanised/. The tagger's constants were set on the "tuning"
half of each. The held-out half was scored a few times during that work, but its errors were not read. The exit code is
1 if a target is missed.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from benchmarks.romanised import json_lines, model_written, romanised_texts
from canvas_core.data_files import ASSETS
from canvas_core.tagging import language_name, likelihoods, tag
from canvas_core.tagging.evaluation import SentenceOutcome, parse_labelled, score
from canvas_core.tagging.romanised import is_romanised, romanisations

T = TypeVar("T")

F1_TARGETS = {"es": 97.5, "de": 98.0, "id": 95.0, "hi": None, "te": 92.0}
MOST_TEXTS = 500  # of one set, evenly spaced
PAIR_CODES = {"ben": "bn", "esp": "es", "fra": "fr", "hin": "hi", "kor": "ko", "mar": "mr", "urd": "ur", "zho": "zh"}
QUESTIONS = {
    "es": "¿Cuál es el largest planet del sistema solar, y who discovered sus lunas con Galileo Galilei? ",
    "de": "Was ist der largest planet im Sonnensystem, und who discovered seine Monde? ",
    "hi": "Solar system ka sabse bada planet kaunsa hai, aur uske moons किसने खोजे? ",
    "ta": "Solar system la periya planet ethu, athoda moons ai yaar kandupidichanga? ",
    "zh": "Solar system里最大的planet是哪一个？Who discovered它的卫星？",
    "sw": "Sayari kubwa zaidi katika solar system ni ipi, na nani alikuwa the first to see it? ",
}
FIRST_USE = """
import resource, sys, time
from canvas_core.tagging import tag
tag(sys.argv[1])
scale = 1e6 if sys.platform == "darwin" else 1e3
print(time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / scale)
"""


class Report:
    def __init__(self) -> None:
        self.misses = 0

    def table(self, *headings: str) -> None:
        print()
        self.row(*headings)
        self.row(*["---"] * len(headings))

    def row(self, *cells: object) -> None:
        print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |")

    def held_to(self, value: float, *, least: float | None = None, most: float | None = None) -> str:
        missed = (least is not None and value < least) or (most is not None and value > most)
        self.misses += missed
        return f"**{value:.2f} (miss)**" if missed else f"{value:.1f}"


def halves(items: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
    """Tuning, then held out."""
    return items[::2], items[1::2]


def percent(items: Sequence[T], test: Callable[[T], object]) -> float:
    return 100 * sum(bool(test(item)) for item in items) / len(items)


def word_tags(data: Path, report: Report) -> None:
    report.table("Macro-F1", "Target", "Whole file", "Tuning half", "Held-out half", "Whole, no target given", "lingua")
    held_out_outcomes: Counter[SentenceOutcome] = Counter()
    for code, least in F1_TARGETS.items():
        sentences = parse_labelled((data / "lid" / f"{code}-en.jsonl").read_text(encoding="utf-8"))
        tuning, held_out = (score(half, target=code) for half in halves(sentences))
        if code in ("es", "de", "id"):
            held_out_outcomes += held_out.outcomes
        report.row(
            f"Romanised {language_name(code)}, noisy labels" if is_romanised(code, "Latin") else language_name(code),
            least or "none",
            report.held_to(score(sentences, target=code).macro_f1, least=least),
            tuning.macro_f1,
            report.held_to(held_out.macro_f1, least=least),
            score(sentences).macro_f1,
            score(sentences, target=code, tagger="paper").macro_f1,
        )
    own = parse_labelled((ASSETS / "tagging" / "romanised_hindi.jsonl").read_text(encoding="utf-8"))
    whole = report.held_to(score(own, target="hi").macro_f1, least=93.5)
    lingua = score(own, target="hi", tagger="paper").macro_f1
    report.row("Romanised Hindi, model-written", 93.5, whole, "", "", score(own).macro_f1, lingua)

    report.table("Held-out words (Spanish, German, Indonesian)", "Words", "Wrong, %")
    for name, doubtful in (("Confident", False), ("Doubtful", True)):
        outcomes = [outcome for outcome in held_out_outcomes.elements() if outcome.doubtful == doubtful]
        report.row(name, len(outcomes), percent(outcomes, lambda outcome: outcome.tag != outcome.label))


def xquad(data: Path, code: str) -> list[str]:
    articles = json.loads((data / "xquad" / f"xquad.{code}.json").read_text(encoding="utf-8"))["data"]
    return [entry["question"] for article in articles for part in article["paragraphs"] for entry in part["qas"]]


def false_switches(data: Path, rows: list[dict[str, Any]], report: Report) -> None:
    report.table("Questions with a false switch, %", "Questions", "Target", "Tuning half", "Held-out half", "lingua")
    english = xquad(data, "en")
    # Rows share their English questions, so these are halved by question.
    by_question = [sorted({row["question_en"] for row in rows if row["original_index"] % 2 == n}) for n in (0, 1)]
    for name, (tuning, held_out) in {
        "XQuAD, English": halves(english),
        "XQuAD, English in lower case": halves([question.lower() for question in english]),
        "CodeMixQA, English": by_question,
    }.items():
        shares = [report.held_to(percent(half, lambda text: tag(text).target), most=3) for half in (tuning, held_out)]
        lingua = percent([*tuning, *held_out], lambda text: tag(text, target="es", tagger="paper").target)
        report.row(name, len(tuning) + len(held_out), "at most 3", *shares, lingua)
    for code in ("es", "de"):
        questions = xquad(data, code)
        found = [percent(half, has_source_word(None, "default")) for half in halves(questions)]
        lingua = percent(questions, has_source_word(code, "paper"))
        report.row(f"XQuAD, {language_name(code)} (an English word found)", len(questions), "none", *found, lingua)


def has_source_word(target: str | None, tagger: str) -> Callable[[str], bool]:
    return lambda text: any(word.tag == "source" for word in tag(text, target=target, tagger=tagger).words)


def is_mixed(row: dict[str, Any]) -> bool:
    return bool(row["question_cs"]) and row["question_cs"] not in (row["question_en"], row["question_tgt"])


def detection(rows: list[dict[str, Any]], report: Report) -> None:
    results: dict[str, tuple[list[bool], list[bool]]] = {code: ([], []) for code in PAIR_CODES.values()}
    for index, row in enumerate(rows):
        question, code = row["question_cs"], PAIR_CODES.get(row["pair_code"][:3])
        if code and is_mixed(row):
            results[code][index % 2].append(tag(question).target == code)
    report.table("Target language right, %", "Rows", "Tuning half", "Held-out half")
    for code, both in results.items():
        report.row(language_name(code), sum(map(len, both)), *(percent(half, bool) for half in both))
    pooled = [[right for both in results.values() for right in both[half]] for half in (0, 1)]
    report.row("All (target 95)", sum(map(len, pooled)), *(report.held_to(percent(h, bool), least=95) for h in pooled))


def romanised(data: Path, report: Report) -> None:
    report.table("In Latin letters, held out", "Set", "Texts", "Right, % (90)", "Another language, % (3)", "Neither, %")
    for texts in romanised_texts(data):
        some = texts.held_out[:: -(-len(texts.held_out) // MOST_TEXTS)]
        found = Counter(tag(text).target for text in some)
        right, neither = (100 * count / len(some) for count in (found[texts.language], found[None] + found["und"]))
        cells = report.held_to(right, least=90), report.held_to(max(100 - right - neither, 0), most=3), neither
        report.row(language_name(texts.language), texts.source, len(some), *cells)


def unknown(rows: list[dict[str, Any]], report: Report) -> None:
    batak = [row for row in halves(rows)[1] if row["pair_code"][:3] not in PAIR_CODES and is_mixed(row)]
    sets = {"Toba Batak, CodeMixQA": [row["question_cs"] for row in batak]}
    for table, kind in (("unknown_with_words", "with"), ("unknown_without_words", "without")):
        for name, lines in model_written(table).items():
            sets[f"{name} {kind} telling words, model-written"] = list(halves(lines)[1])
    report.table("Languages that we do not know, held out", "Texts", "und, %", "Named as a language, %")
    for name, texts in sets.items():
        found = [tag(text).target for text in texts]
        named = percent(found, lambda code: code not in ("und", None))
        report.row(name, len(texts), percent(found, lambda code: code == "und"), named)

    tags: dict[str, list[str]] = {"source": [], "target": []}
    for row in batak:
        english = set(re.findall(r"[a-z]+", row["question_en"].lower()))
        for word in tag(row["question_cs"], target="bbc").words:
            if word.text.isalpha() and word.text.islower():
                tags["source" if word.text in english else "target"].append(word.tag)
    report.table("Toba Batak given: a lower-case word is source if the English question has it", "Words", "Agreed, %")
    for side, given in tags.items():
        report.row(side, len(given), percent(given, side.__eq__))


def milliseconds(text: str, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        likelihoods._MEMORY.clear()  # so that every word is new
        start = time.process_time()
        tag(text)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def speed(data: Path, report: Report) -> None:
    report.table(
        "English with", "First use, s (under 3)", "Peak memory, MB (under 400)", "200 characters, ms (under 20)"
    )
    for code, question in QUESTIONS.items():
        # Started by a shell's child, because Linux hands a parent's peak memory down through exec.
        command = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", FIRST_USE, question]
        seconds, megabytes = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
        report.row(
            language_name(code),
            report.held_to(seconds, most=3),
            report.held_to(megabytes, most=400),
            report.held_to(milliseconds((question * 9)[:200], repeats=31), most=20),
        )
    mixed = " ".join(f"{one} {other}" for one, other in zip(xquad(data, "en"), xquad(data, "es"), strict=True))
    report.table("Characters of English and Spanish", "ms", "ms per 1,000 characters")
    for length in (500, 5_000, 50_000):
        elapsed = milliseconds(mixed[:length], repeats=3)
        report.row(f"{length:,}", elapsed, 1000 * elapsed / length)


def main(
    data: Path,
    only: Annotated[
        list[str] | None, typer.Option(help="words, switches, detection, romanised, unknown or speed")
    ] = None,
    counts: Annotated[bool, typer.Option(help="Use the word counts that were fitted on the tuning halves.")] = True,
) -> None:
    if not counts:
        romanisations().update({code: entry._replace(counts="") for code, entry in romanisations().items()})
    report, rows = Report(), json_lines(data / "codemixqa" / "pairs_with_tgt.jsonl")
    parts = {
        "words": partial(word_tags, data),
        "switches": partial(false_switches, data, rows),
        "detection": partial(detection, rows),
        "romanised": partial(romanised, data),
        "unknown": partial(unknown, rows),
        "speed": partial(speed, data),
    }
    for name in only or parts:
        parts[name](report)
    raise typer.Exit(1 if report.misses else 0)


if __name__ == "__main__":
    typer.run(main)
