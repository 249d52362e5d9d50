"""The chat routes as the `openai` package and plain HTTP meet them."""

import http.client
import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.tiny_models import save_tiny_model
from canvas_core import Endpoint, Lab, load_method
from canvas_core.engine.decoding import Batch
from canvas_core.serving import routes
from canvas_core.serving.admission import Admission
from canvas_core.serving.http import MAX_BODY_BYTES
from canvas_core.serving.replier import Replier, Reply
from canvas_core.serving.reply_in import ReplyIn
from tests.hosting.processes import eventually
from tests.serving.servers import MODEL, ask, said, serving, text_of

QUESTION = said("Who wrote 오만과 편견?")
CONVERSATIONS = [
    QUESTION,
    said(" Which river?\n", system="Be brief."),
    said("Hello", system=""),
    said("What is the capital?", "", "¿Cuál es la capital de España?", system="You are a guide."),
    said(""),
]


@pytest.fixture(scope="module")
def client(tiny_lab):
    with serving(Replier(tiny_lab)) as client:
        yield client


@pytest.fixture(scope="module")
def talker(tmp_path_factory):
    """A model with a long context that never stops."""
    lab = Lab.load(
        save_tiny_model(tmp_path_factory.mktemp("long"), max_position_embeddings=50_000, num_hidden_layers=2)
    )
    lab.network.stop_ids = frozenset()
    return lab


def post(client, path="chat/completions", **request):
    return httpx.post(f"{client.base_url}{path}", timeout=300, **request)


@pytest.mark.parametrize("messages", CONVERSATIONS)
def test_without_a_method_the_answer_is_generates(client, tiny_folder, messages):
    tokenizer, model = AutoTokenizer.from_pretrained(tiny_folder()), AutoModelForCausalLM.from_pretrained(tiny_folder())
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    read = inputs["input_ids"].shape[1]
    ids = model.generate(**inputs, max_new_tokens=12)[0, read:].tolist()
    stopped = ids[-1] in model.generation_config.eos_token_id
    expected = tokenizer.decode(ids[:-1] if stopped else ids, skip_special_tokens=True)

    answer = ask(client, messages)
    assert (answer.choices[0].message.content, answer.model) == (expected, MODEL)
    assert answer.choices[0].finish_reason == ("stop" if stopped else "length")
    assert answer.usage.to_dict() == {
        "prompt_tokens": read,
        "completion_tokens": len(ids),
        "total_tokens": read + len(ids),
    }

    first, *middle, last, usage = ask(client, messages, stream=True, stream_options={"include_usage": True})
    assert first.choices[0].delta.role == "assistant"
    assert "".join(chunk.choices[0].delta.content for chunk in middle) == expected
    assert last.choices[0].finish_reason == answer.choices[0].finish_reason
    assert (usage.choices, usage.usage) == ([], answer.usage)


def test_a_stream_is_server_sent_events_to_its_end(client):
    response = post(client, json={"messages": QUESTION, "stream": True, "max_tokens": 2})
    assert response.headers["content-type"].startswith("text/event-stream")
    assert response.text.endswith("\n\ndata: [DONE]\n\n")
    assert "usage" not in response.text


def test_models(client):
    assert [(model.id, model.max_model_len) for model in client.models.list()] == [(MODEL, 512)]
    assert client.models.retrieve(MODEL).id == MODEL
    for wrong in (lambda: client.models.retrieve("gpt"), lambda: ask(client, QUESTION, model="gpt")):
        with pytest.raises(openai.NotFoundError, match=MODEL) as refusal:
            wrong()
        assert refusal.value.code == "model_not_found"


def test_sampling_follows_its_settings(talker, monkeypatch):
    with serving(Replier(talker)) as client:

        def sampled(**options):
            return text_of(client, QUESTION, **options)

        greedy = sampled()
        assert sampled(temperature=0, seed=5) == sampled(temperature=2, top_p=0) == greedy
        assert sampled(temperature=1, seed=-1) == sampled(temperature=1, seed=-1, stream=True) != greedy
        assert sampled(temperature=1, seed=1) != sampled(temperature=1, seed=2)
        assert sampled(temperature=2) != sampled(temperature=2)
        assert sampled(temperature=1, seed=1).rstrip("\ufffd").strip() == (
            talker.chat(QUESTION, temperature=1, seed=1, max_new_tokens=12).replies["plain"].text
        )
        monkeypatch.setattr(talker.network.module.generation_config, "do_sample", True)
        monkeypatch.setattr(talker.network.module.generation_config, "temperature", 1.5)
        assert sampled(seed=3) == sampled(seed=3, temperature=1.5) != greedy == sampled(temperature=0)


