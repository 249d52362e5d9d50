"""The chat routes on a real socket, in this process."""

import threading
from contextlib import contextmanager

import openai
import uvicorn

from canvas_core.serving.admission import Admission
from canvas_core.serving.http import reserve, url_of
from canvas_core.serving.routes import build_app

MODEL = "tiny/model"


@contextmanager
def serving(replier, admission=None, key=None):
    """Gives a client of the `openai` package."""
    config = uvicorn.Config(build_app(replier, admission or Admission(), MODEL, key), log_config=None, access_log=False)
    server = uvicorn.Server(config)
    with reserve("127.0.0.1", 0) as place:
        place.listen()
        thread = threading.Thread(target=server.run, args=([place],), daemon=True)
        thread.start()
        try:
            with openai.OpenAI(base_url=f"{url_of(place)}/v1", api_key=key or "none", max_retries=0) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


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
