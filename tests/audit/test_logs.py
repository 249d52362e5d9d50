import csv
import gzip
import io
import json
import tracemalloc

import pytest
from openpyxl import Workbook

from canvas_core import InputError
from canvas_core.audit import logs
from canvas_core.audit.logs import Log
from canvas_core.files import json_values, limits
from canvas_core.files.lines import BadLine

PAIRS = [("¿Dónde está?", 'Aquí, "en casa".\nSí.'), ("어디예요?", "여기요")]
EXPECTED = [[("user", asked), ("assistant", answer)] for asked, answer in PAIRS]


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def lines(records):
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)


def sheet(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


OPENAI = [{"messages": [said("system", "Be kind."), said("user", q), said("assistant", a)]} for q, a in PAIRS]
SHAREGPT = [{"conversations": [{"from": "human", "value": q}, {"from": "gpt", "value": a}]} for q, a in PAIRS]
TABLE = [{"prompt": q, "completion": a} for q, a in PAIRS]
WITH_TOOLS = [
    {
        "messages": [
            said("developer", "Be kind."),
            said("user", [{"type": "image_url", "image_url": {"url": "data:"}}, {"type": "text", "text": q}]),
            said("assistant", None, tool_calls=[{"id": "1"}]),
            said("assistant", "", tool_calls=[{"id": "2"}]),
            said("tool", "It is at home."),
            said("user", [{"type": "tool_result", "content": "It is at home."}]),
            said("assistant", [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": a}], reasoning="Hm."),
        ]
    }
    for q, a in PAIRS
]
PROXY = [
    {"request": {"messages": [said("user", q)]}, "response": {"choices": [{"message": said("assistant", a)}]}}
    for q, a in PAIRS
]
TURNS = [("session_id", "role", "content")]
TURNS += [(name, role, pair[at]) for at, role in enumerate(("User", "Bot")) for name, pair in enumerate(PAIRS)]


@pytest.fixture
def read(tmp_path):
    def reading(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [
            each if isinstance(each, BadLine) else [turn[:2] for turn in each.turns]
            for each in Log(tmp_path / name).conversations()
        ]

    return reading


FILES = {
    "openai.jsonl": lines(OPENAI),
    "tools.jsonl": lines(WITH_TOOLS),
    "proxy.log": lines(PROXY),
    "bare.jsonl": lines(record["messages"] for record in OPENAI),
    "sharegpt.json": json.dumps(SHAREGPT, indent=2),
    "one-line.json": json.dumps(SHAREGPT),
    "wrapped.json": json.dumps({"data": SHAREGPT}, indent=1),
    "pretty.jsonl": "\n".join(json.dumps(record, indent=4) for record in OPENAI),
    "table.jsonl": lines(TABLE),
    "columns.json": json.dumps({key: dict(enumerate(row[key] for row in TABLE)) for key in TABLE[0]}),
    "trl.jsonl": lines({"prompt": [said("user", q)], "completion": [said("assistant", a)]} for q, a in PAIRS),
    "table.csv": sheet([("prompt", "completion"), *PAIRS]),
    "titled.csv": "\ufeffExport of May\r\n\r\n" + sheet([("Question", "Response"), *PAIRS], ";"),
    "table.tsv": sheet([("prompt", "completion"), *PAIRS], "\t").encode("utf-16"),
    "cells.csv": sheet([("id", "messages"), *((1, json.dumps(record["messages"])) for record in OPENAI)]),
    "turns.csv": sheet(TURNS),
    "packed.jsonl.gz": gzip.compress(lines(OPENAI).encode()),
    "joined.jsonl": "".join("\ufeff" + lines([record]) for record in OPENAI),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_conversations(read, name):
    assert read(name, FILES[name]) == EXPECTED


def test_a_workbook(read):
    book, saved = Workbook(), io.BytesIO()
    for row in [("Prompt", "Completion"), *PAIRS]:
        book.active.append(row)
    book.save(saved)
    assert read("log.xlsx", saved.getvalue()) == EXPECTED


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"messages": [{"role": "user", "content": "SECRET', "is not JSON"),
        (b'{"messages": [', "is not JSON"),
        (b"2026-01-01 INFO SECRET", "is not a JSON object"),
        (b"[INFO] SECRET", "is not a JSON object"),
        (b'{"a": ' * 5_000, "nested too deeply"),
        (b"{}", "is not an object with keys"),
        (b'{"SECRET": 1}', 'has no "messages"'),
        (b'{"messages": []}', "has no turn"),
        (b'{"messages": ["SECRET"]}', "whose role is not"),
        (b'{"messages": [{"role": "SECRET", "content": "x"}]}', "whose role is not"),
        (b'{"messages": [{"role": "user", "content": true}]}', "neither text nor"),
        (b'{"completion": "SECRET"}', 'no "prompt" or "language"'),
        (b'{"completion": "x", "language": "SECRET"}', "language that is not known"),
        (b'{"language": "fr", "completion": "SECRET caf\xc3', "is not JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_named_without_its_words_and_the_rest_are_read(read, line, cause):
    first, second = lines(OPENAI).encode().splitlines()
    before, bad, after = read("log.jsonl", b"\n".join([first, b"", line, second]))
    assert [before, after] == EXPECTED
    assert bad.place == "line 3" and cause in bad.reason and "SECRET" not in bad.reason


def test_a_broken_record_of_a_long_array_costs_only_itself(read):
    text = json.dumps([SHAREGPT[0], {"broken": [{"x": "HERE"}]}, SHAREGPT[1]], indent=2).replace('"HERE"', "oops")
    before, bad, after = read("log.json", text)
    assert [before, after] == EXPECTED and bad.place == "line 14"


def test_bad_rows_of_a_table(read):
    rows = sheet([("prompt", "completion"), PAIRS[0], ("a", "b", "c"), ("a",)]) + 'x,"cut off\n' + sheet([PAIRS[1]])
    before, *bad, after = read("log.csv", rows)
    assert [before, after] == EXPECTED
    assert [each.place for each in bad] == ["row 3 (line 4)", "row 4 (line 5)", "row 5 (line 6)"]


@pytest.mark.parametrize("indent", [None, 1])
def test_records_across_the_edges_of_the_window(read, monkeypatch, indent):
    monkeypatch.setattr(json_values, "_WINDOW_CHARS", 23)
    monkeypatch.setattr(json_values, "_SHORT_ARRAY", 11)
    records = [{"n": 1.5e-7, "ok": True, "pad": "é" * size, **SHAREGPT[size % 2]} for size in range(200)]
    assert read("log.json", json.dumps(records, indent=indent)) == EXPECTED * 100


def test_a_record_past_the_limit_is_a_bad_line(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_CHARS", 200_000)
    bad, *rest = read("log.jsonl", lines([{"prompt": "a" * 900_000, "completion": "b"}, *OPENAI]))
    assert rest == EXPECTED and "200,000 characters" in bad.reason


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("log.csv", "prompt,text\na,b\n", 'heading "completion"'),
        ("log.parquet", b"PAR1\x15\x00\x00\xff\xfe" * 9, "not a Parquet file"),
        ("log.orc", b"ORC\x15\x00\x00\xff\xfe" * 9, "not UTF-8"),
        ("log.csv", sheet([("prompt", "completion"), ("a", "b"), PAIRS[0]]).encode("cp1252"), "not UTF-8"),
        ("log.jsonl", lines(OPENAI[:1]).encode("cp1252"), "not UTF-8"),
        ("log.jsonl.gz", gzip.compress(lines(OPENAI).encode())[:-12], "cut off"),
    ],
    ids=["headings", "parquet", "binary", "windows-csv", "windows-json", "gzip"],
)
def test_a_file_that_cannot_be_read_at_all(read, name, content, cause):
    with pytest.raises(InputError, match=f"Cannot read {name}: .*{cause}"):
        read(name, content)


@pytest.mark.parametrize("name", ["log.jsonl", "log.json", "log.csv", "turns.csv"])
def test_reading_holds_only_a_little_of_the_file(tmp_path, monkeypatch, name):
    for name_of_limit in ("_OPEN_CHARS", "_SAMPLE_CHARS"):
        monkeypatch.setattr(logs, name_of_limit, 10_000)
    for name_of_limit in ("_WINDOW_CHARS", "_SHORT_ARRAY"):
        monkeypatch.setattr(json_values, name_of_limit, 10_000)
    reply, count = "word " * 800, 1_200
    record = {"prompt": "Why?", "completion": reply}
    content = {
        "log.jsonl": lambda: lines([record] * count),
        "log.json": lambda: json.dumps([record] * count),
        "log.csv": lambda: sheet([list(record), *[record.values()] * count]),
        "turns.csv": lambda: sheet([TURNS[0], *((number, "bot", reply) for number in range(count))]),
    }
    (path := tmp_path / name).write_text(content[name]())
    tracemalloc.start()
    turns = [len(each.turns) for each in Log(path).conversations()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(turns) == count and peak < path.stat().st_size / 5
