"""`canvas tag`: the language of each word of a text or a file, or a score against a labelled file."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from canvas_core.cli.columns import column_flag, parse_columns
from canvas_core.cli.terminal import printable
from canvas_core.errors import InputError
from canvas_core.files import Columns, key_of, read_lines, read_text
from canvas_core.tagging import TAGGERS, Tagging, language_name, languages, tag
from canvas_core.tagging.evaluation import LabelledSentence, Score, parse_labelled, score


def tag_command(
    text: Annotated[str | None, typer.Argument(help="The text to tag.", show_default=False)] = None,
    file: Annotated[
        Path | None, typer.Option(help="Tag each line of a UTF-8 or UTF-16 text file; - is standard input.")
    ] = None,
    labelled: Annotated[
        Path | None,
        typer.Option("--score", help='Score against JSON Lines with "words" and "labels", such as src and tgt.'),
    ] = None,
    column: Annotated[list[str] | None, column_flag("words or labels", "words=tokens")] = None,
    source: Annotated[str, typer.Option(help="The source language, as an ISO 639 code or an English name.")] = "en",
    target: Annotated[str | None, typer.Option(help="The target language. Default: detect it.")] = None,
    tagger: Annotated[str, typer.Option(help=f"One of: {', '.join(TAGGERS)}.")] = "default",
    source_question: Annotated[str | None, typer.Option(help="For the source-words and oracle taggers.")] = None,
    target_question: Annotated[str | None, typer.Option(help="For the oracle tagger.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, one line for each text.")] = False,
    list_languages: Annotated[bool, typer.Option("--languages", help="List the languages and stop.")] = False,
) -> None:
    """Tag each word as source language, target language or other."""
    if list_languages:
        lines = (f"{code:<4} {name}" for code, name in languages().items())
        typer.echo(json.dumps(languages()) if as_json else "\n".join(lines))
        return
    if sum(given is not None for given in (text, file, labelled)) != 1:
        raise InputError("Give exactly one of: a text, --file FILE, --score FILE.")
    if text is None and (source_question or target_question):
        raise InputError("A reference question belongs to one text, so it cannot go with --file or --score.")
    tag_text = partial(
        tag,
        source=source,
        target=target,
        tagger=tagger,
        source_question=source_question,
        target_question=target_question,
    )
    if text is not None:
        _show_tagging(tag_text(text), as_json)
    elif file is not None:
        for number, tagging in _tag_lines(file, tag_text):
            _show_tagging(tagging, as_json, line=number)
    elif labelled is not None:
        _show_score(score(list(_sentences(labelled, column)), source, target, tagger), as_json)


def _read(path: Path) -> str:
    try:
        text = read_text(path)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text


def _sentences(path: Path, column: list[str] | None) -> Iterator[LabelledSentence]:
    try:
        lines = list(
            read_lines(
                path,
                Columns("words", {"words": ["words"], "labels": ["labels"]}),
                parse_columns(column),
                suffix=".jsonl",
            )
        )
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if not lines:
        raise InputError(f"{path} is empty.")
    for place, cells in lines:
        try:
            yield from parse_labelled(json.dumps({key_of(key): value for key, value in cells}))
        except InputError as error:
            raise InputError(str(error).replace("Line 1", place.capitalize(), 1)) from None


def _tag_lines(path: Path, tag_text: Callable[[str], Tagging]) -> Iterator[tuple[int, Tagging]]:
    text = _read(path)
    tag_text(".")  # a bad setting is not the fault of the file's first line
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                yield number, tag_text(line)
            except InputError as error:
                raise InputError(f"Line {number}: {error}") from None


def _show_tagging(tagging: Tagging, as_json: bool, line: int | None = None) -> None:
    if as_json:
        # Escaped to ASCII, which also keeps control characters from the terminal.
        typer.echo(json.dumps(({"line": line} if line else {}) | tagging.to_dict()))
        return
    console = Console(highlight=False)
    target = language_name(tagging.target) if tagging.target else "none"
    heading = f"Source: {language_name(tagging.source)}. Target: {target}."
    console.print(Text(f"Line {line}. {heading}" if line else heading))
    if tagging.note:
        console.print(Text(tagging.note))
    # The word comes last, so that right-to-left or wide letters cannot disturb the other columns.
    table = Table("Span", "Tag", "Confidence", "Word", box=None)
    table.columns[-1].overflow = "fold"
    for word in tagging.words:
        confidence = f"{word.confidence:.2f}" + (" doubtful" if word.doubtful else "")
        style = {"source": "blue", "target": "yellow", "other": "dim"}[word.tag]
        table.add_row(f"{word.start}-{word.end}", Text(word.tag, style), confidence, Text(printable(word.text)))
    console.print(table)


def _show_score(result: Score, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(result.to_dict()))
        return
    console = Console(highlight=False)
    console.print(f"Macro-F1 {result.macro_f1:.1f} on {result.count():,} words in {result.sentences:,} sentences.")
    table = Table("Label", "Words", "Precision", "Recall", "F1", box=None)
    for side in ("source", "target"):
        measures = result.measures(side)
        table.add_row(
            side, f"{measures['words']:,}", *(f"{measures[key]:.1f}" for key in ("precision", "recall", "f1"))
        )
    console.print(table)
