"""`canvas serve --endpoint`, in front of a stand-in server on loopback and of a real `transformers serve`."""

import asyncio
import gzip
import http.client
import json
import socket
from contextlib import ExitStack
from dataclasses import dataclass, field

import httpx
import openai
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from canvas_core.cli.endpoint_options import ProxyFlags
from canvas_core.serving.proxy import Proxy
from canvas_core.serving.reply_in import ReplyIn
from canvas_core.serving.routes import ChatServer
from tests import endpoints
from tests.cli.commands import CANVAS
from tests.hosting.processes import eventually, health, running
from tests.serving.servers import client_of, listening, said, text_of

served = endpoints.served

SPANISH = said("¿Dónde está mi pedido? No ha llegado todavía.")
IN_SPANISH, IN_ENGLISH = "Tu pedido llega mañana por la tarde.", "Your order will arrive tomorrow in the afternoon."
NOTE, KEY = "\n\n(Reply in Spanish.)", "sk-of-the-operator-1234"
CALL = {"id": "1", "type": "function", "function": {"name": "track", "arguments": "{}"}}
HTTP = httpx.Client(timeout=300, limits=httpx.Limits(max_keepalive_connections=0))
EVENT = b'data: {"choices": [{"index": 0, "delta": {"content": "Tu"}}]}\n\n'


def completion(text, **more):
    return JSONResponse({"choices": [{"message": {"role": "assistant", "content": text, **more}}], "own": [1]})


@dataclass
class StandIn:
    """Gives its `answers` in turn, and the last one from then on. Each is a response, or makes one of a request."""

    url: str = ""
    answers: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    bodies: list = field(default_factory=list)
    streams: int = 0  # those that are open

    async def respond(self, request):
        self.bodies.append(await request.body())
        self.requests.append(request)
        answer = self.answers.pop(0) if self.answers[1:] else self.answers[0]
        return answer if isinstance(answer, Response) else await answer(request)

    async def endless(self, _):
        async def events():
            self.streams += 1
            try:
                yield EVENT + b'data: {"half'
                await asyncio.Future()
            finally:
                self.streams -= 1

        return StreamingResponse(events(), media_type="text/event-stream")

    async def silent(self, request):
        self.streams += 1
        await request.receive()
        self.streams -= 1
        return Response()


@pytest.fixture(scope="module")
def stand_in():
    server = StandIn()
    app = Starlette(routes=[Route("/{path:path}", server.respond, methods=["GET", "POST"])])
    with listening(uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical"))) as server.url:
        yield server


@pytest.fixture
def upstream(stand_in):
    stand_in.answers, stand_in.requests, stand_in.bodies = [completion(IN_SPANISH)], [], []
    return stand_in


@pytest.fixture
def proxy(upstream):
    def started(reply_in="user", key=None, waiting=0, **flags):
        responder = Proxy(ProxyFlags(**{"endpoint": upstream.url} | flags).upstream(), waiting, keyed=bool(key))
        return stack.enter_context(client_of(ChatServer(responder, reply_in and ReplyIn(reply_in), key), key))

    with ExitStack() as stack:
        yield started


def post(client, headers=None, **fields):
    return HTTP.post(f"{client.base_url}chat/completions", json={"messages": SPANISH} | fields, headers=headers)


def sent(client, **fields):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=300)
    connection.request("POST", "/v1/chat/completions", json.dumps({"messages": SPANISH} | fields))
    return connection


def counts(client):
    return health(str(client.base_url.join("/")))[1]


