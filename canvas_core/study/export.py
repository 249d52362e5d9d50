"""Tables as CSV that a spreadsheet opens without running or converting any text."""

import csv
import io

import regex

from canvas_core.study.table import Cell, Table

_FORMULA = regex.compile(r"\s*[=+\-@＝＋－＠']|[\t\r\n]")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Digits with nothing around them but signs, an exponent, a month or a time of day.
_NUMBER_OR_DATE = regex.compile(rf"true|false|(?=.*\d)(?:\P{{L}}|(?:{_MONTHS})[a-z]*+|[ap]m|[et])++", regex.IGNORECASE)
# A spreadsheet shows these as they are. It would drop zeros at either end, and round a longer number.
_PLAIN_NUMBER = regex.compile(r"(?!-0$|.{12})-?(?:0|[1-9][0-9]*)(?:\.[0-9]*[1-9])?")


def as_text(cell: Cell) -> Cell:
    """An apostrophe goes before text that would be run as a formula, or changed as a number or a date."""
    if not isinstance(cell, str) or _PLAIN_NUMBER.fullmatch(cell):
        return cell
    risky = _FORMULA.match(cell) or _NUMBER_OR_DATE.fullmatch(cell.strip())
    return f"'{cell}" if risky else cell


def table_csv(table: Table) -> bytes:
    text = io.StringIO()
    # Text is always quoted, so that a spreadsheet which splits at semicolons cannot find a formula inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(column.name for column in table.columns)
    writer.writerows(map(as_text, row) for row in table.rows)
    # Excel reads UTF-8 only after a byte-order mark.
    return text.getvalue().encode("utf-8-sig")
