"""Making a question set from questions that are not mixed yet. Each of its rows says how it was made."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from canvas_core.alignment.pairs import Pair
from canvas_core.data.faults import listed
from canvas_core.data.question_file import read_question_file
from canvas_core.data.rows import Row
from canvas_core.data.sets import digest, group_of
from canvas_core.errors import InputError
from canvas_core.files import ColumnNames
from canvas_core.measures.reply_language import reply_language
from canvas_core.mixing.code_switching import REASONS
from canvas_core.mixing.journal import key_of
from canvas_core.mixing.mixer import Made, Mixer
from canvas_core.mixing.translator import Translator
from canvas_core.reports.table import Report, keys, number, table, text
from canvas_core.request import MAX_TEXT_CHARS
from canvas_core.study.runner import Step
from canvas_core.tagging import language_name, tag

FORMAT_VERSION = 1
VERSION, SOURCE_LANGUAGE, TRANSLATOR = "mix_version", "source_language", "translator"


def read_parallel(path: Path, columns: ColumnNames | None = None) -> list[Row]:
    """Reads a file of unmixed questions. If it has no source questions, those under "question" are taken as them."""
    file = read_question_file(path, columns, unmixed=True)
    named = any(row.source_question for row in file.rows)
    return [
        replace(
            row,
            question="",
            source_question=row.source_question if named else row.question,
            target_question=None if row.id in file.mistranslated else row.target_question,
        )
        for row in file.rows
    ]


def holds_only_pairs(path: Path, columns: ColumnNames | None = None) -> bool:
    """Whether a file has source questions and no mixed ones. A faulty file is left for its reader to report."""
    try:
        return not any(row.question for row in read_question_file(path, columns, unmixed=True).rows)
    except InputError:
        return False


def pairs_in(
    rows: Sequence[Row], source: str, languages: Sequence[str] = (), limit: int | None = None, seed: int = 0
) -> list[Row]:
    """Gives a row for each question and language. One of `languages` that the file lacks gets no target question."""
    if source in languages:
        raise InputError(f"{language_name(source)} is the source language. Mix it with another.")
    by_question: dict[tuple[str | None, str | None], list[Row]] = {}
    for row in rows:
        by_question.setdefault((row.source_question, row.passage), []).append(row)
    chosen = set(sorted(by_question, key=lambda key: digest([seed, key]))[:limit])
    pairs = []
    for key, versions in by_question.items():
        if key in chosen:
            given = {
                (row.language, row.target_question): row
                for row in (_with_language(row, source, languages) for row in reversed(versions) if row.target_question)
            }
            found = [row for row in reversed(given.values()) if not languages or row.language in languages]
            missing = [code for code in languages if all(row.language != code for row in found)]
            pairs += found + [replace(versions[0], language=code, target_question=None) for code in missing]
            pairs += [] if found or missing else versions[:1]
    return pairs


def _with_language(row: Row, source: str, languages: Sequence[str]) -> Row:
    if row.language == source:
        raise InputError(
            f"In {row.where}, {language_name(source)} is given as the language of the target question, "
            "but that is the source language. Correct the row, or name another source language."
        )
    if row.language:
        return row
    text = str(row.target_question)[:MAX_TEXT_CHARS]
    expected = reply_language(text, languages) if languages else None
    return replace(row, language=expected or tag(text, source).target or "und")


@dataclass
class MixOutcome:
    rows: list[Row] = field(default_factory=list)
    # These count rows by language, condition and reason for doubt. A sound row has the reason None.
    written: Counter[tuple[str, str, str | None]] = field(default_factory=Counter)
    left_out: Counter[tuple[str, str, str | None]] = field(default_factory=Counter)
    left_out_from: dict[str, list[str]] = field(
        default_factory=dict
    )  # by reason: where the file has each one's question

    @property
    def reasons(self) -> list[tuple[str, int]]:
        """Why rows were left out or flagged, the commonest first."""
        return Counter(key[2] for key in (self.written + self.left_out).elements() if key[2]).most_common()

    def check_any(self) -> None:
        if not self.rows:
            causes = "; ".join(f"{REASONS[why]} in {listed(places)}" for why, places in self.left_out_from.items())
            raise InputError(f"No mixed question could be made: {causes}.")

    def report(self) -> Report:
        def count(rows: Counter[tuple[str, str, str | None]], cell: tuple[str, str], *, doubtful: bool) -> int:
            return sum(size for key, size in rows.items() if key[:2] == cell and (key[2] or not doubtful))

        cells = sorted({key[:2] for key in self.written + self.left_out})
        counted = ((self.written, False), (self.written, True), (self.left_out, True))
        tables = {
            "rows": table(
                "Mixed questions",
                "Flagged rows are among the written ones, with their reason in the column doubt.",
                [
                    *keys("language", "condition"),
                    *(number(name, name.capitalize().replace("_", " ")) for name in ("written", "flagged", "left_out")),
                ],
                [(*cell, *(count(rows, cell, doubtful=doubtful) for rows, doubtful in counted)) for cell in cells],
            ),
            "reasons": table(
                "Left out or flagged",
                "With --keep-doubtful, the rows that could be made are written all the same.",
                [*keys("reason"), number("rows", "Rows"), text("meaning", "Meaning")],
                [(reason, size, REASONS[reason]) for reason, size in self.reasons],
            ),
        }
        return Report(tables={key: each for key, each in tables.items() if each.rows})


class MixJob:
    """Mixes pairs of questions. Call `translating` if anything is `untranslated`, then `aligning`, then `outcome`."""

    def __init__(self, pairs: Sequence[Row], mixer: Mixer) -> None:
        self.pairs, self.mixer = list(pairs), mixer

    @property
    def untranslated(self) -> list[Row]:
        return [row for row in self.pairs if row.language and _flaw(row) == "no-translation"]

    def translating(self, translator: Translator) -> Iterator[Step]:
        def key(row: Row) -> str:
            return key_of(translator.identity, row.source_question, row.language)

        wanted = {key(row): (str(row.source_question), str(row.language)) for row in self.untranslated}
        yield from self.mixer.journal.work(wanted, translator.questions, translator.batch_size)
        for at, row in enumerate(self.pairs):
            if not row.target_question and (made := self.mixer.journal.texts.get(key(row))):
                columns = dict(row.columns) | {TRANSLATOR: translator.name}
                self.pairs[at] = replace(row, target_question=made, columns=tuple(columns.items()))

    def aligning(self) -> Iterator[Step]:
        return self.mixer.aligning(self._pair(row) for row in self.pairs if not _flaw(row))

    def outcome(self) -> MixOutcome:
        found, ids = MixOutcome(), Counter[str]()
        for row in self.pairs:
            name, pair = f"{row.id}/{row.language}", self._pair(row)
            ids[name] += 1
            for made in self.mixer.failed(flaw) if (flaw := _flaw(row)) else self.mixer.mix(pair):
                kept = made.question and (self.mixer.settings.keep_doubtful or not made.doubt)
                (found.written if kept else found.left_out)[row.language or "und", made.condition, made.doubt] += 1
                if kept:
                    found.rows.append(self._row(row, name + f"~{ids[name]}" * (ids[name] > 1), pair, made))
                else:
                    found.left_out_from.setdefault(str(made.doubt), []).append(row.where)
        return found

    def _pair(self, row: Row) -> Pair:
        questions = (row.source_question or "", row.target_question or "")
        return Pair(*questions, self.mixer.settings.source, row.language or "und", TRANSLATOR in dict(row.columns))

    def _row(self, row: Row, name: str, pair: Pair, made: Made) -> Row:
        settings, encoder = self.mixer.settings, self.mixer.encoder
        columns = dict(row.columns) | {
            SOURCE_LANGUAGE: settings.source,
            "share": f"{made.share:g}",
            "switched_share": f"{pair.share_of(made.links):.2f}",
            "switched": "; ".join(" = ".join(pair.texts(link)) for link in made.links),
            "doubt": made.doubt or "",
            "encoder": f"{encoder.name}@{encoder.revision[:12]}",
            "seed": str(settings.seed),
            VERSION: str(FORMAT_VERSION),
        }
        return replace(
            row,
            id=f"{name}/{made.condition}" + f"@{made.share:g}" * (len(settings.shares) > 1),
            question=str(made.question),
            condition=made.condition,
            group=group_of(row),
            columns=tuple((heading, cell) for heading, cell in columns.items() if cell),
        )


def _flaw(row: Row) -> str | None:
    if not any(letter.isalpha() for letter in row.source_question or ""):
        return "no-question"
    if max(len(row.source_question or ""), len(row.target_question or "")) > MAX_TEXT_CHARS:
        return "too-long"
    return None if row.target_question else "no-translation"


def check_source(name: str, rows: Sequence[Row], source: str) -> None:
    """Raises if a file was mixed with another source language, since its frames would change sides unnoticed."""
    for columns in (dict(row.columns) for row in rows):
        if VERSION in columns and (made := columns.get(SOURCE_LANGUAGE, source)) != source:
            raise InputError(
                f"{name} was mixed with {language_name(made)} as its source language, not {language_name(source)}. "
                f"Choose {language_name(made)} as the language to answer in. On the command line, give --source {made}."
            )