@pytest.mark.parametrize("stream", [False, True])
def test_a_stop_text_ends_the_reply_wherever_it_falls(talker, stream):
    with serving(Replier(talker)) as client:
        whole = text_of(client, QUESTION, max_tokens=20)
        stops = [stop for start in range(0, len(whole) - 4, 2) if "\ufffd" not in (stop := whole[start : start + 4])]
        assert len(stops) > 2
        for stop in stops:
            assert text_of(client, QUESTION, max_tokens=20, stop=stop, stream=stream) == whole.partition(stop)[0]
        assert text_of(client, QUESTION, max_tokens=20, stop=[whole[-2:] + "never"], stream=stream) == whole
        answer = ask(client, QUESTION, max_tokens=20, stop=["never", stops[0]])
        assert (answer.choices[0].finish_reason, answer.usage.completion_tokens < 20) == ("stop", True)


def test_the_limit_is_the_context_and_not_the_pages(talker):
    with serving(Replier(talker, load_method("canvas"))) as client:
        answer = ask(client, said("Which river is 수도? " * 150), max_tokens=None, max_completion_tokens=520)
        assert (answer.usage.completion_tokens, answer.choices[0].finish_reason) == (520, "length")
        assert ask(client, said(*["Is it?"] * 41)).usage.completion_tokens == 12
    with serving(Replier(talker, max_context=60)) as client:
        usage = ask(client, QUESTION, max_tokens=None).usage
        assert usage.total_tokens == 60
        assert ask(client, QUESTION, max_tokens=usage.completion_tokens).usage == usage
        for messages, limit in [(QUESTION, usage.completion_tokens + 1), (said(*[""] * 9_999), None)]:
            with pytest.raises(openai.BadRequestError, match="context holds 60") as refusal:
                ask(client, messages, max_tokens=limit)
            assert refusal.value.code == "context_length_exceeded"


TOOL = {"type": "function", "function": {"name": "f"}}


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"tools": [TOOL]}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"n": 2}, "n"),
        ({"logprobs": True}, "logprobs"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"top_k": 5}, "top_k"),
        ({"include_usage": True}, "include_usage"),
        ({"stream_options": {"other": 1}}, "stream_options.other"),
        ({"temperature": 2.5}, "temperature"),
        ({"temperature": "1"}, "temperature"),
        ({"top_p": -0.1}, "top_p"),
        ({"seed": 1.5}, "seed"),
        ({"stream": "yes"}, "stream"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": 3, "max_completion_tokens": 4}, "max_tokens"),
        ({"stop": [1]}, "stop"),
        ({"stop": ["a"] * 17}, "stop"),
        ({"messages": None}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": [[]] * 10_001}, "messages"),
        ({"messages": said("Hello", "Hi")}, "messages"),
        ({"messages": ["Hello"]}, "messages[0]"),
        ({"messages": [{"role": "tool", "content": "4", "tool_call_id": "a"}]}, "messages[0].role"),
        ({"messages": [{"role": "assistant", "tool_calls": [TOOL]}]}, "messages[0].tool_calls"),
        ({"messages": [{"role": "user", "content": "Hello", "images": ["a"]}]}, "messages[0].images"),
        ({"messages": said(None)}, "messages[0].content"),
        ({"messages": said([{"type": "image_url", "image_url": {"url": "data:,"}}])}, "messages[0].content[0].type"),
    ],
)
def test_what_would_not_be_honoured_is_refused_by_name(client, fields, param):
    response = post(client, json={"messages": QUESTION} | fields)
    error = response.json()["error"]
    assert (response.status_code, error["param"], error["type"]) == (400, param, "invalid_request_error")
    assert param.removesuffix(".role").removesuffix(".type") in error["message"]


