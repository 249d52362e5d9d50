"""How well the language reader does, for docs/chatbots.md. DATA is a folder of public data, not in this repository.

    python -m benchmarks.reply_language wanted DATA    # ola/, our own cases, lcb/test_sets and crossturn/data
    python -m benchmarks.reply_language replies DATA   # lcb/outputs and crossturn/judged_replies.jsonl

The phrases were tuned on `--part dev`. Our own cases, in wanted_language.jsonl, are model-written.
The exit code is 1 if a target is missed.
"""

import csv
import json
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import regex
import typer
from lingua import IsoCode639_1, LanguageDetectorBuilder

from benchmarks.tagger import Report, percent
from canvas_core import reply_language, wanted_language
from canvas_core.measures.fidelity import judge_reply
from canvas_core.tagging.text_languages import read_ahead
from canvas_core.tagging.wanted import given_language

CASES = Path(__file__).with_name("wanted_language.jsonl")
LANGUAGES = ("en", "de", "es", "zh", "ar")
SHORTEST = 10  # the cross-turn authors' judge passed shorter replies without reading them
LEAST_RIGHT, MOST_WRONG, LEAST_JUDGED = 80, 5, 90

_DETECTOR = LanguageDetectorBuilder.from_iso_codes_639_1(*map(IsoCode639_1.from_str, LANGUAGES)).build()

Row = dict[str, Any]
app = typer.Typer(add_completion=False)


def plain_lingua(text: str) -> str | None:
    found = _DETECTOR.detect_language_of(text)
    return found.iso_code_639_1.name.lower() if found else None


def ola_part(row: Row) -> str:
    """Splits OLA by instruction, since each comes with several texts. It is the first or the last line."""
    korean = (row["wanted"] == "ko") == (row["kind"] == "pasted, instruction")
    lines = row["message"].strip().split("\n")

    def is_korean(line: str) -> bool:
        return 2 * len(regex.findall("[가-힣]", line)) > len(regex.findall("[a-zA-Z]", line))

    instruction = min(lines[0], lines[-1], key=lambda line: (is_korean(line) != korean, len(line))).strip()
    return ("dev", "test")[zlib.crc32((row["message"] if row["kind"] == "mixed" else instruction).encode()) % 2]


@app.command()
def wanted(data: Path, part: str = "test") -> None:
    report = Report()
    report.table("Messages", "n", "Right, %", "Wrong, %", "Cannot tell, %")

    def add(name: str, cases: Iterable[tuple[Sequence[Row], Sequence[str | None]]], *, held: bool = False) -> None:
        counts = Counter(_outcome(*case) for case in cases)
        right, wrong, unclear = (100 * counts[key] / counts.total() for key in (True, False, None))
        cells = (report.held_to(right, least=LEAST_RIGHT), report.held_to(wrong, most=MOST_WRONG)) if held else ()
        report.row(name, counts.total(), *(cells or (right, wrong)), unclear)

    ola = [row for row in lines_of(data / "ola" / "messages.jsonl") if ola_part(row) == part]
    for kind in ("mixed", "pasted, instruction", "pasted, content", ""):
        rows = (row for row in ola if row["kind"].startswith(kind))
        add(f"OLA, {kind or 'all'}", ((_user(row["message"]), [row["wanted"]]) for row in rows), held=not kind)
    add("Our own cases", ((row["messages"], row["accepted"]) for row in lines_of(CASES) if row["part"] == part))
    for task in ("monolingual", "crosslingual"):
        add(f"LCB, {task}", ((_user(row["prompt"]), [row["language"]]) for row in prompts_of(data, task)))
    switches = sorted((data / "crossturn" / "data" / "experiments").glob("*_to_*.jsonl"))
    add("Cross-turn switches", ((row["CONVERSATION"], [p.stem[-2:]]) for p in switches for row in lines_of(p)[::4]))
    raise typer.Exit(int(report.misses > 0))


@app.command()
def replies(data: Path) -> None:
    """Agreement is with the cross-turn authors' model judge. `benchmarks.audit agreement` has LCB's."""
    report = Report()
    lcb = [row for path in sorted((data / "lcb" / "outputs").glob("*.csv")) for row in rows_of(path)][::5]
    judged = [
        row for row in lines_of(data / "crossturn" / "judged_replies.jsonl") if len(row["reply"].strip()) >= SHORTEST
    ]
    report.table("Replies", "n", "Judged, %", "Agreement among those, %", "A second, with loading")
    for name, pairs, truths in (
        ("A fifth of LCB's", [(row["completion"], row["language"]) for row in lcb], []),
        (
            "Cross-turn",
            [(row["reply"], row["expected_language"]) for row in judged],
            [r["judge_says_match"] for r in judged],
        ),
    ):
        started, verdicts = time.process_time(), []
        for start in range(0, len(pairs), 200):
            read_ahead(text for text, _ in pairs[start : start + 200])
            verdicts += [judge_reply(text, given_language(code)).right for text, code in pairs[start : start + 200]]
        speed = len(pairs) / (time.process_time() - started)
        same = [ours == truth for ours, truth in zip(verdicts, truths, strict=False) if ours is not None]
        share = report.held_to(percent(verdicts, lambda verdict: verdict is not None), least=LEAST_JUDGED)
        report.row(name, len(pairs), share, percent(same, bool) if same else "", speed)
    report.table("Forced to choose among five languages", "Agreement, %")
    for name, method in (("`reply_language`", lambda text: reply_language(text, LANGUAGES)), ("lingua", plain_lingua)):
        agreed = [(method(row["reply"]) == row["expected_language"]) == row["judge_says_match"] for row in judged]
        report.row(name, percent(agreed, bool))
    raise typer.Exit(int(report.misses > 0))


def _outcome(messages: Sequence[Row], accepted: Sequence[str | None]) -> bool | None:
    found = wanted_language(messages)
    if found is None:
        return None in accepted or None
    return found.writing.tag in accepted


def _user(text: str) -> list[Row]:
    return [{"role": "user", "content": text}]


def prompts_of(data: Path, task: str) -> list[Row]:
    return [row for path in sorted((data / "lcb" / "test_sets" / task).glob("*/*.csv")) for row in rows_of(path)]


def rows_of(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def lines_of(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        return list(map(json.loads, file))


if __name__ == "__main__":
    app()
