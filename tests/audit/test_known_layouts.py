"""What tracing tools and APIs export. The logs are model-written, each after its tool's documentation."""

import csv
import json
from datetime import datetime, timedelta

import duckdb
import pytest
from typer.testing import CliRunner

from canvas_core import InputError
from canvas_core.audit.logs import Log
from canvas_core.cli import app
from canvas_core.files import BadLine, Columns, limits, read_lines

SYSTEM = "You help the customers of our shop."
# One conversation. Each export has its newest record first, and other spans among them.
TALK = [("¿Dónde está mi pedido?", "Llega mañana por la tarde."), ("ok", "Is there anything else I can do?")]
INSIDE = "Rewrite this as a search query in English."


def said(role, content):
    return {"role": role, "content": content}


def time(step):
    return datetime(2026, 3, 1, 9) + timedelta(minutes=step)


def observation(step, kind, parent, given, made):
    ids = {"id": f"{kind}{step}", "trace_id": f"t{step}", "parent_observation_id": parent, "session_id": "s"}
    return ids | {"type": kind, "start_time": f"{time(step)}.000000", "input": given, "output": made}


def langfuse_roots(step, q, a):
    yield observation(step, "SPAN", None, {"args": [], "kwargs": {"question": q}}, a)
    yield observation(step, "GENERATION", "root", [said("user", INSIDE)], said("assistant", "order status"))
    yield observation(step, "TOOL", "root", "order status", "It is on its way.")


def langfuse_generations(step, q, a):
    yield observation(step, "SPAN", None, {"ticket": 7}, None)
    yield observation(step, "GENERATION", "root", [said("system", SYSTEM), said("user", q)], said("assistant", a))
    yield observation(step, "RETRIEVER", "root", "order status", "It is on its way.")


def langfuse_traces(step, q, a):
    trace = {"id": f"t{step}", "timestamp": f"{time(step).isoformat()}Z", "sessionId": "s", "tags": []}
    yield trace | {"input": {"args": [q], "kwargs": {}}, "output": a}


def run(step, kind, parent, inputs, outputs):
    # LangSmith's own session_id is the project's.
    ids = {"id": f"{kind}{step}", "trace_id": f"t{step}", "parent_run_id": parent, "session_id": f"project{step}"}
    rest = {"extra": {"metadata": {"thread_id": "s", "model": "m"}}, "inputs": inputs, "outputs": outputs}
    return ids | {"run_type": kind, "start_time": time(step).isoformat()} | rest


def constructed(kind, content):
    return {
        "lc": 1,
        "type": "constructor",
        "id": ["langchain", "schema", "messages", kind],
        "kwargs": {"content": content},
    }


def generation(text):
    return {"generations": [[{"text": text, "message": constructed("AIMessageChunk", text)}]], "llm_output": None}


def langsmith_roots(step, q, a):
    yield run(step, "chain", None, {"input": q}, {"output": a, "context": [INSIDE]})
    yield run(step, "llm", "root", {"messages": [[constructed("HumanMessage", INSIDE)]]}, generation("order status"))


def langgraph(step, q, a):
    state = [{"type": "human", "content": q}, {"type": "ai", "data": {"content": a}}]
    yield run(step, "chain", None, {"messages": [["user", q]]}, {"messages": state})


def langsmith_models(step, q, a):
    messages = [[constructed("SystemMessage", SYSTEM), constructed("HumanMessage", q)]]
    yield run(step, "llm", "root", {"messages": messages}, generation(a))
    yield run(step, "tool", "root", {"input": "order status"}, {"output": "It is on its way."})


def attributes(q, a, operation="chat"):
    thought = {"type": "reasoning", "content": INSIDE}
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.conversation.id": "s",
        "gen_ai.system_instructions": [{"type": "text", "content": SYSTEM}],
        "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": q}]}],
        "gen_ai.output.messages": [{"role": "assistant", "parts": [thought, {"type": "text", "content": a}]}],
    }


def as_text(record):
    return {key: json.dumps(value) if isinstance(value, list | dict) else value for key, value in record.items()}


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": typed(each)} for key, each in value.items()]}}
    return {"arrayValue": {"values": list(map(typed, value))}} if isinstance(value, list) else {"stringValue": value}


def otlp(step, clock, values):
    return {clock: str(int(time(step).timestamp() * 1e9)), "attributes": typed(values)["kvlistValue"]["values"]}


