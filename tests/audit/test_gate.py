"""The audit reads a log rightly or says that it cannot, and a log that was not read does not pass.

The logs here and in logs/ are model-written.
"""

import csv
import json
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import pytest
from openpyxl import Workbook
from typer.testing import CliRunner

from canvas_core import InputError
from canvas_core.cli import app
from ui.audit.tab import report_of
from ui.uploads import for_the_page

LOGS = Path(__file__).parent / "logs"
ES, EN = "¿Dónde está mi pedido? No ha llegado todavía.", "Where is my order? It has not arrived yet."
DE = "Wo ist meine Bestellung? Ich warte seit zwei Wochen."
IN_ES, IN_EN = "Tu pedido llega mañana por la tarde.", "Your order will arrive tomorrow in the afternoon."
SYSTEM = "You are a helpful assistant for the customers of our shop. Always be polite and keep your answers short."
# Half of the replies are right. Any other pairing, or the system prompt as the message, gives another figure.
PAIRS = [(ES, IN_ES), (DE, IN_EN), (EN, IN_EN), (ES, IN_EN)]


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def chat(*texts, **more):
    return {"messages": [said(("user", "assistant")[at % 2], text) for at, text in enumerate(texts)], **more}


def audit(path, *flags):
    return CliRunner().invoke(app, ["audit", str(path), *map(str, flags)], catch_exceptions=False)


def figures(path, *flags):
    return json.loads(audit(path, "--json", *flags).stdout)


@pytest.fixture
def log(tmp_path):
    def written(records, suffix=".jsonl"):
        path = tmp_path / f"log{suffix}"
        if suffix == ".jsonl":
            path.write_text("".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in records))
            return path
        headings = list(dict.fromkeys(key for record in records for key in record))
        cells = [[json.dumps(v) if isinstance(v, list | dict) else v for v in map(r.get, headings)] for r in records]
        if suffix == ".csv":
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([headings, *cells])
        else:
            book = Workbook()
            for row in (headings, *cells):
                book.active.append(row)
            book.save(path)
        return path

    return written


@pytest.mark.parametrize(
    ("name", "fidelity", "column"),
    [
        ("ticket_column", 50, '"ticket" as the conversation\'s id'),
        ("newest_first", 65, '"timestamp" as the order'),
        ("user_is_an_id", 65, '"user_input" as the user\'s message'),
        ("json_in_cells", 0, '"input" as the user\'s message'),
    ],
)
def test_logs_that_once_passed(name, fidelity, column):
    assert figures(LOGS / f"{name}.csv")["overall"]["fidelity"] == fidelity
    result = audit(LOGS / f"{name}.csv", "--fail-under", 95)
    assert result.exit_code == 1 and column in " ".join(result.stdout.split())


def test_another_encoding_is_refused_and_the_same_rows_in_utf_8_all_count(tmp_path):
    with pytest.raises(InputError, match=r"not UTF-8.*line 7"):
        audit(LOGS / "windows_1252.csv")
    (tmp_path / "log.csv").write_text((LOGS / "windows_1252.csv").read_text("cp1252"), "utf-8")
    assert figures(tmp_path / "log.csv")["overall"]["fidelity"] == pytest.approx(100 * 5 / 12)


def completion(text):
    return {"id": "c", "choices": [{"index": 0, "message": said("assistant", text), "finish_reason": "stop"}]}


def request(text):
    return [said("system", SYSTEM), said("user", EN), said("assistant", IN_ES), said("user", text)]


