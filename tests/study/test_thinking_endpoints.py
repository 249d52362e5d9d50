"""Thinking models behind a scripted server, which answers in the shapes that Ollama and vLLM use."""

import pytest
from typer.testing import CliRunner

from canvas_core import InputError, ModelError
from canvas_core.cli import app
from canvas_core.study.endpoint import Endpoint
from canvas_core.tasks.crossturn import format as crossturn
from canvas_core.tasks.questions.format import read_run
from tests.endpoints import completion, scripted

ASKED = [[{"role": "user", "content": "Which planet is red?"}]]
OFF = '{"reasoning_effort": "none"}'
BENCH = ["bench", "run", "--data", "everyday", "--languages", "ko", "--limit", "2", "--no-counterpart-answers"]
CROSSTURN = ["crossturn", "run", "--data", "examples", "--limit", "1", "--variants", "plain"]


def thinker(body):
    """Thinks for 2,000 tokens, in a field of its own, unless it is told not to."""
    done = body.get("reasoning_effort") == "none" or body.get("max_tokens", body.get("max_completion_tokens")) > 2000
    message = {"content": "YES" if done else "", "reasoning": "Let me see."}
    return 200, {"choices": [{"message": message, "finish_reason": "stop" if done else "length"}]}


def invoke(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "thinking", "thinking": [{"type": "text", "text": "Venus?"}]}, {"type": "text", "text": "Mars"}],
        [{"type": "reasoning", "text": "Venus?"}, {"type": "output_text", "text": "Ma"}, "rs", {"type": "image_url"}],
        "<think>Venus?</think>\n\nMars",
        "Venus?\n</think>Mars",
    ],
)
def test_the_answer_is_the_text_without_the_thinking(content):
    with scripted(lambda _: completion(content)) as server:
        assert Endpoint(server.url, "m").replies(ASKED, 4)[0].text == "Mars"


@pytest.mark.parametrize("content", [None, "", "<think>Let me", [{"type": "thinking", "thinking": "Let me"}]])
def test_first_replies_that_are_empty_and_cut_off_stop_with_the_cause(content):
    with scripted(lambda _: completion(content, "length")) as server:
        with pytest.raises(ModelError, match=r"cut off at 64 tokens.*--thinking-tokens.*--extra-body"):
            Endpoint(server.url, "m", concurrency=1).replies(ASKED * 200, 64)
        assert len(server.requests) < 200


def test_a_later_reply_that_is_cut_off_is_only_counted():
    said = iter([completion("Mars"), completion(None, "length")])
    with scripted(lambda _: next(said)) as server:
        endpoint = Endpoint(server.url, "m")
        assert [endpoint.replies(ASKED, 4)[0].text for _ in range(2)] == ["Mars", ""]
    assert endpoint.unfinished_thoughts == 1


def test_extra_fields_are_added_replace_ours_and_drop_them():
    fields = {"chat_template_kwargs": {"enable_thinking": False}, "max_tokens": 9, "temperature": None}
    with scripted(lambda _: completion("Mars")) as server:
        Endpoint(server.url, "m", extra_body=fields).replies(ASKED, 4)
    assert server.requests == [
        {"model": "m", "messages": ASKED[0], "chat_template_kwargs": {"enable_thinking": False}, "max_tokens": 9}
    ]


@pytest.mark.parametrize("remedy", [["--extra-body", OFF], ["--thinking-tokens", 4000], ["--reasoning"]])
@pytest.mark.parametrize(("command", "read"), [(BENCH, read_run), (CROSSTURN, crossturn.read_run)])
def test_each_remedy_finishes_the_run_in_the_same_folder(command, read, remedy, tmp_path):
    with scripted(thinker) as server:
        with pytest.raises(ModelError, match="thinking"):
            invoke(*command, *server.flags, "--out", tmp_path)
        invoke(*command, *server.flags, "--out", tmp_path, *remedy)
        run = read(tmp_path)
        assert run.finished and {answer.text for row in run.records for answer in row.answers.values()} == {"YES"}
        with pytest.raises(InputError, match=r"other settings.*with top_p"):
            invoke(*command, *server.flags, "--out", tmp_path, *remedy, "--extra-body", '{"top_p": 0.125}')
    assert '"none"' not in (tmp_path / "manifest.json").read_text()


def test_a_judge_and_a_drafter_stop_too_and_take_fields_of_their_own(tmp_path):
    (tmp_path / "q.csv").write_text("question\nWho wrote 햄릿?\n", "utf-8")
    judged = [*CROSSTURN, "--judge-fidelity", "--judge-model", "thinker", "--out", tmp_path / "judged"]
    drafted = [
        "bench",
        "run",
        "--data",
        tmp_path / "q.csv",
        "--draft-endpoint-model",
        "thinker",
        "--out",
        tmp_path / "d",
    ]
    for command, flag in ((judged, "--judge"), (drafted, "--draft-endpoint")):
        with scripted(lambda _: completion("Hello there")) as model, scripted(thinker) as helper:
            with pytest.raises(ModelError, match="first replies of thinker"):
                invoke(*command, *model.flags, flag, helper.url)
            invoke(*command, *model.flags, flag, helper.url, f"{flag}-extra-body", OFF)
        assert "reasoning_effort" in helper.requests[-1] and "reasoning_effort" not in model.requests[-1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--extra-body", "{think: false}"], "takes a JSON object"),
        (["--extra-body", "[1]"], "takes a JSON object"),
        (["--extra-body", '{"stream": true}'], 'may not hold "stream"'),
        (["--extra-body", '{"top_p": NaN}'], "NaN"),
        (["--thinking-tokens", "-1"], "from 0 to"),
    ],
)
def test_bad_flags_are_refused_before_any_request(flags, cause, tmp_path):
    with scripted(thinker) as server, pytest.raises(InputError, match=cause):
        invoke(*BENCH, *server.flags, "--out", tmp_path, *flags)
    assert not server.requests
    with pytest.raises(InputError, match="needs --endpoint"):
        invoke(*BENCH, "--out", tmp_path, *flags)
