"""A real server under load: `python -m benchmarks.load throughput`, `answers`, `faults`, `memory` or `long-prompt`.

Each sends a fixed number of requests, waits a bounded time for each, and exits with 1 if a target is missed.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice, pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import typer
from transformers import AutoTokenizer

from benchmarks.server import CANVAS, PATIENCE_SECONDS, Refused, Server, peak_memory, serving, started
from benchmarks.tiny_models import save_tiny_model
from canvas_core.data.everyday import everyday_rows
from canvas_core.data.sets import balanced_sample
from canvas_core.serving.admission import BUSY, RUNNING, WAITING

CLIENTS = 8
LEAST_THROUGHPUT = 2.5
MOST_MEMORY_GROWTH = 0.05
LONGEST_PAUSE = 0.1  # as a share of the long prompt's time
MOST_PEAK = 2.0  # times the memory before the long prompt
_SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The smallest model goes on and on at this.
_LONG_WINDED = {"question": "Count from 1 to 500: 하나, 둘", "system_prompt": "Count.", "max_new_tokens": 300}

app = typer.Typer(add_completion=False, no_args_is_help=True)


def requests(count: int, tokens: int, **options: Any) -> list[dict[str, Any]]:
    rows = balanced_sample(everyday_rows(), count, 0)
    return [{"question": row.question, "target": row.language, "max_new_tokens": tokens, **options} for row in rows]


def answers_of(server: Server, asked: Sequence[dict[str, Any]], clients: int) -> list[list[list[int]]]:
    def ask(request: dict[str, Any]) -> list[list[int]]:
        result = server.call("compare", request)
        return [result[name]["token_ids"] for name in ("base", "canvas", "recommended") if result[name]]

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(ask, asked))


def seconds(work: Callable[..., Any], *args: Any) -> float:
    begun = time.perf_counter()
    work(*args)
    return time.perf_counter() - begun


@app.command()
def throughput(
    model: str = "HuggingFaceTB/SmolLM2-360M-Instruct",
    dtype: str = "bfloat16",
    count: int = 48,
    tokens: int = 64,
    rounds: int = 3,
) -> None:
    """The same questions from one client and from eight, in turn. The median round counts."""
    asked = requests(count, tokens)
    with serving(model, dtype) as server:
        answers_of(server, [request | {"max_new_tokens": 1} for request in asked], CLIENTS)
        rates = [[count / seconds(answers_of, server, asked, each) for each in (1, CLIENTS)] for _ in range(rounds)]
    alone, together = map(median, zip(*rates, strict=True))
    ratios = [crowd / single for single, crowd in rates]
    print(f"{model}, {dtype}, {count} questions, up to {tokens} new tokens, {rounds} rounds")
    print(f"1 client {alone:.2f}, {CLIENTS} clients {together:.2f} questions per second")
    print(f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}); target {LEAST_THROUGHPUT}")
    raise typer.Exit(median(ratios) < LEAST_THROUGHPUT)


@app.command()
def answers(model: str = _SMALL, count: int = 32, tokens: int = 16, clients: int = RUNNING + WAITING) -> None:
    """In float32, each client of a full house gets the answers that it would get alone."""
    asked = requests(count, tokens, recommend=True)
    with serving(model, "float32") as server:
        alone, together = (answers_of(server, asked, each) for each in (1, clients))
    same = sum(one == other for one, other in zip(alone, together, strict=True))
    print(f"{model}, {clients} clients: {same} of {count} questions have the same base, CANVAS and recommended answer")
    print(f"{len(set(map(str, alone)))} of the {count} are distinct, so that a crossed answer would show")
    raise typer.Exit(same < count)


@app.command()
def faults(model: str = _SMALL) -> None:
    """A request that runs out of memory, one that disconnects, and a full line."""
    asked = requests(CLIENTS - 2, 24)
    with serving(model, "float32") as server, ThreadPoolExecutor(1) as background:
        alone = answers_of(server, asked, 1)
        server.dashboard()
        with server.listening("compare", _LONG_WINDED):
            server.wait_until(running=1)
            others = background.submit(answers_of, server, asked, len(asked))
            too_large = _refusal(server, {"question": "Who wrote " + "오만과 편견, " * 30})
        unharmed = others.result() == alone
        server.wait_until(running=0)
        print(f"out of memory: {too_large}")
        print(f"beside it and a disconnect, the other {len(asked)} got their own answers: {unharmed}")

        with ExitStack() as crowd:
            for _ in range(RUNNING + WAITING):
                crowd.enter_context(server.listening("compare", _LONG_WINDED))
            server.wait_until(running=RUNNING, waiting=WAITING)
            begun = time.perf_counter()
            busy = _refusal(server, asked[0])
            print(f"full line, after {time.perf_counter() - begun:.2f} s: {busy}")
            print(f"meanwhile /tag took {seconds(server.call, 'tag', asked[0]['question']):.2f} s")
            print(f"and a dashboard {seconds(server.dashboard):.2f} s")
        print(f"all had left {seconds(lambda: server.wait_until(running=0, waiting=0)):.1f} s after they disconnected")
    raise typer.Exit(not (unharmed and "not enough memory" in too_large and BUSY in busy))


@app.command()
def memory(count: int = 10_000, tokens: int = 2) -> None:
    """The server's resident memory over distinct questions to a tiny random model, and what it leaves on the disk."""
    numbered = enumerate(islice(cycle(requests(count, tokens)), count))
    asked = [each | {"question": f"{each['question']} ({number})"} for number, each in numbered]
    tenth, resident = count // 10, []
    with TemporaryDirectory() as temporary, TemporaryDirectory() as model:
        save_tiny_model(Path(model), num_hidden_layers=2)
        with serving(model, "float32", Path(temporary)) as server:
            for start in range(0, count, tenth):
                answers_of(server, asked[start : start + tenth], CLIENTS)
                resident.append(server.process.memory_info().rss)
        left = list(Path(temporary).rglob("*"))
    # The first tenth loads each language's word lists.
    growth = median(resident[-3:]) / median(resident[1:4]) - 1
    print(f"MB after each {tenth} requests: {', '.join(f'{each / 1e6:.0f}' for each in resident)}")
    print(f"growth {growth:+.1%}; target at most {MOST_MEMORY_GROWTH:.0%}. Temporary files left: {len(left)}")
    raise typer.Exit(growth > MOST_MEMORY_GROWTH or bool(left))