def test_all_but_the_note_passes_both_ways(proxy, upstream):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 3_000_000}}
    asked = {"role": "user", "name": "ana", "content": [{"type": "text", "text": SPANISH[0]["content"]}, picture]}
    after = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "1", "content": IN_ENGLISH}]
    fields = {"tools": [CALL], "seed": 2**70, "user": None, "unknown": {"half": "\ud83d"}, "max_tokens": 5}
    body = completion(IN_SPANISH).body
    own = {"x-request-id": "7", "content-encoding": "gzip", "set-cookie": "a=b", "access-control-allow-origin": "*"}
    upstream.answers = [Response(gzip.compress(body), headers=own)]
    client = proxy()
    for _ in range(2):
        content = json.dumps(fields | {"messages": [asked, *after]})
        response = HTTP.post(f"{client.base_url}chat/completions?v=1", content=content, headers={"traceparent": "t"})
    noted = asked | {"content": [*asked["content"], {"type": "text", "text": NOTE}]}
    assert json.loads(upstream.bodies[1]) == fields | {"messages": [noted, *after]}
    request = upstream.requests[1]
    assert (str(request.url), request.headers["traceparent"]) == (f"{upstream.url}/chat/completions?v=1", "t")
    assert (response.content, own.keys() & response.headers.keys(), request.cookies) == (body, {"x-request-id"}, {})


@pytest.mark.parametrize("messages", [said("2 + 2"), [7], [{"role": "user", "content": {"odd": 1}}]])
def test_with_no_language_to_tell_the_very_bytes_pass(proxy, upstream, messages):
    body = b'{ "temperature": 1.00, "messages": %s}' % json.dumps(messages).encode()
    response = HTTP.post(f"{proxy().base_url}chat/completions", content=body)
    assert (upstream.bodies, response.headers["x-canvas-reply-in"]) == ([body], "no_note")


FAILURE = JSONResponse({"error": {"message": "Slow down."}}, 429, {"retry-after": "7"})
WRONG, RIGHT, CALLING = completion(IN_ENGLISH), completion(IN_SPANISH), completion(IN_ENGLISH, tool_calls=[CALL])


def test_only_a_whole_reply_in_the_wrong_language_is_asked_for_again(proxy, upstream):
    client, other = proxy(), completion("We will bring it to you in the afternoon.")
    cases = [
        ([RIGHT], {}, RIGHT, "checked"),
        ([WRONG, RIGHT], {}, RIGHT, "corrected"),
        *(([WRONG, second], {}, WRONG, "still_wrong") for second in (other, FAILURE, CALLING)),
        ([WRONG], {"response_format": {"type": "json_object"}}, WRONG, "noted"),
        *(([only], {}, only, "noted") for only in (CALLING, FAILURE, completion("42"), Response("no JSON"))),
    ]
    for answers, fields, expected, outcome in cases:
        upstream.answers, upstream.requests = list(answers), []
        response = post(client, {"idempotency-key": "1"}, **fields)
        assert (response.status_code, response.content) == (expected.status_code, expected.body)
        assert (response.headers["x-canvas-reply-in"], response.headers["x-canvas-language"]) == (outcome, "es")
        assert [each.headers.get("idempotency-key") for each in upstream.requests] == ["1", None][: len(answers)]
    assert json.loads(upstream.bodies[0])["messages"] == said(SPANISH[0]["content"] + NOTE)
    assert upstream.bodies[1] != upstream.bodies[2]
    assert counts(client)["reply_in"] == {"no_note": 0, "noted": 5, "checked": 1, "corrected": 1, "still_wrong": 3}


def test_keys_go_only_where_they_belong(proxy, upstream, monkeypatch):
    def seen(client, key):
        response = post(client, {"authorization": f"Bearer {key}", "x-forwarded-host": "elsewhere"})
        assert "x-forwarded-host" not in upstream.requests[-1].headers
        return upstream.requests[-1].headers.get("authorization"), response

    assert seen(proxy(), "the-clients")[0] == "Bearer the-clients"
    assert seen(guarded := proxy(key="sesame"), "sesame")[0] is None
    assert (seen(guarded, "wrong")[1].status_code, len(upstream.requests)) == (401, 2)
    monkeypatch.setenv("CANVAS_API_KEY", KEY)
    upstream.answers = [JSONResponse({"error": {"message": f"{KEY} is not valid, señor."}}, 401)]
    key, response = seen(proxy(), "the-clients")
    assert (key, response.status_code, response.json()["error"]["message"]) == (
        f"Bearer {KEY}",
        401,
        "[hidden] is not valid, señor.",
    )


