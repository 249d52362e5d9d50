"""`canvas serve` as a process."""

import socket

import httpx
import openai
import psutil
import pytest
from typer.testing import CliRunner

from canvas_core import InputError
from canvas_core.cli import app
from tests.cli.commands import CANVAS
from tests.hosting.processes import running
from tests.serving.servers import MODEL, said, text_of


def test_it_listens_on_loopback_takes_its_key_logs_no_text_and_stops(tiny_folder, tmp_path):
    flags = ["--model", tiny_folder(), "--port", 0, "--served-name", MODEL, "--reply-in", "user"]
    with running([*CANVAS, "serve", *flags], tmp_path, CANVAS_SERVE_KEY="sesame") as server:
        sockets = psutil.Process(server.process.pid).net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="sesame")
        messages = said("Who wrote 오만과 편견?")
        assert text_of(client, messages) == text_of(client, messages, stream=True)
        assert httpx.get(f"{server.url}/v1/models?q=Who").status_code == 401
    assert server.process.returncode == 0
    assert not any(text in server.log.read_text() for text in ("Who", "sesame", "Traceback"))


@pytest.mark.parametrize(
    ("flags", "key", "said"),
    [
        (["--method", "nothing"], None, "no method 'nothing'"),
        (["--method", "direction"], None, "fitted first"),
        (["--source", "xx"], None, "Unknown language"),
        (["--reply-in", "users"], None, "users"),
        (["--endpoint", "http://127.0.0.1:1/v1"], None, "--model is for a model that is loaded here"),
        (["--retries", "2"], None, "--retries needs --endpoint"),
        ([], "", "CANVAS_SERVE_KEY is empty"),
    ],
)
def test_a_bad_setting_does_not_wait_for_the_model(flags, key, said, tmp_path):
    result = CliRunner().invoke(
        app, ["serve", "--model", str(tmp_path), "--port", "0", *flags], env={"CANVAS_SERVE_KEY": key}
    )
    assert isinstance(result.exception, InputError) and said in str(result.exception)


def test_a_port_in_use_does_not_wait_for_the_model(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(app, ["serve", "--model", str(tmp_path), "--port", str(taken.getsockname()[1])])
    assert "Choose another with --port" in str(result.exception)
