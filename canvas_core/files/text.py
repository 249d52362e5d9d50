"""Bytes as text, and text in one spelling."""

import io
import json
import sys
import unicodedata
from contextlib import nullcontext
from pathlib import Path

import regex

from canvas_core.errors import InputError
from canvas_core.files import limits

BOM = "\ufeff"
NOT_TEXT = 'it is not UTF-8 or UTF-16 text. Save it as UTF-8, or in a spreadsheet as "CSV UTF-8" or XLSX.'
# No script stacks so many marks on a letter, and putting them in order takes quadratic time.
_STACKED = regex.compile(r"(\p{M}{100,})")


def read_text(path: Path) -> str:
    """A file of plain text, or standard input for "-", in NFC. Its errors end a sentence that names the file."""
    text = decoded(path)
    if "\0" in text:
        raise InputError("it is not UTF-8 or UTF-16 text. Save it as UTF-8.")
    return tidy(unfenced(text))


def decoded(path: Path) -> str:
    """Every line ends in "\\n"."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            limits.check_size(path.stat().st_size if path.is_file() else 0)
            data = file.read(limits.MAX_FILE_BYTES + 1)
        limits.check_size(len(data), "it has over")
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError:
        raise InputError(NOT_TEXT) from None
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from None
    if text.count("\n") > limits.MAX_ROWS:
        raise limits.too_many("lines", limits.MAX_ROWS)
    return text


def unfenced(text: str) -> str:
    """Without the Markdown fence that a table copied from a chat has around it. Lines keep their numbers."""
    opening, _, rest = text.partition("\n")
    inside, _, closing = rest.rstrip().rpartition("\n")
    return f"\n{inside}" if opening.startswith("```") and closing == "```" else text


def nfc(text: str) -> str:
    """A letter with an accent can be one character or two. They look alike, but are other tokens to a model."""
    if unicodedata.is_normalized("NFC", text):
        return text
    parts = _STACKED.split(text)
    return "".join(part if index % 2 else unicodedata.normalize("NFC", part) for index, part in enumerate(parts))


def tidy(text: str) -> str:
    """Without what the saving of a file, and not its writer, put in."""
    return nfc(text.replace(BOM, "").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n"))