ROWS = {
    "messages-in-cells": lambda q, a: {"input": request(q), "output": said("assistant", a)},
    "whole-calls": lambda q, a: {"request": {"model": "m", "messages": request(q)}, "response": completion(a)},
    "batch": lambda q, a: {"body": {"messages": request(q)}, "response": {"status_code": 200, "body": completion(a)}},
    "pandas": lambda q, a: {"input": str(request(q)), "output": str(said("assistant", a, refusal=None))},
    "encoded-twice": lambda q, a: {"input": json.dumps(json.dumps(request(q))), "output": json.dumps(a)},
    "chain": lambda q, a: {"inputs": {"question": q, "context": SYSTEM}, "outputs": {"answer": a}},
    "agent": lambda q, a: {"input": chat(q), "output": chat(q, a)},
    "langchain": lambda q, a: {"messages": [{"type": "human", "content": q}, {"type": "ai", "content": a}]},
    "gemini": lambda q, a: {
        "contents": [{"role": "user", "parts": [{"text": q}]}],
        "response": {"candidates": [{"content": {"role": "model", "parts": [{"text": a}]}}]},
    },
    "transcript": lambda q, a: {"prompt": f"System: {SYSTEM}\nUser: {q}\nAssistant:", "completion": a},
    "system-prompt": lambda q, a: {"prompt": SYSTEM, "question": q, "response": a},
    "token-counts": lambda q, a: {"input": 12, "output": 30, "query": q, "answer": a},
    "status": lambda q, a: chat(q, a, response=200),
    "history-apart": lambda q, a: chat(EN, IN_ES, query=q, response=a),
    "no-history-yet": lambda q, a: {"messages": [], "query": q, "response": a},
    "only-a-system-turn": lambda q, a: {"messages": [said("system", SYSTEM)], "query": q, "response": a},
    "names": lambda q, a: {"user": f"María José {len(q)}", "message": q, "bot": "helper-2", "reply": a},
    "user-and-assistant": lambda q, a: {"user": q, "assistant": a},
}


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize("name", ROWS)
def test_a_row_for_each_reply(log, name, suffix):
    report = figures(log([ROWS[name](*pair) for pair in PAIRS], suffix))
    assert (report["overall"]["judged"], report["overall"]["fidelity"]) == (4, 50)
    assert report["coverage"]["judged_share"] == 100 and report["by_language"].keys() == {"es", "de", "en"}


def turns(column="session_id", spelled=datetime.isoformat, gap=5):
    """Two interleaved conversations, the oldest turn first."""
    start, rows = datetime(2026, 1, 31, 23, 59, 50), []
    for step, exchanges in enumerate((PAIRS[:2], PAIRS[2:])):
        for side, role in enumerate(("user", "assistant")):
            time = spelled(start + timedelta(seconds=120 * step + gap * side))
            rows += [{column: f"t{n}", "time": time, **said(role, pair[side])} for n, pair in enumerate(exchanges)]
    return rows


def without(column, rows):
    return [{key: value for key, value in row.items() if key != column} for row in rows]


TURNS = {
    "shuffled": (Random(0).sample(turns(), 8), ".jsonl"),
    "epoch": (turns(spelled=datetime.timestamp)[::-1], ".csv"),
    "excel-minutes": (turns(spelled=lambda time: f"{time:%d/%m/%Y %H:%M}")[::-1], ".csv"),
    "american": (turns(spelled=lambda time: f"{time:%m/%d/%Y %I:%M:%S %p}")[::-1], ".csv"),
    "month-name": (turns(spelled=lambda time: f"{time:%b %d, %Y %H:%M:%S}")[::-1], ".csv"),
    "workbook": (turns(spelled=lambda time: time)[::-1], ".xlsx"),
    "ties-kept-by-a-sort": (sorted(turns(gap=0), key=lambda row: row["time"], reverse=True), ".csv"),
    "one-array": ([turns("issue_id")[::-1]], ".jsonl"),
    "durations": ([row | {"time": 1.5 * (row["role"] == "assistant")} for row in turns()], ".csv"),
    "other-id": (turns("issue_id"), ".csv"),
    "further-keys": ([row | {"model": "m"} if row["role"] == "assistant" else row for row in turns()[::-1]], ".jsonl"),
    "one-after-another": (without("time", sorted(turns("vorgang"), key=lambda row: row["vorgang"])), ".csv"),
}


@pytest.mark.parametrize("name", TURNS)
def test_a_row_for_each_turn(log, name):
    report = figures(log(*TURNS[name]))
    assert {code: each["fidelity"] for code, each in report["by_language"].items()} == {"es": 50, "de": 0, "en": 100}
    assert report["overall"]["judged"] == 4