@app.command()
def long_prompt(model: str = _SMALL, tokens: int = 8_000, method: str = "none") -> None:
    """How long one long prompt holds up another client's stream from `canvas serve`, and the memory that it takes."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    questions = (row.question for row in everyday_rows() if row.language == "es")
    text = " ".join(islice(cycle(questions), tokens // 5))
    text = str(tokenizer.decode(tokenizer.encode(text, add_special_tokens=False, truncation=True, max_length=tokens)))
    moments: list[float] = []
    flowing, done = threading.Event(), threading.Event()

    def body(content: str, **options: Any) -> dict[str, Any]:
        return {"model": "m", "messages": [{"role": "user", "content": content}], "temperature": 0, **options}

    def listen(server: Server) -> None:
        request = body("Count from 1 to 500.", max_tokens=700, stream=True)
        while not done.is_set():
            with server.http.stream("POST", "/v1/chat/completions", json=request) as response:
                for line in response.raise_for_status().iter_lines():
                    if '"content"' in line:
                        moments.append(time.perf_counter())
                    if len(moments) > 2:
                        flowing.set()
                    if done.is_set():
                        return

    flags = ["--model", model, "--served-name", "m", "--method", method, "--dtype", "float32", "--device", "cpu"]
    with started([*CANVAS, "serve", *flags], "ready") as server, ThreadPoolExecutor(1) as background:
        server.http.post("/v1/chat/completions", json=body(text[:200], max_tokens=1)).raise_for_status()
        stream = background.submit(listen, server)
        flowing.wait(PATIENCE_SECONDS)
        before, begun = server.process.memory_info().rss, time.perf_counter()
        with peak_memory(server.process) as peak:
            reply = server.http.post("/v1/chat/completions", json=body(text, max_tokens=2), timeout=None)
        ended = time.perf_counter()
        done.set()
        stream.result()
    read = reply.raise_for_status().json()["usage"]["prompt_tokens"]
    meanwhile = [moment for moment in moments if begun < moment < ended]
    pause, took = max(later - earlier for earlier, later in pairwise([begun, *meanwhile, ended])), ended - begun
    print(f"{model}, --method {method}: {read:,} tokens took {took:.1f} s, and the other stream got {len(meanwhile)}")
    print(f"its longest pause was {pause:.2f} s, {pause / took:.1%} of that; target at most {LONGEST_PAUSE:.0%}")
    print(f"memory from {before / 1e9:.2f} to {peak[0] / 1e9:.2f} GB, {peak[0] / before:.2f} times; limit {MOST_PEAK}")
    raise typer.Exit(pause > LONGEST_PAUSE * took or peak[0] >= MOST_PEAK * before)


def _refusal(server: Server, request: dict[str, Any]) -> str:
    try:
        server.call("compare", request)
    except Refused as refusal:
        return str(refusal)
    return "it was answered"


if __name__ == "__main__":
    app()