def test_a_client_cannot_lead_it_to_another_path_nor_can_the_endpoint(proxy, upstream):
    client = proxy()
    HTTP.get(f"{client.base_url}models"), HTTP.get(f"{client.base_url}models/org/a%3Fb")
    assert [each.scope["raw_path"] for each in upstream.requests] == [b"/v1/models", b"/v1/models/org/a%3Fb"]
    assert [HTTP.get(f"{client.base_url}{path}").status_code for path in ("models/..%2F..%2Fown", "files")] == [404] * 2
    upstream.answers = [Response(status_code=307, headers={"location": f"{upstream.url}/moved"})]
    assert (post(client).json()["error"]["code"], len(upstream.requests)) == ("endpoint_redirects", 3)


def test_the_flags_of_a_study(proxy, upstream):
    upstream.answers = [FAILURE, RIGHT]
    flags = {
        "endpoint_model": "big",
        "reasoning": True,
        "thinking_tokens": 100,
        "extra_body": '{"a": 1, "top_p": null}',
    }
    response = post(proxy(None, retries=1, **flags), model="any", max_tokens=5, temperature=0, top_p=1)
    assert json.loads(upstream.bodies[1]) == {"messages": SPANISH, "model": "big", "max_completion_tokens": 105, "a": 1}
    assert (response.content, "x-canvas-reply-in" in response.headers) == (RIGHT.body, False)


def test_an_endpoint_that_is_away_silent_or_breaks_off(proxy, upstream):
    async def broken(_):
        async def events():
            yield EVENT + b'data: {"half'
            raise OSError

        return StreamingResponse(events(), media_type="text/event-stream")

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        response = post(proxy(endpoint=f"http://127.0.0.1:{unused.getsockname()[1]}/v1"))
    assert (response.status_code, response.json()["error"]["code"]) == (502, "endpoint_unreachable")
    upstream.answers = [upstream.silent]
    assert post(proxy(timeout=0.2)).status_code == 504
    upstream.answers = [broken]
    with pytest.raises(openai.APIError, match="broke off"):
        text_of(proxy(), SPANISH, stream=True)


@pytest.mark.parametrize("stream", [False, True])
def test_200_at_once_then_a_line_and_hanging_up_ends_each(proxy, upstream, stream):
    upstream.answers = [upstream.endless if stream else upstream.silent]
    count = 200 if stream else 2
    client = proxy(concurrency=count, waiting=1)
    connections = [sent(client, stream=stream) for _ in range(count)]
    responses = [each.getresponse() for each in connections if stream]
    assert all(each.read(len(EVENT)) == EVENT for each in responses)
    eventually(lambda: upstream.streams == count)
    connections.append(sent(client))
    eventually(lambda: counts(client)["waiting"])
    assert post(client).status_code == 429
    for each in (*responses, *connections):
        each.close()
    eventually(lambda: upstream.streams == counts(client)["running"] == 0)


def test_the_command_logs_no_text_and_ends_streams_on_sigterm(upstream, tmp_path):
    upstream.answers = [upstream.endless]
    quick = "from canvas_core.serving import routes; routes.SECONDS_TO_FINISH = 0.2; "
    command = [*CANVAS[:2], quick + CANVAS[2], "serve", "--endpoint", upstream.url, "--reply-in", "user", "--port", 0]
    with running(command, tmp_path, CANVAS_API_KEY=KEY) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)
        chunks = client.chat.completions.create(model="m", messages=SPANISH, stream=True)
        assert next(chunks).choices[0].delta.content == "Tu"
    with pytest.raises(openai.APIError, match="server is stopping"):
        next(chunks)
    assert (server.process.returncode, len(server.log.read_text().splitlines())) == (0, 1)
    eventually(lambda: not upstream.streams)


def test_in_front_of_transformers_serve(proxy, served):
    options = {"model": served.model, "temperature": 0}
    direct = openai.OpenAI(base_url=served.url, api_key="none")
    noted = text_of(direct, said(SPANISH[0]["content"] + NOTE), stream=True, **options)
    assert text_of(proxy(endpoint=served.url), SPANISH, stream=True, **options) == noted
    assert text_of(proxy(None, endpoint=served.url), SPANISH, **options) == text_of(direct, SPANISH, **options) != noted
