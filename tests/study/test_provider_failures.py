"""Failures that come with HTTP 200, and filtered questions, in the shapes that OpenRouter, Azure and OpenAI send."""

import json

import pytest

from canvas_core import CustomTask, Endpoint, ModelError, Request, run_crossturn, run_study
from canvas_core.mixing.translator import Translator
from canvas_core.study.endpoint import KEY_VARIABLE
from canvas_core.study.judge import rubric_check, verdicts
from tests.endpoints import completion, scripted
from tests.study.test_endpoint import KEY, said


def choice(**fields):
    return 200, {"choices": [{"message": {"role": "assistant", "content": "Par"}, "finish_reason": "stop"} | fields]}


MODERATED = {"code": 403, "message": "Your input was flagged", "metadata": {"reasons": ["hate"], "flagged_input": "x"}}
FAILURES = [
    choice(finish_reason="error"),
    choice(finish_reason=None, error={"code": 502, "message": "Upstream closed"}),
    (200, {"error": {"code": 503, "message": "Provider returned error"}}),
    (200, {"error": {"code": "server_error", "message": "Provider disconnected"}, "choices": []}),
    (200, {"error": "Model crashed"}),
]
REFUSALS = [
    choice(finish_reason="content_filter"),
    choice(message={"content": None, "refusal": "I cannot help with that."}),
    choice(message={"content": [{"type": "refusal", "refusal": "No."}]}),
    (403, {"error": MODERATED}),
    (200, {"error": MODERATED}),
    (403, {"error": {"code": 403, "message": "Request blocked: prompt injection patterns detected"}}),
    (400, {"error": {"code": "content_filter", "param": "prompt", "status": 400, "message": "It was filtered."}}),
]


def unsteady(word="FORBIDDEN", answer="Paris", refusal=REFUSALS[0]):
    """Fails each conversation's first request, and refuses any that holds the word."""
    seen = set()

    def respond(body):
        if (asked := json.dumps(body["messages"], ensure_ascii=False)) not in seen:
            seen.add(asked)
            return FAILURES[0]
        return refusal if word in asked else completion(answer)

    return scripted(respond)


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_with_http_200_is_retried_and_then_blamed_on_the_provider(failure):
    answers = iter([failure, failure, completion("Paris"), failure, failure])
    with scripted(lambda _: next(answers)) as server:
        assert Endpoint(server.url, "m", retries=2).replies(said("a"), 4)[0].text == "Paris"
        with pytest.raises(ModelError, match=r"reported a failure.*provider's. Try again later") as caught:
            Endpoint(server.url, "m", retries=1).replies(said("a"), 4)
    assert len(server.requests) == 5 and "URL" not in str(caught.value)


@pytest.mark.parametrize("sent", [200, None])
@pytest.mark.parametrize(
    ("code", "advice"), [(401, "valid key"), (402, "Add credit"), (403, "may use this model"), (429, "Wait")]
)
def test_a_bad_key_or_account_stops_the_run_with_its_own_advice(code, advice, sent, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    answer = sent or code, {"error": {"code": code, "message": f"Not for {KEY}"}}
    with scripted(lambda _: answer) as server, pytest.raises(ModelError, match=advice) as caught:
        Endpoint(server.url, "m", retries=1).replies(said("a"), 4)
    assert KEY not in str(caught.value)


def test_an_empty_error_or_refusal_is_none():
    _, body = choice(message={"content": "Paris", "refusal": None}, error=None)
    with scripted(lambda _: (200, body | {"error": {}})) as server:
        assert Endpoint(server.url, "m").replies(said("a"), 4)[0].text == "Paris"


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_filtered_question_is_refused_and_the_others_are_answered(refusal):
    with unsteady(refusal=refusal) as server:
        endpoint = Endpoint(server.url, "m")
        refused, fine = endpoint.replies(said("FORBIDDEN", "a"), 4)
    assert (refused.text, fine.text, fine.refusal, endpoint.empty_replies) == ("", "Paris", None, 0)
    assert refused.refusal and "key" not in refused.refusal


def test_a_study_has_a_refused_row_and_scores_no_failure_as_wrong(tmp_path):
    (tmp_path / "q.csv").write_text("question,answer\nCapital of 프랑스?,Paris\nFORBIDDEN 수도?,Paris\n", "utf-8")
    with unsteady() as server:
        run = run_study(tmp_path / "q.csv", Endpoint(server.url, "m"), tmp_path / "run")
    assert run.rows().correct.dropna().tolist() == [True]
    assert [row["faults"] for row in stored(tmp_path / "run") if "skipped" in row] == [["refused"]]


def test_a_custom_task_has_a_refused_row(tmp_path):
    class Capitals(CustomTask):
        def samples(self):
            return [{"id": "Capital of France?"}, {"id": "FORBIDDEN"}]

        def request(self, sample):
            return Request(question=sample["id"])

        def score(self, sample, answer):
            return {"right": answer == "Paris"}

    with unsteady() as server:
        run_study(Capitals(), Endpoint(server.url, "m"), tmp_path / "run")
    fine, refused = sorted(stored(tmp_path / "run"), key=lambda row: row["id"])
    assert fine["answers"]["base"]["scores"] == {"right": 1} and refused["faults"] == ["refused"]


def test_a_conversation_is_refused_and_the_others_are_answered(tmp_path):
    lines = (
        {"id": word, "messages": turns(word, language), "language": language}
        for word in ("FORBIDDEN", "Paris")
        for language in ("en", "es")
    )
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with unsteady() as server:
        run_crossturn(tmp_path / "c.jsonl", Endpoint(server.url, "m"), tmp_path / "run")
    assert {("FORBIDDEN" in row["id"], "skipped" in row) for row in stored(tmp_path / "run")} == {
        (True, True),
        (False, False),
    }


def turns(word, language):
    texts = {
        "en": ("Tell me about", "It is a city.", "And why?"),
        "es": ("Háblame de", "Es una ciudad.", "¿Y por qué?"),
    }
    first, reply, query = texts[language]
    roles = ("user", "assistant", "user")
    return [
        {"role": role, "content": text}
        for role, text in zip(roles, (f"{first} {word}", reply, f"{query} {word}"), strict=True)
    ]


def stored(folder):
    return [json.loads(line) for line in (folder / "results-0001.jsonl").read_bytes().splitlines()]


def test_a_judge_that_is_filtered_gives_no_verdict_and_a_translator_no_text():
    cut = choice(finish_reason="content_filter", message={"content": "NO"})
    with unsteady(answer="YES", refusal=cut) as server:
        endpoint, checks = Endpoint(server.url, "m"), [rubric_check(text, "Right?") for text in ("FORBIDDEN", "Paris")]
        assert list(verdicts(endpoint, checks).values()) == [None, True]
        assert Translator.on(endpoint).turns([("FORBIDDEN", "es"), ("Yes", "es")]) == [None, "YES"]