def test_fields_that_ask_for_nothing_are_taken(client):
    idle = {"n": 1, "tools": [], "presence_penalty": 0.0, "logprobs": False, "user": "ann", "audio": None}
    idle |= {"stop": "", "metadata": {"chat": "7"}, "repetition_penalty": 1.0}
    earlier = ask(client, said("Hello")).choices[0].message
    replayed = earlier.model_dump() | {"provider_specific_fields": {"refusal": None}, "reasoning_content": "Hm."}
    dressed = [
        {"role": "developer", "content": "Be brief.", "name": "shop"},
        *said([{"type": "text", "text": "Hello"}]),
    ]
    plain = said("Hello", earlier.content, "And?", system="Be brief.")
    assert text_of(client, [*dressed, replayed, *said("And?")], extra_body=idle) == text_of(client, plain)
    assert text_of(client, plain, tools=[TOOL], tool_choice="none", stop=[""]) == text_of(client, plain)


def test_offered_tools_get_advice(client):
    with pytest.raises(openai.BadRequestError, match=r"Open WebUI.*Builtin Tools.*--endpoint"):
        ask(client, QUESTION, tools=[TOOL], tool_choice="auto")


def test_our_own_model_gets_the_note_and_a_second_try_too(tiny_lab, monkeypatch):
    prompts = []

    def stream(_, prepared):
        prompts.append(tiny_lab.network.chat.spelling(prepared.question.prompt.ids))
        yield Reply("La capital de España es Madrid." if prompts[1:] else "The capital of Spain is Madrid.", 8, "stop")

    monkeypatch.setattr(Replier, "stream", stream)
    with serving(Replier(tiny_lab), Admission(1, 0), reply_in=ReplyIn("user")) as client:
        response = post(client, json={"messages": said("¿Cuál es la capital de España?")})
    assert (response.headers["x-canvas-reply-in"], "La capital" in response.text) == ("corrected", True)
    assert ["in Spanish" in prompt for prompt in prompts] == [True, True] and prompts[0] != prompts[1]
    assert all(prompt.endswith("assistant\n") for prompt in prompts)


@pytest.mark.parametrize("stream", [False, True])
def test_a_stop_ends_a_reply_with_an_error(talker, monkeypatch, stream):
    step, line = Batch.step, Admission()
    monkeypatch.setattr(Batch, "step", lambda *args: time.sleep(0.05) or step(*args))
    monkeypatch.setattr(routes, "SECONDS_TO_FINISH", 0.2)
    with serving(Replier(talker), line) as client:
        connection = sent(client, stream=stream)
        response = stream and connection.getresponse()
        eventually(lambda: line.counts()["running"])
    response = response or connection.getresponse()
    error = json.loads(response.read().decode().rpartition("data: ")[2])["error"]
    assert (response.status, error["code"]) == (200 if stream else 503, "server_stopping")
    eventually(lambda: not line.counts()["running"])


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff",
        b"[" * 100_000,
        b'{"temperature": NaN}',
        json.dumps({"messages": said("\ud800")}),
        json.dumps({"x" * 100_000: 1}),
    ],
    ids=range(8),
)
def test_a_bad_body_gets_a_short_error(client, body):
    response = post(client, content=body)
    assert (response.status_code, list(response.json()), len(response.text) < 400) == (400, ["error"], True)


def test_a_body_past_the_limit_is_refused_with_or_without_a_stated_length(client):
    body = json.dumps({"messages": QUESTION, "max_tokens": 1}).encode().ljust(MAX_BODY_BYTES)
    assert post(client, content=body).status_code == 200
    for content in (body + b" ", iter([body, b" "])):
        response = post(client, content=content)
        assert (response.status_code, "2,097,152 bytes" in response.json()["error"]["message"]) == (413, True)
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=300)
    connection.request("POST", "/v1/chat/completions", headers={"Content-Length": str(10**9)})
    assert connection.getresponse().status == 413  # and none of it has been sent
    connection.close()


def test_other_routes_and_forms_from_a_site_are_refused(client):
    response = post(client, "embeddings", json={})
    assert (response.status_code, "/v1/embeddings" in response.json()["error"]["message"]) == (404, True)
    body = json.dumps({"messages": QUESTION})
    assert post(client, content=body, headers={"Origin": "null", "Content-Type": "text/plain"}).status_code == 415


