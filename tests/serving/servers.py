"""The chat routes on a real socket, in this process."""

import threading
from contextlib import contextmanager

import openai

from canvas_core.serving.admission import Admission
from canvas_core.serving.http import reserve, url_of
from canvas_core.serving.routes import ChatServer

MODEL = "tiny/model"


@contextmanager
def listening(server):
    """Runs one of uvicorn's servers in a thread, and gives its API's address."""
    with reserve("127.0.0.1", 0) as place:
        place.listen(1024)
        thread = threading.Thread(target=server.run, args=([place],), daemon=True)
        thread.start()
        try:
            yield f"{url_of(place)}/v1"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def client_of(server, key=None):
    """Gives a client of the `openai` package."""
    with listening(server) as url, openai.OpenAI(base_url=url, api_key=key or "none", max_retries=0) as client:
        yield client


def serving(replier, admission=None, key=None, reply_in=None):
    from canvas_core.serving.own_model import OwnModel

    return client_of(ChatServer(OwnModel(replier, admission or Admission(), MODEL), reply_in, key), key)


def said(*texts, system=None):
    """The user and the assistant in turn."""
    turns = [{"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(texts)]
    return turns if system is None else [{"role": "system", "content": system}, *turns]


def ask(client, messages, **options):
    return client.chat.completions.create(**{"model": MODEL, "messages": messages, "max_tokens": 12} | options)


def text_of(client, messages, **options):
    answer = ask(client, messages, **options)
    if options.get("stream"):
        return "".join(choice.delta.content or "" for chunk in answer for choice in chunk.choices)
    return answer.choices[0].message.content
