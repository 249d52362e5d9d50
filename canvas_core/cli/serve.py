"""`canvas serve`: a model and a method behind OpenAI's chat routes."""

import logging
import os
import signal
from contextlib import suppress
from typing import Annotated

import regex
import typer

from canvas_core.cli import options
from canvas_core.cli.terminal import load_lab
from canvas_core.errors import InputError
from canvas_core.serving.admission import MOST_RUNNING, MOST_WAITING, RUNNING, WAITING, Admission
from canvas_core.serving.http import is_loopback, reserve, url_of
from canvas_core.tagging import language_code

log = logging.getLogger(__name__)

# The key has no flag, which every user of the machine could read. CANVAS_API_KEY is for other people's servers.
KEY_VARIABLE = "CANVAS_SERVE_KEY"
_SECONDS_TO_FINISH = 5

Method = Annotated[
    str,
    typer.Option(help="none, or a method named as for `canvas ask`, such as restate or canvas,alpha=0.3."),
]
ReplyIn = Annotated[
    str | None,
    typer.Option(
        help="user, for the language and script of the user's last message; or one language for every reply, "
        "such as de or hi-Latn."
    ),
]


@options.with_flag_groups
def serve_command(
    method: Method = "none",
    source: Annotated[
        str,
        typer.Option(help="The language that a mixed message is steered toward. It does not set the reply's language."),
    ] = "en",
    reply_in: ReplyIn = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    served_name: Annotated[
        str | None, typer.Option(help="What clients call the model. Default: its own name. Any other name gets a 404.")
    ] = None,
    max_context: Annotated[
        int | None,
        typer.Option(
            min=2,
            help="The most tokens in a conversation and its reply. Default: the model's. Memory grows with them, "
            "and other replies pause while a prompt is read, so lower it on a small machine.",
        ),
    ] = None,
    max_running: Annotated[int, typer.Option(min=1, max=MOST_RUNNING, help="Requests on the model at once.")] = RUNNING,
    max_waiting: Annotated[int, typer.Option(min=0, max=MOST_WAITING, help="Requests in line behind them.")] = WAITING,
    *,
    model: options.ModelFlags,
) -> None:
    """Serve a model as OpenAI's chat completions, unsteered by default. CANVAS_SERVE_KEY asks clients for a key."""
    from canvas_core.tagging.wanted import given_language

    # All that can be wrong is checked before the model loads.
    key, source = _key(), language_code(source)
    language = None if reply_in in (None, "user") else given_language(str(reply_in))
    with reserve(host, port) as place:
        import uvicorn

        from canvas_core.methods.registry import load_method
        from canvas_core.serving.replier import Replier
        from canvas_core.serving.routes import build_app

        loaded = None if method == "none" else load_method(method)
        if loaded:
            loaded.check_ready()
        lab = load_lab(model, [loaded] if loaded else [])
        replier = Replier(lab, loaded, source, "user" if reply_in == "user" else language, max_context)
        replier.warm_up()
        name = served_name or replier.lab.info.name
        app = build_app(replier, Admission(max_running, max_waiting), name, key)
        # No access log: an address can hold text too.
        config = uvicorn.Config(app, log_level="error", access_log=False, timeout_graceful_shutdown=_SECONDS_TO_FINISH)
        if not (key or is_loopback(host)):
            log.warning("Anyone who can reach this machine can use the model. Set %s to ask for a key.", KEY_VARIABLE)
        # So that `docker stop` ends it as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        place.listen()
        log.info("Serving %s at %s/v1", name, url_of(place))
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([place])


def _key() -> str | None:
    key = os.environ.get(KEY_VARIABLE)
    # An empty one is mostly a secret that failed to arrive, and must not open the server to all.
    if key is not None and not regex.fullmatch(r"[!-~]+", key.strip()):
        raise InputError(f"{KEY_VARIABLE} is empty, or holds a space or a character that no header can. Set it again.")
    return key and key.strip()