def test_a_key_covers_all_but_health(tiny_lab):
    with serving(Replier(tiny_lab), key="sesame") as client:
        assert ask(client, QUESTION).choices
        stranger = client.with_options(api_key="sesam")
        for call in (stranger.models.list, lambda: ask(stranger, QUESTION)):
            with pytest.raises(openai.AuthenticationError) as refusal:
                call()
            assert (refusal.value.code, "sesam" in str(refusal.value)) == ("invalid_api_key", False)
        assert post(client, content=b"{").status_code == 401
        assert post(client, content=b"{", headers={"Authorization": "Bearer é".encode()}).status_code == 401
        assert httpx.get(str(client.base_url.join("/health"))).json() == {"status": "ready", "running": 0, "waiting": 0}


def sent(client, **fields):
    """A request whose answer is never read."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port)
    connection.request("POST", "/v1/chat/completions", json.dumps({"messages": QUESTION} | fields))
    return connection


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_line_is_a_429_and_hanging_up_frees_a_place(talker, monkeypatch, stream):
    step = Batch.step
    # So slow that no answer ends by itself.
    monkeypatch.setattr(Batch, "step", lambda *args: time.sleep(0.05) or step(*args))
    line = Admission(1, 1)
    with serving(Replier(talker), line) as client:
        running = sent(client, stream=stream)
        eventually(lambda: line.counts()["running"])
        waiting = sent(client, stream=stream)
        eventually(lambda: line.counts()["waiting"])
        with pytest.raises(openai.RateLimitError) as refusal:
            ask(client, QUESTION, stream=stream)
        assert int(refusal.value.response.headers["Retry-After"]) > 0
        with pytest.raises(openai.BadRequestError):
            ask(client, QUESTION, max_tokens=10**6)
        waiting.close()
        eventually(lambda: line.counts() == {"running": 1, "waiting": 0})
        running.close()
        eventually(lambda: line.counts() == {"running": 0, "waiting": 0})
        assert ask(client, QUESTION, max_tokens=1).choices


def test_a_client_never_finds_its_own_last_request_in_its_way(tiny_lab):
    with serving(Replier(tiny_lab), Admission(1, 0)) as client:
        assert len({text_of(client, QUESTION, max_tokens=1, stream=bool(turn % 2)) for turn in range(20)}) == 1


def test_clients_share_a_decode_and_get_what_they_get_alone(talker, monkeypatch):
    rows, step, together = [], Batch.step, threading.Barrier(8)
    questions = [said("Which river is 수도? " * count) for count in range(1, 9)]
    with serving(Replier(talker, load_method("canvas"))) as client, ThreadPoolExecutor(8) as pool:

        def answer(messages):
            together.wait()
            return text_of(client, messages, max_tokens=40)

        alone = [text_of(client, messages, max_tokens=40) for messages in questions]
        monkeypatch.setattr(Batch, "step", lambda batch, tokens: rows.append(len(tokens)) or step(batch, tokens))
        assert list(pool.map(answer, questions)) == alone
    assert 1 < max(rows) <= 8


def failing(question):
    raise ValueError(question.text)


def test_a_failure_is_a_server_error_and_logs_no_text(talker, monkeypatch):
    logged = []
    monkeypatch.setattr(logging.Logger, "handle", lambda _, record: logged.append(logging.Formatter().format(record)))
    with (
        serving(Replier(talker, load_method(failing))) as client,
        pytest.raises(openai.InternalServerError, match="failing"),
    ):
        ask(client, QUESTION)

    def step(batch, tokens):
        raise torch.OutOfMemoryError("out of memory") if len(logged) > 1 else KeyError(QUESTION)

    monkeypatch.setattr(Batch, "step", step)
    with serving(Replier(talker), Admission(1, 0)) as client:
        with pytest.raises(openai.APIError, match="unexpectedly"):
            text_of(client, QUESTION, stream=True)
        with pytest.raises(openai.InternalServerError, match="not enough memory"):
            ask(client, QUESTION)
    assert "ValueError" in "".join(logged) and "KeyError" in "".join(logged)
    assert "오만" not in "".join(logged)


def test_our_own_endpoint_client(client):
    fitting, too_long = Endpoint(str(client.base_url), MODEL).replies([QUESTION, said("a " * 600)], 12)
    assert fitting.text == text_of(client, QUESTION).strip()
    assert "context holds 512" in too_long.refusal
