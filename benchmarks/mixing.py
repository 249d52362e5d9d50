"""How often `canvas mix` gives both frames on Mintaka, and how good the rows are.

    python -m benchmarks.mixing MINTAKA [--languages hi,ja,ar] [--questions 300] [--split test]
    python -m benchmarks.mixing MINTAKA --to-label     # the rows that mixing_labels.csv is about

The tagger decides which rows come out, so it cannot be their judge too. Two others are used: a rule that knows only
scripts and grammar words, and a reading of a seeded sample, which is model-labelled.
"""

import csv
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import regex
import typer

from canvas_core.alignment import ENCODER
from canvas_core.alignment.encoder import Encoder
from canvas_core.cli.tables import show_report
from canvas_core.cli.terminal import listed
from canvas_core.data.loader import load_unmixed
from canvas_core.data.mixed import MixJob, pairs_in
from canvas_core.data.rows import Row
from canvas_core.data.sets import digest
from canvas_core.mixing.journal import Journal
from canvas_core.mixing.mixer import Mixer
from canvas_core.mixing.settings import CONDITIONS, FRAMES, GF_TGT, Mixing
from canvas_core.reports.table import Report, keys, number, table

LABELS = Path(__file__).with_name("mixing_labels.csv")
GRADES = ("sound", "flawed", "broken")
READ_PER_CELL = 25
SHARES = (0.15, 0.3, 0.5, 1.0)

_LETTERS = {
    "en": r"\p{Latin}",
    "hi": r"\p{Devanagari}",
    "ja": r"[\p{Han}\p{Hiragana}\p{Katakana}]",
    "ar": r"\p{Arabic}",
}
# What makes a question of a sentence. A switched name or noun phrase seldom has one of these.
_GRAMMAR = {
    "en": r"(?i)\b(?:wh(?:o|om|ose|at|ich|en|ere|y)|how|is|are|was|were|do|does|did|has|have|had|can)\b",
    "hi": r"(?<![\p{L}\p{M}])(?:कौन|किस|किन|क्या|कितन|कब|कहा|(?:है|हैं|था|थी|थे|थीं)(?![\p{L}\p{M}]))",
    "ja": r"[はがを何誰]|[でま][すし]|ど[のちこれ]|いつ",
    "ar": r"\b(?:م\p{M}?ن\p{M}?|ما|ماذا|هل|كم|[بل]?[أا]ي\p{M}*(?:هما|هم|ها|ة)?|متى|[أا]ين|كيف|الذي|التي)\b",
}


def in_frame(row: Row) -> bool:
    """Both scripts are there, and the frame's language has more grammar words than the other."""
    frame, other = (str(row.language), "en")[:: 1 if row.condition == GF_TGT else -1]
    ours, theirs = (len(regex.findall(_GRAMMAR[code], row.question)) for code in (frame, other))
    return all(regex.search(_LETTERS[code], row.question) for code in (frame, other)) and ours > theirs


def to_read(rows: Sequence[Row]) -> list[Row]:
    cells = dict.fromkeys((row.language, row.condition) for row in rows)
    ordered = sorted(rows, key=lambda row: digest([row.id]))
    return [row for cell in cells for row in [e for e in ordered if (e.language, e.condition) == cell][:READ_PER_CELL]]


def label_key(row: Row) -> str:
    """A label holds for one wording, and the file holds none of Mintaka's text."""
    return digest([row.id, row.question])[:10]


def _percent(values: Sequence[bool]) -> float | None:
    return 100 * fmean(values) if values else None


def _yield(code: str, source: str, pairs: Sequence[Row], rows: Sequence[Row]) -> list[Any]:
    ours = [row for row in rows if row.language == code]
    frames = Counter(row.group for row in ours)
    both = [frames[row.group] == len(FRAMES) for row in pairs if row.language == code]
    judged = [in_frame(row) for row in ours if source == "en" and code in _GRAMMAR]
    return [code, len(both), _percent(both), len(ours), _percent(judged)]


def _reading(rows: Sequence[Row]) -> list[list[Any]]:
    with LABELS.open(encoding="utf-8", newline="") as file:
        labels = {line["row"]: line for line in csv.DictReader(file)}
    cells: dict[tuple[Any, Any], Counter[str]] = {}
    for row in to_read(rows):
        for cell in ((row.language, row.condition), ("all", "both")) if label_key(row) in labels else ():
            label = labels[label_key(row)]
            cells.setdefault(cell, Counter()).update(["read", label["grade"], *["frame"] * (label["frame"] == "yes")])
    return [[*cell, *(counts[name] for name in ("read", "frame", *GRADES))] for cell, counts in sorted(cells.items())]


def _shares(rows: Sequence[Row], pairs: int) -> list[list[Any]]:
    cells: dict[tuple[Any, str], list[float]] = {}
    for row, columns in ((row, dict(row.columns)) for row in rows):
        cells.setdefault((row.condition, columns["share"]), []).append(float(columns["switched_share"]))
    return [[*cell, 100 * len(found) / pairs, fmean(found)] for cell, found in sorted(cells.items())]


def main(
    mintaka: Path,
    languages: str = "hi,ja,ar",
    questions: int = 300,
    split: str = "test",
    source: str = "en",
    encoder: str = ENCODER,
    to_label: bool = False,
) -> None:
    codes = listed(languages)
    pairs = pairs_in(load_unmixed(mintaka, source, split), source, codes, questions)
    with tempfile.TemporaryDirectory() as folder:
        reader, journal = Encoder(encoder), Journal(Path(folder, "work"))
        job, started = MixJob(pairs, Mixer(Mixing(source=source), reader, journal)), time.process_time()
        list(job.aligning())
        outcome = job.outcome()
        seconds = time.process_time() - started
        every = MixJob(pairs, Mixer(Mixing(source=source, conditions=CONDITIONS, shares=SHARES), reader, journal))
    if to_label:
        for row in to_read(outcome.rows):
            typer.echo(f"{label_key(row)}\t{row.source_question}\t{row.question}\t{dict(row.columns)['switched']}")
        return

    figures = [number("pairs", "Pairs"), number("both", "Both frames (%)", ".1f"), number("rows", "Rows")]
    tables = {
        "yield": table(
            "Yield",
            f"{seconds / len(pairs):.2f} CPU-seconds a pair, with loading. The rule knows English with hi, ja and ar.",
            [*keys("language"), *figures, number("in_frame", "In frame, by the rule (%)", ".1f")],
            [_yield(code, source, pairs, outcome.rows) for code in codes],
        ),
        "reasons": outcome.report().tables.get("reasons"),
        "reading": table(
            "A reading of the rows",
            "Model-labelled. A row that has changed since it was read is not counted.",
            [*keys("language", "condition"), *(number(name, name.capitalize()) for name in ("read", "frame", *GRADES))],
            _reading(outcome.rows),
        ),
        "shares": table(
            "The share of words that is asked for, and the mean share that is switched",
            "Over all the languages.",
            [*keys("condition", "share"), number("rows", "Pairs with a row (%)", ".1f"), number("got", "Mean", ".2f")],
            _shares(every.outcome().rows, len(pairs)),
        ),
    }
    report = Report(tables={key: each for key, each in tables.items() if each and each.rows})
    show_report(report, (), as_json=False)


if __name__ == "__main__":
    typer.run(main)
