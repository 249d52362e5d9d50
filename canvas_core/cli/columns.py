"""The flag --column, which is the same in every command that reads a table."""

from typing import Annotated, Any

import typer

from canvas_core.files.renaming import parse_columns

__all__ = ["ColumnFlags", "column_flag", "parse_columns"]


def column_flag(names: str, example: str) -> Any:
    return typer.Option(
        "--column",
        metavar="NAME=HEADING",
        help=f"Which column or key of the file holds {names}, as in {example}. A dot leads into JSON "
        "(input.query), and no heading means no such column. Repeat it for several.",
    )


ColumnFlags = Annotated[
    list[str] | None,
    column_flag("question, source_question, target_question, answer, language or another field", "question=cs_query"),
]
