import csv
import datetime
import io
import json
import unicodedata
import zipfile
from dataclasses import replace

import pytest
from openpyxl import Workbook

from canvas_core.data.loader import load_questions
from canvas_core.data.rows import Row
from canvas_core.errors import InputError
from canvas_core.files.limits import MAX_FILE_BYTES

HEADINGS = ["id", "question", "answer", "aliases", "language"]
CELLS = [
    ["001", 'What is "James Bond"의 번호, please; thanks?', "007", "double-O seven|7", "ko"],
    ["002", "¿Cuál es el código de\nNamibia?", "NA", "", "es"],
]
ROWS = [
    Row("001", CELLS[0][1], answers=("007", "double-O seven", "7"), language="ko"),
    Row("002", CELLS[1][1], answers=("NA",), language="es"),
]


def delimited(rows=(HEADINGS, *CELLS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def lines(*objects):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects)


@pytest.fixture
def read(tmp_path):
    def questions(name, content):
        path = tmp_path / name
        if isinstance(content, Workbook):
            content.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_questions(path)

    return questions


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


OBJECTS = [dict(zip(HEADINGS, row, strict=True)) for row in CELLS]
AS_JSON = lines(*OBJECTS)
FORMS = {
    "bom.csv": delimited().encode("utf-8-sig"),
    "utf16.tsv": delimited(delimiter="\t").encode("utf-16"),
    "utf16-big-endian.txt": ("\ufeff" + delimited(delimiter="\t")).encode("utf-16-be"),
    "semicolons.csv": delimited(delimiter=";"),
    "hint.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "title.csv": delimited([["Question"], ["by us, today"], [], HEADINGS, *CELLS]),
    "blank-rows.csv": delimited([HEADINGS, [], CELLS[0], [""] * 5, CELLS[1], []]),
    "heading-case.CSV": delimited([["ID", " Question ", "Gold Answer", "ALIASES", "Language"], *CELLS]),
    "headings-again.csv": delimited([HEADINGS, CELLS[0], HEADINGS, CELLS[1]]),
    "spare-columns.csv": delimited([["", *row, "", ""] for row in (HEADINGS, *CELLS)]),
    "pasted.csv": delimited().replace("What is", "What\xa0is"),
    "old-mac.csv": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "plain.jsonl": AS_JSON,
    "windows.jsonl": (AS_JSON.replace("\n", "\r\n") + "\r\n").encode("utf-16"),
    "sheet.xlsx": workbook(["Our questions"], [], HEADINGS, CELLS[0], [], CELLS[1]),
    "nfd.csv": unicodedata.normalize("NFD", delimited()),
    "nfd-escapes.jsonl": "".join(
        json.dumps(json.loads(x)) + "\n" for x in unicodedata.normalize("NFD", AS_JSON).splitlines()
    ),
    "array.json": json.dumps(OBJECTS, indent=2),
    "array.jsonl": json.dumps(OBJECTS),
    "fenced.csv": f"```csv\n{delimited()}```\n",
    "fenced.jsonl": f"```json\n// ours\n{AS_JSON}```",
    "padded.jsonl": AS_JSON.replace("Namibia?", "Namibia?\\u0000"),
    "lines.json": AS_JSON,
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "by-column.json": json.dumps({name: {"0": a, "1": b} for name, a, b in zip(HEADINGS, *CELLS, strict=True)}),
    "plural.csv": delimited([["id", "Questions", *HEADINGS[2:]], *CELLS]),
    "plural.jsonl": AS_JSON.replace('"question"', '"Questions"'),
    "plural-title.csv": delimited([["Questions"], HEADINGS, *CELLS]),
    "joined.csv": b"".join(delimited([HEADINGS, row], quoting=csv.QUOTE_ALL).encode("utf-8-sig") for row in CELLS),
    "joined-mid-line.csv": b"".join(delimited([HEADINGS, row]).strip().encode("utf-8-sig") for row in CELLS),
    "joined-unlike.csv": delimited([HEADINGS, CELLS[0]])
    + "\ufeff"
    + delimited([HEADINGS[::-1], CELLS[1][::-1]], delimiter=";"),
    "joined-reordered.csv": delimited([HEADINGS, CELLS[0], HEADINGS[::-1], CELLS[1][::-1]]),
    "joined.jsonl": b"".join(lines(each).encode("utf-16") for each in OBJECTS),
    "carriage-return.xlsx": workbook(HEADINGS, CELLS[0], [cell.replace("\n", "_x000D_\n") for cell in CELLS[1]]),
    "lone-carriage-return.xlsx": workbook(HEADINGS, CELLS[0], [cell.replace("\n", "_x000D_") for cell in CELLS[1]]),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_rows_and_hash_of_a_clean_file(read, name):
    questions, clean = read(name, FORMS[name]), read("clean.csv", delimited())
    assert questions.rows == clean.rows == ROWS
    assert questions.sha256 == clean.sha256


def test_one_column_keeps_its_commas(read):
    assert read("q.csv", "question\nHola, what is 독일?\n").rows == [Row("row-1", "Hola, what is 독일?")]


def test_json_numbers_keep_their_spelling(read):
    (row,) = read(
        "q.jsonl", '{"id": 0, "question": "Pi는?", "answer": 3.10, "answers": [3, "three"], "group": NaN}'
    ).rows
    assert row == Row("0", "Pi는?", answers=("3.10", "3", "three"))


def test_a_whole_number_that_pandas_wrote_as_a_float_is_whole(read):
    (row,) = read("q.jsonl", '{"question": "Year는?", "answer": 1989.0, "aliases": ["2.0"], "passage_id": 3.0}').rows
    assert (row.answers, row.passage_id) == (("1989", "2.0"), "3")


@pytest.mark.parametrize(
    ("column", "cell", "answers"),
    [
        ("aliases", '["Shakespeare", "the Bard"]', ("Shakespeare", "the Bard")),
        ("aliases", "['Shakespeare', \"Avon's Bard\", 1564.0, None]", ("Shakespeare", "Avon's Bard", "1564")),
        ("aliases", "['Shakespeare'\n 'the Bard']", ("Shakespeare", "the Bard")),
        ("aliases", "[“a|b”, “c, d”]", ("a|b", "c, d")),
        ("aliases", '["Jose\\u0301"]', ("José",)),
        ("aliases", "[]", ()),
        ("aliases", "[Untitled]|Untitled", ("[Untitled]", "Untitled")),
        ("answer", "['Lima', 'Ciudad de los Reyes']", ("Lima", "Ciudad de los Reyes")),
        ("answer", "[0, 1]", ("[0, 1]",)),
        ("answer", "1989.0", ("1989.0", "1989")),
        ("answer", "a|b", ("a|b",)),
        (
            "answers",
            "{'text': array(['1932', 'in 1932'], dtype=object), 'answer_start': array([21, 18])}",
            ("1932", "in 1932"),
        ),
        ("answers", {"text": ["1932", "a|b"], "answer_start": [21, 0]}, ("1932", "a|b")),
        ("answers", {"text": [], "answer_start": []}, ()),
        ("answers", [{"text": "1932", "answer_start": 21}], ("1932",)),
        ("answer", {"value": "York", "aliases": ["Eboracum"], "type": "place"}, ("York", "Eboracum")),
    ],
)
def test_several_answers_in_one_cell(read, column, cell, answers):
    text = cell if isinstance(cell, str) else json.dumps(cell)
    assert read("q.csv", delimited([["question", column], ["Who는?", text]])).rows[0].answers == answers
    assert read("q.jsonl", lines({"question": "Who는?", column: cell})).rows[0].answers == answers


@pytest.mark.parametrize(
    ("mark", "rows"),
    [
        ("\t", [['"Imagine 노래 was sung by whom?', "Lennon"], ["B는?", "b"], ["Single의 size?", '7"']]),
        ("\t", [['"Imagine 노래 was sung by whom?', "Lennon"], ["B는?", "b"], ['Single은 7"', "yes"]]),
        ("\t", [["A는?", '"a'], ['Single은 7"', "yes"]]),
        ("\t", [['"Imagine 노래 was sung by whom?', "Lennon"], ["B는?", "b"]]),
        ("\t", [['"Imagine" 노래 was sung by whom?', "Lennon"], ['"Help" 아니면 "Girl"', "Help"]]),
        (",", [['"Imagine 노래 was sung by whom?', "Lennon"], ["B는?", "b"], ["Single의 size?", '7"']]),
        (",", [['"Hello, Goodbye" 노래 was sung by whom?', "McCartney"]]),
    ],
)
def test_quotation_marks_that_were_typed_are_text(read, mark, rows):
    found = read("q.txt", "".join(mark.join(row) + "\n" for row in [["question", "answer"], *rows])).rows
    assert [[row.question, *row.answers] for row in found] == rows


def test_a_quoted_cell_keeps_its_tabs_and_lines(read):
    passage = 'Year\tTown\n1932\t"Lima"'
    rows = [["question", "passage", "answer"], ["Where는?", passage, "Lima"]]
    assert [row.passage for row in read("q.tsv", delimited(rows, delimiter="\t")).rows] == [passage]


def test_lines_that_join_in_a_file_of_one_column_are_named(read, caplog):
    assert len(read("q.tsv", 'question\n"A는?\nB는?\n7"\n').rows) == 1
    assert "Lines 2 to 4" in caplog.text


def test_a_split_is_the_same_however_it_was_typed(read):
    assert {row.split for row in read("q.csv", "question,split\nA?,Test.\nB?,ｔｅｓｔ\n").rows} == {"test"}


def test_a_plural_heading_gives_way_to_the_singular(read):
    questions = read("q.csv", "Questions,question\n3,A는?\n")
    assert (questions.rows, questions.unused_columns) == ([Row("row-1", "A는?")], ("Questions",))


def test_spreadsheet_numbers_are_read_as_shown(read):
    book = workbook(["question", "answer"], ["Year는?", 1969], ["Agent는?", 7], ["Pi는?", 3.14])
    book.active["B3"].number_format = "000"
    assert [row.answers for row in read("q.xlsx", book).rows] == [("1969",), ("007",), ("3.14",)]


def test_the_authors_columns_work_and_their_text_is_not_to_be_stored(read):
    theirs = {
        "uid": "7-x",
        "pair_code": "zho-eng",
        "language_label": "Simplified Chinese",
        "original_index": 7,
        "cs_method": "grammarforce_target",
        "question_cs": "Peru的首都是哪里？",
        "question_en": "What is the capital of Peru?",
        "question_tgt": "秘鲁的首都是哪里？",
        "tgt_lang": "Chinese (Mandarin)",
        "gold_answer": "Lima",
        "remark": "ours",
    }
    texts = [theirs[name] for name in ("question_cs", "question_en", "question_tgt")]
    questions = read("q.jsonl", lines(theirs))
    assert questions.rows == [Row("7-x", *texts, ("Lima",), "zh", "gf-tgt", "7")]
    assert (questions.faults, questions.stores_text, questions.unused_columns) == ({}, False, ("remark",))
    by_pair_code = read("q.jsonl", lines({"uid": "7-x", "question_cs": texts[0], "pair_code": "esp-eng"}))
    assert by_pair_code.rows == [replace(Row("7-x", texts[0]), language="es")]


def two_sheets():
    book = workbook(HEADINGS, CELLS[0])
    book.copy_worksheet(book.active)
    return book


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q.csv", "", 'heading "question"'),
        ("q.csv", "prompt,answer\nHola?,x\n", 'heading "question"'),
        ("q.csv", "Questions\nprompt,answer\nHola?,x\n", "Its columns are 'prompt', 'answer'"),
        ("q.jsonl", '{"prompt": "Hola?"}', "Its columns are 'prompt'"),
        ("q.json", '[\n{"question": "A?"},\n{"question": B}]', "line 3 is not JSON"),
        ("q.csv", "question,answer\n", "no questions"),
        ("q.csv", "question\n¿Qué?\n".encode("cp1252"), "CSV UTF-8"),
        ("q.csv", "question,answer\nHola, what?,x\n", "line 2 has 3 cells under 2 headings"),
        ("q.csv", 'question,answer\nA?,x\n"Hola?,x\nB?,y\n', "line 3 is not valid CSV"),
        ("q.csv", "id,question\n1,A?\n1,B?\n", "row 3 repeats the id '1'"),
        ("q.csv", "question,Question_CS\nA?,B?\n", "both give the question"),
        ("q.csv", "question,language\nA?,Klingonese\n", "row 2: Unknown language 'Klingonese'"),
        ("q.jsonl", '{"question": "A?"}\n{"question": "B', "line 2 is not JSON"),
        ("q.jsonl", '["A?"]', "row 1 is not an object"),
        ("q.jsonl", '{"question": {"text": "A?"}}', "must be text"),
        ("q.jsonl", '{"question": "A\\ud800?"}', "lone surrogate"),
        ("q.xls", b"\xd0\xcf", "Save it as one"),
        ("q.xlsx", "question\nA?\n", "not an XLSX workbook"),
        ("q.xlsx", workbook(["question", "answer"], ["When?", datetime.date(1990, 7, 15)]), "row 2.*a date"),
        ("q.xlsx", workbook(["question", "answer"], ["What?", "#N/A"]), "row 2.*#N/A"),
        ("q.xlsx", two_sheets(), "several sheets"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"Cannot read {name}: .*{cause}"):
        read(name, content)


def test_a_file_over_the_limit_is_refused_by_its_size(tmp_path):
    with (tmp_path / "big.jsonl").open("wb") as file:
        file.truncate(2 * MAX_FILE_BYTES)
    with pytest.raises(InputError, match=r"has 200\.0 MB; the limit is 100 MB"):
        load_questions(tmp_path / "big.jsonl")


def test_so_is_a_workbook_that_unpacks_beyond_it(tmp_path, monkeypatch):
    monkeypatch.setattr("canvas_core.files.limits.MAX_FILE_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 1_000_000)
    with pytest.raises(InputError, match=r"unpacked, it has 1\.0 MB"):
        load_questions(tmp_path / "big.xlsx")
