"""Decoding a file's bytes as text, and giving that text one spelling."""

import gzip
import io
import json
import re
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import regex

from canvas_core.errors import InputError
from canvas_core.files import limits

BOM, FENCE = "\ufeff", "```"
NOT_TEXT = 'it is not UTF-8 or UTF-16 text. Save it as UTF-8, or in a spreadsheet as "CSV UTF-8" or XLSX.'
_UNDECODED = re.compile("[\udc80-\udcff]")
# No script stacks so many marks on a letter, and putting them in order takes quadratic time.
_STACKED = regex.compile(r"(\p{M}{100,})")


def read_text(path: Path) -> str:
    """Reads plain text in NFC, without a Markdown fence around it. Callers put the file's name before any error."""
    text = decoded(path)
    if "\0" in text:
        raise InputError("it is not UTF-8 or UTF-16 text. Save it as UTF-8.")
    opening, _, rest = text.partition("\n")
    inside, _, closing = rest.rstrip().rpartition("\n")
    return tidy(f"\n{inside}" if opening.startswith(FENCE) and closing == FENCE else text)


def decoded(path: Path) -> str:
    """Reads a whole file that is within the limits."""
    with opened(path) as file:
        limits.check_size(path.stat().st_size if path.is_file() else 0)
        text = file.read(limits.MAX_FILE_BYTES + 1)
    limits.check_size(len(text), "it has over")
    check_decoded(text)
    if text.count("\n") > limits.MAX_ROWS:
        raise limits.too_many("lines", limits.MAX_ROWS)
    return text


@contextmanager
def opened(path: Path) -> Iterator[IO[str]]:
    """Opens UTF-8 or UTF-16 text, in which every line ends in "\\n". "-" is standard input, and .gz is unpacked.

    Other bytes are let through, so that a log can have a broken line. Pass what is used to `check_decoded`.
    """
    try:
        with ExitStack() as stack:
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            data: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(opener(path, "rb"))
            data = io.BufferedReader(data)
            stack.callback(data.detach)
            text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]), errors="surrogateescape")
            stack.callback(text.detach)
            yield text
    except UnicodeError:
        raise InputError(NOT_TEXT) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("it is cut off, or is not a gzip file. Unpack what there is with gzip -dc.") from None
    except OSError as error:
        raise InputError(f"{error.strerror or error}.") from None


def check_decoded(text: str, first_line: int = 1) -> None:
    if found := _UNDECODED.search(text):
        line = first_line + text.count("\n", 0, found.start())
        raise InputError(f"{NOT_TEXT} The first byte that does not fit is on line {line:,}.")


def nfc(text: str) -> str:
    """Composes letters. One with an accent can be one character or two, which are other tokens to a model."""
    if unicodedata.is_normalized("NFC", text):
        return text
    parts = _STACKED.split(text)
    return "".join(part if index % 2 else unicodedata.normalize("NFC", part) for index, part in enumerate(parts))


def tidy(text: str) -> str:
    """Removes what saving a file can add to its text, and composes its letters."""
    return nfc(text.replace(BOM, "").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n"))
