import zipfile

import pytest
from openpyxl import Workbook

from canvas_core import InputError
from canvas_core.files import Columns, limits, nfc, read_lines
from ui.upload.questions import read_upload

QUESTIONS = Columns("question")


def workbook_ending_in(folder, rows):
    book = Workbook()
    book.active.append(["question"])
    book.save(folder / "clean.xlsx")
    with zipfile.ZipFile(folder / "clean.xlsx") as clean, zipfile.ZipFile(folder / "q.xlsx", "w") as changed:
        for name in clean.namelist():
            changed.writestr(name, clean.read(name).replace(b"</sheetData>", f"{rows}</sheetData>".encode()))
    return folder / "q.xlsx"


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('<row r="2000000000"><c><v>1</v></c></row>', "1,048,576 rows"),
        (f"<row>{'<c/>' * 20_000}</row>", "16,384 columns"),
        ('<row><c r="XFD2"/></row>' * 200, "2,000,000 cells"),
    ],
    ids=["rows", "columns", "cells"],
)
def test_a_workbook_past_a_limit_is_refused_before_it_is_loaded(tmp_path, monkeypatch, rows, cause):
    path = workbook_ending_in(tmp_path, rows)
    monkeypatch.setattr("openpyxl.load_workbook", None)
    with pytest.raises(InputError, match=f"more than {cause}"):
        next(read_lines(path, QUESTIONS))


def test_a_row_far_down_is_read(tmp_path):
    path = workbook_ending_in(tmp_path, '<row r="5000"><c><v>1</v></c></row>')
    assert list(read_lines(path, QUESTIONS)) == [("row 5000", (("question", "1"),))]


def test_the_page_takes_fewer_cells(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read q\.xlsx: it has more than 100,000 cells"):
        read_upload(workbook_ending_in(tmp_path, '<row><c r="XFD2"/></row>' * 7), "en", (), {}, ids_by_place=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("question\n" + "\n" * limits.MAX_ROWS, "lines"), ("question" + "," * limits.MAX_COLUMNS, "columns")],
    ids=["lines", "columns"],
)
def test_a_text_file_has_the_same_limits(tmp_path, text, cause):
    (tmp_path / "q.csv").write_text(text)
    with pytest.raises(InputError, match=f"more than .* {cause}"):
        next(read_lines(tmp_path / "q.csv", QUESTIONS))


def test_a_heap_of_marks_is_left_unsorted():
    heap = "\u0301\u0323" * 50
    assert nfc(f"e\u0301 x{heap} e\u0301") == f"é x{heap} é"