def otlp_spans(step, q, a):
    every = [{"http.route": "/chat"}, attributes(q, a, "invoke_agent"), attributes(q, a)]
    spans = [otlp(step, "startTimeUnixNano", as_text(each)) for each in every]
    yield {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": spans[:1]}, {"spans": spans[1:]}]}]}


def otlp_events(step, q, a):
    yield {"resourceLogs": [{"scopeLogs": [{"logRecords": [otlp(step, "timeUnixNano", attributes(q, a))]}]}]}


def console_spans(step, q, a):
    yield {"name": "agent", "start_time": f"{time(step).isoformat()}Z", "attributes": attributes(q, a, "invoke_agent")}


def flat_spans(step, q, a):
    yield {"timestamp": str(time(step)), **attributes(q, a)}


def response(step, a):
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": a}]}
    output = [{"type": "reasoning", "summary": []}, {"type": "web_search_call", "status": "completed"}, message]
    return {"object": "response", "created_at": 1_772_000_000 + step, "conversation": {"id": "s"}, "output": output}


def responses(step, q, a):
    yield {"input": q, "instructions": SYSTEM, **response(step, a)}


def responses_in_pairs(step, q, a):
    call = [
        {"type": "function_call", "call_id": "1"},
        {"type": "function_call_output", "call_id": "1", "output": INSIDE},
    ]
    given = [said("user", [{"type": "input_text", "text": q}]), *call]
    yield {"request": {"instructions": SYSTEM, "input": given}, "response": response(step, a)}


def own_design(step, q, a):
    ids = {"trace_id": step, "type": "generation", "attributes": {}, "session": "s"}
    yield ids | {"created_at": f"{time(step):%d/%m/%Y %H:%M}", "system_prompt": SYSTEM, "question": q, "answer": a}


WITH_SYSTEM = (
    langfuse_generations,
    langsmith_models,
    console_spans,
    flat_spans,
    responses,
    responses_in_pairs,
    own_design,
)
TABLES = (langfuse_roots, langfuse_traces, langsmith_roots, langgraph, *WITH_SYSTEM)


def records_of(export):
    return [record for step, pair in reversed(list(enumerate(TALK))) for record in export(step, *pair)]


def written(path, records):
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([records[0], *(as_text(record).values() for record in records)])
    elif path.suffix == ".parquet":
        duckdb.read_json(str(written(path.with_name("rows.jsonl"), records))).write_parquet(str(path))
    elif path.suffix == ".json":
        path.write_text(json.dumps({"data": records, "meta": {}}, indent=1))
    else:
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def read(path, **options):
    return [each if isinstance(each, BadLine) else spoken(each) for each in Log(path, **options).conversations()]


def spoken(conversation):
    return conversation.system, [turn.text for turn in conversation.turns]


def whole(system=""):
    return [(system, [text for pair in TALK for text in pair])]


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv", ".parquet"])
@pytest.mark.parametrize("export", TABLES)
def test_an_export_gives_its_conversation_in_order(tmp_path, export, suffix):
    assert read(written(tmp_path / f"log{suffix}", records_of(export))) == whole(SYSTEM * (export in WITH_SYSTEM))


@pytest.mark.parametrize("export", [otlp_spans, otlp_events])
def test_the_collectors_files(tmp_path, export):
    assert read(written(tmp_path / "log.jsonl", records_of(export))) == whole(SYSTEM)


def test_a_named_path_replaces_one_of_the_layouts_and_other_spans_are_still_passed_over(tmp_path):
    records = records_of(langsmith_roots)
    for record in records[::2]:
        record["inputs"] = {"ticket": {"notes": [INSIDE, record["inputs"]["input"]]}}
    log = Log(written(tmp_path / "log.csv", records), "model", {"prompt": "inputs.ticket.notes.-1"})
    (conversation,) = log.conversations()
    assert ([spoken(conversation)], conversation.turns[1].group) == (whole(), "m")
    assert (log.layout_name, log.passed_over, log.columns["prompt"]) == (
        "LangSmith's root runs",
        2,
        ("inputs.ticket.notes.-1",),
    )


def test_an_export_that_a_spreadsheet_saved_with_its_own_dates_and_no_seconds(tmp_path):
    records = [record | {"start_time": "01/03/2026 09:00"} for record in records_of(langfuse_roots)]
    records.append(observation(-5, "TOOL", "root", "", "") | {"start_time": "28/02/2026 23:59"})
    assert read(written(tmp_path / "log.csv", records)) == whole()


def test_a_records_own_messages_are_put_in_order(tmp_path):
    texts = whole()[0][1]
    messages = [
        said(("user", "assistant")[at % 2], text) | {"created_at": str(time(at))} for at, text in enumerate(texts)
    ]
    assert read(written(tmp_path / "log.jsonl", [{"messages": messages[::-1]}])) == whole()


def test_a_response_without_its_request_says_so(tmp_path):
    (bad,) = read(written(tmp_path / "log.jsonl", [response(0, "Hello")]))
    assert "without the user's message" in bad.reason


def test_a_batchs_two_files_are_one_log(tmp_path):
    (q, a), (_, english) = TALK
    bodies = [{"model": "m", "messages": [said("user", q)]}, {"model": "n", "input": q}, {"input": q}, {"input": q}]
    requests = [{"custom_id": f"r{at}", "method": "POST", "body": body} for at, body in enumerate(bodies)]
    done = [{"choices": [{"message": said("assistant", a)}]}, response(0, english)]
    results = [
        {"custom_id": f"r{at}", "response": {"status_code": 200, "body": body}, "error": None}
        for at, body in enumerate(done)
    ]
    results.append({"custom_id": "r2", "response": None, "error": {"code": "batch_expired", "message": "Too late."}})
    files = [
        str(written(tmp_path / name, each)) for name, each in (("in.jsonl", requests), ("out.jsonl", results[::-1]))
    ]

    def audit(*files):
        return json.loads(
            CliRunner().invoke(app, ["audit", *files, "--json", "--by", "model"], catch_exceptions=False).stdout
        )

    for report in (audit(*files), audit(*files[::-1])):
        assert [report["by_group"][model]["overall"]["fidelity"] for model in "mn"] == [100, 0]
        assert (report["coverage"]["empty"], [each["place"] for each in report["bad_lines"]]) == (
            1,
            ["line 4 of in.jsonl"],
        )
    with pytest.raises(InputError, match="file of requests and the file of results together"):
        audit(files[1])


def test_parquet_is_read_by_its_own_name_and_within_the_limits_of_a_file_that_is_kept(tmp_path, monkeypatch):
    written(tmp_path / "a.parquet", [{"question": "Another file's?"}])
    path = written(tmp_path / "[a].parquet", [{"question": "Who? " * 1_000, "answer": 1989}])
    (line,) = read_lines(path, Columns("question"))
    assert dict(line.cells)["answer"] == "1989"
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2_000)
    with pytest.raises(InputError, match="unpacked"):
        list(read_lines(path, Columns("question")))
