import base64
import logging
import socket
import threading
import traceback

import pytest

from canvas_core import InputError, ModelError
from canvas_core.study.endpoint import KEY_VARIABLE, Endpoint
from tests import endpoints
from tests.endpoints import completion, scripted

served = endpoints.served
KEY = "sk-made-up-Zq7Xw9Kp2Lm4"


def said(*texts):
    return [[{"role": "user", "content": text}] for text in texts]


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)


def test_a_real_server_gets_the_system_prompt_and_answers_like_the_local_model(served, tiny_lab):
    questions, systems = ["Who wrote the book?", "What is the 수도 of Germany?"], ["Be short.", "Answer in English."]
    cases = [(system, question) for system in systems for question in questions]
    conversations = [[{"role": "system", "content": system}, *said(question)[0]] for system, question in cases]
    replies = Endpoint(served.url, served.model).replies(conversations, 6)
    local = [tiny_lab.compare(question, system_prompt=system, max_new_tokens=6).base for system, question in cases]
    # A stop token of this model is an ordinary one, which the server prints.
    assert all(reply.text.startswith(answer.text) for reply, answer in zip(replies, local, strict=True))
    assert len({answer.text for answer in local}) == 4
    assert replies[2].prompt_tokens != replies[0].prompt_tokens


def test_a_model_that_a_real_server_lacks_stops_the_run(served, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    with pytest.raises(ModelError, match="pinned"):
        Endpoint(served.url, "another").replies(said("Hi"), 2)


def test_429_and_5xx_are_retried_as_often_as_asked():
    answers = iter([(429, {}), (503, {}), completion(" Paris\n"), (500, {}), (502, {})])
    with scripted(lambda _: next(answers)) as server:
        assert Endpoint(server.url, "m", retries=2).replies(said("a"), 4)[0].text == "Paris"
        with pytest.raises(ModelError, match="HTTP 502"):
            Endpoint(server.url, "m", retries=1).replies(said("a"), 4)


def test_silence_and_a_closed_port_are_named():
    released = threading.Event()
    with scripted(lambda _: released.wait() and completion("late")) as server:
        with pytest.raises(ModelError, match="in time"):
            Endpoint(server.url, "m", timeout=0.05, retries=0).replies(said("a"), 4)
        released.set()
    with socket.socket() as closed, pytest.raises(ModelError, match="Cannot reach"):
        closed.bind(("127.0.0.1", 0))
        Endpoint(f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "m", retries=0).replies(said("a"), 4)


def test_requests_go_three_at_a_time_and_come_back_in_order():
    together, inside, counts = threading.Barrier(3, timeout=60), [], []

    def respond(body):
        inside.append(1)
        counts.append(len(inside))
        together.wait()
        inside.pop()
        return completion(body["messages"][0]["content"])

    with scripted(respond) as server:
        replies = Endpoint(server.url, "m", concurrency=3).replies(said(*"abcdefghi"), 4)
    assert "".join(reply.text for reply in replies) == "abcdefghi"
    assert max(counts) == 3


def test_empty_replies_are_counted_and_one_refused_conversation_spares_the_rest():
    answers = {"null": completion(None, "length"), "blank": completion(" "), "long": (400, {"detail": "Too long."})}
    with scripted(lambda body: answers.get(body["messages"][0]["content"], completion("ok"))) as server:
        endpoint = Endpoint(server.url, "m")
        null, blank, long, fine = endpoint.replies(said("null", "blank", "long", "fine"), 4)
    assert (null.text, null.finish, blank.text, fine.text, endpoint.empty_replies) == ("", "length", "", "ok", 2)
    assert "Too long." in long.refusal


@pytest.mark.parametrize("answer", [(200, b"<html>"), (200, {"choices": []}), (200, [1]), (307, {})])
def test_what_is_not_a_completion_is_an_error_and_no_redirect_is_followed(answer):
    with scripted(lambda _: answer) as server, pytest.raises(ModelError):
        Endpoint(server.url, "m").replies(said("a"), 4)
    assert len(server.requests) == 1


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_is_sent_but_never_shown(status, caplog):
    quotes = [KEY, f"{KEY[:5]}***{KEY[-4:]}", base64.b64encode(KEY.encode()).decode()]
    caplog.set_level(logging.DEBUG)
    with scripted(lambda _: (status, {"error": {"message": "Bad: " + " ".join(quotes)}})) as server:
        endpoint = Endpoint(server.url, "m", retries=0)
        with pytest.raises(ModelError, match=f"HTTP {status}") as caught:
            endpoint.replies(said("a"), 4)
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    shown = "".join(traceback.format_exception(caught.value)) + caplog.text + repr(endpoint)
    assert not any(quote in shown for quote in quotes)
    assert caught.value.__context__ is None


def test_a_reply_that_quotes_the_key_loses_it():
    with scripted(lambda _: completion(f"It is {KEY}.")) as server:
        assert Endpoint(server.url, "m").replies(said("a"), 4)[0].text == "It is [hidden]."


def test_what_was_set_for_openai_is_not_sent(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    with scripted(lambda _: completion("ok")) as server:
        Endpoint(server.url, "m", reasoning=True).replies(said("a"), 4)
    assert KEY not in str(server.headers)
    assert server.requests[0].keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize(
    "form", ["http://me:{key}@{at}", "http://{at}?key={key}", "http://{at}/{key}", "{at}", "{key}"]
)
def test_a_url_with_a_secret_or_no_scheme_is_refused_without_being_repeated(form):
    with scripted(lambda _: completion("ok")) as server, pytest.raises(InputError, match="URL") as caught:
        Endpoint(form.format(key=KEY, at=server.url.removeprefix("http://")), "m")
    assert KEY not in str(caught.value)
