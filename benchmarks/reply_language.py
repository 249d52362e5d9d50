"""How often `reply_language` and plain lingua agree with the cross-turn authors' judge, for docs/methods.md.

    python -m benchmarks.reply_language judged_replies.jsonl

The rules were written on the "tuning" half. The exit code is 1 unless they beat lingua on all the replies.
"""

import json
import random
import time
from collections.abc import Callable
from pathlib import Path

import typer
from lingua import IsoCode639_1, LanguageDetectorBuilder

from canvas_core import reply_language
from canvas_core.tasks.crossturn.measures import is_repetitive, repetition

LANGUAGES = ("en", "de", "es", "zh", "ar")
# The authors' judge passed shorter replies without reading them.
SHORTEST = 10

_DETECTOR = LanguageDetectorBuilder.from_iso_codes_639_1(*map(IsoCode639_1.from_str, LANGUAGES)).build()


def plain_lingua(text: str) -> str | None:
    found = _DETECTOR.detect_language_of(text)
    return found.iso_code_639_1.name.lower() if found else None


def main(judged: Path) -> None:
    rows = [json.loads(line) for line in judged.read_text(encoding="utf-8").splitlines()]
    random.Random(0).shuffle(rows)
    halves = [
        [row for row in half if len(row["reply"].strip()) >= SHORTEST]
        for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :])
    ]
    methods: dict[str, Callable[[str], str | None]] = {
        "`reply_language`": lambda text: reply_language(text, LANGUAGES),
        "Plain lingua": plain_lingua,
    }
    print("| Method | Tuning half | Held-out half | All | CPU ms per reply |\n|---|---|---|---|---|")
    totals, sizes = [], [*map(len, halves), sum(map(len, halves))]
    for name, method in methods.items():
        method("Eine kurze Probe, a short trial, una prueba corta. جملة قصيرة")
        started = time.process_time()
        agreed = [
            sum((method(row["reply"]) == row["expected_language"]) == row["judge_says_match"] for row in half)
            for half in halves
        ]
        milliseconds = 1000 * (time.process_time() - started) / sizes[-1]
        totals.append(sum(agreed))
        cells = [f"{n} of {size} ({n / size:.1%})" for n, size in zip([*agreed, sum(agreed)], sizes, strict=True)]
        print(f"| {name} | {' | '.join(cells)} | {milliseconds:.0f} |")
    flagged = sum(is_repetitive(repetition(row["reply"])) for half in halves for row in half)
    print(f"\nThe coherence rule calls {flagged} of these {sizes[-1]} replies repetitive.")
    raise typer.Exit(int(totals[0] <= totals[1]))


if __name__ == "__main__":
    typer.run(main)
