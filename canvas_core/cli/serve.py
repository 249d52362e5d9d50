"""`canvas serve`: a model and a method, or another server, behind OpenAI's chat routes."""

import logging
import os
import signal
from contextlib import suppress
from dataclasses import fields
from typing import Annotated

import regex
import typer

from canvas_core.cli import options
from canvas_core.cli.endpoint_options import ProxyFlags
from canvas_core.cli.terminal import load_lab
from canvas_core.errors import InputError
from canvas_core.serving.admission import MOST_RUNNING, MOST_WAITING, RUNNING, WAITING, Admission
from canvas_core.serving.http import is_loopback, reserve, url_of
from canvas_core.tagging import language_code

log = logging.getLogger(__name__)

# The key has no flag, which every user of the machine could read. CANVAS_API_KEY is for other people's servers.
KEY_VARIABLE = "CANVAS_SERVE_KEY"
_FOR_OUR_MODEL = ("method", "source", "served_name", "max_context", "max_running")

Method = Annotated[
    str,
    typer.Option(help="none, or a method named as for `canvas ask`, such as restate or canvas,alpha=0.3."),
]
Language = Annotated[
    str | None,
    typer.Option(
        help="user, for the language and script that the user wants; or one language for every reply, "
        "such as de or hi-Latn."
    ),
]


@options.with_flag_groups
def serve_command(
    context: typer.Context,
    method: Method = "none",
    source: Annotated[
        str,
        typer.Option(help="The language that a mixed message is steered toward. It does not set the reply's language."),
    ] = "en",
    reply_in: Language = None,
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
            "so lower it on a small machine.",
        ),
    ] = None,
    max_running: Annotated[int, typer.Option(min=1, max=MOST_RUNNING, help="Requests on the model at once.")] = RUNNING,
    max_waiting: Annotated[int, typer.Option(min=0, max=MOST_WAITING, help="Requests in line behind them.")] = WAITING,
    *,
    model: options.ModelFlags,
    proxy: ProxyFlags,
) -> None:
    """Serve a model, or stand in front of a server, as OpenAI's chat completions.

    It steers nothing by default. CANVAS_SERVE_KEY asks clients for a key.
    """
    from canvas_core.serving.reply_in import ReplyIn
    from canvas_core.serving.routes import ChatServer, Responder

    # All that can be wrong is checked before the model loads.
    _check_flags(context, proxy)
    key, source, fix = _key(), language_code(source), ReplyIn(reply_in) if reply_in else None
    with reserve(host, port) as place:
        if proxy.endpoint is not None:
            from canvas_core.serving.proxy import Proxy

            upstream = proxy.upstream()
            responder: Responder = Proxy(upstream, max_waiting, keyed=bool(key))
            name = f"the endpoint {upstream.host}"
        else:
            from canvas_core.methods.registry import load_method
            from canvas_core.serving.own_model import OwnModel
            from canvas_core.serving.replier import Replier

            loaded = None if method == "none" else load_method(method)
            if loaded:
                loaded.check_ready()
            replier = Replier(load_lab(model, [loaded] if loaded else []), loaded, source, max_context)
            replier.warm_up()
            name = served_name or replier.lab.info.name
            responder = OwnModel(replier, Admission(max_running, max_waiting), name)
        if fix:
            fix.warm_up()
        if not (key or is_loopback(host)):
            log.warning("Anyone who can reach this machine can use %s. Set %s to ask for a key.", name, KEY_VARIABLE)
        # So that `docker stop` ends it as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            place.listen()
            log.info("Serving %s at %s/v1", name, url_of(place))
            ChatServer(responder, fix, key).run([place])


def _check_flags(context: typer.Context, proxy: ProxyFlags) -> None:
    """Refuses a flag that would do nothing."""
    if proxy.endpoint is None:
        idle, why = [each.name for each in fields(ProxyFlags)], "needs --endpoint."
    else:
        idle = [*_FOR_OUR_MODEL, *(each.name for each in fields(options.ModelFlags))]
        why = "is for a model that is loaded here. With --endpoint, see --endpoint-model and --concurrency."
    for name in idle:
        if (given := context.get_parameter_source(name)) and given.name == "COMMANDLINE":
            raise InputError(f"--{name.replace('_', '-')} {why}")


def _key() -> str | None:
    key = os.environ.get(KEY_VARIABLE)
    # An empty one is mostly a secret that failed to arrive, and must not open the server to all.
    if key is not None and not regex.fullmatch(r"[!-~]+", key.strip()):
        raise InputError(f"{KEY_VARIABLE} is empty, or holds a space or a character that no header can. Set it again.")
    return key and key.strip()