def rows(*headings, **more):
    return [{**more, **dict(zip(headings, pair, strict=True))} for pair in PAIRS]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize(
    ("records", "cause", "columns"),
    [
        (turns("vorgang"), "several conversations.*'vorgang'", ["conversation_id=vorgang"]),
        (rows("frage", "antwort"), "'frage', 'antwort'", ["prompt=frage", "reply=antwort"]),
        (rows("anfrage", "response", user="u17"), '"user" that does not look like', ["prompt=Anfrage"]),
        (rows("text", "response", prompt=SYSTEM), '"prompt" that does not look like', ["prompt=text"]),
        (rows("prompt", "text", response="OK"), '"response" that does not look like', ["completion=text"]),
        (rows("question", "response", answer=IN_ES), 'both "response" and "answer"', ["completion=response"]),
        ([{"input": {"q": q}, "output": a} for q, a in PAIRS], "key of the message is not known", ["prompt=input.q"]),
        (
            [{"session": r["session_id"], "wer": r["role"], "was": r["content"]} for r in turns()],
            "role|completion",
            ["role=wer", "content=was"],
        ),
        (
            [{"zeit": row.pop("time"), **row} for row in turns()[::-1]],
            "each reply before its message",
            ["timestamp=zeit"],
        ),
    ],
)
def test_a_layout_that_is_not_sure_is_asked_about_and_then_read(log, records, cause, columns, suffix):
    path = log(records, suffix)
    with pytest.raises(InputError, match=cause) as refusal:
        audit(path)
    assert "--column" in str(refusal.value) and "--column" not in for_the_page(str(refusal.value))
    assert not any(text[:12] in str(refusal.value) for pair in PAIRS for text in pair)
    overall = figures(path, *(word for column in columns for word in ("--column", column)))["overall"]
    assert (overall["judged"], overall["fidelity"]) == (4, 50)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("prompt", "given as NAME=HEADING"),
        ("colour=a", "no name 'colour'"),
        ("prompt=absent", "no \"absent\".*'query'"),
    ],
)
def test_a_bad_column_flag(log, column, cause):
    with pytest.raises(InputError, match=cause):
        audit(log(rows("query", "reply"), ".csv"), "--column", column)


MISSING = {
    "broken": '{"messages": [{"role": "us',
    "empty": chat(ES, " "),
    "null": chat(ES, None),
    "no-reply": chat(ES),
    "no-message": chat("", IN_EN),
    "null-completion": {"prompt": ES, "completion": None},
    "printed-null": {"prompt": ES, "completion": "None"},
    "failed-call": {"request": chat(EN, IN_EN, ES), "response": {"error": {"code": 500}}},
    "cut-off-cell": {"input": json.dumps(request(ES))[:-30], "output": IN_EN},
    "other-key": {"messages": [said("user", ES), {"role": "assistant", "said": IN_EN}]},
    "template": {"prompt": f"<|im_start|>system\n{SYSTEM}<|im_end|><|im_start|>user\n{ES}", "completion": IN_EN},
    "lost-letters": chat("?? ??? ??? ???? ????", IN_EN),
}


@pytest.mark.parametrize("name", MISSING)
def test_the_gate_allows_a_little_to_be_unread_or_empty_and_no_more(log, name):
    assert audit(log([chat(ES, IN_ES)] * 19 + [MISSING[name]]), "--fail-under", 95).exit_code == 0
    result = audit(log([chat(ES, IN_ES)] * 18 + [MISSING[name]] * 2), "--fail-under", 95)
    assert result.exit_code == 1 and "10.0% of the log is unread or empty" in result.stderr
    assert "90% of the log was judged" in " ".join(result.stdout.split()) and "too few words" not in result.stdout


def test_a_bad_line_counts_for_all_that_it_hides(log, tmp_path):
    long = log([chat(*[ES, IN_ES] * 10)] * 9 + [MISSING["broken"]])
    assert figures(long)["coverage"]["missing_share"] == pytest.approx(10)
    array = json.dumps([chat(ES, IN_ES)] * 30 + ["HERE"] + [chat(ES, IN_EN)] * 30).replace('"HERE"', "{oops}")
    (tmp_path / "log.json").write_text(array)
    assert figures(tmp_path / "log.json")["coverage"]["missing_share"] == pytest.approx(50, abs=3)


