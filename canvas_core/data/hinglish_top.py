"""The `hinglish-top` set: requests to an assistant in English and Hinglish, with intents (Agarwal et al. 2022)."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path

import regex

from canvas_core.data.downloads import Publication
from canvas_core.data.labels import labelled
from canvas_core.data.rows import AS_WRITTEN, Row
from canvas_core.data.sets import digest

PUBLICATION = Publication(
    name="hinglish-top",
    url="https://raw.githubusercontent.com/google-research-datasets/Hinglish-TOP-Dataset/"
    "fdd3998a6573130659bfa1ce4b1ebe698df2bf3a",
    folder="Dataset/Human Annotated Data",
    files={
        "test.tsv": "9f7bd4f80b15956143b4188a113981735264944ac825d6231b60cc2444533791",
        "validation.tsv": "c713c7fb367713c3a5ed65b727d3d6329dd944f1032e786b06bcaedcf3cdc332",
        "train.tsv": "8bcf9a01e467a97195631f1ec9983af27ef9a752b6d8f8537764e81814102360",
    },
)

_NOT_WORD = regex.compile(r"\W+")


def hinglish_top_rows(files: Mapping[str, Path]) -> list[Row]:
    """Gives the rows of the publisher's `files`, but for dev rows that repeat a test request in either language."""
    rows = [row for name, path in files.items() for row in _rows(name.removesuffix(".tsv"), path)]
    tested = {wording for row in rows if row.split == "test" for wording in _wordings(row)}
    return labelled([row for row in rows if row.split == "test" or tested.isdisjoint(_wordings(row))])


def _rows(part: str, path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        for number, cells in enumerate(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE), start=2):
            intent = cells["en_parse"].split()[0].removeprefix("[IN:")
            yield Row(
                id=f"{part}-{number}",  # its line in the file
                question=cells["cs_query"].strip(),
                source_question=cells["en_query"].strip(),
                answers=(intent.lower().replace("_", " "),),
                language="hi",
                condition=AS_WRITTEN,
                group=digest([_bare(cells["en_query"])])[:12],
                split="test" if part == "test" else "dev",
            )


def _wordings(row: Row) -> tuple[str, str]:
    return _bare(row.question), _bare(row.source_question or "")


def _bare(text: str) -> str:
    return _NOT_WORD.sub("", text).casefold()