def test_greetings_short_replies_tool_calls_and_last_words_fail_no_gate_unless_they_are_nearly_all(log):
    tool = [said("assistant", ""), said("tool", "sent")]
    talk = [said("assistant", IN_EN), said("user", ES), *tool, said("assistant", IN_ES), said("user", "gracias")]
    assert audit(log([{"messages": talk}, chat(ES, "42")]), "--fail-under", 100).exit_code == 0
    result = audit(log([chat(ES, IN_ES)] + [chat(ES, "42")] * 9), "--fail-under", 95)
    assert result.exit_code == 1 and "Only 10% of the log was judged" in result.stderr


def test_every_output_says_how_much_was_judged_and_from_which_columns(log, tmp_path):
    path = log([*rows("User Input", "<b>Reply"), {"User Input": ES, "<b>Reply": ""}], ".csv")
    with pytest.raises(InputError, match="completion"):
        report_of(path)
    audit(path, "--column", "completion=<b>Reply", "--html", tmp_path / "report.html")
    assert "&lt;b&gt;Reply" in (tmp_path / "report.html").read_text("utf-8")
    path = log([*rows("User Input", "Reply"), {"User Input": ES, "Reply": ""}], ".csv")
    printed = " ".join(audit(path, "--html", tmp_path / "report.html").stdout.split())
    for shown in (printed, (tmp_path / "report.html").read_text("utf-8"), report_of(path)):
        assert "80% of the log was judged" in shown and "User Input" in shown and "is empty: 1 reply" in shown
    coverage = figures(path)["coverage"]
    assert (coverage["judged_share"], coverage["columns"]) == (80, {"prompt": ["User Input"], "completion": ["Reply"]})


def snapshots(texts, **more):
    return [chat(*texts[:end], **more) for end in range(2, len(texts) + 1, 2)]


TALKS = [[text for at in range(20) for text in PAIRS[(at * step) % 4]] for step in (1, 0)]
REPEATED = [*snapshots(TALKS[0]), *snapshots(TALKS[1])]


@pytest.mark.parametrize(
    "records",
    [REPEATED, REPEATED[::-1], Random(0).sample(REPEATED, 40), [each | {"id": n} for n, each in enumerate(REPEATED)]],
    ids=["oldest-first", "newest-first", "shuffled", "request-ids"],
)
def test_repeated_history_gives_the_figures_of_the_whole_conversations(log, records):
    whole, repeated = figures(log([chat(*talk) for talk in TALKS])), figures(log(records))
    counts = ("replies", "fidelity", "wrong_language")
    assert [repeated["overall"][key] for key in counts] == [whole["overall"][key] for key in counts] == [40, 75, 10]
    assert repeated["conversations"] == 2 and repeated["mixing"]["switches"]["n"] == whole["mixing"]["switches"]["n"]
    assert repeated["overall"]["fidelity_low"] == pytest.approx(whole["overall"]["fidelity_low"], abs=5)


NUMBERED = [f"{text} {at}" for at in range(6) for text in (ES, IN_ES)]


@pytest.mark.parametrize(
    ("records", "replies"),
    [
        ([chat(ES, IN_ES)] * 3, 3),
        ([chat(*[ES, IN_ES] * 3)] * 3, 9),
        ([chat(ES, IN_ES, EN, IN_EN), chat(ES, IN_ES, DE, IN_EN)], 4),
        (snapshots([ES, IN_ES, EN, IN_EN]) + snapshots([ES, IN_ES, DE, IN_EN]), 4),
        ([chat(ES, IN_ES, session_id="a"), chat(ES, IN_ES, EN, IN_EN, session_id="b")], 3),
        ([*snapshots([ES, IN_ES, EN, IN_EN], session_id="a"), chat(ES, IN_ES, EN, IN_ES, session_id="a")], 3),
        ([chat(*NUMBERED[max(0, end - 6) : end], session_id="a") for end in range(2, 13, 2)], 6),
        ([chat(*NUMBERED[:end]) for end in range(2, 13)], 6),
        ([turn | {"request_id": n} for n, each in enumerate(snapshots(NUMBERED)) for turn in each["messages"]], 6),
    ],
    ids=[
        "equal",
        "equal-and-long",
        "alike",
        "alike-and-repeated",
        "ids",
        "asked-again",
        "window",
        "after-every-turn",
        "rows",
    ],
)
def test_conversations_that_open_alike_stay_apart(log, records, replies):
    assert figures(log(records))["overall"]["replies"] == replies
